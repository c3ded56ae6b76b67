"""Comparisons, logic, and the functions that choose between values."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sorus import _core
from sorus._check import Check
from sorus._tensor import Operand, Tensor, checked
from sorus.dtype import bfloat16, numpy_dtype
from sorus.ops._method import method
from sorus.ops.math._operands import inexact, is_inexact, promoted

__all__ = [
    "approximate_equal", "clamp", "clip", "clip_by_value", "eps", "eq", "equal", "fmax", "fmin",
    "ge", "greater", "greater_equal", "gt", "heaviside", "is_complex", "is_floating_point",
    "isclose", "isfinite", "isinf", "isnan", "isneginf", "isposinf", "isreal", "le", "less",
    "less_equal", "logical_and", "logical_not", "logical_or", "logical_xor", "lt", "maximum",
    "minimum", "nan_to_num", "ne", "not_equal", "select", "signbit", "where",
]  # fmt: skip

isfinite = _core.isfinite
isinf = _core.isinf
isnan = _core.isnan
logical_not = _core.logical_not

equal = eq = _core.equal
greater = gt = _core.greater
greater_equal = ge = _core.greater_equal
less = lt = _core.less
less_equal = le = _core.less_equal
logical_and = _core.logical_and
logical_or = _core.logical_or
logical_xor = _core.logical_xor
maximum = _core.maximum
minimum = _core.minimum
not_equal = ne = _core.not_equal
where = select = _core.where


def is_complex(input: Tensor) -> bool:
    return checked(input).is_complex()


def is_floating_point(input: Tensor) -> bool:
    return checked(input).is_floating_point()


@method
def isposinf(input: Tensor) -> Tensor:
    return isinf(input) & (input > 0)


@method
def isneginf(input: Tensor) -> Tensor:
    return isinf(input) & (input < 0)


@method
def isreal(input: Tensor) -> Tensor:
    return _core.imag(input) == 0


@method
def signbit(input: Tensor) -> Tensor:
    """Tell which elements have a minus sign, as -0.0 does."""
    return _core.copysign(1, checked(input)) < 0


def _fine_pair(a: Operand, b: Operand) -> tuple[Tensor, Tensor]:
    """Return both in a dtype where their difference neither wraps around nor is rounded much."""
    a, b = (_core.widen(x) if is_inexact(x) else x.double() for x in promoted(a, b))
    return a, b


@method
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    """Tell where |input - other| ≤ atol + rtol · |other|. An infinity is close only to itself."""
    check = Check("isclose")
    a, b = _fine_pair(input, other)
    allowed = check.number("atol", atol, 0) + check.number("rtol", rtol, 0) * b.abs()
    gap = (a - b).abs()
    close = (a == b) | (isfinite(gap) & (gap <= allowed))
    return close | (isnan(a) & isnan(b)) if check.flag("equal_nan", equal_nan) else close


@method
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> bool:
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


def approximate_equal(x: Tensor, y: Tensor, tolerance: float = 1e-05) -> Tensor:
    """Tell where |x - y| < tolerance."""
    x, y = _fine_pair(x, y)
    return (x - y).abs() < Check("approximate_equal").number("tolerance", tolerance)


def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    return checked(input).clamp(min, max)


clip = clamp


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


@method
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """Return the larger of each pair, and of a number and NaN the number."""
    return where(greater_equal(input, other) | ne(other, other), input, other)


@method
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """Return the smaller of each pair, and of a number and NaN the number."""
    return where(less_equal(input, other) | ne(other, other), input, other)


@method
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """Return 1 above zero, `values` at zero, and 0 elsewhere."""
    return where(equal(input, 0), values, greater(input, 0).astype(checked(input).dtype))


def _largest_and_epsilon(x: Tensor) -> tuple[float, float]:
    if x.dtype is bfloat16:  # which NumPy's finfo does not know
        return float.fromhex("0x1.fep127"), 2.0**-7
    limits = np.finfo(numpy_dtype(x.dtype))
    return float(limits.max), float(limits.eps)


def eps(x: Tensor) -> Tensor:
    """Return a tensor like `x`, full of the gap between 1 and the next number of its dtype."""
    x = inexact(x)
    return _core.full(x.shape, _largest_and_epsilon(x)[1], x.dtype)


@method
def nan_to_num(
    input: Tensor,
    nan: float | None = None,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the dtype's extremes."""
    if checked(input).is_complex():
        parts = (nan_to_num(part, nan, posinf, neginf) for part in (input.real(), input.imag()))
        return _core.make_complex(*parts)
    if not input.is_floating_point():
        return input.copy()
    largest, _ = _largest_and_epsilon(input)
    result = where(isnan(input), nan or 0, input)
    result = where(input == math.inf, largest if posinf is None else posinf, result)
    return where(input == -math.inf, -largest if neginf is None else neginf, result)
