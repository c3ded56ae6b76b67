"""Sums, extremes and statistics."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from sorus import _core, ops
from sorus._check import Check
from sorus._methods import Axes, chosen_axes
from sorus._numpy._operands import along_or_flat, cast, dtype_of, tensor
from sorus._tensor import Tensor
from sorus.dtype import bool_, int32
from sorus.ops.array import cumulative, diagonals, joining, shaping
from sorus.ops.array._axes import along, axis_and_size
from sorus.ops.math import norms, products, reduction
from sorus.ops.math._operands import inexact, is_inexact, mismatch

__all__ = [
    "amax", "amin", "argmax", "argmin", "average", "corrcoef", "count_nonzero", "cov", "cumprod",
    "cumsum", "max", "mean", "min", "nancumsum", "nanmax", "nanmean", "nanmin", "nanstd", "nansum",
    "nanvar", "norm", "ptp", "sometrue", "std", "sum", "trace", "var",
]  # fmt: skip


def sum(
    a: Any, axis: Axes = None, dtype: object = None, keepdims: bool = False, initial: Any = None
) -> Tensor:
    total = tensor(a).sum(axis, None if dtype is None else dtype_of(dtype), keepdims)
    return total if initial is None else total + tensor(initial, total.dtype)


def mean(a: Any, axis: Axes = None, keepdims: bool = False, dtype: object = None) -> Tensor:
    x = tensor(a)
    to_floats = dtype is not None and dtype_of(dtype).is_floating_point and not is_inexact(x)
    return cast(reduction.mean(cast(x, dtype) if to_floats else x, axis, keepdims), dtype)


def var(x: Any, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return reduction.var(tensor(x), axis, ddof, keepdims)


def std(x: Any, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return reduction.std(tensor(x), axis, ddof, keepdims)


def average(x: Any, axis: Axes = None, weights: Any = None, returned: bool = False) -> Any:
    """Return the weighted mean, and with `returned` also the sum of the weights."""
    x = tensor(x)
    if weights is None:
        result = mean(x, axis)
        total = ops.full_like(result, x.size // (result.size or 1))
    else:
        x, shares = inexact(x), tensor(weights)
        if shares.shape != x.shape:
            if not isinstance(axis, int) or shares.shape != (axis_and_size("average", x, axis)[1],):
                raise mismatch("average", "a weight for each element, or along one axis", x, shares)
            shares = along(shares, axis % x.ndim, x.ndim).broadcast_to(x.shape)
        weighted = (x * shares).sum(axis)
        total = shares.astype(weighted.dtype).sum(axis)
        result = weighted / total
    return (result, total) if returned else result


def _mask(where: Any) -> Tensor | None:
    return None if where is True else tensor(where, bool_)


def amax(
    a: Any, axis: Axes = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Tensor:
    return reduction.amax(tensor(a), axis, keepdims, initial=initial, where=_mask(where))


def amin(
    a: Any, axis: Axes = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Tensor:
    return reduction.amin(tensor(a), axis, keepdims, initial=initial, where=_mask(where))


max = amax
min = amin


def ptp(x: Any, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return amax(x, axis, keepdims) - amin(x, axis, keepdims)


def argmax(a: Any, axis: int | None = None) -> Tensor:
    return _core.argmax(tensor(a), axis)


def argmin(a: Any, axis: int | None = None) -> Tensor:
    return _core.argmin(tensor(a), axis).int()


def count_nonzero(x: Any, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return reduction.count_nonzero(tensor(x), axis, keepdims)


def sometrue(a: Any, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return reduction.any(tensor(a, bool_), axis, keepdims)


def _running(
    accumulate: Callable[[Tensor, int], Tensor], a: Any, axis: int | None, dtype: object
) -> Tensor:
    x, axis = along_or_flat(accumulate.__name__, a, axis)
    if dtype is None:
        dtype = int32 if x.itemsize < 4 and not x.is_floating_point() else x.dtype
    return cast(accumulate(cast(x, dtype), axis), dtype)


def cumsum(a: Any, axis: int | None = None, dtype: object = None) -> Tensor:
    return _running(cumulative.cumsum, a, axis, dtype)


def cumprod(a: Any, axis: int | None = None, dtype: object = None) -> Tensor:
    return _running(cumulative.cumprod, a, axis, dtype)


def nancumsum(a: Any, axis: int | None = None, dtype: object = None) -> Tensor:
    x = tensor(a)
    return cumsum(_core.where(x.isnan(), False, x), axis, dtype)


def nansum(a: Any, axis: Axes = None, dtype: object = None, keepdims: bool = False) -> Tensor:
    return cast(reduction.nansum(tensor(a), axis, keepdims), dtype)


def nanmean(a: Any, axis: Axes = None, dtype: object = None, keepdims: bool = False) -> Tensor:
    return cast(reduction.nanmean(tensor(a), axis, keepdims), dtype)


def nanvar(
    a: Any, axis: Axes = None, dtype: object = None, ddof: int = 0, keepdims: bool = False
) -> Tensor:
    given = inexact(tensor(a))
    x = _core.widen(given)
    deviations = _core.where(x.isnan(), 0, x - nanmean(x, axis, keepdims=True))
    freedom = (x == x).sum(axis, keepdims=keepdims) - Check("nanvar").integer("ddof", ddof)
    squares = deviations.abs().square().sum(axis, keepdims=keepdims)
    variance = _core.where(freedom > 0, squares / freedom, math.nan)
    return cast(variance, given.real().dtype if dtype is None else dtype)


def nanstd(
    a: Any, axis: Axes = None, dtype: object = None, ddof: int = 0, keepdims: bool = False
) -> Tensor:
    return cast(nanvar(a, axis, None, ddof, keepdims).sqrt(), dtype)


def nanmax(a: Any, axis: Axes = None, dtype: object = None, keepdims: bool = False) -> Tensor:
    return cast(reduction.aminmax(tensor(a), axis=axis, keepdims=keepdims)[1], dtype)


def nanmin(a: Any, axis: Axes = None, dtype: object = None, keepdims: bool = False) -> Tensor:
    return cast(reduction.aminmax(tensor(a), axis=axis, keepdims=keepdims)[0], dtype)


def norm(x: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return a matrix norm over two axes, and else a vector norm."""
    return norms.norm(tensor(x), ord, chosen_axes(axis), keepdims)


def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: object = None) -> Tensor:
    return sum(diagonals.diagonal(tensor(a), offset, axis1, axis2), -1, dtype)


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    dtype: object = None,
) -> Tensor:
    """Return the covariances of the variables in `m` and `y`: rows, or else columns."""
    parts = [tensor(part) for part in (m, y) if part is not None]
    rows = joining.vstack([part if rowvar else part.T for part in parts])
    counts, shares = (None if w is None else tensor(w) for w in (fweights, aweights))
    correction = int(not bias) if ddof is None else ddof
    return cast(reduction.cov(rows, correction=correction, fweights=counts, aweights=shares), dtype)


def corrcoef(x: Any, y: Any = None, rowvar: bool = True, dtype: object = None) -> Tensor:
    covariances = cov(x, y, rowvar)
    spreads = diagonals.diagonal(shaping.atleast_2d(covariances)).sqrt()
    scale = products.outer(spreads, spreads).reshape(covariances.shape)
    return cast((covariances / scale).clamp(-1, 1), dtype)
