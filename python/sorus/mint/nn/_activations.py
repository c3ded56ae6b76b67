"""Activations and dropout. With `inplace`, the result is written into the input."""

from __future__ import annotations

from sorus import _core, ops
from sorus._check import Check
from sorus._tensor import Tensor, checked
from sorus.ops import (
    gelu,
    hardshrink,
    hardsigmoid,
    hardswish,
    prelu,
    sigmoid,
    softplus,
    softshrink,
    tanh,
)

__all__ = [
    "dropout", "dropout2d", "elu", "elu_", "gelu", "glu", "hardshrink", "hardsigmoid", "hardswish",
    "hardtanh", "hardtanh_", "leaky_relu", "log_softmax", "logsigmoid", "mish", "one_hot", "prelu",
    "relu", "relu6", "relu_", "selu", "sigmoid", "sigmoid_", "silu", "softmax", "softplus",
    "softshrink", "tanh", "threshold", "threshold_",
]  # fmt: skip

npu_gelu = gelu


def _stored(result: Tensor, input: Tensor, inplace: bool) -> Tensor:
    return ops.assign(input, result) if inplace and result is not input else result


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)"""
    return _stored(_core.relu(input), input, inplace)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """x, held between `min_val` and `max_val`. The slope at either limit is 0."""
    check = Check("hardtanh")
    check.number("max_val", max_val, least=check.number("min_val", min_val))
    held = _core.where(checked(input) >= max_val, max_val, input)
    return _stored(_core.where(input <= min_val, min_val, held).astype(input.dtype), input, inplace)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """min(max(x, 0), 6)"""
    return hardtanh(input, 0, 6, inplace)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x above zero, and negative_slope · x elsewhere."""
    slope = Check("leaky_relu").number("negative_slope", negative_slope)
    return _stored(_core.where(checked(input) > 0, input, input * slope), input, inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x above zero, and alpha · (exp(x) - 1) below."""
    return _stored(ops.elu(input, alpha), input, inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x · sigmoid(x)"""
    return _stored(ops.silu(input), input, inplace)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """x above `threshold`, and `value` elsewhere."""
    return _stored(ops.threshold(input, threshold, value), input, inplace)


def relu_(input: Tensor) -> Tensor:
    return relu(input, inplace=True)


def hardtanh_(input: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
    return hardtanh(input, min_val, max_val, inplace=True)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    return elu(input, alpha, inplace=True)


def sigmoid_(input: Tensor) -> Tensor:
    return ops.assign(input, sigmoid(input))


def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    return ops.assign(input, ops.threshold(input, threshold, value))


def selu(input: Tensor) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    return ops.selu(input)


def mish(input: Tensor) -> Tensor:
    """x · tanh(softplus(x))"""
    return ops.mish(input)


def logsigmoid(input: Tensor) -> Tensor:
    """log(sigmoid(x))"""
    return ops.logsigmoid(input)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """a · sigmoid(b), for the halves a and b of `dim`."""
    return ops.glu(input, dim)


def _scores(input: Tensor, dim: int | None, dtype: object) -> tuple[Tensor, int]:
    if dim is None:  # the channels of a sample or of a batch
        dim = 0 if checked(input).ndim in (0, 1, 3) else 1
    return (input if dtype is None else checked(input).astype(dtype)), dim


def softmax(input: Tensor, dim: int | None = None, dtype: object = None) -> Tensor:
    """exp(x), scaled to sum to 1 along `dim`: by default 0 for one or three axes, or else 1."""
    return ops.softmax(*_scores(input, dim, dtype))


def log_softmax(input: Tensor, dim: int | None = None, dtype: object = None) -> Tensor:
    """log(softmax(x)), without overflow."""
    return ops.log_softmax(*_scores(input, dim, dtype))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p`, and scale the rest by 1 / (1 - p)."""
    return _stored(ops.dropout(input, p, training), input, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels. The input is (batch, channels, ...)."""
    check = Check("dropout2d")
    shape, p = check.shape("input", input, 2, 3, 4, 5), check.number("p", p, 0, 1)
    if not check.flag("training", training):
        return input
    return _stored(_core.dropout(input, p, shape[:2] + (1,) * (len(shape) - 2)), input, inplace)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Add a last axis with a 1 at each class. By default, the largest class decides its size."""
    if Check("one_hot").integer("num_classes", num_classes, least=-1) == -1:
        num_classes = int(_core.max(tensor)) + 1
    return _core.one_hot(tensor, num_classes, -1).long()
