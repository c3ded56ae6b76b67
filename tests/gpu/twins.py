"""Running one program on the GPU and on the CPU."""

import numpy as np

import sorus as ms
from sorus import _core


def on_gpu(array):
    return ms.Tensor(array).move_to("GPU")


def read_back(x):
    """Return the values, and what else must agree. Any stride will do for an axis of size 1."""
    steps = [stride for stride, size in zip(x.strides, x.shape, strict=True) if size > 1]
    return np.array(x.float() if x.dtype is ms.bfloat16 else x), (x.dtype, x.shape, steps)


def twins(program):
    """Yield (from the GPU, from the CPU) for each tensor that `program()` gives."""
    runs = []
    for device in ("CPU", "GPU"):
        ms.set_device(device)
        tensors = list(program())
        assert all(x.device.startswith(device) for x in tensors if x.size > 1)
        runs.append([read_back(x) for x in tensors])
    for (expected, expected_form), (actual, form) in zip(*runs, strict=True):
        assert form == expected_form
        yield actual, expected


def assert_same_on_both(program, message=""):
    for actual, expected in twins(program):
        np.testing.assert_array_equal(actual, expected, str(message))


def pulled_back(function, x, cotangent):
    return _core.differentiate(lambda: (None, [function(x)], [cotangent]), [x])[1][0]


def misaligned(array, dtype=None):
    """Return a row-major tensor that starts one element into its memory."""
    return ms.Tensor(np.append(array.flat[:1], array), dtype).copy()[1:].reshape(array.shape)


def kernels_in(log):
    """Return the launched kernels' names, without the prefix and the number of threads."""
    return [call.kernel.removeprefix("sorus_").rpartition("_")[0] for call in log.launches]


def copies_and_waits_in(log):
    """Leave out the wait before memory is freed, which only a run without caching has."""
    return log.copies + log.of("cu(Stream|Event)Synchronize")
