"""Convolution, pooling, padding and resizing. The batch axis may be left out, except to resize."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sorus import _core, ops
from sorus._check import Check, Ints
from sorus._tensor import Tensor
from sorus.ops import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool2d,
    grid_sample,
    pixel_shuffle,
    unfold,
)
from sorus.ops.nn._window import Geometry, geometry
from sorus.ops.nn.adaptive import AdaptiveMaxPooling, OutputSize
from sorus.ops.nn.padding import pad_axes, pairs_from_last
from sorus.ops.nn.resize import interpolated

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool2d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "conv1d", "conv2d", "conv3d",
    "conv_transpose2d", "fold", "grid_sample", "interpolate", "max_pool2d", "max_unpool2d", "pad",
    "pixel_shuffle", "unfold", "upsample",
]  # fmt: skip


def _batched(check: Check, x: Tensor, rank: int, function: Callable[[Tensor], Tensor]) -> Tensor:
    is_batch = len(check.shape("input", x, rank + 1, rank + 2)) == rank + 2
    return function(x) if is_batch else function(x[None])[0]


def sliding(
    check: Check, rank: int, size: Ints, stride: Ints, padding: Ints | str, dilation: Ints
) -> Geometry:
    """Check a convolution's arguments, and work out the amounts that "same" and "valid" mean."""
    if not isinstance(padding, str):
        amounts = check.integers("padding", padding, rank, least=0)
        return geometry(check, rank, size, stride, "pad", amounts, dilation)
    plain = geometry(check, rank, size, stride, "pad", 0, dilation)
    if check.choice("padding", padding, ("same", "valid")) == "valid":
        return plain
    if max(plain.stride) > 1:
        fix = "give the padding as a number."
        raise check.refusal(ValueError, "stride", stride, "1 with padding='same'", fix)
    totals = [plain.extent(axis) - 1 for axis in range(rank)]
    before, after = tuple(n // 2 for n in totals), tuple(n - n // 2 for n in totals)
    return plain._replace(before=before, after=after)


def convolved(
    check: Check, x: Tensor, weight: Tensor, bias: Tensor | None, window: Geometry, groups: int
) -> Tensor:
    rank, native = len(window.size), window.window()
    return _batched(check, x, rank, lambda x: _core.conv(x, weight, bias, native, groups))


def _convolution(rank: int) -> Callable[..., Tensor]:
    check = Check(f"conv{rank}d")

    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
    ) -> Tensor:
        """Convolve with an (out, in / groups, kernel...) weight. `padding` may be "same"."""
        size = check.shape("weight", weight, rank + 2)[2:]
        window = sliding(check, rank, size, stride, padding, dilation)
        return convolved(check, input, weight, bias, window, check.integer("groups", groups, 1))

    convolve.__name__ = convolve.__qualname__ = check.owner
    return convolve


conv1d, conv2d, conv3d = map(_convolution, (1, 2, 3))


def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """Convolve (time, batch, in) over time with a (kernel, in, out) weight."""
    check = Check("conv_tbc")
    check.shape("input", input, 3)
    check.shape("weight", weight, 3)
    return conv1d(input.permute(1, 2, 0), weight.T, bias, padding=pad).permute(2, 0, 1)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The adjoint of `conv2d`. The weight is (in, out / groups, kernel...)."""
    rest = weight, bias, stride, padding, output_padding, groups, dilation
    return _batched(Check("conv_transpose2d"), input, 2, lambda x: ops.conv_transpose2d(x, *rest))


def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Take each window's mean. By default, the windows lie side by side."""
    step = kernel_size if stride is None else stride
    return ops.avg_pool1d(input, kernel_size, step, padding, ceil_mode, count_include_pad)


def _averaging(pool: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def average(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        """Take each window's mean, or its sum over `divisor_override`."""
        if divisor_override is not None:
            Check(pool.__name__).integer("divisor_override", divisor_override, least=1)
        options = padding, ceil_mode, count_include_pad, divisor_override
        return pool(input, kernel_size, kernel_size if stride is None else stride, *options)

    average.__name__ = average.__qualname__ = pool.__name__
    return average


avg_pool2d, avg_pool3d = _averaging(ops.avg_pool2d), _averaging(ops.avg_pool3d)


def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take each window's maximum, and with `return_indices` also its position in its plane."""
    return ops.max_pool2d(input, kernel_size, stride, padding, dilation, return_indices, ceil_mode)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Tensor:
    """Put the maxima of a pooling back at their `indices`, among zeros."""
    return ops.max_unpool2d(input, indices, kernel_size, stride, padding, output_size)


def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take the maxima of `output_size` bins along the last axis, and maybe their positions."""
    return AdaptiveMaxPooling(Check("adaptive_max_pool1d"), 1, output_size, return_indices)(input)


def fold(
    input: Tensor,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Tensor:
    """Add the columns that `unfold` makes back into images."""
    rest = output_size, kernel_size, dilation, padding, stride
    return _batched(Check("fold"), input, 1, lambda x: ops.fold(x, *rest))


def pad(input: Tensor, pad: Any, mode: str = "constant", value: float | None = None) -> Tensor:
    """Pad in the mode "constant", "reflect", "replicate" or "circular".

    `pad` holds two amounts per axis, starting with the last. A negative amount crops.
    """
    check = Check("pad")
    return pad_axes(check, input, pairs_from_last(check, pad), mode, value)


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize the axes after (batch, channels). The modes are those of `ops.interpolate`."""
    options = mode, align_corners, recompute_scale_factor
    return interpolated(input, size, scale_factor, *options, as_in_mint=True)


upsample = interpolate
