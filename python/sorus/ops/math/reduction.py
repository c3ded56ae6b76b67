"""Sums, extremes and statistics."""

from __future__ import annotations

from math import inf, nan

from sorus import _core
from sorus._check import Check, former_keywords
from sorus._methods import Axes, bounded, chosen_axes, with_indices
from sorus._tensor import Operand, Tensor, checked
from sorus.dtype import bool_, int32, int64
from sorus.ops._method import method
from sorus.ops.math._operands import inexact, mismatch

__all__ = [
    "all", "amax", "amin", "aminmax", "any", "argmax", "argmin", "count_nonzero", "cov", "diff",
    "logsumexp", "max", "mean", "min", "nanmean", "nansum", "prod", "std", "std_mean", "sum",
    "trapz", "var", "var_mean",
]  # fmt: skip

_also_by_axis = former_keywords(axis="dim", keepdims="keepdim", keep_dims="keepdim")
_also_by_dim = former_keywords(dim="axis", keepdim="keepdims")


@_also_by_axis
def sum(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: object = None) -> Tensor:
    return checked(input).sum(dim, dtype, keepdim)


def prod(input: Tensor, axis: Axes = None, keep_dims: bool = False, dtype: object = None) -> Tensor:
    return checked(input).prod(axis, keep_dims, dtype)


def mean(x: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    return _core.mean(x, chosen_axes(axis), keep_dims)


@method
@_also_by_dim
def nansum(
    input: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: object = None
) -> Tensor:
    """Add up everything but NaN."""
    numbers = _core.where(_core.isnan(input), False, input)
    if dtype is None and input.dtype is not bool_:
        dtype = input.dtype
    return numbers.sum(axis, dtype, keepdims)


@method
def nanmean(
    input: Tensor, axis: Axes = None, keepdims: bool = False, *, dtype: object = None
) -> Tensor:
    """Average everything but NaN."""
    x = inexact(input if dtype is None else checked(input).astype(dtype))
    count = (x == x).sum(axis, keepdims=keepdims)
    return (nansum(_core.widen(x), axis, keepdims) / count).astype(x.dtype)


def count_nonzero(
    x: Tensor, axis: Axes = (), keep_dims: bool = False, dtype: object = int32
) -> Tensor:
    return (checked(x) != 0).sum(axis, keepdims=keep_dims).astype(dtype)


def var(input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return checked(input).var(axis, ddof, keepdims)


def std(input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return var(input, axis, ddof, keepdims).sqrt()


def var_mean(
    input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    return var(input, axis, ddof, keepdims), mean(inexact(input), axis, keepdims)


def std_mean(
    input: Tensor, axis: Axes = None, ddof: int = 0, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    variance, average = var_mean(input, axis, ddof, keepdims)
    return variance.sqrt(), average


@method
def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """Return the covariances of the rows. Each column is an observation.

    `fweights` says how often each was made, and `aweights` how much it counts.
    """
    check = Check("cov")
    shape = check.shape("input", input, 1, 2)
    dtype = inexact(input).dtype
    x = _core.widen(inexact(input if len(shape) == 2 else input[None]))
    weights = _core.full(shape[-1:], 1, x.real().dtype)
    for name, factor in (("fweights", fweights), ("aweights", aweights)):
        if factor is not None:
            if check.shape(name, factor) != weights.shape:
                raise mismatch("cov", f"one of {name} per column", input, factor)
            weights = weights * factor.astype(weights.dtype)
    total = weights.sum()
    lost = 1 if aweights is None else (weights * aweights.astype(weights.dtype)).sum() / total
    freedom = _core.relu(total - lost * check.integer("correction", correction))
    centred = x - (x * weights).sum(1, keepdims=True) / total
    return ((centred * weights) @ centred.conj().T / freedom).squeeze().astype(dtype)


@method
@_also_by_axis
def logsumexp(input: Tensor, dim: Axes, keepdim: bool = False) -> Tensor:
    return _core.logsumexp(input, chosen_axes(dim), keepdim)


def any(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    return _core.any(input, chosen_axes(axis), keep_dims)


def all(input: Tensor, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    return _core.all(input, chosen_axes(axis), keep_dims)


@method
def amax(
    input: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Operand | None = None,
    where: Tensor | None = None,
) -> Tensor:
    """Return the largest of `initial` and the elements that `where` marks."""
    axes = chosen_axes(axis)
    return _core.max(bounded(input, axes, "min", initial, where), axes, keepdims)


@method
def amin(
    input: Tensor,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    initial: Operand | None = None,
    where: Tensor | None = None,
) -> Tensor:
    """Return the smallest of `initial` and the elements that `where` marks."""
    axes = chosen_axes(axis)
    return _core.min(bounded(input, axes, "max", initial, where), axes, keepdims)


@method
def aminmax(input: Tensor, *, axis: Axes = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the smallest and the largest. NaN counts only where there is nothing else."""
    if not checked(input).is_floating_point():
        return amin(input, axis, keepdims), amax(input, axis, keepdims)
    least = amin(_core.where(input.isnan(), inf, input), axis, keepdims)
    most = amax(_core.where(input.isnan(), -inf, input), axis, keepdims)
    return _core.where(least > most, nan, least), _core.where(least > most, nan, most)


@method
def ptp(input: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the largest value less the smallest."""
    return amax(input, axis, keepdims) - amin(input, axis, keepdims)


def max(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Operand | None = None,
    where: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return (values, indices). With no axis, the index is 0."""
    if axis is None:
        return amax(input, initial=initial, where=where), _core.scalar(0, int64)
    return with_indices(bounded(input, axis, "min", initial, where), _core.argmax, axis, keepdims)


def min(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Operand | None = None,
    where: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return (values, indices). With no axis, the index is 0."""
    if axis is None:
        return amin(input, initial=initial, where=where), _core.scalar(0, int64)
    return with_indices(bounded(input, axis, "max", initial, where), _core.argmin, axis, keepdims)


@_also_by_axis
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Without `dim`, the position among all elements, whatever `keepdim` is."""
    return _core.argmax(input, dim, dim is not None and keepdim)


def argmin(input: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return checked(input).argmin(axis, keepdims)


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Return all but the last along `axis`, and all but the first."""
    before = (slice(None),) * axis
    return x[(*before, slice(-1))], x[(*before, slice(1, None))]


@method
def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Take each element from the next, `n` times over. Of bools, tell which differ."""
    n = Check("diff").integer("n", n, least=0)
    if checked(x).ndim == 0:
        raise mismatch("diff", "a tensor with an axis", x)
    axis = _core.wrap_axis("diff", axis, x.ndim)
    if prepend is not None or append is not None:
        x = _core.concat([part for part in (prepend, x, append) if part is not None], axis)
    for _ in range(x.shape[axis])[:n]:
        earlier, later = _neighbours(x, axis)
        x = later != earlier if x.dtype is bool_ else later - earlier
    return x


def trapz(y: Tensor, x: Tensor | None = None, *, dx: float = 1.0, dim: int = -1) -> Tensor:
    """Integrate `y` along `dim` by the trapezoidal rule, at the points `x` or in steps of `dx`."""
    y = inexact(y)
    if y.ndim == 0:
        raise mismatch("trapz", "a tensor with an axis", y)
    axis = _core.wrap_axis("trapz", dim, y.ndim)
    left, right = _neighbours(y, axis)
    if x is None:
        return ((left + right) * (Check("trapz").number("dx", dx) / 2)).sum(axis)
    points = x.reshape(-1, *[1] * (y.ndim - axis - 1)) if checked(x).ndim == 1 else x
    from_end = axis - y.ndim
    if points.ndim < -from_end or points.shape[from_end] != y.shape[axis]:
        raise mismatch("trapz", f"as many points as values along axis {dim}", y, x)
    return ((left + right) * diff(points, axis=from_end) / 2).sum(from_end)
