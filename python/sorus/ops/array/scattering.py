"""Writing at the positions that a tensor holds.

`tensor_scatter_*` return a copy. `scatter_*` and `scatter_nd_*` also write it into their input. All
updates to one position count; where they replace, the last wins.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Operand, Tensor, checked
from sorus.dtype import Int, UInt, bfloat16, int64, numpy_dtype
from sorus.errors import error
from sorus.ops._method import method
from sorus.ops.array._axes import along, axis_and_size
from sorus.ops.array.indexing import as_rows
from sorus.ops.array.values import assign

__all__ = [
    "bincount", "index_add", "inplace_add", "inplace_sub", "inplace_update", "scatter",
    "scatter_add", "scatter_div", "scatter_max", "scatter_min", "scatter_mul", "scatter_nd",
    "scatter_nd_add", "scatter_nd_div", "scatter_nd_max", "scatter_nd_min", "scatter_nd_mul",
    "scatter_nd_sub", "scatter_nd_update", "scatter_sub", "scatter_update", "tensor_scatter_add",
    "tensor_scatter_div", "tensor_scatter_elements", "tensor_scatter_max", "tensor_scatter_min",
    "tensor_scatter_mul", "tensor_scatter_sub", "tensor_scatter_update", "unsorted_segment_max",
    "unsorted_segment_min", "unsorted_segment_prod", "unsorted_segment_sum",
]  # fmt: skip


Binary = Callable[[Tensor, Tensor], Tensor]
Scatter = Callable[[Tensor, Tensor, Tensor], Tensor]


def _divide(a: Tensor, b: Tensor) -> Tensor:
    return _core.trunc_div(a, b) if isinstance(a.dtype, Int | UInt) else a / b


def _put_combined(
    merge: Binary, apply: Binary, x: Tensor, index: Tensor, updates: Tensor
) -> Tensor:
    """Merge the updates of each row, and apply the outcome to that row of `x`."""
    updates = updates.reshape((index.size, *x.shape[1:]))
    index = _core.checked_index(index.ravel(), 0, len(x))
    order = _core.sort_order(index, 0)
    index, updates = _core.take(index, order, 0), _core.take(updates, order, 0)
    # Each round doubles how far back in its run an update reaches, until the last holds them all.
    for reach in (2**i for i in range(max(index.size - 1, 0).bit_length())):
        in_run = along(index[reach:] == index[:-reach], 0, x.ndim)
        merged = _core.where(in_run, merge(updates[:-reach], updates[reach:]), updates[reach:])
        updates = _core.concat([updates[:reach], merged], 0)
    return _core.put(x, index, apply(_core.take(x, index, 0), updates), 0)


# Each takes a tensor, the numbers of its rows, and an update for each of those.
_WAYS: dict[str, Scatter] = {
    "update": lambda x, index, updates: _core.put(x, index, updates, 0),
    "add": lambda x, index, updates: _core.put(x, index, updates, 0, add=True),
    "sub": lambda x, index, updates: _core.put(x, index, -updates, 0, add=True),
    "mul": functools.partial(_put_combined, _core.mul, _core.mul),
    "div": functools.partial(_put_combined, _core.mul, _divide),
    "max": functools.partial(_put_combined, _core.maximum, _core.maximum),
    "min": functools.partial(_put_combined, _core.minimum, _core.minimum),
}


def _kind(x: Tensor) -> int:
    return 2 if x.is_complex() else int(x.is_floating_point())


def _put_rows(owner: str, way: str, x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    check = Check(owner)
    axis_and_size(owner, x, 0)
    shape = check.shape("indices", index) + x.shape[1:]
    if check.shape("updates", updates) != shape:
        fix = "give one update for each element or slice that the indices address."
        raise check.shape_refusal("updates", updates, f"the shape {shape}", fix)
    if _kind(updates) > _kind(x):
        cause = f"{owner} got {updates.dtype} updates for a tensor of {x.dtype}."
        notes = [_core.dtype_history("The tensor of updates", updates)]
        raise error(TypeError, cause, notes=notes, fix="convert one of the two with astype().")
    return _WAYS[way](x, index, updates.astype(x.dtype))


def _put_at(owner: str, way: str, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return _put_rows(owner, way, *as_rows(owner, x, indices), updates).reshape(x.shape)


def _stored(variable: Tensor, value: Tensor) -> Tensor:
    """Write `value`, and return it rather than the variable, so that gradients reach updates."""
    assign(variable, value)
    return value


def _family(way: str) -> tuple[Scatter, Callable[..., Tensor], Callable[..., Tensor]]:
    """Make tensor_scatter_<way>, scatter_nd_<way> and scatter_<way>."""

    def into_copy(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        """Return a copy that is updated where `gather_nd` would read."""
        return _put_at(into_copy.__name__, way, input_x, indices, updates)

    def at(input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False) -> Tensor:
        """Update `input_x` where `gather_nd` would read."""
        return _stored(input_x, _put_at(at.__name__, way, input_x, indices, updates))

    def rows(
        input_x: Tensor, indices: Tensor, updates: Tensor, use_locking: bool = False
    ) -> Tensor:
        """Update the listed rows of `input_x`."""
        return _stored(input_x, _put_rows(rows.__name__, way, input_x, indices, updates))

    for function, prefix in ((into_copy, "tensor_scatter"), (at, "scatter_nd"), (rows, "scatter")):
        function.__name__ = function.__qualname__ = f"{prefix}_{way}"
    return into_copy, at, rows


tensor_scatter_update, scatter_nd_update, scatter_update = _family("update")
tensor_scatter_add, scatter_nd_add, scatter_add = _family("add")
tensor_scatter_sub, scatter_nd_sub, scatter_sub = _family("sub")
tensor_scatter_mul, scatter_nd_mul, scatter_mul = _family("mul")
tensor_scatter_div, scatter_nd_div, scatter_div = _family("div")
tensor_scatter_max, scatter_nd_max, scatter_max = _family("max")
tensor_scatter_min, scatter_nd_min, scatter_min = _family("min")


def scatter_nd(indices: Tensor, updates: Tensor, shape: Sequence[int]) -> Tensor:
    """Add the updates into zeros of `shape`, where `gather_nd` would read."""
    zeros = _core.full(shape, 0, checked(updates).dtype)
    return _put_at("scatter_nd", "add", zeros, indices, updates)


def scatter(input: Tensor, axis: int, index: Tensor, src: Operand) -> Tensor:
    """Return a copy with `src` where `gather_elements` would read. Of repeats, the last wins."""
    return _core.put_along_axis(input, index, src, axis)


def tensor_scatter_elements(
    input_x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "none"
) -> Tensor:
    """Like `scatter`; the reduction 'add' adds all the updates to what is there."""
    if reduction not in ("none", "add"):
        cause = f"tensor_scatter_elements got the reduction {reduction!r}."
        raise error(ValueError, cause, fix="use 'none' or 'add'.")
    return _core.put_along_axis(input_x, indices, updates, axis, reduction == "add")


def index_add(
    x: Tensor,
    indices: Tensor,
    y: Tensor,
    axis: int,
    use_lock: bool = True,
    check_index_bound: bool = True,
) -> Tensor:
    """Add the slices of `y` to the listed slices of `x`, in place.

    Without `check_index_bound`, those with an index outside the axis are left out.
    """
    Check("index_add").shape("indices", indices, 1)
    if not check_index_bound:
        axis, size = axis_and_size("index_add", x, axis)
        is_inside = (indices >= 0) & (indices < size)
        indices = _core.where(is_inside, indices, 0)
        y = checked(y).masked_fill(along(~is_inside, axis, x.ndim), 0)
    return _stored(x, _core.put(x, indices, y, axis, add=True))


@method
def inplace_update(x: Tensor, v: Tensor, indices: Ints | Tensor) -> Tensor:
    """Return a copy with the listed rows replaced. Despite the name, `x` stays as it is."""
    return _put_rows("inplace_update", "update", x, Tensor(indices).ravel(), v)


def inplace_add(x: Tensor, v: Tensor, indices: Ints | Tensor) -> Tensor:
    """Return a copy with `v` added to the listed rows."""
    return _put_rows("inplace_add", "add", x, Tensor(indices).ravel(), v)


def inplace_sub(x: Tensor, v: Tensor, indices: Ints | Tensor) -> Tensor:
    """Return a copy with `v` taken from the listed rows."""
    return _put_rows("inplace_sub", "sub", x, Tensor(indices).ravel(), v)


def _segments(way: str, x: Tensor, segment_ids: Tensor, count: int | Tensor, start: Any) -> Tensor:
    check = Check("A segment reduction")
    count = check.count("num_segments", count)
    depth = len(check.shape("segment_ids", segment_ids))
    if check.shape("the input", x)[:depth] != segment_ids.shape:
        wanted, fix = f"the first sizes of {x.shape}", "give an id for each slice of the input."
        raise check.shape_refusal("segment_ids", segment_ids, wanted, fix)
    # What has a negative id goes to one more row, which is dropped.
    rows = _core.checked_index(_core.maximum(segment_ids, 0), 0, count)
    result = _core.full((count + 1, *x.shape[depth:]), start, x.dtype)
    return _WAYS[way](result, _core.where(segment_ids < 0, count, rows), x)[:count]


def _limits(x: Tensor) -> tuple[float, float]:
    if checked(x).is_floating_point():
        is_foreign = x.dtype is bfloat16  # to NumPy
        largest = (2 - 2**-7) * 2**127 if is_foreign else float(np.finfo(numpy_dtype(x.dtype)).max)
        return -largest, largest
    if isinstance(x.dtype, Int | UInt):
        limits = np.iinfo(numpy_dtype(x.dtype))
        return limits.min, limits.max
    return 0, 1


def unsorted_segment_sum(
    input_x: Tensor, segment_ids: Tensor, num_segments: int | Tensor
) -> Tensor:
    """Add up the slices that have the same id. Those with a negative id are left out."""
    return _segments("add", input_x, segment_ids, num_segments, 0)


@method
def unsorted_segment_prod(x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    return _segments("mul", x, segment_ids, num_segments, 1)


@method
def unsorted_segment_max(x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    """An empty segment gives the dtype's lowest finite value."""
    return _segments("max", x, segment_ids, num_segments, _limits(x)[0])


@method
def unsorted_segment_min(x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    """An empty segment gives the dtype's highest finite value."""
    return _segments("min", x, segment_ids, num_segments, _limits(x)[1])


@method
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Count each value from 0 up, or add up its weights. The result is float32."""
    check = Check("bincount")
    size = check.integer("minlength", minlength, least=0)
    if check.shape("input", input, 1) != (0,):
        check.integer("the least value", input.min().item(), least=0)
        size = max(size, int(input.max()) + 1)
    terms = _core.full(input.shape, 1, int64) if weights is None else checked(weights).float()
    return _put_rows("bincount", "add", _core.full(size, 0, terms.dtype), input, terms).float()
