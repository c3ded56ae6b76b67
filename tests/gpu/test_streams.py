"""See Note [A block has one stream]. The stand-in runs work as late as it may, so races show."""

import numpy as np
import pytest

import sorus as ms
from sorus import hal, ops, runtime


def counted_to(count):
    x = ops.zeros(1000)
    for _ in range(count):
        x = x + 1
    return x


def test_a_tensor_made_on_one_stream_is_ready_on_another():
    with runtime.StreamCtx(runtime.Stream()):
        x, y = counted_to(3), counted_to(4)
    with runtime.StreamCtx(runtime.Stream(priority=-1)):
        assert (x * 2).tolist() == [6] * 1000
    assert y.tolist() == [4] * 1000


@pytest.mark.parametrize("spoil", ["free", "write"])
def test_a_queued_reader_sees_neither_a_write_nor_the_next_owner(spoil):
    x = counted_to(3)
    with runtime.StreamCtx(side := runtime.Stream()):
        doubled = x * 2
    if spoil == "free":
        del x
        x = [ops.full((1000,), -1.0) for _ in range(20)]
    else:
        x[...] = -1
    runtime.default_stream().synchronize()
    with runtime.StreamCtx(side):
        assert doubled.tolist() == [6] * 1000


def test_the_backward_pass_follows_a_forward_pass_on_several_streams():
    def branches(x):
        with runtime.StreamCtx(runtime.Stream()):
            square = x * x
        return square * x

    assert ms.grad(branches)(counted_to(2)).tolist() == [12] * 1000


def test_work_goes_to_the_current_stream_and_only_a_wait_waits(gpu_log):
    x = counted_to(1)
    side = runtime.Stream()
    gpu_log.clear()
    with runtime.StreamCtx(side):
        kept = [x + 1, x + 2]  # without the cache, freeing them would wait
    done = side.record_event()
    runtime.current_stream().wait_event(done)
    assert {launch.stream for launch in gpu_log.launches} == {side.id}
    assert not gpu_log.of(".*Synchronize")
    assert not side.query()
    assert not done.query()
    done.synchronize()
    assert side.query()
    assert kept[1].tolist() == [3] * 1000


def test_events_of_two_devices_cannot_be_compared():
    start, end = runtime.Event(enable_timing=True), runtime.Event(enable_timing=True)
    start.record()
    ms.set_device("CPU")
    end.record()
    start.wait()
    assert start.query()
    with pytest.raises(RuntimeError, match="different devices"):
        start.elapsed_time(end)


def test_max_size_limits_the_card(monkeypatch):
    settings = ms._core.gpu.settings
    monkeypatch.setattr(settings, "memory_limit", settings.memory_limit)
    runtime.empty_cache()
    runtime.set_memory(max_size=f"{runtime.memory_reserved() / 2**30 + 0.01:.3f}GB")
    with pytest.raises(MemoryError, match="no room"):
        ms.Tensor(np.zeros(64 << 20, np.uint8), device="GPU")


def test_hal_describes_each_card_without_opening_it(under_standin):
    source = """
        import sorus as ms
        from sorus import hal
        assert hal.is_available("GPU") and hal.device_count() == 2
        print(hal.get_device_name(1), hal.get_device_capability(1), hal.get_arch_list())
        assert hal.get_device_properties(0).total_memory == 1 << 30
        assert not hal.is_initialized("GPU")
        ms.set_device("GPU", 1)
        x = ms.Tensor([1, 2]).move_to("GPU")
        assert hal.is_initialized("GPU") and hal.Stream().device_id == 1
        print(x.device, x.move_to("GPU:0").device, x.move_to("GPU:0"))
    """
    result = under_standin(source, cards=2, capability="8.6,12.0", memory=1 << 30)
    assert result.stdout == "Stand-in GPU (12, 0) sm_86 sm_120\nGPU:1 GPU:0 [1 2]\n", result.stderr


def test_a_card_that_is_too_old_is_not_available(under_standin):
    result = under_standin(
        "from sorus import hal; print(hal.is_available('GPU'))", capability="3.5"
    )
    assert (result.stdout, result.stderr) == ("False\n", "")


def test_hal_describes_this_card():
    card = hal.get_device_properties(0)
    assert (card.warp_size, card.name) == (32, hal.get_device_name(0))
    assert f"sm_{card.major}{card.minor}" in hal.get_arch_list()
