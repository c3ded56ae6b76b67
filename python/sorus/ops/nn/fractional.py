"""Pooling by a ratio that is no whole number, over windows placed at random (Graham, 2014)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Tensor
from sorus.dtype import float32, float64, int64
from sorus.ops import _draws
from sorus.ops.array._axes import counting
from sorus.ops.primitives.base import Table
from sorus.seed import generator_for

__all__ = ["fractional_max_pool2d", "fractional_max_pool3d"]

Ratio = float | Sequence[float] | None


def _starts(samples: Tensor, size: int, window: int, count: int) -> Tensor:
    """Place `count` windows for each sample of (batch, channels, 1). The last meets the edge."""
    step = (size - window) / max(count - 1, 1)
    number = counting(count)
    starts = ((number + samples) * step).floor() - (samples * step).floor()
    return _core.where(number == count - 1, size - window, starts.astype(int64))


def _fixed_windows(
    check: Check, rank: int, x: Tensor, samples: Tensor | None, ksize: Ints, output_shape: Ints
) -> tuple[Tensor, Tensor]:
    """Return the maxima, and their row-major positions in each channel."""
    shape = check.shape("input", x, rank + 1, rank + 2)
    planes, sizes = (1, *shape[:-rank])[-2:], shape[-rank:]
    windows = check.integers("kernel_size", ksize, rank)
    counts = check.integers("output_size", output_shape, rank)
    if samples is None:
        samples = _core.uniform((*planes, rank), float32)
    else:
        check.within("random_samples", samples, 0, 1)
    check.floats("random_samples", samples)
    check.exact_shape("random_samples", samples, *planes, rank)
    samples = _core.widen(_core.stop_gradient(samples))
    if rank == 2:  # only here does the width come first
        samples = _core.flip(samples, -1)

    members = _core.full((*planes, 1, 1), 0, int64)  # (batch, channels, outputs, window)
    for i, (size, window, count) in enumerate(zip(sizes, windows, counts, strict=True)):
        if window + count - 1 > size:
            wanted = f"room for {count} windows of {window} along axis {i - rank}"
            raise check.shape_refusal("input", x, wanted, "lower kernel_size or output_size.")
        own = _starts(samples[..., i, None], size, window, count)[..., None] + counting(window)
        members = members[..., None, :, None] * size + own[..., None, :, None, :]
        members = _core.flatten(_core.flatten(members, 4, 5), 2, 3)
    plane = x.reshape(*planes, math.prod(sizes))
    best = _core.argmax(_core.take(_core.stop_gradient(plane), members, 2, 2), -1, True)
    positions = _core.take_along_axis(members, best, -1)[..., 0]
    maxima = _core.take_along_axis(plane, positions, -1)
    return maxima.reshape(shape[:-rank] + counts), positions.reshape(shape[:-rank] + counts)


def _fractional_max_pool(
    rank: int,
    x: Tensor,
    kernel_size: Ints,
    size: Ints | None,
    ratio: Ratio,
    return_indices: bool,
    samples: Tensor | None,
) -> Any:
    check = Check(f"fractional_max_pool{rank}d")
    if size is not None and ratio is not None:
        raise check.refusal(ValueError, "output_ratio", ratio, "None beside an output_size")
    if size is None:
        ratios = [] if ratio is None else check.numbers("output_ratio", ratio)
        if len(ratios) not in (1, rank) or not all(0 < r < 1 for r in ratios):
            wanted = f"1 or {rank} numbers between 0 and 1, unless there is an output_size"
            raise check.refusal(ValueError, "output_ratio", ratio, wanted)
        olds = check.shape("input", x, rank + 1, rank + 2)[-rank:]
        size = [int(old * r) for old, r in zip(olds, ratios * rank, strict=False)]
    result = _fixed_windows(check, rank, x, samples, kernel_size, size)
    return result if check.flag("return_indices", return_indices) else result[0]


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    output_size: Ints | None = None,
    output_ratio: Ratio = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Take the maxima of unevenly spaced windows of images, and maybe their positions."""
    return _fractional_max_pool(
        2, input, kernel_size, output_size, output_ratio, return_indices, _random_samples
    )


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Ints,
    output_size: Ints | None = None,
    output_ratio: Ratio = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Take the maxima of unevenly spaced windows of volumes, and maybe their positions."""
    return _fractional_max_pool(
        3, input, kernel_size, output_size, output_ratio, return_indices, _random_samples
    )


def _with_fixed_ksize(
    rank: int, x: Tensor, samples: Tensor, ksize: Ints, output_shape: Ints, data_format: str
) -> tuple[Tensor, Tensor]:
    check = Check("FractionalMaxPoolWithFixedKsize")
    check.channels_first(data_format, "NCHW" if rank == 2 else "NCDHW")
    return _fixed_windows(check, rank, x, samples, ksize, output_shape)


def _borders(source: _draws.Source, size: int, count: int, is_pseudo_random: bool) -> Tensor:
    """Cut an axis into `count` cells, whose lengths differ by one at most."""
    if is_pseudo_random:
        shift = (_core.uniform((), float64, source) * count).astype(int64)
        return (counting(count + 1) * size + shift) // count
    is_longer = _draws.permutation(source, count) < size % count
    return _core.pad(_core.cumsum(is_longer.astype(int64) + size // count, 0), 1, 0, 0)


def _pool_cells(
    takes_maxima: bool,
    x: Tensor,
    pooling_ratio: Sequence[float],
    pseudo_random: bool,
    overlapping: bool,
    deterministic: bool,
    seed: int,
    seed2: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Pool (batch, height, width, channels). Also return the borders of the rows and columns."""
    check = Check("FractionalMaxPool" if takes_maxima else "FractionalAvgPool")
    sizes = check.shape("x", x, 4)[1:3]
    ratios = check.numbers("pooling_ratio", pooling_ratio)
    if ratios[::3] != [1, 1] or len(ratios) != 4:
        raise check.refusal(ValueError, "pooling_ratio", pooling_ratio, "[1, rows, columns, 1]")
    joint = _draws.joint_seed(check.owner, seed, seed2)
    is_fixed = check.flag("deterministic", deterministic)
    source = _core.Generator(joint or 0) if is_fixed else generator_for(joint)
    overlap = check.flag("overlapping", overlapping)

    is_float = x.is_floating_point()
    result = x if takes_maxima else _core.widen(x) if is_float else x.astype(int64)
    borders, lengths = [], []
    for axis, (size, ratio) in enumerate(zip(sizes, ratios[1:3], strict=True), 1):
        count = int(size / check.number("each pooling_ratio", ratio, 1, size))
        borders.append(_borders(source, size, count, check.flag("pseudo_random", pseudo_random)))
        start, stop = borders[-1][:-1, None], (borders[-1][1:, None] + overlap).clamp(max=size)
        places = start + counting(-(-size // count) + overlap)
        cells = _core.take(_core.move_axis(result, axis, -1), places.minimum(stop - 1), -1)
        if takes_maxima:
            pooled = _core.take_along_axis(cells, _core.argmax(cells, -1, True), -1)[..., 0]
        else:
            pooled = _core.sum(_core.where(places < stop, cells, 0), -1)
        result = _core.move_axis(pooled, -1, axis)
        lengths.append(stop - start)
    if not takes_maxima:
        areas = lengths[0][:, None] * lengths[1]
        result = result / areas if is_float else result.div(areas, rounding_mode="trunc")
    return result.astype(x.dtype), borders[0], borders[1]


define = Table(globals())
# fmt: off
define("FractionalMaxPoolWithFixedKsize", partial(_with_fixed_ksize, 2), "input_x random_samples",
       ksize=..., output_shape=..., data_format="NCHW")
define("FractionalMaxPool3DWithFixedKsize", partial(_with_fixed_ksize, 3), "x random_samples",
       ksize=..., output_shape=..., data_format="NCDHW")
for _name in ("FractionalMaxPool", "FractionalAvgPool"):
    define(_name, partial(_pool_cells, "Max" in _name), "x", pooling_ratio=...,
           pseudo_random=False, overlapping=False, deterministic=False, seed=0, seed2=0)
# fmt: on
