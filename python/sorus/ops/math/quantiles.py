"""Quantiles, interpolated linearly between the two nearest values."""

from __future__ import annotations

import math

from sorus import _core
from sorus._check import Check, former_keywords
from sorus._tensor import Tensor
from sorus.dtype import float64, int64
from sorus.ops._method import method
from sorus.ops.array._axes import axis_and_size
from sorus.ops.primitives.base import Table

__all__ = ["nanquantile", "quantile"]


def _quantile(
    x: Tensor, q: float | Tensor, dim: int | None, keep_dims: bool, ignore_nan: bool
) -> Tensor:
    check = Check("quantile")
    check.floats("input", x)
    check.within("q", q, 0, 1)
    levels = q if isinstance(q, Tensor) else Tensor(q, float64)
    check.shape("q", levels, 0, 1)
    if x.size == 0:
        raise check.shape_refusal("input", x, "at least one element", "check its size first.")
    is_whole = dim is None or x.ndim == 0
    rows = x.ravel() if is_whole else x
    axis, size = axis_and_size("quantile", rows, dim or 0)
    rows = _core.move_axis(_core.widen(rows), axis, -1)
    ordered = _core.take_along_axis(rows, _core.sort_order(rows, -1), -1)  # NaN comes last
    count = size - rows.isnan().sum(-1, keepdim=True)
    shares = levels.double().ravel()
    is_defined = (count > 0 if ignore_nan else count == size) & (shares >= 0) & (shares <= 1)

    places = _core.where(is_defined, shares * (count - 1), 0)
    first = _core.stop_gradient(places).floor()
    low, high = (
        _core.take_along_axis(ordered, n.astype(int64), -1) for n in (first, places.ceil())
    )
    weight = (places - first).astype(rows.dtype)
    # An infinity that needs no interpolation stays as it is.
    is_exact = (low == high) & low.isinf()
    values = _core.where(is_exact, low, low * (1 - weight) + high * weight)
    values = _core.move_axis(_core.where(is_defined, values, math.nan), -1, 0)

    shape = values.shape[1:]
    if check.flag("keepdims", keep_dims):
        shape = (1,) * x.ndim if is_whole else (*shape[:axis], 1, *shape[axis:])
    return values.reshape(levels.shape + shape).astype(x.dtype)


@method
@former_keywords(dim="axis", keepdim="keepdims")
def quantile(
    input: Tensor, q: float | Tensor, axis: int | None = None, keepdims: bool = False
) -> Tensor:
    """Return the value below which the share `q` lies. A vector of shares adds a first axis."""
    return _quantile(input, q, axis, keepdims, ignore_nan=False)


@method
@former_keywords(dim="axis", keepdim="keepdims")
def nanquantile(
    input: Tensor, q: float | Tensor, axis: int | None = None, keepdims: bool = False
) -> Tensor:
    """Return the `quantile` of the values that are not NaN."""
    return _quantile(input, q, axis, keepdims, ignore_nan=True)


Table(globals())("Quantile", _quantile, "input q", dim=None, keep_dims=False, ignore_nan=False)
