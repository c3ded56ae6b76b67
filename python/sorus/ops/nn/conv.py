"""Convolutions."""

from __future__ import annotations

from typing import Protocol

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Tensor
from sorus.ops.nn._window import geometry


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
        return _core.conv(input, weight, bias, window, check.integer("groups", groups, 1))

    convolve.__name__ = convolve.__qualname__ = check.owner
    return convolve


conv1d = _convolution(1)
conv2d = _convolution(2)
conv3d = _convolution(3)
