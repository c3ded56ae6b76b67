"""Reading images between their pixels, at places that tensors give."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from sorus import _core
from sorus._check import Check, Ints, former_keywords
from sorus._core import where
from sorus._tensor import Tensor
from sorus.dtype import float32, int64
from sorus.ops.nn._tables import table_for
from sorus.ops.nn._window import covered, geometry, spatial, window_count
from sorus.ops.nn.conv import conv2d

__all__ = ["affine_grid", "crop_and_resize", "deformable_conv2d", "grid_sample"]

_LEAST_SAMPLES_AT_ONCE = 2**20


class _Taps(NamedTuple):
    """Whole positions along one axis of an image, and their weights. The last axis lists them."""

    positions: Tensor
    weights: Tensor

    def crossed(self, axis: int) -> _Taps:
        """Give (boxes, places, taps) an axis along which the other direction's places run."""
        return _Taps(*(_core.expand_dims(part, axis) for part in self))


def _linear(places: Tensor) -> _Taps:
    low = _core.floor(_core.stop_gradient(places))
    share = places - low
    return _Taps(_core.stack([low, low + 1], -1), _core.stack([1 - share, share], -1))


def _cubic(places: Tensor) -> _Taps:
    """Keys's kernel, with a = -0.75."""
    low = _core.floor(_core.stop_gradient(places))
    t, a = places - low, -0.75
    inner = [((a + 2) * d - a - 3) * d * d + 1 for d in (t, 1 - t)]
    outer = [a * d * (1 - d) * (1 - d) for d in (t, 1 - t)]
    positions = _core.stack([low + step for step in range(-1, 3)], -1)
    return _Taps(positions, _core.stack([outer[0], *inner, outer[1]], -1))


def _nearest(places: Tensor) -> _Taps:
    places = _core.stop_gradient(places)[..., None]
    rounded = _core.trunc(places + 0.5 * _core.sign(places))  # halves go away from zero
    return _Taps(rounded, _core.full(places.shape, 1, places.dtype))


def _held(places: Tensor, least: Any, most: Any) -> Tensor:
    return where(places <= least, least, where(places >= most, most, places))


def _sample(images: Tensor, numbers: Tensor, axes: Sequence[_Taps]) -> Tensor:
    """Read (batch, spatial..., channels) `images`, which are 0 outside, into (places..., channels).

    `numbers` says which image each place is in, and broadcasts with the places.
    """

    def pairs(earlier: Tensor, combine: Any, own: Tensor) -> Tensor:
        return _core.flatten(combine(earlier[..., None], own[..., None, :]), -2, -1)

    pixels = _core.flatten(images, 0, -2)
    # Taking from a range checks the numbers, on a GPU too.
    rows = _core.take(_core.arange(0, len(images), 1, int64), numbers, 0)[..., None]
    inside, weights = Tensor([True]), _core.full(1, 1, images.dtype)
    for size, taps in zip(images.shape[1:-1], axes, strict=True):
        fits = (taps.positions >= 0) & (taps.positions < size)
        rows = pairs(rows * size, _core.add, _core.cast(where(fits, taps.positions, 0), int64))
        inside = pairs(inside, _core.logical_and, fits)
        weights = pairs(weights, _core.mul, _core.cast(taps.weights, images.dtype))
    # A pixel of zeros stands for the outside: a weight of 0 would let infinities through.
    values = _core.take(_core.pad(pixels, (0, 0), (1, 0), 0), where(inside, rows, len(pixels)), 0)
    return _core.sum(values * weights[..., None], -2)


def _reflected(places: Tensor, low: float, span: float) -> Tensor:
    if span == 0:
        return places * 0
    return low + span - abs((places - low) % (2 * span) - span)


_KERNELS = {"bilinear": _linear, "nearest": _nearest, "bicubic": _cubic}


def _grid_taps(grid: Tensor, size: int, mode: str, outside: str, aligned: bool) -> _Taps:
    low, span = (0, size - 1) if aligned else (-0.5, size)
    places = (_core.widen(grid) + 1) * (span / 2) + low
    if outside == "zeros":
        return _KERNELS[mode](_held(places, -3, size + 2))

    def inside(places: Tensor) -> Tensor:
        mirrored = _reflected(places, low, span) if outside == "reflection" else places
        return _held(mirrored, 0, size - 1)

    if mode != "bicubic":
        return _KERNELS[mode](inside(places))
    # This kernel reaches past the edge from places within it, so each tap is brought in.
    positions, weights = _cubic(_held(places, -2, size + 1) if outside == "border" else places)
    return _Taps(inside(positions), weights)


@former_keywords(input_x="input", interpolation_mode="mode")
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Read images or volumes at the (x, y[, z]) in the last axis of `grid`.

    -1 and 1 are the outer edges, or with `align_corners` the centres of the outer pixels. `mode` is
    "bilinear", "nearest" or "bicubic", and `padding_mode` is "zeros", "border" or "reflection".
    """
    check = Check("grid_sample")
    check.floats("input", input)
    check.floats("grid", grid)
    batch, _, *sizes = check.shape("input", input, 4, 5)
    rank = len(sizes)
    check.exact_shape("grid", grid, batch, *("depth", "height", "width")[-rank:], rank)
    mode = check.choice("mode", mode, _KERNELS)
    outside = check.choice("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    aligned = check.flag("align_corners", align_corners or False)

    axes = [_grid_taps(grid[..., -1 - i], n, mode, outside, aligned) for i, n in enumerate(sizes)]
    numbers = _core.reshape(_core.arange(0, batch, 1, int64), (batch, *[1] * rank))
    result = _sample(_core.move_axis(_core.widen(input), 1, -1), numbers, axes)
    return _core.cast(_core.move_axis(result, -1, 1), input.dtype)


def affine_grid(theta: Tensor, size: Ints, align_corners: bool = False) -> Tensor:
    """Make the `grid_sample` grid of affine maps, (batch, 2, 3) or (batch, 3, 4), for a shape."""
    check = Check("affine_grid")
    check.floats("theta", theta)
    shape = _core.as_sizes(size)
    if len(shape) not in (4, 5) or min(shape[2:]) < 1:
        raise check.refusal(ValueError, "size", size, "the shape of a batch of images or volumes")
    batch, _, *sizes = shape
    rank = len(sizes)
    check.exact_shape("theta", theta, batch, rank, rank + 1)
    aligned = check.flag("align_corners", align_corners)

    columns = _core.reshape(_core.widen(theta), (batch, *[1] * rank, rank, rank + 1))
    grid = columns[..., rank]
    for i, count in enumerate(sizes):
        line = _core.arange(1 - count, count, 2, grid.dtype) / max(count - aligned, 1)
        grid = grid + _core.reshape(line, (count, *[1] * (rank - i))) * columns[..., rank - 1 - i]
    return _core.cast(grid, theta.dtype)


def deformable_conv2d(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    kernel_size: Ints,
    strides: Ints,
    padding: Ints,
    bias: Tensor | None = None,
    dilations: Ints = (1, 1, 1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
    modulated: bool = True,
) -> Tensor:
    """Convolve, with every tap of every window moved and scaled by `offsets`.

    Its channels hold all x offsets, all y offsets and, if `modulated`, all factors. Each part is
    ordered by deformable group, kernel row and kernel column.
    """
    check = Check("deformable_conv2d")
    check.floats("x", x)
    batch, channels, *sizes = check.shape("x", x, 4)
    sliding = geometry(
        check, 2, kernel_size, spatial(strides, 2), "pad", padding, spatial(dilations, 2)
    )
    check.exact_shape("weight", weight, "out", "in / groups", *sliding.size)
    parts = check.integer("deformable_groups", deformable_groups, 1)
    if channels % parts:
        raise check.refusal(ValueError, "deformable_groups", parts, f"a divisor of {channels}")
    counts = [window_count(check, sliding, i, size) for i, size in enumerate(sizes)]
    kinds, taps = 2 + check.flag("modulated", modulated), math.prod(sliding.size)
    check.exact_shape("offsets", offsets, batch, kinds * parts * taps, *counts)
    moves = _core.reshape(_core.widen(offsets), (batch, kinds, parts, *sliding.size, *counts))

    axes = []
    for i, size in enumerate(sizes):
        regular = table_for(x, covered, sliding, i, counts[i]) - sliding.before[i]
        regular = regular[:, None, :, None] if i == 0 else regular[:, None]
        axes.append(_linear(_held(moves[:, 1 - i] + regular, -2, size + 1)))
    images = _core.reshape(_core.widen(x), (batch * parts, channels // parts, *sizes))
    numbers = _core.reshape(_core.arange(0, batch * parts, 1, int64), (batch, parts, 1, 1, 1, 1))
    values = _sample(_core.move_axis(images, 1, -1), numbers, axes)
    if modulated:
        values = values * moves[:, 2, ..., None]
    columns = _core.reshape(_core.move_axis(values, -1, 2), (batch, channels * taps, *counts))
    filters = _core.flatten(weight, 1, -1)[..., None, None]
    return conv2d(_core.cast(columns, x.dtype), filters, bias, groups=groups)


def _spanning(start: Tensor, stop: Tensor, size: int, count: int) -> Tensor:
    if count == 1:
        return (start + stop) * (0.5 * (size - 1))
    step = (stop - start) * (size - 1) / (count - 1)
    return start * (size - 1) + _core.arange(0, count, 1, start.dtype) * step


def _resizing_whole_pixels(start: Tensor, stop: Tensor, size: int, count: int) -> Tensor:
    first = _core.trunc(start * size)
    length = _core.maximum(_core.trunc(stop * size) - first + 1, 1)
    places = _core.arange(0.5, count, 1, start.dtype) * (length / count) - 0.5
    return _held(first + _held(places, 0, length - 1), 0, size - 1)


def crop_and_resize(
    image: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: Ints,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Cut boxes from (batch, height, width, channels) images, and resize them, as float32.

    A box is (top, left, bottom, right), from 0 to 1. `method` is "bilinear", "nearest" or
    "bilinear_v2", which cuts at whole pixels and repeats the image's edge.
    """
    check = Check("crop_and_resize")
    sizes = check.shape("image", image, 4)[1:3]
    check.exact_shape("box_indices", box_indices, check.exact_shape("boxes", boxes, "boxes", 4)[0])
    check.counts("box_indices", box_indices, len(image) - 1)
    counts = check.integers("crop_size", _core.as_sizes(crop_size), 2)
    method = check.choice("method", method, ("bilinear", "nearest", "bilinear_v2"))
    place = _resizing_whole_pixels if method == "bilinear_v2" else _spanning
    taps = _nearest if method == "nearest" else _linear

    edges = _core.cast(boxes, float32)[..., None]
    y, x = (place(edges[:, i], edges[:, i + 2], sizes[i], counts[i]) for i in range(2))
    axes = [taps(y).crossed(2), taps(x).crossed(1)]
    crops = _sample(_core.cast(image, float32), box_indices[:, None, None], axes)
    outside = ((y < 0) | (y > sizes[0] - 1))[:, :, None] | ((x < 0) | (x > sizes[1] - 1))[:, None]
    return where(
        outside[..., None], check.number("extrapolation_value", extrapolation_value), crops
    )


def _bin_taps(start: Tensor, length: Tensor, bins: int, samples: int, size: int) -> _Taps:
    """Return, as (boxes, bins, taps), what averages evenly spaced samples of each bin."""
    width = (length / bins)[:, None, None]
    wanted: Any = samples
    if samples <= 0:  # one sample per pixel: the largest box decides how many taps there are
        wanted = _core.ceil(width)
        most = _core.max(where(_core.isfinite(wanted), wanted, 1)).item() if len(start) else 1
        samples = max(math.ceil(most), 1)
    number = _core.arange(0, samples, 1, start.dtype)
    share = 1 / _core.maximum(_core.cast(Tensor(wanted), start.dtype), 1)
    offsets = _core.arange(0, bins, 1, start.dtype)[:, None] + (number + 0.5) * share
    places = start[:, None, None] + offsets * width
    counts = (number < wanted) & (places >= -1) & (places <= size)
    positions, weights = _linear(where(counts, _held(places, 0, size - 1), -2))
    return _Taps(_core.flatten(positions, 2, 3), _core.flatten(weights * share[..., None], 2, 3))


def roi_align(
    features: Tensor,
    rois: Tensor,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sample_num: int = 2,
    roi_end_mode: int = 1,
) -> Tensor:
    """Average a grid of bins over each region (image, left, top, right, bottom).

    `roi_end_mode` is added to the right and bottom. With 0, a region is at least one pixel wide.
    """
    check = Check("ROIAlign")
    check.floats("features", features)
    _, _, height, width = check.shape("features", features, 4)
    check.exact_shape("rois", rois, "regions", 5)
    scale = check.positive("spatial_scale", spatial_scale)
    samples = check.integer("sample_num", sample_num)
    end = check.integer("roi_end_mode", roi_end_mode, 0, 1)

    images = _core.contiguous(_core.move_axis(_core.widen(features), 1, -1))
    regions = _core.cast(_core.stop_gradient(rois), images.dtype)
    start = regions[:, 1:3] * scale
    length = (regions[:, 3:] + end) * scale - start
    if not end:
        length = _core.maximum(length, 1)
    rows = check.integer("pooled_height", pooled_height, 1)
    columns = check.integer("pooled_width", pooled_width, 1)
    y = _bin_taps(start[:, 1], length[:, 1], rows, samples, height).crossed(2)
    x = _bin_taps(start[:, 0], length[:, 0], columns, samples, width).crossed(1)
    numbers = _core.cast(regions[:, 0, None, None], int64)
    check.counts("rois[:, 0]", numbers, len(images) - 1)

    def pooled(part: slice) -> list[Tensor]:
        axes = [_Taps(taps.positions[part], taps.weights[part]) for taps in (y, x)]
        return [_sample(images, numbers[part], axes)]

    # The samples outnumber the outputs 16 times or more. So a few regions are pooled at a time,
    # and the backward pass reads their samples again instead of keeping them.
    per_region = rows * columns * y.weights.shape[-1] * x.weights.shape[-1] * images.shape[-1]
    step = max(max(images.size, _LEAST_SAMPLES_AT_ONCE) // max(per_region, 1), 1)
    parts = [slice(first, first + step) for first in range(0, max(len(rois), 1), step)]
    result = _core.concat([_core.recompute(partial(pooled, part))[0] for part in parts], 0)
    return _core.cast(_core.move_axis(result, -1, 1), features.dtype)
