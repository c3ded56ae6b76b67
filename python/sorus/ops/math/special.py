"""Bessel functions, and the incomplete gamma and beta functions. All are computed in float64."""

from __future__ import annotations

from sorus import _core
from sorus._tensor import Operand, Tensor
from sorus.ops._method import method
from sorus.ops.math._operands import inexact
from sorus.ops.primitives.base import Table

__all__ = [
    "bessel_i0", "bessel_i0e", "bessel_i1", "bessel_i1e", "bessel_j0", "bessel_j1", "bessel_k0",
    "bessel_k0e", "bessel_k1", "bessel_k1e", "bessel_y0", "bessel_y1", "i0", "igamma", "igammac",
]  # fmt: skip


def _in_float64(x: Tensor) -> Tensor:
    """A complex tensor passes, for the engine to refuse."""
    return x if inexact(x).is_complex() else x.double()


def _growing(order: int, x: Tensor) -> Tensor:
    wide = _in_float64(x)
    # It has overflowed long before 1000, and at infinity the scaled function is 0.
    wide = _core.where(wide.abs() > 1000, wide.sign() * 1000, wide)
    root = (wide.abs() / 2).exp()
    return (_core.bessel_ie(order, wide) * root * root).astype(inexact(x).dtype)


def _decaying(order: int, x: Tensor) -> Tensor:
    wide = _in_float64(x)
    return (_core.bessel_ke(order, wide) * (-wide).exp()).astype(inexact(x).dtype)


def bessel_j0(x: Tensor) -> Tensor:
    """The Bessel function of the first kind and order 0."""
    return _core.bessel_j(0, x)


def bessel_j1(x: Tensor) -> Tensor:
    """The Bessel function of the first kind and order 1."""
    return _core.bessel_j(1, x)


def bessel_y0(x: Tensor) -> Tensor:
    """The Bessel function of the second kind and order 0."""
    return _core.bessel_y(0, x)


def bessel_y1(x: Tensor) -> Tensor:
    """The Bessel function of the second kind and order 1."""
    return _core.bessel_y(1, x)


def bessel_i0(x: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    return _growing(0, x)


def bessel_i1(x: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
    return _growing(1, x)


def bessel_i0e(x: Tensor) -> Tensor:
    """Return bessel_i0(x) · exp(-|x|), without overflow."""
    return _core.bessel_ie(0, x)


def bessel_i1e(x: Tensor) -> Tensor:
    """Return bessel_i1(x) · exp(-|x|), without overflow."""
    return _core.bessel_ie(1, x)


def bessel_k0(x: Tensor) -> Tensor:
    """The modified Bessel function of the second kind and order 0."""
    return _decaying(0, x)


def bessel_k1(x: Tensor) -> Tensor:
    """The modified Bessel function of the second kind and order 1."""
    return _decaying(1, x)


def bessel_k0e(x: Tensor) -> Tensor:
    """Return bessel_k0(x) · exp(x), without underflow."""
    return _core.bessel_ke(0, x)


def bessel_k1e(x: Tensor) -> Tensor:
    """Return bessel_k1(x) · exp(x), without underflow."""
    return _core.bessel_ke(1, x)


@method
def i0(input: Tensor) -> Tensor:
    """This is `bessel_i0`."""
    return bessel_i0(input)


@method
def igamma(input: Operand, other: Operand) -> Tensor:
    """Return the share below `other` of the gamma distribution whose shape is `input`."""
    return _core.igamma(input, other)


@method
def igammac(input: Operand, other: Operand) -> Tensor:
    """Return 1 - igamma(input, other), accurate where it is small."""
    return _core.igammac(input, other)


define = Table(globals())
for _name in [name for name in __all__ if name.startswith("bessel_")]:
    define("Bessel" + _name.removeprefix("bessel_").capitalize(), globals()[_name], "x")
define("Betainc", _core.betainc, "a b x")
define("Igamma", igamma, "a x")
define("Igammac", igammac, "a x")
