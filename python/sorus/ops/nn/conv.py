"""Convolutions."""

from __future__ import annotations

from typing import Protocol

from sorus import _core
from sorus._check import Check, Ints
from sorus._precision_scope import reconciled
from sorus._tensor import Tensor
from sorus.ops.nn._window import Geometry, geometry

__all__ = ["conv1d", "conv2d", "conv3d", "conv3d_transpose", "conv_transpose2d"]


class _Convolution(Protocol):
    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = ...,
        stride: Ints = ...,
        pad_mode: str = ...,
        padding: Ints = ...,
        dilation: Ints = ...,
        groups: int = ...,
    ) -> Tensor: ...


def _convolution(rank: int) -> _Convolution:
    check = Check(f"conv{rank}d")

    def convolve(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        dilation: Ints = 1,
        groups: int = 1,
    ) -> Tensor:
        """Convolve (batch, in, spatial...) with a weight of shape (out, in / groups, kernel...)."""
        kernel_size = check.shape("weight", weight, rank + 2)[2:]
        window = geometry(check, rank, kernel_size, stride, pad_mode, padding, dilation).window()
        input, weight, bias = reconciled(input, weight, bias)
        return _core.conv(input, weight, bias, window, check.integer("groups", groups, 1))

    convolve.__name__ = convolve.__qualname__ = check.owner
    return convolve


conv1d = _convolution(1)
conv2d = _convolution(2)
conv3d = _convolution(3)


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
    check = Check("conv_transpose2d")
    kernel_size = check.shape("weight", weight, 4)[2:]
    sliding = geometry(check, 2, kernel_size, stride, "pad", padding, dilation)
    return transposed(check, input, weight, bias, sliding, output_padding, groups)


def conv3d_transpose(
    inputs: Tensor,
    weight: Tensor,
    pad_mode: str = "valid",
    padding: Ints = 0,
    stride: Ints = 1,
    dilation: Ints = 1,
    group: int = 1,
    output_padding: Ints = 0,
) -> Tensor:
    """The adjoint of `conv3d`. The weight is (in, out / group, kernel...)."""
    check = Check("conv3d_transpose")
    kernel_size = check.shape("weight", weight, 5)[2:]
    sliding = geometry(check, 3, kernel_size, stride, pad_mode, padding, dilation)
    return transposed(check, inputs, weight, None, sliding, output_padding, group)


def transposed(
    check: Check,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    sliding: Geometry,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    """With a stride, several sizes convolve to that of `x`. `output_padding` picks one."""
    rank = len(sliding.size)
    extra = check.integers("output_padding", output_padding, rank, least=0)
    if any(amount >= stride for amount, stride in zip(extra, sliding.stride, strict=True)):
        wanted = f"less than the stride {sliding.stride}"
        raise check.refusal(ValueError, "output_padding", output_padding, wanted)
    olds = check.shape("input", x, rank + 2)[2:]
    sizes = [sliding.transposed_size(i, old) + extra[i] for i, old in enumerate(olds)]
    groups = check.integer("groups", groups, 1)
    return _core.conv_transpose(x, weight, bias, sliding.window(), sizes, groups)
