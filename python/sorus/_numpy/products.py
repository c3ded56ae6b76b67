"""Products of vectors, matrices and polynomials, whose highest coefficient comes first."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from sorus import _core, ops
from sorus._check import Check
from sorus._numpy._operands import cast, common, tensor, vector
from sorus._numpy.creation import arange
from sorus._tensor import Tensor
from sorus.ops.array import joining
from sorus.ops.array._axes import axis_and_size, counting
from sorus.ops.math import products
from sorus.ops.math._operands import inexact, mismatch

__all__ = [
    "convolve", "correlate", "cross", "dot", "inner", "kron", "matmul", "matrix_power", "multi_dot",
    "outer", "polyadd", "polyder", "polyint", "polymul", "polysub", "polyval", "tensordot",
]  # fmt: skip


def matmul(x1: Any, x2: Any, dtype: object = None) -> Tensor:
    return cast(products.matmul(*common([x1, x2])), dtype)


def dot(a: Any, b: Any) -> Tensor:
    x, y = common([a, b])
    return products.dot(x, y) if x.ndim and y.ndim else x * y


def inner(a: Any, b: Any) -> Tensor:
    return products.inner(*common([a, b]))


def outer(a: Any, b: Any) -> Tensor:
    return tensor(a).ravel()[:, None] * tensor(b).ravel()


def kron(a: Any, b: Any) -> Tensor:
    return products.kron(*common([a, b]))


def tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    x, y = common([a, b])
    return products.tensor_dot(x, y, axes)


def matrix_power(a: Any, n: int) -> Tensor:
    return products.matrix_power(tensor(a), n)


def multi_dot(arrays: Sequence[Any]) -> Tensor:
    """Multiply a chain of matrices in the cheapest order. Its ends may be vectors."""
    chain = common(arrays)
    if len(chain) < 2 or any(x.ndim != 2 for x in chain[1:-1]) or not all(x.ndim for x in chain):
        raise mismatch("multi_dot", "two matrices or more", *chain)
    sizes = [chain[0].shape[0] if chain[0].ndim > 1 else 1, *(x.shape[0] for x in chain[1:])]
    sizes.append(chain[-1].shape[-1] if chain[-1].ndim > 1 else 1)

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """Return the cost of a part of the chain, and where to cut it."""
        ends = sizes[start] * sizes[stop]
        plans = (
            (cheapest(start, cut)[0] + cheapest(cut, stop)[0] + ends * sizes[cut], cut)
            for cut in range(start + 1, stop)
        )
        return min(plans, default=(0, start))

    def product(start: int, stop: int) -> Tensor:
        cut = cheapest(start, stop)[1]
        return chain[start] if cut == start else dot(product(start, cut), product(cut, stop))

    return product(0, len(chain))


def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Tensor:
    """Return cross products. Of two vectors in the plane, only the third component."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = common([a, b])
    sizes = {axis_and_size("cross", x, axisa)[1], axis_and_size("cross", y, axisb)[1]}
    if not sizes <= {2, 3}:
        raise mismatch("cross", "vectors of 2 or 3 components", x, y)
    u, v = joining.unstack(x, axisa), joining.unstack(y, axisb)
    if sizes == {2}:
        return u[0] * v[1] - u[1] * v[0]
    u, v = (*u, ops.zeros_like(u[0])), (*v, ops.zeros_like(v[0]))
    return _core.stack([u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))], axisc)


def _convolution(owner: str, a: Any, v: Any, mode: str, *, correlating: bool = False) -> Tensor:
    x, y = common([vector(owner, "a", a), vector(owner, "v", v)])
    if not (x.size and y.size):
        raise mismatch(owner, "vectors that are not empty", x, y)
    mode = Check(owner).choice("mode", mode, ("full", "same", "valid"))
    is_swapped = x.size < y.size
    if correlating:
        y = _core.flip(y, 0).conj()
    long, short = (y, x) if is_swapped else (x, y)
    reach = short.size - 1
    # NumPy centres an even window one place later when `correlate` exchanges its operands.
    half = reach // 2 if correlating and is_swapped else short.size // 2
    before, after = {"full": (reach, reach), "same": (half, reach - half), "valid": (0, 0)}[mode]
    padded = _core.pad(long, before, after, 0)
    windows = counting(padded.size - reach)[:, None] + counting(short.size)
    return products.matmul(_core.take(padded, windows, 0), _core.flip(short, 0))


def convolve(a: Any, v: Any, mode: str = "full") -> Tensor:
    return _convolution("convolve", a, v, mode)


def correlate(a: Any, v: Any, mode: str = "valid") -> Tensor:
    return _convolution("correlate", a, inexact(tensor(v)), mode, correlating=True)


def polymul(a1: Any, a2: Any) -> Tensor:
    return _convolution("polymul", a1, a2, "full")


def _aligned(owner: str, a1: Any, a2: Any) -> list[Tensor]:
    both = common([vector(owner, "a1", a1), vector(owner, "a2", a2)])
    return [_core.pad(p, max(q.size for q in both) - p.size, 0, 0) for p in both]


def polyadd(a1: Any, a2: Any) -> Tensor:
    return _core.add(*_aligned("polyadd", a1, a2))


def polysub(a1: Any, a2: Any) -> Tensor:
    return _core.sub(*_aligned("polysub", a1, a2))


def polyval(p: Any, x: Any) -> Tensor:
    coefficients, points = common([vector("polyval", "p", p), x])
    value = ops.zeros_like(points)
    for coefficient in coefficients:
        value = value * points + coefficient
    return value


def polyder(p: Any, m: int = 1) -> Tensor:
    """Differentiate `m` times."""
    result = vector("polyder", "p", p)
    for _ in range(min(Check("polyder").count("m", m), result.size)):
        result = result[:-1] * arange(result.size - 1, 0, -1, result.dtype)
    return result


def polyint(p: Any, m: int = 1, k: Any = None) -> Tensor:
    """Integrate `m` times, with the constant `k`, or one of `k` for each time."""
    check = Check("polyint")
    result, m = inexact(vector("polyint", "p", p)), check.count("m", m)
    constants = vector("polyint", "k", 0 if k is None else k).astype(result.dtype)
    if constants.size != 1 and constants.size < m:
        raise check.refusal(ValueError, "k", k, f"one number or {m} of them")
    for i in range(m):
        powers = arange(result.size, 0, -1, result.dtype)
        result = _core.concat([result / powers, constants[i % constants.size][None]], 0)
    return result
