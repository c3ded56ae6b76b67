"""Pooling. Inputs are (batch, channels, spatial...), or the same without the batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sorus import _core
from sorus._check import Check, Ints, former_keywords
from sorus._tensor import Tensor
from sorus.dtype import int64
from sorus.ops.nn._window import Geometry, geometry

OutputSize = int | Sequence[int | None] | None


class Pooling:
    """A pooling whose arguments are checked once, ready for any number of inputs."""

    def __init__(self, check: Check, sliding: Geometry, ceil_mode: bool) -> None:
        self.check = check
        self.rank = len(sliding.size)
        self.window = sliding.window(check.flag("ceil_mode", ceil_mode))

    def __call__(self, x: Tensor) -> Any:
        if len(self.check.shape("input", x, self.rank + 1, self.rank + 2)) == self.rank + 2:
            return self.pool(x)
        result = self.pool(_core.expand_dims(x, 0))
        return tuple(part[0] for part in result) if isinstance(result, tuple) else result[0]

    def pool(self, batch: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        raise NotImplementedError


class MaxPooling(Pooling):
    def __init__(
        self, check: Check, sliding: Geometry, ceil_mode: bool, return_indices: bool
    ) -> None:
        super().__init__(check, sliding, ceil_mode)
        self.return_indices = check.flag("return_indices", return_indices)

    def pool(self, batch: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        if not self.return_indices:
            return _core.max_pool(batch, self.window)
        maxima, positions = _core.max_pool_with_positions(batch, self.window)
        return maxima, _core.cast(positions, int64)


class AveragePooling(Pooling):
    def __init__(
        self,
        check: Check,
        sliding: Geometry,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None,
    ) -> None:
        super().__init__(check, sliding, ceil_mode)
        self.count_padding = check.flag("count_include_pad", count_include_pad)
        self.divisor = check.integer("divisor_override", divisor_override or 0, 0)

    def pool(self, batch: Tensor) -> Tensor:
        if not self.divisor:
            return _core.avg_pool(batch, self.window, self.count_padding)
        return _core.sum_pool(batch, self.window) / self.divisor


class AdaptiveAveragePooling:
    """Averages down, or repeats up, to given sizes. A size of None keeps the input's."""

    def __init__(self, check: Check, rank: int, output_size: OutputSize) -> None:
        sizes = output_size if isinstance(output_size, Sequence) else [output_size] * rank
        if len(sizes) != rank:
            wanted = f"an int or a tuple of {rank}"
            raise check.refusal(ValueError, "output_size", output_size, wanted)
        self.check = check
        self.sizes = [n if n is None else check.integer("output_size", n, 1) for n in sizes]

    def __call__(self, x: Tensor) -> Tensor:
        rank = len(self.sizes)
        axes = tuple(range(-rank, 0))
        if 0 in self.check.shape("input", x, rank + 1, rank + 2)[-rank:]:
            fix = "use a larger input, or less pooling before this point."
            raise self.check.shape_refusal("input", x, "no empty spatial axis", fix)
        if self.sizes == [1] * rank:
            return _core.mean(x, axes, True)
        result = _core.widen(x)
        for axis, size in zip(axes, self.sizes, strict=True):
            result = _average_bins(result, x.ndim + axis, size or x.shape[axis])
        return _core.cast(result, x.dtype)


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


def max_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Any:
    """Take each window's maximum, and with `return_indices` also its position in its plane."""
    check = Check("max_pool2d")
    stride = kernel_size if stride is None else stride
    sliding = geometry(check, 2, kernel_size, stride, "pad", padding, dilation)
    return MaxPooling(check, sliding, ceil_mode, return_indices)(x)


@former_keywords(strides="stride")
def avg_pool2d(
    input_x: Tensor,
    kernel_size: Ints = 1,
    stride: Ints = 1,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = 0,
) -> Tensor:
    """Take each window's mean, or its sum over `divisor_override`."""
    check = Check("avg_pool2d")
    sliding = geometry(check, 2, kernel_size, stride, "pad", padding)
    pooling = AveragePooling(check, sliding, ceil_mode, count_include_pad, divisor_override)
    result: Tensor = pooling(input_x)
    return result


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average the last axis to `output_size`."""
    return AdaptiveAveragePooling(Check("adaptive_avg_pool1d"), 1, output_size)(input)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average the last two axes to `output_size`."""
    return AdaptiveAveragePooling(Check("adaptive_avg_pool2d"), 2, output_size)(input)
