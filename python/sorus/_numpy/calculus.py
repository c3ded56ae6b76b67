"""Differences, integrals and interpolation of samples."""

from __future__ import annotations

import math
from typing import Any

from sorus import _core
from sorus._check import Check, Ints
from sorus._numpy._operands import along_or_flat, common, tensor, vector
from sorus._numpy.selection import searchsorted, where
from sorus._numpy.shaping import concatenate
from sorus._tensor import Tensor
from sorus.ops.array import cumulative
from sorus.ops.array._axes import sliced
from sorus.ops.math import reduction
from sorus.ops.math._operands import distinct_axes, inexact, mismatch

__all__ = ["diff", "ediff1d", "gradient", "interp", "trapz", "unwrap"]


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    x, axis = along_or_flat("diff", a, axis)
    if n != 0:
        layer = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = common(part for part in (prepend, x, append) if part is not None)
        x = _core.concat([p if p.ndim else _core.broadcast_to(p, layer) for p in parts], axis)
    return reduction.diff(x, n, axis)


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Tensor:
    """Return the differences of the flattened array, between `to_begin` and `to_end`."""
    parts = (to_begin, reduction.diff(tensor(ary).ravel()), to_end)
    return concatenate([part for part in parts if part is not None], None)


def _slope(f: Tensor, axis: int, spacing: Any, edge_order: int) -> Tensor:
    """Take the slope of the parabola through each three neighbours, or at the ends of a line."""
    y, h = _core.move_axis(f, axis, -1), tensor(spacing)
    size = y.shape[-1]
    if size <= edge_order:
        raise mismatch("gradient", f"over {edge_order} values along axis {axis}", f)
    if h.shape not in ((), (size,)):
        raise mismatch("gradient", f"one spacing, or the coordinates along axis {axis}", f, h)
    h = (
        reduction.diff(h) if h.ndim else tensor(spacing, y.dtype).broadcast_to((size - 1,))
    ).astype(y.dtype)
    slopes = reduction.diff(y) / h
    bends = reduction.diff(slopes) / (h[:-1] + h[1:])
    first, last = slopes[..., :1], slopes[..., -1:]
    if edge_order == 2:
        first, last = first - h[0] * bends[..., :1], last + h[-1] * bends[..., -1:]
    inside = slopes[..., :-1] + h[:-1] * bends
    return _core.move_axis(_core.concat([first, inside, last], -1), -1, axis)


def gradient(f: Any, *varargs: Any, axis: Ints | None = None, edge_order: int = 1) -> Any:
    """Estimate the slope along each axis. `varargs` are spacings or coordinates, per axis."""
    check, x = Check("gradient"), inexact(tensor(f))
    axes = range(x.ndim) if axis is None else distinct_axes("gradient", axis, x.ndim)
    spacings = varargs if len(varargs) > 1 else (varargs or (1,)) * len(axes)
    if len(spacings) != len(axes):
        raise check.refusal(TypeError, "the number of spacings", len(varargs), f"1 or {len(axes)}")
    order = check.integer("edge_order", edge_order, 1, 2)
    slopes = [_slope(x, along, h, order) for along, h in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else slopes


def trapz(y: Any, x: Any = None, dx: float = 1.0, axis: int = -1) -> Tensor:
    return reduction.trapz(tensor(y), None if x is None else tensor(x), dx=dx, dim=axis)


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Tensor:
    """Interpolate linearly between rising points. Outside them, give `left`, `right` or an end."""
    given = [inexact(tensor(x)), vector("interp", "xp", xp), vector("interp", "fp", fp)]
    x, xp, fp = common(given)
    if xp.shape != fp.shape or not xp.size:
        raise mismatch("interp", "as many values as points, and one at least", xp, fp)
    after = searchsorted(xp, x, "right")
    low, high = (after - 1).clamp(min=0), after.clamp(max=xp.size - 1)
    width = xp[high] - xp[low]
    share = where(width == 0, 0, x - xp[low]) / where(width == 0, 1, width)
    y = where(x.isnan(), x, fp[low] + share * (fp[high] - fp[low]))
    y = y if left is None else where(x < xp[0], left, y)
    return where(x > xp[-1], y if right is None else right, y)


def unwrap(p: Any, discont: float = math.pi, axis: int = -1) -> Tensor:
    """Add whole turns to angles, wherever a jump of `discont` or more then shrinks."""
    x, axis = along_or_flat("unwrap", inexact(tensor(p)), axis)
    jumps = reduction.diff(x, axis=axis)
    turns = _core.sign(jumps) * _core.ceil(jumps.abs() / math.tau - 0.5)
    turns = _core.where(jumps.abs() < Check("unwrap").number("discont", discont), 0, turns)
    rest = sliced(x, axis, 1, None) - math.tau * cumulative.cumsum(turns, axis)
    return _core.concat([sliced(x, axis, 0, 1), rest], axis)
