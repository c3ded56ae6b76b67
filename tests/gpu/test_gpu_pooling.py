"""The pooling kernels add in the CPU's order, so they give its very bits."""

import numpy as np
import pytest
from twins import assert_same_on_both, copies_and_waits_in, kernels_in, misaligned, pulled_back

import sorus as ms
from sorus import _core, ops

FITS = [_core.Fit.FLOOR, _core.Fit.CEIL, _core.Fit.SAME]


def channels_last(array, dtype, make):
    return _core.move_axis(make(np.moveaxis(array, 1, -1), dtype), -1, 1)


def check(array, window, dtype=ms.float32, make=ms.Tensor):
    def program():
        x = channels_last(array, dtype, make)
        maxima, positions = _core.max_pool_with_positions(x, window)
        g = channels_last(np.random.default_rng(0).normal(size=maxima.shape), dtype, make)
        yield from (maxima, positions, _core.sum_pool(x, window))
        for pool in (_core.max_pool, _core.sum_pool):
            yield pulled_back(lambda x, pool=pool: pool(x, window), x, g)

    assert_same_on_both(program, (array.shape, window.__reduce__()[1]))


@pytest.mark.parametrize(
    ("dtype", "rank"),
    [(ms.float32, 1), (ms.float32, 2), (ms.float32, 3), (ms.float16, 2), (ms.float64, 3)],
    ids=str,
)
def test_random_windows(dtype, rank):
    rng = np.random.default_rng(rank)
    for _ in range(15):
        size, stride = rng.integers(1, 4, (2, rank))
        dilation = rng.choice([1, 1, 2, 3], rank)
        extent = (size - 1) * dilation + 1
        before, after = rng.integers(0, extent, (2, rank))
        lengths = np.maximum(extent - before - after, 1) + rng.integers(0, 12 // rank, rank)
        settings = (values.tolist() for values in (size, stride, dilation, before, after))
        window = _core.Window(*settings, FITS[rng.integers(3)])
        array = rng.normal(size=(2, rng.choice([1, 3, 8, 16]), *lengths)).round(1)  # with ties
        check(array, window, dtype, misaligned if rng.random() < 0.2 else ms.Tensor)


def test_nan_wins_and_minus_infinity_has_a_position():
    array = np.random.default_rng(0).choice([np.nan, -np.inf, -np.inf, -np.inf, 1], (2, 4, 5, 6))
    check(array, _core.Window((2, 2), (1, 2), (1, 1), (1, 0), (0, 1), FITS[0]))


def test_positions_beyond_32_bits():
    far = 2**30 - 1
    array = np.random.default_rng(0).normal(size=(2, 4, 3, 5))
    check(array, _core.Window((7, 2), (1, 1), (far, 1), (0, 0), (0, 0), _core.Fit.SAME))


def test_a_pass_is_one_launch(gpu_log):
    x, g = (_core.move_axis(ops.ones((2, n, n, 8), ms.float16), -1, 1) for n in (6, 3))
    gpu_log.clear()
    pulled_back(lambda x: ops.max_pool2d(x, 2), x, g)
    assert kernels_in(gpu_log) == [
        "max_pool_Float16_8_int32_t_true",
        "max_pool_grad_Float16_8_int32_t_true",
    ]
    assert not gpu_log.of("cuMemset.*") + copies_and_waits_in(gpu_log)


@pytest.mark.real_gpu
def test_more_elements_than_32_bits_count():
    x = _core.move_axis(ops.zeros((1025, 2**18, 8), ms.float16), -1, 1)
    x[-1, 3, -2] = 5
    maxima = _core.max_pool(x, _core.Window((4,), (4,), (1,), (0,), (0,), FITS[0]))
    assert maxima[-1, 3, -1].item() == maxima.sum().item() == 5
