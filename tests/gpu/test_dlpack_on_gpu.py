import ctypes

import numpy as np
import pytest

import sorus as ms
from sorus import ops, runtime

COUNT = 64


@pytest.fixture
def raw():
    """Another library in this process, with streams and kernels of its own."""
    import raw_cuda

    raw_cuda.use_card()
    return raw_cuda


def tensor_in(capsule):
    """Return the fields of an unversioned capsule's DLTensor: the address, then the device."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    managed = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    return ctypes.c_void_p.from_address(managed), (ctypes.c_int32 * 2).from_address(managed + 8)


class Producer:
    """An array in the other library's memory, whose values are still on their way."""

    def __init__(self, raw):
        self.raw, self.stream, self.address = raw, raw.new_stream(), raw.allocate(4 * COUNT)
        raw.kernel("x[i] = i;")(self.address, stream=self.stream)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None, max_version=None):
        if stream is not None:
            event = self.raw.make("cuEventCreate", 2)
            self.raw.call("cuEventRecord", event, self.stream)
            self.raw.call("cuStreamWaitEvent", stream, event, 0)
        capsule = np.zeros(COUNT, np.float32).__dlpack__()
        address, device = tensor_in(capsule)
        address.value, device[:] = self.address, (2, 0)
        return capsule


def test_our_own_tensors_share_memory_on_the_card():
    x = ops.arange(12).reshape(3, 4)
    assert x.__dlpack_device__() == (2, 0)
    with runtime.StreamCtx(runtime.Stream()):
        view = ms.from_dlpack(x.T[1:])
        view[0] = -1
    assert view.device == "GPU:0"
    assert x[:, :2].tolist() == [[0, -1], [4, -1], [8, -1]]


def test_another_device_is_reached_by_a_copy_alone():
    x = ops.arange(3)
    assert ms.from_dlpack(x.__dlpack__(dl_device=(1, 0))).device == "CPU"
    assert ms.from_dlpack(ms.Tensor([1]).__dlpack__(dl_device=(2, 0))).device == "GPU:0"
    assert ms.from_dlpack(np.arange(3), device="GPU").device == "GPU:0"
    assert ms.from_dlpack(x, device="CPU").tolist() == [0, 1, 2]
    with pytest.raises(BufferError, match="without a copy"):
        x.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="not the handle"):
        x.__dlpack__(stream=0)


@pytest.mark.parametrize("given", [None, 1, 2, "its own"])
def test_the_consumers_stream_waits_and_the_host_does_not(given, raw, gpu_log):
    stream = raw.new_stream() if given == "its own" else given
    with runtime.StreamCtx(runtime.Stream()):
        x = ops.ones(COUNT) + 1
    gpu_log.clear()
    capsule = x.__dlpack__(stream=stream)
    assert not gpu_log.synchronizations + gpu_log.copies
    assert raw.download(tensor_in(capsule)[0].value, COUNT, stream=stream or 1).tolist() == [2] * 64


def test_no_stream_waits_if_the_consumer_declines(gpu_log):
    x = ops.ones(COUNT)
    gpu_log.clear()
    capsule = x.__dlpack__(stream=-1)
    assert not gpu_log.of("cuStreamWaitEvent|.*Synchronize")
    assert tuple(tensor_in(capsule)[1]) == (2, 0)


@pytest.mark.standin
def test_a_block_is_not_reused_while_the_consumer_still_reads_it(raw):
    stream, result = raw.new_stream(), raw.allocate(4 * COUNT)
    capsule = (ops.ones(COUNT) + 1).__dlpack__(stream=stream)
    raw.call("cuMemcpyDtoDAsync_v2", result, tensor_in(capsule)[0].value, 4 * COUNT, stream)
    del capsule
    others = [ops.zeros(COUNT) for _ in range(20)]
    assert not others[-1].asnumpy().any()
    assert raw.download(result, COUNT, stream=stream).tolist() == [2] * COUNT


@pytest.mark.standin
@pytest.mark.parametrize("as_capsule", [False, True])
def test_every_stream_of_ours_waits_for_the_producer(as_capsule, raw):
    producer = Producer(raw)
    with runtime.StreamCtx(runtime.Stream()):
        x = ms.from_dlpack(producer.__dlpack__() if as_capsule else producer)
    assert (x + 1).tolist() == list(range(1, COUNT + 1))


@pytest.mark.standin
def test_the_producer_gets_its_memory_back_only_after_our_kernels(raw):
    producer = Producer(raw)
    doubled = ms.from_dlpack(producer) * 2
    raw.kernel("x[i] = -1;")(producer.address, stream=producer.stream)
    raw.call("cuStreamSynchronize", producer.stream)
    assert doubled.tolist() == list(range(0, 2 * COUNT, 2))
