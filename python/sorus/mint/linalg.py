"""Norms, inverses and factors."""

from __future__ import annotations

from sorus import ops
from sorus._check import Check
from sorus._methods import Axes
from sorus._tensor import Tensor
from sorus.ops import norm
from sorus.ops.linalg import factors
from sorus.ops.linalg.solving import inverse as inv

__all__ = ["inv", "matrix_norm", "norm", "qr", "vector_norm"]


def qr(A: Tensor, mode: str = "reduced") -> tuple[Tensor, ...]:
    """Return Q and R. Q is square in the mode "complete", and empty in the mode "r"."""
    if Check("qr").choice("mode", mode, ("reduced", "complete", "r")) != "r":
        return factors.qr(A, mode)
    triangle = factors.qr(A)[1]
    return ops.zeros(0, triangle.dtype), triangle


def vector_norm(
    x: Tensor, ord: float = 2, dim: Axes = None, keepdim: bool = False, *, dtype: object = None
) -> Tensor:
    """Return (Σ |x|^ord)^(1 / ord). Order 0 counts what is not zero, and ±inf give the extremes."""
    return ops.vector_norm(x, ord, dim, keepdim, dtype=dtype)


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: tuple[int, ...] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: object = None,
) -> Tensor:
    """Return the norm of order "fro", "nuc", ±1, ±2 or ±inf of the matrices in the axes `dim`."""
    return ops.matrix_norm(A, ord, dim, keepdim, dtype=dtype)
