"""Checking matrices, and handing them to LAPACK."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from sorus import _core
from sorus._check import Check
from sorus._tensor import Array, Tensor
from sorus.ops._host import Shape, Spec, Tensors, over_batch
from sorus.ops.array.diagonals import diagonal, tril
from sorus.ops.creation import eye
from sorus.ops.math._operands import inexact, mismatch, promoted
from sorus.ops.math.products import adjoint


def scipy_linalg() -> Any:
    """For the routines that NumPy lacks. It is slow to import."""
    return import_module("scipy.linalg")


def matrices(owner: str, x: Tensor) -> Tensor:
    if len(Check(owner).shape("the input", x)) < 2:
        raise mismatch(owner, "matrices, of two axes or more", x)
    return inexact(x)


def squares(owner: str, x: Tensor) -> Tensor:
    x = matrices(owner, x)
    if x.shape[-1] != x.shape[-2]:
        raise mismatch(owner, "square matrices", x)
    return x


def common_batch(owner: str, a: Tensor, b: Tensor) -> Shape:
    try:
        return np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise mismatch(owner, "batch axes that broadcast", a, b) from None


def with_shape(x: Tensor, shape: Shape) -> Tensor:
    return x if x.shape == shape else x.broadcast_to(shape)


def system(owner: str, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return the two sides of a x = b in one dtype, and with one batch."""
    a, b = promoted(matrices(owner, a), matrices(owner, b))
    if a.shape[-2] != b.shape[-2]:
        raise mismatch(owner, "as many rows on the right-hand side as in the matrix", a, b)
    batch = common_batch(owner, a, b)
    return with_shape(a, batch + a.shape[-2:]), with_shape(b, batch + b.shape[-2:])


def for_columns(solve: Callable[[Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
    """Call `solve(b)`, taking a `b` with one axis less than `a` as vectors."""
    is_vector = isinstance(a, Tensor) and isinstance(b, Tensor) and b.ndim == a.ndim - 1
    return solve(b.expand_dims(-1)).squeeze(-1) if is_vector else solve(b)


def like(x: Tensor) -> Spec:
    return x.shape[-2:], x.dtype


def lapack(routine: Callable[..., Any], inputs: list[Tensor], *outputs: Spec) -> Tensors:
    return over_batch(routine, inputs[0].shape[:-2], inputs, outputs)


def one_by_one(routine: Callable[..., Any]) -> Callable[..., Any]:
    """Extend a routine for one matrix to a batch."""

    def looped(*batches: Array) -> Any:
        answers = [routine(*example) for example in zip(*batches, strict=True)]
        if isinstance(answers[0], tuple):
            return tuple(map(np.stack, zip(*answers, strict=True)))
        return np.stack(answers)

    return looped


def only_where(is_usable: Array, routine: Callable[[Array], Any], a: Array) -> Any:
    """Run `routine`, with NaN for all the results of a matrix that it cannot be given."""
    if is_usable.all():
        return routine(a)
    answer = routine(np.where(is_usable[:, None, None], a, np.eye(*a.shape[1:], dtype=a.dtype)))
    for part in answer if isinstance(answer, tuple) else [answer]:
        part[~is_usable] = np.nan
    return answer


def if_finite(routine: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """Guard a routine that fails, or never ends, on infinity or NaN."""
    return lambda a: only_where(np.asarray(np.isfinite(a).all((1, 2))), routine, a)


def identity(x: Tensor, rows: int, columns: int) -> Tensor:
    return (
        eye(rows, columns, x.dtype) if rows and columns else _core.full((rows, columns), 0, x.dtype)
    )


def on_diagonal(vectors: Tensor) -> Tensor:
    size = vectors.shape[-1]
    return _core.where(identity(vectors, size, size) != 0, vectors.expand_dims(-2), 0)


def diagonal_of(x: Tensor) -> Tensor:
    return diagonal(x, 0, -2, -1)


def mirrored(x: Tensor) -> Tensor:
    """Return the Hermitian matrices that have the lower triangles of `x`."""
    below = tril(x, -1)
    return below + adjoint(below) + on_diagonal(diagonal_of(x).real())
