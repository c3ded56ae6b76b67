import numpy as np
import pytest
from layer_checks import assert_close, assert_matches, normal, same_padding, tensor, windows

import sorus
from sorus import nn, ops

SIZES = (8, 7, 6)
PADDINGS = [("valid", 0), ("same", 0), ("pad", 1)]


def pads_for(rank, pad_mode, padding, extent, stride):
    if pad_mode == "same":
        return same_padding(SIZES[:rank], extent, stride)
    return [(padding, padding)] * rank


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (2, 2)])
@pytest.mark.parametrize(("pad_mode", "padding"), PADDINGS)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_max_pool(rank, pad_mode, padding, stride, dilation):
    pads = pads_for(rank, pad_mode, padding, 2 * dilation + 1, stride)
    assert_matches(
        getattr(nn, f"MaxPool{rank}d")(3, stride, pad_mode, padding, dilation),
        lambda x: windows(x, 3, stride, dilation, pads, -np.inf).max(tuple(range(-rank, 0))),
        normal(2, 3, *SIZES[:rank]) - 2,
    )


@pytest.mark.parametrize("count_include_pad", [False, True])
@pytest.mark.parametrize(("pad_mode", "padding"), PADDINGS)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_avg_pool(rank, pad_mode, padding, count_include_pad):
    kind = getattr(nn, f"AvgPool{rank}d")
    pads = pads_for(rank, pad_mode, padding, 3, 2)
    fill = 0.0 if count_include_pad and (pad_mode == "pad" or rank == 3) else np.nan
    assert_matches(
        kind(3, 2, pad_mode, padding, count_include_pad=count_include_pad),
        lambda x: np.nanmean(windows(x, 3, 2, 1, pads, fill), tuple(range(-rank, 0))),
        normal(2, 3, *SIZES[:rank]),
    )


@pytest.mark.parametrize(
    ("pool", "reduce"),
    [
        (nn.MaxPool2d(2, 2, "pad", ceil_mode=True), np.nanmax),
        (lambda x: ops.max_pool2d(x, 2, ceil_mode=True), np.nanmax),
        (nn.AvgPool2d(2, 2, ceil_mode=True), np.nanmean),
        (lambda x: ops.avg_pool2d(x, 2, strides=2, ceil_mode=True), np.nanmean),
        (nn.AvgPool2d(2, 2, "same", divisor_override=3), lambda v, axes: np.nansum(v, axes) / 3),
    ],
)
def test_a_last_window_may_stick_out(pool, reduce):
    assert_matches(
        pool,
        lambda x: reduce(windows(x, 2, 2, 1, [(0, 1)] * 2, np.nan), (-2, -1)),
        normal(1, 2, 5, 3),
    )


def test_indices_count_within_a_plane():
    x = normal(2, 3, 4, 6)
    maxima, indices = nn.MaxPool2d(2, 2, "pad", return_indices=True)(tensor(x))
    assert indices.dtype is sorus.int64
    picked = np.take_along_axis(x.reshape(2, 3, -1), indices.asnumpy().reshape(2, 3, -1), -1)
    assert_close(maxima, picked.reshape(2, 3, 2, 3))
    _, unbatched = ops.max_pool2d(tensor(x[1]), 2, return_indices=True)
    assert_close(unbatched, indices.asnumpy()[1], 0)


@pytest.mark.parametrize("pool", [nn.MaxPool2d(2), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(3)])
def test_the_batch_axis_is_optional_and_the_stride_is_one(pool):
    x = tensor(normal(1, 2, 4, 4))
    assert pool(x).shape == (1, 2, 3, 3)
    assert_close(pool(x[0]), pool(x).asnumpy()[0])


def average_bins(x, axis, count):
    size = x.shape[axis]
    bins = [range(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
    return np.stack([x.take(members, axis).mean(axis) for members in bins], axis)


@pytest.mark.parametrize(
    ("size", "counts"), [(1, (1, 1)), (3, (3, 3)), ((4, 5), (4, 5)), ((None, 10), (6, 10))]
)
def test_adaptive_avg_pool(size, counts):
    def reference(x):
        return average_bins(average_bins(x, 2, counts[0]), 3, counts[1])

    x = normal(2, 3, 6, 7)
    assert_matches(nn.AdaptiveAvgPool2d(size), reference, x)
    assert_close(ops.adaptive_avg_pool2d(tensor(x), size), reference(x))
    assert_matches(nn.AdaptiveAvgPool1d(counts[1]), lambda x: average_bins(x, 2, counts[1]), x[0])


def test_an_infinity_stays_in_its_bin():
    assert_close(ops.adaptive_avg_pool1d(tensor([[[1, 2, 3, 4, np.inf]]]), 2), [[[2, np.inf]]])
