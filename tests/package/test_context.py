"""Settings, `run_check` and `jit`."""

import numpy as np
import pytest

import sorus as ms
from sorus import context
from sorus.errors import SorusWarning


@pytest.fixture(autouse=True)
def restore_settings(monkeypatch):
    monkeypatch.setattr(context, "_settings", dict(context._settings))
    threads = ms._core.thread_count()
    yield
    ms._core.set_thread_count(threads)


def test_settings_are_remembered():
    assert ms.get_context("mode") == ms.PYNATIVE_MODE == 1
    ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU", device_id=np.int64(2), save_graphs=2)
    assert [ms.get_context(key) for key in ("mode", "device_id", "save_graphs")] == [0, 2, 2]
    ms.set_device("CPU")
    assert ms.get_current_device() == ("CPU", 0)
    assert ms.get_current_device().device_target == "CPU"


def test_threads_stay_within_the_processors():
    ms.set_context(runtime_num_threads=1)
    ms.set_context(runtime_num_threads=0)
    assert ms.get_context("runtime_num_threads") == ms._core.thread_count() == 1
    ms.set_context(runtime_num_threads=100_000)
    assert ms._core.thread_count() == ms._core.usable_processors()


@pytest.mark.parametrize(
    ("settings", "kind", "message"),
    [
        ({"device_taget": "CPU"}, ValueError, "(?s)'device_taget'.*write device_target"),
        ({"zzz": 1}, ValueError, "remove it"),
        ({"precompile_only": True}, ValueError, "does not implement"),
        ({"mode": 3}, ValueError, "GRAPH_MODE"),
        ({"mode": "graph"}, TypeError, "GRAPH_MODE"),
        ({"device_target": "cuda"}, ValueError, '"CPU" or "GPU"'),
        ({"device_id": "0"}, TypeError, "must be an int"),
        ({"device_id": -1}, ValueError, "-1"),
        ({"device_target": "GPU"}, RuntimeError, r'(?s)GPU.*test_context.py.*set_device\("CPU"\)'),
    ],
)
def test_a_refused_call_changes_nothing(settings, kind, message):
    with pytest.raises(kind, match=message):
        ms.set_context(max_call_depth=5, **settings)
    assert ms.get_context("max_call_depth") == 1000
    assert ms.get_context("device_target") == "CPU"


def test_get_context_offers_the_nearest_key():
    with pytest.raises(ValueError, match="write device_id"):
        ms.get_context("deviceid")


def test_ascend_warns_and_runs_on_the_cpu():
    with pytest.warns(SorusWarning, match="Ascend.*The CPU is used") as caught:
        ms.set_context(device_target="Ascend")
    assert [warning.filename for warning in caught] == [__file__]
    ms.set_context(device_id=1)
    assert ms.get_context("device_target") == "CPU"


def test_run_check(capsys):
    ms.run_check()
    assert "[CPU] gave the right result" in capsys.readouterr().out


def test_run_check_notices_a_wrong_result(monkeypatch):
    monkeypatch.setattr(ms.Tensor, "__abs__", lambda x: x)
    with pytest.raises(RuntimeError, match="differs from NumPy's"):
        ms.run_check()


@pytest.mark.parametrize(
    "decorator",
    [
        ms.jit,
        ms.jit(),
        ms.jit(jit_level="O1", capture_mode="bytecode", fullgraph=True),
        ms.jit(compile_once=True, hash_args=3),
        lambda function: ms.jit(fn=function),
        ms.ms_function,
        ms.ms_function(input_signature=()),
    ],
)
def test_jit_keeps_values_and_gradients_of_functions_and_methods(decorator):
    class Scale(ms.nn.Cell):
        @decorator
        def construct(self, x, by=3):
            return square(x) * by

    @decorator
    def square(x):
        return x * x

    assert square.__name__ == "square"
    assert Scale()(ms.Tensor(2.0), by=5).item() == 20
    assert ms.grad(Scale())(ms.Tensor(2.0)).item() == 12


def test_jit_refuses_bad_arguments():
    with pytest.raises(ValueError, match="write jit_level"):
        ms.jit(jitlevel="O1")
    with pytest.raises(ValueError, match="'O0', 'O1'"):
        ms.jit(jit_level="fast")
    with pytest.raises(TypeError, match="not a str"):
        ms.jit("O1")
    with pytest.raises(TypeError, match="takes a class"):
        ms.jit_class(len)
    assert ms.jit_class(dict) is dict
