"""Functions of each element. Their `dtype` converts the result, not the operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Protocol

from sorus import _core
from sorus._check import former_keywords
from sorus._numpy._operands import cast, common, is_number, tensor
from sorus._tensor import Tensor
from sorus.dtype import bool_, float32
from sorus.ops.math import analysis, arithmetic, comparison
from sorus.ops.math._operands import inexact

__all__ = [
    "abs", "absolute", "add", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2",
    "arctanh", "around", "array_equal", "array_equiv", "bitwise_and", "bitwise_not", "bitwise_or",
    "bitwise_xor", "cbrt", "ceil", "clip", "copysign", "cos", "cosh", "deg2rad", "divide", "divmod",
    "equal", "exp", "exp2", "expm1", "fabs", "fix", "float_power", "floor", "floor_divide", "fmod",
    "gcd", "greater", "greater_equal", "heaviside", "hypot", "invert", "isclose", "isfinite",
    "isinf", "isnan", "isneginf", "isposinf", "isscalar", "lcm", "less", "less_equal", "log",
    "log1p", "log2", "log10", "logaddexp", "logaddexp2", "logical_and", "logical_not", "logical_or",
    "logical_xor", "maximum", "minimum", "mod", "multiply", "negative", "not_equal", "positive",
    "power", "rad2deg", "radians", "reciprocal", "remainder", "rint", "round", "sign", "signbit",
    "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "true_divide", "trunc",
]  # fmt: skip


class _Unary(Protocol):
    def __call__(self, x: Any, dtype: object = None) -> Tensor: ...


class _Binary(Protocol):
    def __call__(self, x1: Any, x2: Any, dtype: object = None) -> Tensor: ...


def _unary(name: str, compute: Callable[[Tensor], Tensor], keyword: str = "") -> _Unary:
    """`keyword` is another name for the operand."""

    def function(x: Any, dtype: object = None) -> Tensor:
        return cast(compute(tensor(x)), dtype)

    function.__name__ = function.__qualname__ = name
    return former_keywords(**{keyword: "x"})(function) if keyword else function


def _binary(name: str, compute: Callable[[Tensor, Tensor], Tensor]) -> _Binary:
    def function(x1: Any, x2: Any, dtype: object = None) -> Tensor:
        return cast(compute(*common([x1, x2])), dtype)

    function.__name__ = function.__qualname__ = name
    return function


def _direct(name: str, compute: Callable[[Any, Any], Tensor]) -> _Binary:
    """For the engine's operators, which promote by themselves and take a number as it is."""

    def function(x1: Any, x2: Any, dtype: object = None) -> Tensor:
        first = x1 if is_number(x1) and not is_number(x2) else tensor(x1)
        return cast(compute(first, x2 if is_number(x2) else tensor(x2)), dtype)

    function.__name__ = function.__qualname__ = name
    return function


def _cube_root(x: Tensor) -> Tensor:
    wide = x.double()
    return (wide.sign() * wide.abs() ** (1 / 3)).astype(inexact(x).dtype)


sqrt = _unary("sqrt", _core.sqrt)
square = _unary("square", _core.square)
exp = _unary("exp", _core.exp)
expm1 = _unary("expm1", _core.expm1)
log = _unary("log", _core.log)
log2 = _unary("log2", _core.log2)
log10 = _unary("log10", _core.log10)
log1p = _unary("log1p", _core.log1p)
sin = _unary("sin", _core.sin)
cos = _unary("cos", _core.cos)
tan = _unary("tan", _core.tan)
sinh = _unary("sinh", _core.sinh)
cosh = _unary("cosh", _core.cosh)
tanh = _unary("tanh", _core.tanh)
isnan = _unary("isnan", _core.isnan)
isinf = _unary("isinf", _core.isinf)
isfinite = _unary("isfinite", _core.isfinite)
arcsin = _unary("arcsin", _core.asin)
arcsinh = _unary("arcsinh", _core.asinh)
arccosh = _unary("arccosh", _core.acosh)
arctan = _unary("arctan", _core.atan)
arctanh = _unary("arctanh", _core.atanh)
arccos = _unary("arccos", _core.acos, "input")
abs = absolute = fabs = _unary("absolute", _core.abs)
ceil = _unary("ceil", lambda x: _core.ceil(inexact(x)))
floor = _unary("floor", lambda x: _core.floor(inexact(x)))
trunc = _unary("trunc", lambda x: _core.trunc(inexact(x)))
rint = _unary("rint", lambda x: _core.round(inexact(x)))
sign = _unary("sign", lambda x: _core.sign(inexact(x)))
cbrt = _unary("cbrt", _cube_root)
exp2 = _unary("exp2", analysis.exp2)
reciprocal = _unary("reciprocal", arithmetic.inv)
deg2rad = radians = _unary("deg2rad", analysis.deg2rad)
rad2deg = _unary("rad2deg", analysis.rad2deg)
signbit = _unary("signbit", comparison.signbit)
invert = bitwise_not = _unary("invert", arithmetic.invert)
negative = _unary("negative", _core.neg, "a")
positive = _unary("positive", _core.copy, "a")
logical_not = _unary("logical_not", _core.logical_not, "a")

add = _direct("add", _core.add)
subtract = _direct("subtract", _core.sub)
multiply = _direct("multiply", _core.mul)
divide = true_divide = _direct("divide", _core.div)
floor_divide = _direct("floor_divide", _core.floor_div)
remainder = mod = _direct("remainder", _core.mod)
power = _direct("power", _core.pow)
arctan2 = _direct("arctan2", _core.atan2)
fmod = _direct("fmod", _core.fmod)
maximum = _direct("maximum", _core.maximum)
minimum = _direct("minimum", _core.minimum)
hypot = _direct("hypot", _core.hypot)
gcd = _direct("gcd", _core.gcd)
bitwise_and = _direct("bitwise_and", _core.bitwise_and)
bitwise_or = _direct("bitwise_or", _core.bitwise_or)
bitwise_xor = _direct("bitwise_xor", _core.bitwise_xor)
logical_and = _direct("logical_and", _core.logical_and)
logical_or = _direct("logical_or", _core.logical_or)
logical_xor = _direct("logical_xor", _core.logical_xor)
equal = _direct("equal", _core.equal)
not_equal = _direct("not_equal", _core.not_equal)
less = _direct("less", _core.less)
less_equal = _direct("less_equal", _core.less_equal)
greater = _direct("greater", _core.greater)
greater_equal = _direct("greater_equal", _core.greater_equal)
lcm = _binary("lcm", arithmetic.lcm)
heaviside = _binary("heaviside", comparison.heaviside)
logaddexp = _binary("logaddexp", analysis.logaddexp)
logaddexp2 = _binary("logaddexp2", analysis.logaddexp2)
copysign = _binary("copysign", lambda x, y: cast(arithmetic.copysign(x, y), x.dtype))
float_power = _binary("float_power", lambda x, y: cast(x, float32) ** cast(y, float32))


def divmod(x1: Any, x2: Any, dtype: object = None) -> tuple[Tensor, Tensor]:
    return floor_divide(x1, x2, dtype), remainder(x1, x2, dtype)


def fix(x: Any) -> Tensor:
    return trunc(x)


def around(a: Any, decimals: int = 0) -> Tensor:
    return arithmetic.round(tensor(a), decimals)


round = around


def clip(x: Any, xmin: Any, xmax: Any, dtype: object = None) -> Tensor:
    """Limit the values, and keep the dtype of `x` by default. One bound may be None."""
    x = tensor(x)
    low, high = (b if b is None or is_number(b) else tensor(b) for b in (xmin, xmax))
    return cast(comparison.clamp(x, low, high), x.dtype if dtype is None else dtype)


def isposinf(x: Any) -> Tensor:
    return equal(x, math.inf)


def isneginf(x: Any) -> Tensor:
    return equal(x, -math.inf)


def isscalar(element: object) -> bool:
    """Tell whether this is one of Python's numbers or a string. No tensor is."""
    return isinstance(element, int | float | complex | str)


def isclose(
    a: Any, b: Any, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    a, b = common([a, b])
    return comparison.isclose(a, b, rtol, atol, equal_nan)


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Tensor:
    """Tell whether shapes and values are the same."""
    a, b = tensor(a1), tensor(a2)
    if a.shape != b.shape:
        return _core.scalar(False, bool_)
    return _core.all((a == b) | (a.isnan() & b.isnan()) if equal_nan else a == b)


def array_equiv(a1: Any, a2: Any) -> Tensor:
    """Tell whether the shapes broadcast, and the values are then the same."""
    a, b = tensor(a1), tensor(a2)
    sizes = zip(reversed(a.shape), reversed(b.shape), strict=False)
    if any(m != n and 1 not in (m, n) for m, n in sizes):
        return _core.scalar(False, bool_)
    return _core.all(a == b)
