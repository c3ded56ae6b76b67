"""Singular values and eigenvalues, and what rests on them: least squares and matrix functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sorus import _core
from sorus._check import Check
from sorus._tensor import Array, Tensor
from sorus.ops._host import Tensors, complex_dtype, real_dtype, with_rule
from sorus.ops._method import method
from sorus.ops.linalg._matrices import (
    diagonal_of,
    identity,
    if_finite,
    lapack,
    like,
    matrices,
    mirrored,
    on_diagonal,
    one_by_one,
    only_where,
    scipy_linalg,
    squares,
    system,
    with_shape,
)
from sorus.ops.linalg.solving import inverse, matrix_solve
from sorus.ops.math.comparison import eps
from sorus.ops.math.norms import matrix_norm
from sorus.ops.math.products import adjoint

__all__ = ["cond", "eig", "eigvals", "lstsq", "matrix_exp", "pinv", "svd"]

Tolerance = float | Tensor | None


def _quotient(x: Tensor, divisor: Tensor) -> Tensor:
    """Divide, with 0 where the divisor is: equal values then leave a gradient finite."""
    is_zero = divisor == 0
    return _core.where(is_zero, 0, x / _core.where(is_zero, 1, divisor))


def _gaps(values: Tensor) -> Tensor:
    return values.expand_dims(-2) - values.expand_dims(-1)


def _skew(x: Tensor) -> Tensor:
    return (x - adjoint(x)) / 2


def _leading(basis: Tensor, gradient: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the first columns, and their gradient. The others turn only to stay orthogonal."""
    first = basis[..., :count]
    return first, gradient[..., :count] - basis[..., count:] @ (
        adjoint(gradient[..., count:]) @ first
    )


def _svd_rule(
    _: Tensor, s: Tensor, u: Tensor, v: Tensor, of_s: Tensor, of_u: Tensor, of_v: Tensor
) -> Tensor:
    (u, of_u), (v, of_v) = _leading(u, of_u, s.shape[-1]), _leading(v, of_v, s.shape[-1])
    within_u, within_v = adjoint(u) @ of_u, adjoint(v) @ of_v
    turn_u, turn_v, row = _skew(within_u), _skew(within_v), s.expand_dims(-2)
    inner = _quotient(turn_u + turn_v, _gaps(s)) + _quotient(
        turn_u - turn_v, row + s.expand_dims(-1)
    )
    gradient = u @ (inner + on_diagonal(of_s)) @ adjoint(v)
    if u.shape[-2] > v.shape[-2]:
        return gradient + _quotient(of_u - u @ within_u, row) @ adjoint(v)
    if u.shape[-2] < v.shape[-2]:
        return gradient + u @ adjoint(_quotient(of_v - v @ within_v, row))
    return gradient


def _decomposed(a: Tensor, is_full: bool = False) -> Tensors:
    def routine(a: Array) -> tuple[Array, ...]:
        u, s, vh = np.linalg.svd(a, is_full)
        return s, u, vh.conj().swapaxes(1, 2)

    count = min(a.shape[-2:])
    bases = [((size, size if is_full else count), a.dtype) for size in a.shape[-2:]]
    parts = lapack(if_finite(routine), [a], ((count,), real_dtype(a)), *bases)
    return with_rule(parts, [a], _svd_rule)


def singular_values(a: Tensor) -> Tensor:
    def rule(a: Tensor, _: Tensor, gradient: Tensor) -> Tensor:
        u, v = _decomposed(a)[1:]
        return (u * gradient.expand_dims(-2)) @ adjoint(v)

    routine = if_finite(lambda a: np.linalg.svd(a, compute_uv=False))
    return with_rule(lapack(routine, [a], ((min(a.shape[-2:]),), real_dtype(a))), [a], rule)[0]


@method
def svd(input: Tensor, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """Return (s, u, v) with `input = u @ diag(s) @ v.mH` and a falling s, or s alone."""
    check, a = Check("svd"), matrices("svd", input)
    is_full = check.flag("full_matrices", full_matrices)
    return _decomposed(a, is_full) if check.flag("compute_uv", compute_uv) else singular_values(a)


def eigh(a: Tensor, lower: bool = True, owner: str = "eigh") -> Tensors:
    """Return the rising eigenvalues of Hermitian matrices, and their vectors as columns.

    Only one triangle is read. The gradient is symmetric.
    """

    def rule(_: Tensor, w: Tensor, v: Tensor, of_w: Tensor, of_v: Tensor) -> Tensor:
        return v @ (_quotient(_skew(adjoint(v) @ of_v), _gaps(w)) + on_diagonal(of_w)) @ adjoint(v)

    a = squares(owner, a)
    a = a if Check(owner).flag("lower", lower) else adjoint(a)
    parts = lapack(
        lambda a: if_finite(np.linalg.eigh)(np.tril(a)), [a], (a.shape[-1:], real_dtype(a)), like(a)
    )
    return with_rule(parts, [a], rule)


def _eigenpairs(a: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eig(a)
    order = np.lexsort((values.imag, np.abs(values)))
    return np.take_along_axis(values, order, 1), np.take_along_axis(vectors, order[:, None], 2)


def eig(A: Tensor) -> Tensors:
    """Return the complex eigenvalues by rising size, and their unit vectors as columns."""

    def rule(_: Tensor, w: Tensor, v: Tensor, of_w: Tensor, of_v: Tensor) -> Tensor:
        within = adjoint(v) @ of_v
        within = within - adjoint(v) @ (v * diagonal_of(within).real().expand_dims(-2))
        inner = _quotient(within, _gaps(w).conj()) + on_diagonal(of_w)
        return matrix_solve(v, inner @ adjoint(v), adjoint=True)

    a = squares("eig", A)
    dtype = complex_dtype(a)
    parts = lapack(if_finite(_eigenpairs), [a], (a.shape[-1:], dtype), (a.shape[-2:], dtype))
    return with_rule(parts, [a], rule)


@method
def eigvals(A: Tensor) -> Tensor:
    return eig(squares("eigvals", A))[0]


def is_significant(a: Tensor, s: Tensor, atol: Tolerance = None, rtol: Tolerance = None) -> Tensor:
    """Tell which of the singular values `s` count towards the rank of `a`."""

    def limit(name: str, value: float | Tensor) -> Tensor:
        if isinstance(value, Tensor):
            return value.astype(s.dtype).expand_dims(-1)
        return Tensor(Check("pinv").number(name, value, least=0), s.dtype)

    floor = limit("atol", 0 if atol is None else atol)
    rounding = _core.where(floor > 0, 0, eps(s) * max(a.shape[-2:]))
    share = rounding if rtol is None else limit("rtol", rtol)
    # Not `>`, so that NaN stays.
    return ~(s <= _core.maximum(floor, share * s[..., :1]))


def _pinv_rule(a: Tensor, y: Tensor, gradient: Tensor) -> Tensor:
    yh, gh = adjoint(y), adjoint(gradient)
    left, right = gh @ y @ yh, yh @ (y @ gh)
    return (left - a @ (y @ left)) + (right - right @ y @ a) - yh @ (gradient @ yh)


def pinv(
    x: Tensor, *, atol: Tolerance = None, rtol: Tolerance = None, hermitian: bool = False
) -> Tensor:
    """Return the pseudo-inverse. Singular values up to max(atol, rtol * the largest) count as 0.

    With `hermitian`, only the lower triangle is read.
    """
    x = matrices("pinv", x)
    a = _core.widen(
        mirrored(squares("pinv", x)) if Check("pinv").flag("hermitian", hermitian) else x
    )
    s, u, v = _decomposed(_core.stop_gradient(a))
    scales = _core.where(is_significant(a, s, atol, rtol), 1 / s, 0)
    value = _core.stop_gradient((v * scales.expand_dims(-2)) @ adjoint(u))
    return with_rule([value], [a], _pinv_rule)[0].astype(x.dtype)


def cond(A: Tensor, p: float | str | None = None) -> Tensor:
    """Return |A| |A⁻¹| in the matrix norm `p`, by default 2. Only ±2 take a matrix of any shape."""
    if p is not None and p not in (2, -2):
        a = squares("cond", A)
        return matrix_norm(a, p) * matrix_norm(inverse(a), p)
    s = singular_values(matrices("cond", A))
    return _core.min(s, -1) / _core.max(s, -1) if p == -2 else _core.max(s, -1) / _core.min(s, -1)


def least_squares(owner: str, a: Tensor, b: Tensor, penalty: float | Tensor = 0.0) -> Tensor:
    """Return the shortest x that minimizes |a x - b|² + penalty |x|²."""
    a, b = system(owner, a, b)
    if not isinstance(penalty, Tensor) and Check(owner).number("l2_regularizer", penalty, 0) == 0:
        return pinv(a) @ b
    rows, columns = a.shape[-2:]
    ridge = identity(a, columns, columns) * Tensor(penalty, real_dtype(a)).sqrt()
    taller = _core.concat([a, with_shape(ridge, a.shape[:-2] + ridge.shape)], -2)
    return pinv(taller)[..., :rows] @ b


@method
def lstsq(input: Tensor, A: Tensor) -> Tensor:
    """Return the shortest x that minimizes |input @ x - A|."""
    return least_squares("lstsq", input, A)


def _matrix_function(routine: Callable[[Array], Array], a: Tensor) -> Tensor:
    """The derivative along E is the corner of the function of [[A, E], [0, A]]."""

    def rule(a: Tensor, _: Tensor, gradient: Tensor) -> Tensor:
        size = a.shape[-1]
        if a.size == 0:
            return gradient
        # A large E would cost the blocks beside it their accuracy.
        scale = _core.stop_gradient(_core.max(gradient.abs(), (-2, -1), True)).clamp(min=1)
        top = _core.concat([adjoint(a), gradient / scale], -1)
        bottom = _core.concat([_core.full(a.shape, 0, a.dtype), adjoint(a)], -1)
        return _matrix_function(routine, _core.concat([top, bottom], -2))[..., :size, size:] * scale

    return with_rule(lapack(if_finite(routine), [a], like(a)), [a], rule)[0]


def matrix_exp(input: Tensor) -> Tensor:
    """Return Σ inputᵏ / k! for each matrix."""
    return _matrix_function(lambda a: scipy_linalg().expm(a), squares("matrix_exp", input))


def matrix_log(x: Tensor) -> Tensor:
    """Return the complex principal logarithm of each matrix: NaN for a singular one."""

    def routine(a: Array) -> Any:
        logarithms = one_by_one(scipy_linalg().logm)
        return only_where(np.linalg.slogdet(a)[0] != 0, logarithms, a.astype(complex))

    a = squares("MatrixLogarithm", x)
    return _matrix_function(routine, a.astype(complex_dtype(a)))
