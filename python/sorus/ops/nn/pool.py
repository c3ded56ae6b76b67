"""Pooling. Inputs are (batch, channels, spatial...), or the same without the batch."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from sorus import _core
from sorus._check import Check, Ints, former_keywords
from sorus._tensor import Tensor
from sorus.dtype import int64
from sorus.ops.nn._precision import root, widened
from sorus.ops.nn._window import Geometry, geometry

__all__ = [
    "avg_pool1d", "avg_pool2d", "avg_pool3d", "lp_pool1d", "lp_pool2d", "max_pool2d", "max_pool3d",
    "max_unpool1d", "max_unpool2d", "max_unpool3d",
]  # fmt: skip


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


def max_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` for volumes. The last two arguments are in the other order."""
    check = Check("max_pool3d")
    stride = kernel_size if stride is None else stride
    sliding = geometry(check, 3, kernel_size, stride, "pad", padding, dilation)
    return MaxPooling(check, sliding, ceil_mode, return_indices)(x)


def _average(x: Tensor, rank: int, size: Ints, stride: Ints, padding: Ints, *rest: Any) -> Tensor:
    check = Check(f"avg_pool{rank}d")
    sliding = geometry(check, rank, size, stride, "pad", padding)
    result: Tensor = AveragePooling(check, sliding, *rest)(x)
    return result


def avg_pool1d(
    input_x: Tensor,
    kernel_size: Ints = 1,
    stride: Ints = 1,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Take each window's mean."""
    return _average(input_x, 1, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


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
    options = ceil_mode, count_include_pad, divisor_override
    return _average(input_x, 2, kernel_size, stride, padding, *options)


def avg_pool3d(
    input_x: Tensor,
    kernel_size: Ints = 1,
    stride: Ints = 1,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = 0,
) -> Tensor:
    """`avg_pool2d` for volumes."""
    options = ceil_mode, count_include_pad, divisor_override
    return _average(input_x, 3, kernel_size, stride, padding, *options)


def _lp_pool(rank: int) -> Callable[..., Tensor]:
    check = Check(f"lp_pool{rank}d")

    def pool(
        x: Tensor,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> Tensor:
        """(Σx^p)^(1/p) over each window, where p is `norm_type`."""
        if check.number("norm_type", norm_type) == 0:
            raise check.refusal(ValueError, "norm_type", norm_type, "a number other than 0")
        check.floats("x", x)
        stride = kernel_size if stride is None else stride
        sliding = geometry(check, rank, kernel_size, stride, "valid", 0)
        average = AveragePooling(check, sliding, ceil_mode, True, None)
        size = math.prod(sliding.size)
        return widened(lambda x: root(average(x**norm_type) * size, norm_type), x)

    pool.__name__ = pool.__qualname__ = check.owner
    return pool


def _max_unpool(rank: int) -> Callable[..., Tensor]:
    check = Check(f"max_unpool{rank}d")

    def unpool(
        x: Tensor,
        indices: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        output_size: Ints | None = None,
    ) -> Tensor:
        """Put the maxima of a pooling back at their `indices`, among zeros."""
        shape = check.shape("x", x, rank + 1, rank + 2)
        check.exact_shape("indices", indices, *shape)
        sliding = geometry(check, rank, kernel_size, stride or kernel_size, "pad", padding)
        sizes = [sliding.transposed_size(i, size) for i, size in enumerate(shape[-rank:])]
        if output_size:
            given = check.integers("output_size", output_size, rank, len(shape))[-rank:]
            if any(
                abs(a - b) >= most for a, b, most in zip(given, sizes, sliding.stride, strict=True)
            ):
                wanted = f"less than a stride away from {tuple(sizes)}"
                raise check.refusal(ValueError, "output_size", output_size, wanted)
            sizes = list(given)
        zeros = _core.full((*shape[:-rank], *sizes), 0, x.dtype)
        planes, places, values = (_core.flatten(t, -rank, -1) for t in (zeros, indices, x))
        return _core.reshape(_core.put_along_axis(planes, places, values, -1), zeros.shape)

    unpool.__name__ = unpool.__qualname__ = check.owner
    return unpool


lp_pool1d, lp_pool2d = map(_lp_pool, (1, 2))
max_unpool1d, max_unpool2d, max_unpool3d = map(_max_unpool, (1, 2, 3))
