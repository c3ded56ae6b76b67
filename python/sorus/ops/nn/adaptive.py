"""Pooling to given sizes. Inputs are (batch, channels, spatial...), or without the batch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sorus import _core
from sorus._check import Check
from sorus._tensor import Array, Tensor
from sorus.dtype import int32, int64
from sorus.ops.nn._tables import table_for
from sorus.ops.nn._window import geometry
from sorus.ops.nn.pool import MaxPooling

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool2d", "adaptive_max_pool3d",
]  # fmt: skip

OutputSize = int | Sequence[int | None] | Tensor | None


class _AdaptivePooling:
    """Pools down, or repeats up, to given sizes. A size of None keeps the input's."""

    def __init__(self, check: Check, rank: int, output_size: OutputSize) -> None:
        given = output_size.tolist() if isinstance(output_size, Tensor) else output_size
        sizes = given if isinstance(given, Sequence) else [given] * rank
        if len(sizes) != rank:
            raise check.refusal(ValueError, "output_size", given, f"an int or a tuple of {rank}")
        self.check = check
        self.sizes = [n if n is None else check.integer("output_size", n, 1) for n in sizes]

    def sizes_for(self, x: Tensor) -> tuple[int, ...]:
        rank = len(self.sizes)
        olds = self.check.shape("input", x, rank + 1, rank + 2)[-rank:]
        if 0 in olds:
            fix = "use a larger input, or less pooling before this point."
            raise self.check.shape_refusal("input", x, "no empty spatial axis", fix)
        return tuple(new or old for new, old in zip(self.sizes, olds, strict=True))


class AdaptiveAveragePooling(_AdaptivePooling):
    def __call__(self, x: Tensor) -> Tensor:
        sizes = self.sizes_for(x)
        axes = tuple(range(x.ndim - len(sizes), x.ndim))
        if max(sizes) == 1:
            return _core.mean(x, axes, True)
        result = _core.widen(x)
        for axis, size in zip(axes, sizes, strict=True):
            result = _average_bins(result, axis, size)
        return _core.cast(result, x.dtype)


class AdaptiveMaxPooling(_AdaptivePooling):
    def __init__(
        self, check: Check, rank: int, output_size: OutputSize, return_indices: bool = False
    ) -> None:
        super().__init__(check, rank, output_size)
        self.return_indices = check.flag("return_indices", return_indices)
        self.index_dtype = int32 if rank == 3 else int64

    def __call__(self, x: Tensor) -> Any:
        sizes = self.sizes_for(x)
        olds = x.shape[-len(sizes) :]
        window = tuple(old // new for old, new in zip(olds, sizes, strict=True))
        if math.prod(window) * math.prod(sizes) == math.prod(olds):
            sliding = geometry(self.check, len(sizes), window, window, "valid", 0)
            result = MaxPooling(self.check, sliding, False, self.return_indices)(x)
            if not self.return_indices:
                return result
            maxima, positions = result
        else:
            plane = _core.flatten(x, -len(sizes), -1)
            members = table_for(x, _members, olds, sizes)
            best = _core.argmax(_core.take(_core.stop_gradient(plane), members, -1), -1)
            starts = _core.arange(0, members.size, members.shape[1], int64)
            positions = _core.take(_core.reshape(members, -1), starts + best, 0)
            maxima = _core.take_along_axis(plane, positions, -1)
            shape = plane.shape[:-1] + sizes
            maxima, positions = _core.reshape(maxima, shape), _core.reshape(positions, shape)
        return (maxima, _core.cast(positions, self.index_dtype)) if self.return_indices else maxima


def _members(olds: tuple[int, ...], news: tuple[int, ...]) -> Array:
    """List each bin's row-major positions. A bin smaller than others repeats some."""
    members = np.zeros((1, 1), np.int64)
    for old, new in zip(olds, news, strict=True):
        number = np.arange(new)[:, None]
        start, stop = number * old // new, -(-(number + 1) * old // new)
        along = np.minimum(start + np.arange((stop - start).max()), stop - 1)
        combined = members[:, None, :, None] * old + along[:, None, :]
        members = combined.reshape(len(members) * new, -1)
    return members


def _average_bins(x: Tensor, axis: int, count: int) -> Tensor:
    """Cut an axis into `count` bins, which overlap if they do not divide it, and average each."""
    size = x.shape[axis]
    if size % count == 0:
        bins = _core.reshape(x, (*x.shape[:axis], count, size // count, *x.shape[axis + 1 :]))
        return _core.mean(bins, axis + 1)
    number = _core.arange(0, count, 1, int64)[:, None]
    start, stop = number * size // count, ((number + 1) * size + count - 1) // count
    position = start + _core.arange(0, size // count + 2, 1, int64)
    bins = _core.take(_core.move_axis(x, axis, -1), _core.minimum(position, size - 1), -1)
    total = _core.sum(_core.where(position < stop, bins, 0), -1)
    return _core.move_axis(total / (stop - start)[:, 0], -1, axis)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average the last axis to `output_size`."""
    return AdaptiveAveragePooling(Check("adaptive_avg_pool1d"), 1, output_size)(input)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average the last two axes to `output_size`."""
    return AdaptiveAveragePooling(Check("adaptive_avg_pool2d"), 2, output_size)(input)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average the last three axes to `output_size`."""
    return AdaptiveAveragePooling(Check("adaptive_avg_pool3d"), 3, output_size)(input)


def adaptive_max_pool1d(input: Tensor, output_size: OutputSize) -> Any:
    """Take the maxima of `output_size` bins along the last axis."""
    return AdaptiveMaxPooling(Check("adaptive_max_pool1d"), 1, output_size)(input)


def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take the maxima of bins of the last two axes, and maybe their positions in the plane."""
    return AdaptiveMaxPooling(Check("adaptive_max_pool2d"), 2, output_size, return_indices)(input)


def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take the maxima of bins of the last three axes, and maybe their positions in the volume."""
    return AdaptiveMaxPooling(Check("adaptive_max_pool3d"), 3, output_size, return_indices)(input)
