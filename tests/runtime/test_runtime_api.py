"""What holds on every device."""

import threading

import numpy as np
import pytest

import sorus as ms
from sorus import _core, hal, ops, runtime


def test_both_spellings_are_one_implementation():
    from sorus.hal.memory import memory_stats
    from sorus.runtime.event import Event

    assert (memory_stats, Event) == (runtime.memory_stats, hal.Event)
    names = runtime.memory.__all__ + runtime.stream.__all__
    assert all(getattr(hal, name) is getattr(runtime, name) for name in names)


def test_a_stream_is_current_inside_its_block_and_on_its_thread_alone():
    outer, inner = runtime.Stream(), runtime.Stream(priority=-1)
    assert len({outer, inner, runtime.default_stream(), runtime.current_stream()}) == 3
    elsewhere = []
    with runtime.StreamCtx(outer):
        with pytest.raises(KeyError), runtime.StreamCtx(inner), runtime.StreamCtx(None):
            assert runtime.current_stream() == inner == runtime.Stream(stream=inner)
            thread = threading.Thread(target=lambda: elsewhere.append(runtime.current_stream()))
            thread.start()
            thread.join()
            raise KeyError
        assert runtime.current_stream() == outer
    assert elsewhere == [runtime.current_stream()] == [runtime.default_stream()]
    assert runtime.default_stream().id == 0 != outer.id
    assert outer.device_name == ms.get_context("device_target")


def test_work_ordered_by_hand():
    first, second = runtime.Stream(), runtime.Stream()
    with runtime.StreamCtx(first):
        x = ops.ones(100) * 2
        made = first.record_event()
    second.wait_event(made)
    second.wait_event(runtime.Event())
    with runtime.StreamCtx(second):
        y = x + 1
    runtime.current_stream().wait_stream(second)
    second.synchronize()
    assert made.query()
    assert first.query()
    assert y.tolist() == [3] * 100


def test_events_time_the_work_between_them():
    start, end = runtime.Event(enable_timing=True), runtime.Event(True, blocking=True)
    assert start.query()
    start.synchronize()
    start.record()
    ops.ones(10_000).exp()
    end.record()
    assert start.elapsed_time(end) > 0
    assert end.query()


def test_misused_events_say_what_is_missing():
    timed, untimed = runtime.Event(enable_timing=True), runtime.Event()
    timed.record()
    untimed.record()
    with pytest.raises(RuntimeError, match=r"(?s)the end event is not.*enable_timing=True"):
        timed.elapsed_time(untimed)
    with pytest.raises(RuntimeError, match=r"(?s)the start event never was.*record\(\)"):
        runtime.Event(enable_timing=True).elapsed_time(timed)


@pytest.mark.parametrize(
    "call",
    [
        lambda: runtime.Event(1),
        lambda: runtime.Event().record(0),
        lambda: runtime.Event().elapsed_time(None),
        lambda: runtime.Stream("high"),
        lambda: runtime.Stream().wait_stream(runtime.Event()),
        lambda: runtime.Stream().wait_event(runtime.Stream()),
        lambda: runtime.StreamCtx(1),
        lambda: runtime.set_cur_stream("main"),
        lambda: runtime.set_memory(max_size=4),
        lambda: hal.get_device_name("0"),
    ],
)
def test_an_argument_of_the_wrong_type_is_explained(call):
    with pytest.raises(TypeError, match="Fix: "):
        call()


def test_memory_statistics_follow_the_tensors():
    size = 4 << 20
    runtime.empty_cache()
    runtime.reset_peak_memory_stats()
    before = runtime.memory_stats()
    x = ms.Tensor(np.zeros(size, np.uint8), device=ms.get_context("device_target"))
    assert runtime.memory_allocated() == before["total_allocated_memory"] + size
    assert runtime.memory_reserved() >= runtime.memory_allocated()
    del x
    assert runtime.max_memory_allocated() == runtime.memory_allocated() + size
    runtime.reset_max_memory_allocated()
    assert runtime.max_memory_allocated() == runtime.memory_allocated()

    most = runtime.max_memory_reserved()
    runtime.empty_cache()
    assert runtime.memory_reserved() <= before["total_reserved_memory"] <= most
    assert runtime.max_memory_reserved() == most >= size
    runtime.reset_max_memory_reserved()
    assert runtime.max_memory_reserved() == runtime.memory_reserved()
    assert f"{runtime.memory_reserved() / 2**20:,.2f} MiB" in runtime.memory_summary()


def test_settings_reach_the_engine(monkeypatch):
    settings = _core.gpu.settings
    for name in ("memory_limit", "blocks_on_launch"):
        monkeypatch.setattr(settings, name, getattr(settings, name))
    runtime.set_memory("1GB", max_size="1.5GB", optimize_level="O1")
    for bad in ({"max_size": "0GB"}, {"init_size": "2MB"}, {"optimize_level": "O2"}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            runtime.set_memory(**bad)
    assert settings.memory_limit == 3 << 29
    runtime.launch_blocking()
    assert ms.get_context("pynative_synchronize") is True


def test_hal_describes_the_cpu():
    assert hal.is_available("CPU")
    assert hal.is_initialized("CPU")
    assert not hal.is_available("Ascend")
    assert (hal.device_count("CPU"), hal.get_device_name(0, "CPU")) == (1, "CPU")
    assert hal.get_device_capability(0, "CPU") is hal.get_arch_list("CPU") is None
    with pytest.raises(ValueError, match="device_id is 1, but the number of CPU devices is 1"):
        hal.get_device_properties(1, "CPU")
    with pytest.raises(ValueError, match="cannot be 'cuda'"):
        hal.is_available("cuda")


@pytest.mark.cpu_only
def test_without_a_gpu():
    assert not hal.is_available("GPU")
    assert not hal.is_initialized("GPU")
    assert hal.device_count("GPU") == 0
    with pytest.raises(RuntimeError, match="GPU"):
        ms.Tensor([1.0]).move_to("GPU")


def test_move_to_gives_a_copy_that_gradients_flow_through():
    x = ms.Tensor([1.0, 2.0])
    moved = x.move_to("CPU", blocking=False)
    moved[0] = 5
    assert (x.tolist(), moved.tolist(), moved.device) == ([1, 2], [5, 2], "CPU")
    assert ms.grad(lambda v: (v * v).move_to("CPU") * 3)(x).tolist() == [6, 12]
    with pytest.warns(UserWarning, match="does not drive Ascend"):
        assert x.move_to("Ascend").device.startswith(ms.get_context("device_target"))


@pytest.mark.parametrize("name", ["cuda", "cpu", "GPU:-1", "GPU:1000", 0])
def test_an_unknown_device_is_refused(name):
    for make in (ms.Tensor([1]).move_to, lambda to: ms.Parameter([1.0], device=to)):
        with pytest.raises(ValueError, match="There is no device"):
            make(name)
