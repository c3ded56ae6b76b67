"""Linear algebra in SciPy's terms. Integers count as float64, and pivots count from 0.

No input is overwritten, and none is checked for infinity or NaN, which spread to the results.
"""

from __future__ import annotations

from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._numpy._operands import tensor
from sorus._tensor import Tensor
from sorus.dtype import float32, float64, int32, int64
from sorus.ops._host import Tensors, real_dtype
from sorus.ops.array import joining
from sorus.ops.linalg import factors, solving, spectra
from sorus.ops.linalg._matrices import for_columns, mirrored, squares, system
from sorus.ops.math._operands import is_inexact, mismatch
from sorus.ops.math.products import adjoint

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "det", "eigh", "inv", "lstsq", "lu",
    "lu_factor", "lu_solve", "solve_triangular",
]  # fmt: skip


def _floats(value: Any) -> Tensor:
    x = tensor(value)
    return x if is_inexact(x) else x.astype(float64)


def _transposition(owner: str, trans: int | str) -> str:
    letter = {0: "n", 1: "t", 2: "c"}.get(trans, trans) if isinstance(trans, int) else trans
    return Check(owner).choice("trans", letter, ("n", "t", "c"))


def block_diag(*arrs: Any) -> Tensor:
    """Set matrices corner to corner among zeros, in the dtype of the first."""
    if not arrs:
        return _core.full((1, 0), 0, float32)
    blocks = [tensor(block) for block in arrs]
    return joining.block_diag(*(block.astype(blocks[0].dtype) for block in blocks))


def inv(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    return solving.inverse(_floats(a))


def det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    return solving.det(_floats(a))


def cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Tensor:
    """Return the upper triangle U with `a = U.mH @ U`, or with `lower` its adjoint."""
    return factors.cholesky(_floats(a), not Check("cholesky").flag("lower", lower))


def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, bool]:
    """Return what `cho_solve` takes."""
    return cholesky(a, lower), lower


def cho_solve(
    c_and_lower: tuple[Any, bool], b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Tensor:
    check = Check("cho_solve")
    factor, lower = check.pair("c_and_lower", c_and_lower)
    factor, lower = _floats(factor), check.flag("lower", lower)
    return for_columns(lambda b: solving.cholesky_solve(b, factor, not lower), factor, tensor(b))


def solve_triangular(
    a: Any,
    b: Any,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    debug: object = None,
    check_finite: bool = True,
) -> Tensor:
    """Solve `a @ x = b`. `trans` 1 or "T" transposes `a`, and 2 or "C" also conjugates it."""
    check, a = Check("solve_triangular"), tensor(a)
    letter, upper = _transposition(check.owner, trans), not check.flag("lower", lower)
    a = a.astype(float32) if a.dtype is int32 else _floats(a)
    a = a.conj() if letter == "c" else a
    return for_columns(
        lambda b: solving.triangular_solve(b, a, upper, letter != "n", unit_diagonal)[0],
        a,
        tensor(b),
    )


def lu_factor(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Tensors:
    """Return L and U in one matrix, and the row that each was swapped with."""
    return factors.lu_factor("lu_factor", _floats(a))


def lu(
    a: Any, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Tensors:
    """Return P, L and U with `a = P @ L @ U`, or with `permute_l`, P @ L and U."""
    permutation, lower, upper = factors.unpacked("lu", *factors.lu_factor("lu", _floats(a)), 0)
    if Check("lu").flag("permute_l", permute_l):
        return permutation @ lower, upper
    return permutation.astype(int32), lower, upper


def lu_solve(
    lu_and_piv: tuple[Any, Any],
    b: Any,
    trans: int | str = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve a system, given the results of `lu_factor`. `trans` is as in `solve_triangular`."""
    packed, pivots = Check("lu_solve").pair("lu_and_piv", lu_and_piv)
    packed, pivots = _floats(packed), tensor(pivots)
    letter = _transposition("lu_solve", trans)
    packed = packed.conj() if letter == "t" else packed
    return for_columns(
        lambda b: factors.solve_factored(packed, pivots, b, 0, letter != "n"), packed, tensor(b)
    )


def _generalized(a: Tensor, b: Tensor, kind: int) -> Tensors:
    """Reduce the problem to a standard one, with the Cholesky factor of `b`."""
    factor = factors.cholesky(b)
    if kind == 1:
        reduced = solving.over_adjoint(solving.substitute(factor, a, True), factor, True)
    else:
        reduced = adjoint(factor) @ a @ factor
    values, vectors = spectra.eigh(reduced)
    if kind == 3:
        return values, factor @ vectors
    return values, solving.substitute(adjoint(factor), vectors, False)


def eigh(
    a: Any,
    b: Any = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    turbo: bool = True,
    eigvals: tuple[int, int] | None = None,
    type: int = 1,
    check_finite: bool = True,
) -> Any:
    """Return the rising eigenvalues of a Hermitian matrix, and their vectors as columns.

    With a positive definite `b`, `type` 1 solves a v = w b v, 2 a b v = w v, and 3 b a v = w v.
    `eigvals` numbers the first and the last that are wanted.
    """
    check, a = Check("eigh"), squares("eigh", _floats(a))
    if b is None:
        values, vectors = spectra.eigh(a, lower)
    else:
        a, b = system("eigh", a, squares("eigh", _floats(b)))
        a, b = (a, b) if check.flag("lower", lower) else (adjoint(a), adjoint(b))
        values, vectors = _generalized(mirrored(a), mirrored(b), check.integer("type", type, 1, 3))
    if eigvals is not None:
        first, last = check.integers("eigvals", eigvals, 2, least=0)
        wanted = slice(first, check.integer("eigvals[1]", last, first, a.shape[-1] - 1) + 1)
        values, vectors = values[..., wanted], vectors[..., wanted]
    return values if check.flag("eigvals_only", eigvals_only) else (values, vectors)


def lstsq(A: Any, B: Any, rcond: float | None = None, driver: str | None = None) -> Tensors:
    """Return the shortest x that minimizes |A x - B|, the residuals, the rank and singular values.

    `driver` only decides which of the last three are empty, as they are for that LAPACK routine.
    """
    drivers = ("gels", "gelsy", "gelss", "gelsd")
    driver = Check("lstsq").choice("driver", "gelsy" if driver is None else driver, drivers)
    given, sides = _floats(A), tensor(B)
    if given.ndim < 2 or sides.ndim < 1:
        raise mismatch("lstsq", "matrices, and vectors or matrices", given, sides)
    is_vector = sides.ndim == given.ndim - 1
    a, b = system("lstsq", given, sides.expand_dims(-1) if is_vector else sides)
    x = spectra.pinv(a, rtol=rcond) @ b
    s = spectra.singular_values(given)
    rank = spectra.is_significant(given, s, rtol=rcond).sum(-1)
    nothing = _core.full(0, 0, real_dtype(a))
    has_residuals = driver != "gelsy" and a.shape[-2] > a.shape[-1]
    return (
        x.squeeze(-1) if is_vector else x,
        (a @ x - b).abs().square().sum(-2) if has_residuals else nothing,
        nothing.astype(int64) if driver == "gels" else rank,
        s if driver in ("gelss", "gelsd") else nothing,
    )
