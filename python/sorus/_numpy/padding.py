"""`pad`, which extends one axis after another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sorus import _core, ops
from sorus._check import Check
from sorus._numpy._operands import tensor
from sorus._numpy.shaping import apply_along_axis
from sorus._tensor import Tensor
from sorus.ops.array import ordering, shaping
from sorus.ops.array._axes import along, sliced

__all__ = ["pad"]

_check = Check("pad")


def _median(x: Tensor, axis: int, keep: bool) -> Tensor:
    ordered, size = ordering.sort(x, axis)[0], x.shape[axis]
    return _core.mean(sliced(ordered, axis, (size - 1) // 2, size // 2 + 1), axis, keep)


_STATISTICS: dict[str, Callable[[Tensor, int, bool], Tensor]] = {
    "maximum": _core.max,
    "minimum": _core.min,
    "mean": _core.mean,
    "median": _median,
}
_MODES = ("constant", "empty", "edge", "wrap", "reflect", "symmetric", "linear_ramp", *_STATISTICS)


def _pairs(name: str, value: Any, rank: int) -> Any:
    """Return what goes before and after, for each axis."""
    try:
        return np.broadcast_to(np.asarray(value), (rank, 2)).tolist()
    except ValueError:
        wanted = f"a number, a pair or {rank} pairs"
        raise _check.refusal(ValueError, name, value, wanted) from None


def _mirrored_oddly(x: Tensor, axis: int, before: int, after: int, skipped: int) -> Tensor:
    """Mirror about the edge in both place and value, as often as the widths need."""
    period = x.shape[axis] - skipped
    while before or after:
        reach = (x.shape[axis] - skipped) // period * period
        left, right = min(before, reach), min(after, reach)
        flipped = _core.flip(x, axis)
        head = 2 * sliced(x, axis, 0, 1) - sliced(x, axis, skipped, skipped + left)
        tail = 2 * sliced(x, axis, -1, None) - sliced(flipped, axis, skipped, skipped + right)
        x = _core.concat([_core.flip(head, axis), x, tail], axis)
        before, after = before - left, after - right
    return x


def _margin(x: Tensor, axis: int, width: int, mode: str, length: int | None, end: float) -> Tensor:
    """Return a ramp or a statistic to put before `x`."""
    if mode == "linear_ramp":
        share = along(ops.arange(width).double(), axis, x.ndim) / max(width, 1)
        ramp = end + (sliced(x, axis, 0, 1).double() - end) * share
        return (ramp if x.is_floating_point() else ramp.floor()).astype(x.dtype)
    length = None if length is None else _check.integer("stat_length", length, least=1)
    value = _STATISTICS[mode](sliced(x, axis, 0, length).double(), axis, True)
    value = value if x.is_floating_point() else _core.round(value)
    return shaping.repeat_elements(value.astype(x.dtype), width, axis)


def pad(
    arr: Any,
    pad_width: Any,
    mode: str | Callable[..., Any] = "constant",
    stat_length: Any = None,
    constant_values: Any = 0,
    end_values: Any = 0,
    reflect_type: str = "even",
    **kwargs: Any,
) -> Tensor:
    """Add margins, in NumPy's modes.

    A function as `mode` gets (vector, widths, axis, kwargs) for each vector, padded with zeros,
    and returns the vector to use.
    """
    x = tensor(arr)
    widths = [
        _check.integers("pad_width", pair, 2, least=0)
        for pair in _pairs("pad_width", pad_width, x.ndim)
    ]
    if callable(mode):
        x = pad(x, pad_width)
        for axis, pair in enumerate(widths):
            x = apply_along_axis(mode, axis, x, pair, axis, kwargs)
        return x
    if kwargs:
        raise _check.refusal(TypeError, "mode", mode, f"a function, to take {min(kwargs)!r}")
    mode = _check.choice("mode", mode, _MODES)
    is_odd = _check.choice("reflect_type", reflect_type, ("even", "odd")) == "odd"
    constants = _pairs("constant_values", constant_values, x.ndim)
    lengths = _pairs("stat_length", stat_length, x.ndim)
    ends = _pairs("end_values", end_values, x.ndim)
    for axis, (before, after) in enumerate(widths):
        size, skipped = x.shape[axis], int(mode == "reflect")
        if not (before or after):
            continue
        if mode in ("constant", "empty"):
            head, tail = (
                _core.full((*x.shape[:axis], width, *x.shape[axis + 1 :]), value, x.dtype)
                for width, value in zip((before, after), constants[axis], strict=True)
            )
            x = _core.concat([head, x, tail], axis)
        elif size == 0:
            fix = "use the mode 'constant'."
            raise _check.shape_refusal("arr", x, f"values along axis {axis}", fix)
        elif mode == "linear_ramp" or mode in _STATISTICS:
            head = _margin(x, axis, before, mode, lengths[axis][0], ends[axis][0])
            tail = _margin(_core.flip(x, axis), axis, after, mode, lengths[axis][1], ends[axis][1])
            x = _core.concat([head, x, _core.flip(tail, axis)], axis)
        elif is_odd and mode in ("reflect", "symmetric") and size > skipped:
            x = _mirrored_oddly(x, axis, before, after, skipped)
        else:
            rule: Any = mode
            x = _core.take(x, Tensor(np.pad(np.arange(size), (before, after), rule)), axis)
    return x.copy() if x is arr else x
