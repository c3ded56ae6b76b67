"""Element-wise arithmetic, rounding and bits."""

from __future__ import annotations

from collections.abc import Sequence

from sorus import _core
from sorus._check import Check
from sorus._methods import divide
from sorus._tensor import Operand, Tensor, checked
from sorus.dtype import complex128, float64, uint8
from sorus.ops._method import method
from sorus.ops.math._operands import inexact, is_inexact, mismatch, promoted

__all__ = [
    "abs", "absolute", "accumulate_n", "add", "addcdiv", "addcmul", "addn", "bitwise_and",
    "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "ceil", "copysign",
    "div", "divide", "float_power", "floor", "floor_div", "floor_divide", "floor_mod", "fmod",
    "frac", "gcd", "inv", "invert", "lcm", "ldexp", "lerp", "mul", "multiply", "neg", "negative",
    "nextafter", "population_count", "positive", "pow", "reciprocal", "remainder", "round", "sgn",
    "sign", "square", "sub", "subtract", "true_divide", "trunc", "truncate_div", "truncate_mod",
    "xdivy",
]  # fmt: skip

abs = absolute = _core.abs
ceil = _core.ceil
floor = _core.floor
neg = negative = _core.neg
reciprocal = _core.reciprocal
sign = sgn = _core.sign
square = _core.square
trunc = _core.trunc

add = _core.add
bitwise_and = _core.bitwise_and
bitwise_left_shift = _core.shift_left
bitwise_or = _core.bitwise_or
bitwise_right_shift = _core.shift_right
bitwise_xor = _core.bitwise_xor
div = divide
floor_divide = _core.floor_div
fmod = _core.fmod
gcd = _core.gcd
mul = multiply = _core.mul
nextafter = _core.nextafter
remainder = _core.mod
sub = _core.sub


@method
def positive(input: Tensor) -> Tensor:
    return checked(input)


@method
def subtract(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    return sub(input, other if alpha == 1 else mul(promoted(input, other)[1], alpha))


def true_divide(dividend: Operand, divisor: Operand) -> Tensor:
    return _core.div(dividend, divisor)


def floor_div(x: Operand, y: Operand) -> Tensor:
    return floor_divide(x, y)


def floor_mod(x: Operand, y: Operand) -> Tensor:
    """Return the remainder that has the sign of `y`."""
    return remainder(x, y)


def truncate_div(x: Operand, y: Operand) -> Tensor:
    return _core.trunc_div(x, y)


def truncate_mod(x: Operand, y: Operand) -> Tensor:
    """Return the remainder that has the sign of `x`."""
    return fmod(x, y)


def real_div(x: Operand, y: Operand) -> Tensor:
    """Divide within the operands' dtype: a quotient of integers is rounded toward zero."""
    has_fractions = any(is_inexact(v if isinstance(v, Tensor) else Tensor(v)) for v in (x, y))
    return _core.div(x, y) if has_fractions else _core.trunc_div(x, y)


@method
def inv(x: Tensor) -> Tensor:
    """Return 1 / x in the dtype of `x`."""
    return real_div(1, checked(x))


@method
def xdivy(x: Operand, y: Operand) -> Tensor:
    """Return x / y, but 0 wherever x is 0."""
    x, y = promoted(x, y)
    return x / _core.where((x == 0) & ((y == 0) | y.isnan()), 1, y)


def pow(input: Operand, exponent: Operand) -> Tensor:
    return _core.pow(input, exponent)


def float_power(input: Operand, exponent: Operand) -> Tensor:
    """Raise to a power in float64, or in complex128."""
    dtype = complex128 if promoted(input, exponent)[0].is_complex() else float64
    return pow(
        *(x.astype(dtype) if isinstance(x, Tensor) else Tensor(x, dtype) for x in (input, exponent))
    )


@method
def ldexp(x: Tensor, other: Tensor) -> Tensor:
    """Return x · 2^other."""
    x, exponent = promoted(inexact(x), other)
    # In two steps of float64, since the power alone may overflow where the product does not.
    exponent = exponent.real().double().clamp(-2148, 2046)
    half = floor(exponent / 2)
    wide = x.astype(complex128 if x.is_complex() else float64)
    return (wide * pow(2, half) * pow(2, exponent - half)).astype(x.dtype)


def addn(x: Sequence[Tensor]) -> Tensor:
    """Add up a list or tuple of tensors of one shape."""
    if not isinstance(x, list | tuple) or not x:
        raise Check("addn").refusal(TypeError, "x", x, "a list or tuple of one tensor or more")
    for term in x:
        if checked(term).shape != x[0].shape:
            raise mismatch("addn", "tensors of one shape", x[0], term)
    return sum(x[1:], checked(x[0])) if len(x) > 1 else _core.copy(x[0])


accumulate_n = addn


@method
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Operand = 1) -> Tensor:
    """Return input + value · tensor1 · tensor2."""
    return add(input, mul(mul(tensor1, tensor2), value))


@method
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Operand = 1) -> Tensor:
    """Return input + value · tensor1 / tensor2."""
    return add(input, mul(real_div(tensor1, tensor2), value))


@method
def lerp(input: Tensor, end: Tensor, weight: Tensor | float) -> Tensor:
    """Go the fraction `weight` of the way from `input` to `end`. Both ends are exact."""
    way = sub(end, input)
    if isinstance(weight, Tensor):
        return _core.where(weight < 0.5, input + way * weight, end - way * (1 - weight))
    weight = Check("lerp").number("weight", weight)
    return input + way * weight if weight < 0.5 else end - way * (1 - weight)


@method
def round(input: Tensor, decimals: int = 0) -> Tensor:
    """Round to `decimals` places; a negative number rounds to tens and so on. Halves go to even."""
    if decimals == 0:
        return _core.round(input)
    decimals = Check("round").integer("decimals", decimals, -308, 308)
    if decimals > 0 and not is_inexact(checked(input)):
        return input.copy()
    x, _ = promoted(_core.stop_gradient(input), Tensor(0, float64))
    if decimals < 0:
        return (_core.round(x / 10.0**-decimals) * 10.0**-decimals).astype(input.dtype)
    scaled = x * 10.0**decimals
    rounded = _core.where(abs(scaled) < 2.0**53, _core.round(scaled) / 10.0**decimals, x)
    return rounded.astype(input.dtype)


@method
def frac(x: Tensor) -> Tensor:
    return sub(x, trunc(x))


@method
def copysign(x: Operand, other: Operand) -> Tensor:
    """Return the size of `x` with the sign of `other`."""
    if isinstance(x, Tensor) and isinstance(other, Tensor):
        x = inexact(x)
        other = _core.copysign(1, other).astype(x.dtype)
    return _core.copysign(x, other)


@method
def lcm(input: Tensor, other: Tensor) -> Tensor:
    divisor = gcd(input, other)
    return abs(floor_divide(input, _core.where(divisor == 0, 1, divisor)) * other)


def invert(x: Tensor) -> Tensor:
    """Flip every bit."""
    return bitwise_xor(x, Tensor(-1).astype(checked(x).dtype))


method(invert, "bitwise_not")


def population_count(input_x: Tensor) -> Tensor:
    """Count the bits that are set in each integer, as uint8."""
    places = _core.arange(0, 8 * checked(input_x).itemsize, 1, uint8)
    bits = bitwise_right_shift(input_x.expand_dims(-1), places.astype(input_x.dtype)) & 1
    return bits.sum(-1, uint8)
