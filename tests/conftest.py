"""The suite runs on the CPU, unless --gpu selects the stand-in or a real card."""

import functools
import linecache
import os
import sys
from pathlib import Path

import numpy as np
import pytest

GPU_TESTS = Path(__file__).parent / "gpu"
STANDIN_FIXTURES = {"gpu_log", "under_standin"}

sys.path.insert(0, str(GPU_TESTS))  # for `import standin`


def pytest_addoption(parser):
    parser.addoption(
        "--gpu",
        choices=["standin", "real"],
        help="run with the GPU selected, and include tests/gpu",
    )


@pytest.hookimpl(trylast=True)  # the stand-in must handle signals before faulthandler does
def pytest_configure(config):
    config.addinivalue_line("markers", "standin: needs the stand-in; skipped on a real card")
    config.addinivalue_line("markers", "gpu: needs a GPU or the stand-in, as all of tests/gpu does")
    config.addinivalue_line("markers", "real_gpu: too large for the stand-in")
    config.addinivalue_line("markers", "cpu_only: about the CPU; skipped with --gpu")
    config.addinivalue_line("markers", "quotes_source: error messages keep the quoted line")
    gpu = config.getoption("--gpu")
    if gpu is None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # the tolerances are those of float32
    try:
        if gpu == "standin":
            enter_standin()
        select_gpu()
    except Exception as failure:
        raise pytest.UsageError(f"--gpu={gpu} cannot be had: {failure}") from failure


def enter_standin():
    import standin

    given = {name: os.environ.get(f"STANDIN_{name.upper()}") for name in standin.SETTINGS}
    os.environ.update(standin.environment(**{name: given[name] for name in given if given[name]}))
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    # A violation ends the process, and what pytest has captured is lost with it.
    standin.library().standin_report_to(os.dup(2))


def select_gpu():
    import sorus

    sorus.set_device("GPU")


def reason_to_skip(item, gpu):
    if gpu is None:
        needs_gpu = GPU_TESTS in item.path.parents or item.get_closest_marker("gpu")
        return "needs --gpu=standin or --gpu=real" if needs_gpu else None
    if item.get_closest_marker("cpu_only"):
        return "is about the CPU"
    if gpu == "standin" and item.get_closest_marker("real_gpu"):
        return "needs a real card"
    if gpu == "real" and item.get_closest_marker("standin"):
        return "needs the stand-in"
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if STANDIN_FIXTURES.intersection(item.fixturenames):
            item.add_marker("standin")
        if reason := reason_to_skip(item, config.getoption("--gpu")):
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture
def assert_as_eager(pytestconfig):
    """A GPU rounds a product and a sum once, not twice, where they meet in one kernel."""
    tolerance = 1e-3 if pytestconfig.getoption("--gpu") else 0
    return functools.partial(np.testing.assert_allclose, rtol=tolerance, atol=tolerance)


@pytest.fixture(autouse=True)
def _without_quoted_lines(request, monkeypatch):
    """A message quotes the test's own line, where a pattern could match itself and never fail."""
    if not request.node.get_closest_marker("quotes_source"):
        monkeypatch.setattr(linecache, "getline", lambda *_: "")


@pytest.fixture(autouse=True)
def _on_the_chosen_device(pytestconfig):
    if pytestconfig.getoption("--gpu") is None:
        yield
        return
    from sorus import _core

    select_gpu()
    yield
    select_gpu()  # the test may have chosen the CPU
    _core.gpu.synchronize()  # so that a late fault blames this test
