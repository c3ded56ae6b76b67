"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from sorus import _core
from sorus._check import Check, former_keywords
from sorus._methods import batched_product
from sorus._precision_scope import reconciled
from sorus._tensor import Tensor, checked
from sorus.dtype import int64
from sorus.ops._method import method
from sorus.ops.math._operands import distinct_axes, mismatch
from sorus.ops.math.contraction import Term, contracted, einsum

__all__ = [
    "addbmm", "addmm", "addmv", "addr", "adjoint", "baddbmm", "batch_dot", "bmm", "cross", "dot",
    "ger", "inner", "kron", "matmul", "matrix_power", "mm", "mv", "outer", "t", "tensor_dot",
    "trace", "vander", "vecdot",
]  # fmt: skip


def matmul(input: Tensor, other: Tensor) -> Tensor:
    return _core.matmul(*reconciled(input, other))


def bmm(input_x: Tensor, mat2: Tensor) -> Tensor:
    return batched_product(input_x, mat2)


def _of_ranks(owner: str, a: Tensor, a_rank: int, b: Tensor, b_rank: int) -> tuple[Tensor, Tensor]:
    if (checked(a).ndim, checked(b).ndim) != (a_rank, b_rank):
        raise mismatch(owner, f"operands with {a_rank} and {b_rank} axes", a, b)
    return a, b


@method
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    return matmul(*_of_ranks("mm", input, 2, mat2, 2))


def mv(mat: Tensor, vec: Tensor) -> Tensor:
    return matmul(*_of_ranks("mv", mat, 2, vec, 1))


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    _of_ranks("outer", input, 1, vec2, 1)
    return input.expand_dims(1) * vec2


ger = method(outer, "ger")


def _scaled_sum(input: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    """As in BLAS, a beta of 0 leaves the input unread, so it may hold anything."""
    checked(input)
    product = product if alpha == 1 else product * alpha
    return product if beta == 0 else product + (input if beta == 1 else input * beta)


@method
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return beta · input + alpha · mat1 @ mat2."""
    return _scaled_sum(input, matmul(mat1, mat2), beta, alpha)


@method
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return beta · input + alpha · mat @ vec."""
    return _scaled_sum(input, mv(mat, vec), beta, alpha)


@method
def addr(x: Tensor, vec1: Tensor, vec2: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return beta · x + alpha · outer(vec1, vec2)."""
    return _scaled_sum(x, outer(vec1, vec2), beta, alpha)


@method
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return beta · input + alpha · batch1 @ batch2."""
    return _scaled_sum(input, bmm(batch1, batch2), beta, alpha)


@method
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return beta · input + alpha · the sum of the products batch1[i] @ batch2[i]."""
    return _scaled_sum(input, _core.sum(bmm(batch1, batch2), 0), beta, alpha)


def _paired(
    owner: str, a: Tensor, a_axes: Any, b: Tensor, b_axes: Any, is_batched: bool = False
) -> Tensor:
    """Sum over pairs of axes. The result has the other axes of `a`, and then those of `b`."""
    first = distinct_axes(owner, a_axes, checked(a).ndim)
    second = distinct_axes(owner, b_axes, checked(b).ndim)
    if first and 0 in (a.ndim, b.ndim):
        raise mismatch(owner, "operands with axes to sum over", a, b)
    if [a.shape[axis] for axis in first] != [b.shape[axis] for axis in second]:
        raise mismatch(owner, f"equal sizes on the axes {first} and {second}", a, b)
    partners = dict(zip(second, first, strict=True)) | ({0: 0} if is_batched else {})
    a_labels = range(a.ndim)
    b_labels = [partners.get(axis, a.ndim + axis) for axis in range(b.ndim)]
    sizes: dict[Hashable, int] = dict(zip([*a_labels, *b_labels], a.shape + b.shape, strict=True))
    output = [label for label in sizes if label not in first]
    return contracted([Term(a, a_labels), Term(b, b_labels)], output, sizes)


@method
@former_keywords(x1="input", x2="other")
def dot(input: Tensor, other: Tensor) -> Tensor:
    """Sum over the last axis of `input` and the last but one of `other`, or its only one."""
    return _paired("dot", input, -1, other, -2 if checked(other).ndim > 1 else -1)


@method
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sum over the last axis of each. A 0-d operand scales the other."""
    if 0 in (checked(input).ndim, checked(other).ndim):
        return input * other
    return _paired("inner", input, -1, other, -1)


def tensor_dot(x1: Tensor, x2: Tensor, axes: int | Sequence[int | Sequence[int]]) -> Tensor:
    """Sum over the last `axes` axes of `x1` and the first of `x2`, or over a pair of lists."""
    check = Check("tensor_dot")
    if not isinstance(axes, Sequence):
        count = check.integer("axes", axes, 0, min(checked(x1).ndim, checked(x2).ndim))
        axes = [tuple(range(-count, 0)), tuple(range(count))]
    if len(axes) != 2:
        raise check.refusal(ValueError, "axes", axes, "an int, or the axes of x1 and those of x2")
    return _paired("tensor_dot", x1, axes[0], x2, axes[1])


def batch_dot(x1: Tensor, x2: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    """Sum over one axis of each, sample by sample. The result has two axes or more."""
    if min(checked(x1).ndim, checked(x2).ndim) < 2 or x1.shape[0] != x2.shape[0]:
        raise mismatch("batch_dot", "two axes or more in each, the first of one size", x1, x2)
    check = Check("batch_dot")
    if axes is None:
        axes = (-1, -2 if x2.ndim > 2 else -1)
    first, second = check.integers("axes", axes, 2, least=-max(x1.ndim, x2.ndim))
    if first in (0, -x1.ndim) or second in (0, -x2.ndim):
        raise check.refusal(ValueError, "axes", axes, "axes other than the batch's")
    result = _paired("batch_dot", x1, first, x2, second, is_batched=True)
    return result.expand_dims(1) if result.ndim == 1 else result


def vecdot(x: Tensor, y: Tensor, *, axis: int = -1) -> Tensor:
    """Return the dot products of the vectors along `axis`, with `x` conjugated."""
    return _core.sum(_core.mul(_core.conj(x), y), axis)


def kron(input: Tensor, other: Tensor) -> Tensor:
    """Return a copy of `other` for each element of `input`, scaled by it, side by side."""
    rank = max(checked(input).ndim, checked(other).ndim)
    a, b = ((1,) * (rank - x.ndim) + x.shape for x in (input, other))
    blocks = input.reshape([n for size in a for n in (size, 1)])
    within = other.reshape([n for size in b for n in (1, size)])
    return (blocks * within).reshape([m * n for m, n in zip(a, b, strict=True)])


@method
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """Return the cross products along `dim`, by default the first axis of size 3."""
    shape = checked(input).shape
    if dim is None:
        dim = shape.index(3) if 3 in shape else 0
    axis = _core.wrap_axis("cross", dim, len(shape))
    if checked(other).ndim != len(shape) or {x.shape[axis : axis + 1] for x in (input, other)} != {
        (3,)
    }:
        raise mismatch("cross", "operands of one rank, with an axis of size 3", input, other)
    (a0, a1, a2), (b0, b1, b2) = input.split(1, axis), other.split(1, axis)
    return _core.concat([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], axis)


@method
def t(input: Tensor) -> Tensor:
    """Transpose a matrix. A vector or a number stays as it is."""
    Check("t").shape("input", input, 0, 1, 2)
    return input.T


def matrix_transpose(x: Tensor) -> Tensor:
    if checked(x).ndim < 2:
        raise mismatch("A transpose of matrices", "two axes or more", x)
    return x.swapaxes(-1, -2)


@method
def adjoint(x: Tensor) -> Tensor:
    """Return the conjugate transposes of the matrices in the last two axes."""
    return matrix_transpose(x).conj()


def trace(input: Tensor) -> Tensor:
    Check("trace").shape("input", input, 2)
    return diagonal_sum(input, dtype=input.dtype)


def diagonal_sum(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: object = None
) -> Tensor:
    """Add up the diagonals that start `offset` places along `axis2`."""
    offset = Check("trace").integer("offset", offset)
    pair = distinct_axes("trace", (axis1, axis2), x.ndim)
    matrices = x.permute([*(axis for axis in range(x.ndim) if axis not in pair), *pair])
    corner = matrices[..., max(-offset, 0) :, max(offset, 0) :]
    side = min(corner.shape[-2:])
    return einsum("...ii->...i", corner[..., :side, :side]).sum(-1, dtype)


@method
def matrix_power(input: Tensor, n: int) -> Tensor:
    """Multiply `n` copies of each square matrix in the last two axes, or -n of its inverse."""
    if checked(input).ndim < 2 or input.shape[-1] != input.shape[-2]:
        raise mismatch("matrix_power", "square matrices", input)
    if Check("matrix_power").integer("n", n) < 0:
        from sorus.ops.linalg.solving import inverse

        input, n = inverse(input), -n
    if n == 0:
        index = _core.arange(0, input.shape[-1], 1, int64)
        return (index.expand_dims(1) == index).astype(input.dtype).broadcast_to(input.shape)
    result = input.copy()
    for bit in f"{n:b}"[1:]:
        result = result @ result @ input if bit == "1" else result @ result
    return result


def vander(x: Tensor, N: int | None = None) -> Tensor:
    """Return the powers of a vector as columns, from N - 1 down to 0."""
    check = Check("vander")
    (length,) = check.shape("x", x, 1)
    count = length if N is None else check.integer("N", N, least=0)
    return _core.pow(x.expand_dims(1), _core.arange(count - 1, -1, -1, int64).astype(x.dtype))
