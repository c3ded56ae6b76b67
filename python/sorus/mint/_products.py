"""Products, distances and solutions."""

from __future__ import annotations

from sorus import _core, ops
from sorus._check import Check
from sorus._tensor import Tensor, checked
from sorus.ops import addbmm, addmm, addmv, baddbmm, cross, einsum, matmul, mm, outer
from sorus.ops.linalg.solving import inverse, triangular_solve
from sorus.ops.math._operands import mismatch

__all__ = [
    "addbmm", "addmm", "addmv", "addr_", "baddbmm", "bmm", "cdist", "cross", "dot", "einsum",
    "inverse", "matmul", "mm", "mv", "outer", "triangular_solve", "vdot",
]  # fmt: skip

_COMPUTE_MODES = (
    "use_mm_for_euclid_dist_if_necessary",
    "use_mm_for_euclid_dist",
    "donot_use_mm_for_euclid_dist",
)


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    return ops.bmm(input, mat2)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    return ops.mv(input, vec)


def dot(input: Tensor, other: Tensor) -> Tensor:
    """Return the dot product of two vectors."""
    if checked(input).ndim != 1 or checked(other).shape != input.shape:
        raise mismatch("dot", "two vectors of one length", input, other)
    return matmul(input, other)


def vdot(input: Tensor, other: Tensor) -> Tensor:
    """Return `dot` with the first vector conjugated."""
    return dot(_core.conj(input), other)


def addr_(input: Tensor, vec1: Tensor, vec2: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    """Write beta · input + alpha · outer(vec1, vec2) into `input`."""
    return ops.assign(input, ops.addr(input, vec1, vec2, beta, alpha))


def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """Return the distance from each row of `x1` to each of `x2`, always from their differences."""
    Check("cdist").choice("compute_mode", compute_mode, _COMPUTE_MODES)
    return ops.cdist(x1, x2, p)
