"""Softmax and cross entropy, for rows of every length."""

import numpy as np
import pytest
import scipy.special
from twins import kernels_in, misaligned, on_gpu, pulled_back, twins

import sorus as ms
from sorus import _core

IGNORED = -100
# Both sides of each limit: of a thread, a warp, a block, and what a block can hold.
LENGTHS = [1, 2, 4, 10, 33, 128, 129, 132, 1000, 4096, 4097, 8193, 16388, 32768, 32769, 70000]


def losses(logits, labels):
    return _core.cross_entropy(logits, labels, None, IGNORED, 0, _core.Reduction.NONE)


def all_four(x, labels, weights):
    yield _core.softmax(x, -1)
    yield _core.log_softmax(x, -1)
    yield losses(x, labels)
    yield pulled_back(lambda x: losses(x, labels), x, weights)


def check(x, rtol):
    rows, classes = x.shape
    rng = np.random.default_rng(1)
    labels = rng.integers(classes, size=rows)
    labels[:3] = [classes - 1, IGNORED, 0]
    array = np.array(x, np.float64)
    weights = rng.integers(1, 9, rows) / 4
    counted = (labels != IGNORED)[:, None]
    is_label = np.arange(classes) == labels[:, None]
    logs = scipy.special.log_softmax(array, 1)
    gradient = (np.exp(logs) - is_label) * weights[:, None] * counted
    expected = [np.exp(logs), logs, -(logs * is_label).sum(1), gradient]
    floors = [0, rtol, rtol, rtol * is_label]  # where the last step is a subtraction
    actual = all_four(x, on_gpu(labels), on_gpu(weights).astype(x.dtype))
    for ours, reference, floor in zip(actual, expected, floors, strict=True):
        assert np.all(abs(ours.asnumpy() - reference) <= rtol * abs(reference) + floor)


def logits(classes, dtype=np.float32):
    """Return enough rows for more than one block. They rise, so a later chunk has the largest."""
    rows = max(3, 5000 // classes + 1)
    noise = np.random.default_rng(0).standard_normal((rows, classes))
    return (2 * noise + np.linspace(500, 505, classes)).astype(dtype)


@pytest.mark.parametrize("classes", LENGTHS)
def test_rows_of_any_length(classes):
    check(on_gpu(logits(classes)), 5e-6)


@pytest.mark.parametrize("classes", [7, 8194])
def test_float64(classes):
    check(on_gpu(logits(classes, np.float64)), 1e-13)


@pytest.mark.parametrize("classes", [12, 200])
def test_rows_that_are_not_packed(classes):
    array = logits(classes)
    wider = on_gpu(logits(2 * classes + 4))
    check(misaligned(array), 5e-6)
    check(on_gpu(array.T.copy()).T, 5e-6)
    check(wider[::-1, 4 : 4 + classes], 5e-6)
    check(wider[:, ::-2], 5e-6)
    check(_core.broadcast_to(wider[0], (5, wider.shape[1])), 5e-6)


@pytest.mark.parametrize("shape", [(3, 5, 6, 8), (2, 3, 2, 3, 2, 3, 2)], ids=str)
def test_any_axis(shape):
    array = np.random.default_rng(0).standard_normal(shape, np.float32).T
    for axis in range(array.ndim):
        actual = _core.softmax(on_gpu(array.T).T, axis).asnumpy()
        np.testing.assert_allclose(actual, scipy.special.softmax(array, axis), rtol=5e-6)


@pytest.mark.parametrize("classes", [10, 1000, 40000])
def test_infinities_and_nan_are_as_on_the_cpu(classes):
    array = np.random.default_rng(0).standard_normal((8, classes), np.float32)
    array[0] = -np.inf
    array[1, :-2] = -np.inf  # whole chunks are masked, and so is the label
    array[2, 2:] = -np.inf
    array[3, 1] = np.inf
    array[4:6, 1] = np.nan
    array[6] = np.finfo(np.float32).min
    array[7, 0] = np.finfo(np.float32).max
    labels = np.array([0, 0, 0, 0, 0, IGNORED, 0, 0])
    weights = np.array([1, 1, 1, 1, 1, np.nan, 1, 1], np.float32)
    for actual, expected in twins(lambda: all_four(*map(ms.Tensor, (array, labels, weights)))):
        np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=1e-30)


def test_each_is_one_launch(gpu_log):
    image = on_gpu(np.ones((2, 21, 4, 4), np.float32))
    x, labels = on_gpu(logits(10)[:64]), on_gpu(np.arange(64) % 10)
    gpu_log.clear()
    _core.softmax(image, 1)
    _core.log_softmax(x, 1)
    assert kernels_in(gpu_log) == ["softmax_float_1_0", "log_softmax_float_1_0"]

    gpu_log.clear()
    gradient = pulled_back(lambda x: losses(x, labels).sum(), x, ms.Tensor(3.0))
    ours = [name for name in kernels_in(gpu_log) if "entropy" in name]
    assert ours == ["cross_entropy_float_1_0", "cross_entropy_grad_float_1_0"]
    assert not gpu_log.uploads  # a gradient that is one number goes as an argument
    expected = scipy.special.softmax(x.asnumpy(), 1) - np.eye(10)[labels.asnumpy()]
    np.testing.assert_allclose(gradient.asnumpy(), 3 * expected, atol=1e-5)


def test_a_lone_huge_row_is_shared_among_blocks(gpu_log):
    array = logits(300_000)[0]
    actual = _core.softmax(on_gpu(array), 0).asnumpy()
    assert not any("softmax" in name for name in kernels_in(gpu_log))
    np.testing.assert_allclose(actual, scipy.special.softmax(array.astype(np.float64)), rtol=5e-6)
