"""Reshaping, joining, splitting and repeating."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sorus import _core
from sorus._check import Check, Ints
from sorus._numpy._operands import along_or_flat, common, tensor
from sorus._tensor import Tensor
from sorus.ops.array import diagonals, joining, shaping
from sorus.ops.array._axes import axis_and_size
from sorus.ops.array.joining import split_evenly
from sorus.ops.math._operands import distinct_axes, mismatch

__all__ = [
    "append", "apply_along_axis", "apply_over_axes", "array_split", "array_str", "atleast_1d",
    "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to", "column_stack", "concatenate",
    "diag", "diagflat", "diagonal", "dsplit", "dstack", "expand_dims", "flip", "fliplr", "flipud",
    "hsplit", "hstack", "moveaxis", "ravel", "repeat", "reshape", "roll", "rollaxis", "rot90",
    "size", "split", "squeeze", "stack", "swapaxes", "tile", "transpose", "tril", "triu", "vsplit",
    "vstack",
]  # fmt: skip


def size(a: Any, axis: int | None = None) -> int:
    x, axis = along_or_flat("size", a, axis)
    return x.shape[axis]


def array_str(a: Any) -> str:
    return str(tensor(a))


def reshape(x: Any, new_shape: Ints) -> Tensor:
    return _core.reshape(tensor(x), new_shape)


def ravel(x: Any) -> Tensor:
    return tensor(x).ravel()


def expand_dims(a: Any, axis: Ints) -> Tensor:
    x = tensor(a)
    for place in sorted(distinct_axes("expand_dims", axis, x.ndim + len(_core.as_sizes(axis)))):
        x = x.expand_dims(place)
    return x


def squeeze(a: Any, axis: Ints | None = None) -> Tensor:
    return tensor(a).squeeze(axis)


def transpose(a: Any, axes: Sequence[int] | None = None) -> Tensor:
    return tensor(a).T if axes is None else _core.permute(tensor(a), axes)


def swapaxes(x: Any, axis1: int, axis2: int) -> Tensor:
    return _core.swap_axes(tensor(x), axis1, axis2)


def moveaxis(a: Any, source: Ints, destination: Ints) -> Tensor:
    return shaping.movedim(tensor(a), source, destination)


def rollaxis(x: Any, axis: int, start: int = 0) -> Tensor:
    """Move `axis` to just before the axis that is now at `start`."""
    x, axis = along_or_flat("rollaxis", x, axis)
    start = Check("rollaxis").integer("start", start, -x.ndim, x.ndim)
    start += x.ndim * (start < 0)
    return _core.move_axis(x, axis, start - (axis < start))


def _one_or_list(results: Sequence[Tensor]) -> Any:
    return results[0] if len(results) == 1 else list(results)


def atleast_1d(*arys: Any) -> Any:
    return _one_or_list(shaping.atleast_1d([*map(tensor, arys)]))


def atleast_2d(*arys: Any) -> Any:
    return _one_or_list(shaping.atleast_2d([*map(tensor, arys)]))


def atleast_3d(*arys: Any) -> Any:
    return _one_or_list(shaping.atleast_3d([*map(tensor, arys)]))


def broadcast_to(array: Any, shape: Ints) -> Tensor:
    return _core.broadcast_to(tensor(array), shape)


def broadcast_arrays(*args: Any) -> list[Tensor]:
    arrays = [*map(tensor, args)]
    try:
        shape = np.broadcast_shapes(*(x.shape for x in arrays))
    except ValueError:
        raise mismatch("broadcast_arrays", "shapes that broadcast", *arrays) from None
    return [_core.broadcast_to(x, shape) for x in arrays]


def concatenate(arrays: Any, axis: int | None = 0) -> Tensor:
    """Join along an axis. With no axis, the arrays are flattened first."""
    parts = common(arrays)
    return _core.concat([*map(ravel, parts)] if axis is None else parts, axis or 0)


def append(arr: Any, values: Any, axis: int | None = None) -> Tensor:
    return concatenate([arr, values], axis)


def stack(arrays: Any, axis: int = 0) -> Tensor:
    return _core.stack(common(arrays), axis)


def _joined(join: Callable[[Sequence[Tensor]], Tensor], tup: Any) -> Tensor:
    """As in MindSpore, one tensor in place of a sequence stays as it is."""
    return tup if isinstance(tup, Tensor) else join(common(tup))


def hstack(tup: Any) -> Tensor:
    return _joined(joining.hstack, tup)


def vstack(tup: Any) -> Tensor:
    return _joined(joining.vstack, tup)


def dstack(tup: Any) -> Tensor:
    return _joined(joining.dstack, tup)


def column_stack(tup: Any) -> Tensor:
    return _joined(joining.column_stack, tup)


def array_split(x: Any, indices_or_sections: Ints, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut at the listed places, or into a number of parts whose sizes differ by at most one."""
    return joining.tensor_split(tensor(x), indices_or_sections, axis)


def split(x: Any, indices_or_sections: Ints, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut at the listed places, or into a number of equal parts."""
    if isinstance(indices_or_sections, tuple | list):
        return array_split(x, indices_or_sections, axis)
    parts = Check("split").integer("indices_or_sections", indices_or_sections, least=1)
    return split_evenly(tensor(x), axis, parts)


def vsplit(x: Any, indices_or_sections: Ints) -> tuple[Tensor, ...]:
    return split(x, indices_or_sections, 0)


def hsplit(x: Any, indices_or_sections: Ints) -> tuple[Tensor, ...]:
    return split(x, indices_or_sections, int(tensor(x).ndim > 1))


def dsplit(x: Any, indices_or_sections: Ints) -> tuple[Tensor, ...]:
    return split(x, indices_or_sections, 2)


def tile(a: Any, reps: Ints) -> Tensor:
    return _core.tile(tensor(a), _core.as_sizes(reps))


def repeat(a: Any, repeats: Ints | Tensor, axis: int | None = None) -> Tensor:
    return shaping.repeat_interleave(tensor(a), repeats, axis)


def flip(m: Any, axis: Ints | None = None) -> Tensor:
    x = tensor(m)
    return _core.flip(x, tuple(range(x.ndim)) if axis is None else axis)


def flipud(m: Any) -> Tensor:
    return flip(m, 0)


def fliplr(m: Any) -> Tensor:
    return flip(m, 1)


def rot90(a: Any, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    return shaping.rot90(tensor(a), k, axes)


def roll(a: Any, shift: Ints, axis: Ints | None = None) -> Tensor:
    """Shift cyclically. One shift serves several axes, and the shifts for one axis add up."""
    shifts, axes = _core.as_sizes(shift), _core.as_sizes(0 if axis is None else axis)
    if len(axes) == 1:
        return shaping.roll(tensor(a), sum(shifts), axis)
    return shaping.roll(tensor(a), shifts * len(axes) if len(shifts) == 1 else shifts, axes)


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return diagonals.diagonal(tensor(a), offset, axis1, axis2)


def diagflat(v: Any, k: int = 0) -> Tensor:
    return diagonals.diagflat(tensor(v), Check("diagflat").integer("k", k))


def diag(v: Any, k: int = 0) -> Tensor:
    """Read a diagonal of a matrix, or make a matrix from a vector."""
    x = tensor(v)
    return diagflat(x, k) if len(Check("diag").shape("v", x, 1, 2)) == 1 else diagonal(x, k)


def _matrices(m: Any) -> Tensor:
    """A vector stands for the square matrix that has it in every row."""
    x = tensor(m)
    return _core.broadcast_to(x, x.shape * 2) if x.ndim == 1 else x


def tril(m: Any, k: int = 0) -> Tensor:
    return diagonals.tril(_matrices(m), k)


def triu(m: Any, k: int = 0) -> Tensor:
    return diagonals.triu(_matrices(m), k)


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> Tensor:
    """Call a function with each vector along `axis`. The axes of its results take that place."""
    axis, length = axis_and_size("apply_along_axis", tensor(arr), axis)
    x = _core.move_axis(tensor(arr), axis, -1)
    if 0 in x.shape[:-1]:
        raise mismatch("apply_along_axis", "at least one vector", tensor(arr))
    rows = x.reshape(int(np.prod(x.shape[:-1])), length)
    results = stack([func1d(row, *args, **kwargs) for row in rows])
    new = results.shape[1:]
    places = [axis + i for i in range(len(new))]
    return moveaxis(results.reshape(x.shape[:-1] + new), list(range(-len(new), 0)), places)


def apply_over_axes(func: Callable[[Tensor, int], Tensor], a: Any, axes: Ints) -> Tensor:
    """Call func(a, axis) for one axis after another, restoring any axis that it drops."""
    x = tensor(a)
    for axis in _core.as_sizes(axes):
        result = tensor(func(x, axis))
        if x.ndim - result.ndim not in (0, 1):
            raise mismatch("apply_over_axes", "a function that drops at most one axis", x, result)
        x = result if result.ndim == x.ndim else result.expand_dims(axis)
    return x
