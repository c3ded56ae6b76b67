"""The thread pool: with any size, under Python's threads, and across a fork."""

import ctypes.util
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import sorus as ms
from sorus import _core, ops


@pytest.fixture
def restore_threads():
    count = _core.thread_count()
    yield
    _core.set_thread_count(count)


def test_a_seed_fixes_draws_and_sums_whatever_the_threads(restore_threads):
    results = []
    for threads in (1, 3):
        _core.set_thread_count(threads)
        ms.set_seed(5)
        first, second = ops.randn(700, 301), ops.randn(700, 301)
        assert not first.equal(second).all()
        results.append([t.tolist() for t in (first[-1], second.sum(), second.sum(0))])
    assert results[0] == results[1]


def test_python_threads_differentiate_independently():
    x = ops.ones((300, 300))

    def slope(factor):
        return ms.grad(lambda x: (x @ x * factor).sum())(x)[0, 0].item()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(slope, range(12))) == [600 * factor for factor in range(12)]


@pytest.mark.cpu_only
def test_a_forked_child_can_use_the_thread_pool(restore_threads):
    _core.set_thread_count(2)
    x = ops.ones((300, 300))
    expected = (x @ x).sum().item()
    if (child := os.fork()) == 0:
        signal.alarm(30)
        os._exit(0 if (x @ x).sum().item() == expected else 1)
    assert os.waitpid(child, 0)[1] == 0


THREE_GENERATIONS = """
import os, signal, sorus

def live(descendants):
    signal.alarm(30)
    sorus._core.set_thread_count(2)
    x = sorus.ops.ones((300, 300))
    before = (x @ x).max().item()
    if descendants:
        if os.fork() == 0:
            live(descendants - 1)
            os._exit(0)
        os.wait()
    print(sorus._core.thread_count(), before, (x @ x).max().item(), flush=True)

live(2)
"""


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("settings", "forked_threads"),
    [({}, 2), ({"OMP_WAIT_POLICY": "active"}, 2), ({"KMP_INIT_AT_FORK": "FALSE"}, 1)],
)
def test_forks_do_not_hang_with_llvms_openmp(settings, forked_threads, monkeypatch):
    """conda may install it under libgomp's name, and scikit-learn turns its fork handler off."""
    if sys.platform != "linux" or not (library := ctypes.util.find_library("omp")):
        pytest.skip("needs LLVM's libomp")
    monkeypatch.delenv("KMP_INIT_AT_FORK", raising=False)  # another test's import may have set it
    environment = os.environ | settings | {"LD_PRELOAD": library}
    command = [sys.executable, "-c", THREE_GENERATIONS]
    output = subprocess.check_output(command, env=environment, text=True, timeout=60)
    assert output.splitlines() == [
        f"{threads} 300.0 300.0" for threads in (forked_threads, forked_threads, 2)
    ]
