"""Norms, inverses and factors."""

from __future__ import annotations

from sorus import ops
from sorus._methods import Axes
from sorus._tensor import Tensor
from sorus.ops import norm

__all__ = ["matrix_norm", "norm", "vector_norm"]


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
