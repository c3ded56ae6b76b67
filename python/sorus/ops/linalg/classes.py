"""The operator classes of linear algebra."""

from __future__ import annotations

from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import int32
from sorus.ops._host import Tensors
from sorus.ops.linalg import factors, solving, spectra
from sorus.ops.linalg._matrices import matrices, squares
from sorus.ops.math.products import adjoint as hermitian
from sorus.ops.primitives.base import Table

__all__: list[str] = []


def _inverse(x: Tensor, adjoint: bool) -> Tensor:
    y = solving.inverse(x)
    return hermitian(y) if Check("MatrixInverse").flag("adjoint", adjoint) else y


def _triangular_solve(matrix: Tensor, rhs: Tensor, lower: bool, adjoint: bool) -> Tensor:
    check = Check("MatrixTriangularSolve")
    a, is_adjoint = squares(check.owner, matrix), check.flag("adjoint", adjoint)
    is_lower = check.flag("lower", lower) != is_adjoint
    return solving.substitute(hermitian(a) if is_adjoint else a, rhs, is_lower, owner=check.owner)


def _solve_ls(matrix: Tensor, rhs: Tensor, l2_regularizer: float | Tensor, fast: bool) -> Tensor:
    """Only the fast way is documented to regularize."""
    penalty = l2_regularizer if Check("Least squares").flag("fast", fast) else 0.0
    return spectra.least_squares("Least squares", matrix, rhs, penalty)


def _qr(x: Tensor, full_matrices: bool) -> Tensors:
    is_full = Check("Qr").flag("full_matrices", full_matrices)
    return factors.qr(x, "complete" if is_full else "reduced")


def _lu(input: Tensor, output_idx_type: object) -> Tensors:
    packed, pivots = factors.lu_factor("Lu", input)
    return packed, factors.row_order("Lu", pivots, packed.shape[-2], 0).astype(output_idx_type)


def _svd(input: Tensor, full_matrices: bool, compute_uv: bool) -> Any:
    """Bases that are not computed are a zero each."""
    parts = spectra.svd(input, full_matrices, compute_uv)
    return parts if compute_uv else (parts, *(_core.full(1, 0, parts.dtype) for _ in "uv"))


def _eig(x: Tensor, compute_v: bool) -> Tensors:
    values, vectors = spectra.eig(x)
    is_wanted = Check("Eig").flag("compute_v", compute_v)
    return values, vectors if is_wanted else _core.full((), 0, values.dtype)


def _eigh(a: Tensor, compute_eigenvectors: bool, lower: bool) -> Tensor | Tensors:
    pair = spectra.eigh(a, lower, "Eigh")
    return pair if Check("Eigh").flag("compute_eigenvectors", compute_eigenvectors) else pair[0]


def _tridiagonal_product(above: Tensor, main: Tensor, below: Tensor, rhs: Tensor) -> Tensor:
    check = Check("TridiagonalMatMul")
    *batch, rows, _ = matrices(check.owner, rhs).shape
    for name, band in (("superdiag", above), ("maindiag", main), ("subdiag", below)):
        check.exact_shape(name, band, *batch, 1, rows)
    above, main, below = (band.swapaxes(-1, -2) for band in (above, main, below))
    nothing = _core.full(rhs[..., :1, :].shape, 0, rhs.dtype)
    from_next = _core.concat([above[..., :-1, :] * rhs[..., 1:, :], nothing], -2)
    from_previous = _core.concat([nothing, below[..., 1:, :] * rhs[..., :-1, :]], -2)
    return main * rhs + from_next + from_previous


define = Table(globals())
define("Cholesky", factors.cholesky, "input_x", upper=False)
define("CholeskyInverse", solving.cholesky_inverse, "x", upper=False)
define("CholeskySolve", solving.cholesky_solve, "x1 x2", upper=False)
define("Eig", _eig, "x", compute_v=False)
define("Eigh", _eigh, "a", compute_eigenvectors=True, lower=True)
define("Geqrf", factors.geqrf, "x")
define("LogMatrixDeterminant", solving.slogdet, "x")
define("Lstsq", _solve_ls, "x a", fast=True, l2_regularizer=0.0)
define("Lu", _lu, "input", output_idx_type=int32)
define("LuSolve", factors.lu_solve, "x lu_data lu_pivots")
define("LuUnpack", factors.lu_unpack, "LU_data LU_pivots", unpack_data=True, unpack_pivots=True)
define("MatrixDeterminant", solving.det, "x")
define("MatrixExp", spectra.matrix_exp, "x")
define("MatrixInverse", _inverse, "x", adjoint=False)
define("MatrixLogarithm", spectra.matrix_log, "x")
define("MatrixSolve", solving.matrix_solve, "matrix rhs", adjoint=False)
define("MatrixSolveLs", _solve_ls, "matrix rhs l2_regularizer", fast=True)
define("MatrixTriangularSolve", _triangular_solve, "matrix rhs", lower=True, adjoint=False)
define("Orgqr", factors.orgqr, "x tau")
define("Ormqr", factors.ormqr, "x tau other", left=True, transpose=False)
define("Qr", _qr, "x", full_matrices=False)
define("SelfAdjointEig", lambda x, compute_v: spectra.eigh(x), "x", compute_v=True)
define("Svd", _svd, "input", full_matrices=False, compute_uv=True)
define("TridiagonalMatMul", _tridiagonal_product, "superdiag maindiag subdiag rhs")
