"""Arithmetic, comparisons, products and reductions."""

from __future__ import annotations

from collections.abc import Sequence

from sorus import _core
from sorus._methods import Axes, batched_product, chosen_axes, divide, with_indices
from sorus._tensor import Operand, Tensor, checked
from sorus.dtype import int64

__all__ = [
    "abs", "absolute", "add", "all", "amax", "amin", "any", "argmax", "argmin", "bitwise_and",
    "bitwise_or", "bitwise_xor", "bmm", "ceil", "clamp", "clip_by_value", "conj", "cos", "div",
    "divide", "eq", "equal", "erf", "exp", "expm1", "floor", "floor_div", "floor_divide",
    "floor_mod", "ge", "greater", "greater_equal", "gt", "imag", "isfinite", "isinf", "isnan",
    "le", "less", "less_equal", "log", "log1p", "logical_and", "logical_not", "logical_or",
    "logical_xor", "logsumexp", "lt", "matmul", "max", "maximum", "mean", "min", "minimum", "mul",
    "multiply", "ne", "neg", "negative", "not_equal", "pow", "prod", "real", "reciprocal", "relu",
    "remainder", "round", "rsqrt", "select", "sigmoid", "sign", "sin", "sqrt", "square", "std",
    "sub", "sum", "tanh", "trunc", "var", "where",
]  # fmt: skip

abs = absolute = _core.abs
ceil = _core.ceil
conj = _core.conj
cos = _core.cos
erf = _core.erf
exp = _core.exp
expm1 = _core.expm1
floor = _core.floor
imag = _core.imag
isfinite = _core.isfinite
isinf = _core.isinf
isnan = _core.isnan
log = _core.log
log1p = _core.log1p
logical_not = _core.logical_not
neg = negative = _core.neg
real = _core.real
reciprocal = _core.reciprocal
relu = _core.relu
round = _core.round
rsqrt = _core.rsqrt
sigmoid = _core.sigmoid
sign = _core.sign
sin = _core.sin
sqrt = _core.sqrt
square = _core.square
tanh = _core.tanh
trunc = _core.trunc

add = _core.add
bitwise_and = _core.bitwise_and
bitwise_or = _core.bitwise_or
bitwise_xor = _core.bitwise_xor
div = divide
equal = eq = _core.equal
floor_div = floor_divide = _core.floor_div
floor_mod = remainder = _core.mod
greater = gt = _core.greater
greater_equal = ge = _core.greater_equal
less = lt = _core.less
less_equal = le = _core.less_equal
logical_and = _core.logical_and
logical_or = _core.logical_or
logical_xor = _core.logical_xor
maximum = _core.maximum
minimum = _core.minimum
mul = multiply = _core.mul
not_equal = ne = _core.not_equal
sub = _core.sub
where = select = _core.where


def pow(input: Operand, exponent: Operand) -> Tensor:
    return _core.pow(input, exponent)


def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    return checked(input).clamp(min, max)


def clip_by_value(
    x: Tensor | Sequence[Tensor],
    clip_value_min: Operand | None = None,
    clip_value_max: Operand | None = None,
) -> Tensor | Sequence[Tensor]:
    """Limit the values of a tensor, or of each in a list or tuple, keeping the dtype."""
    if isinstance(x, Sequence):
        clipped = [clamp(t, clip_value_min, clip_value_max).astype(t.dtype) for t in x]
        return clipped if isinstance(x, list) else tuple(clipped)
    return clamp(x, clip_value_min, clip_value_max).astype(x.dtype)


def matmul(input: Tensor, other: Tensor) -> Tensor:
    return _core.matmul(input, other)


def bmm(input_x: Tensor, mat2: Tensor) -> Tensor:
    return batched_product(input_x, mat2)


def sum(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: object = None) -> Tensor:
    return checked(input).sum(dim, dtype, keepdim)


def prod(input: Tensor, axis: Axes = None, keep_dims: bool = False, dtype: object = None) -> Tensor:
    return checked(input).prod(axis, keep_dims, dtype)


def mean(x: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    return _core.mean(x, chosen_axes(axis), keep_dims)


def var(input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return checked(input).var(axis, ddof, keepdims)


def std(input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return var(input, axis, ddof, keepdims).sqrt()


def logsumexp(input: Tensor, dim: Axes, keepdim: bool = False) -> Tensor:
    return _core.logsumexp(input, chosen_axes(dim), keepdim)


def any(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    return _core.any(input, chosen_axes(axis), keep_dims)


def all(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    return _core.all(input, chosen_axes(axis), keep_dims)


def amax(input: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _core.max(input, chosen_axes(axis), keepdims)


def amin(input: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _core.min(input, chosen_axes(axis), keepdims)


def max(input: Tensor, axis: int | None = None, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return (values, indices). With no axis, the index is 0."""
    if axis is None:
        return _core.max(input), _core.scalar(0, int64)
    return with_indices(input, _core.argmax, axis, keepdims)


def min(input: Tensor, axis: int | None = None, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return (values, indices). With no axis, the index is 0."""
    if axis is None:
        return _core.min(input), _core.scalar(0, int64)
    return with_indices(input, _core.argmin, axis, keepdims)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _core.argmax(input, dim, keepdim)


def argmin(input: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return checked(input).argmin(axis, keepdims)
