"""Work on lists of entries, whose positions are one int64 vector of coordinates per axis."""

from __future__ import annotations

from collections.abc import Sequence

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import Int, UInt, bool_, int64
from sorus.ops.array._axes import counting

Coordinates = Sequence[Tensor]


def integers(check: Check, name: str, indices: Tensor, *sizes: int | str) -> tuple[int, ...]:
    """Return the shape of a tensor of integers that has `sizes`."""
    shape = check.exact_shape(name, indices, *sizes)
    if not isinstance(indices.dtype, Int | UInt):
        fix = "cast it with astype(mindspore.int32)."
        raise check.refusal(TypeError, f"the dtype of {name}", indices.dtype, "an integer", fix)
    return shape


def within(coordinates: Coordinates, shape: Sequence[int]) -> list[Tensor]:
    """Check the coordinates against the first sizes of `shape`."""
    return [_core.checked_index(c, axis, shape[axis]).long() for axis, c in enumerate(coordinates)]


def summed(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Add up the values that have the same group, into `count` rows."""
    zeros = _core.full((count, *values.shape[1:]), 0, values.dtype)
    return _core.put(zeros, groups, values, 0, add=True)


def pointers_of(rows: Tensor, height: int) -> Tensor:
    """Say where each row starts, and where the last ends, once the entries are sorted by row."""
    lengths = summed(_core.full(rows.shape, 1, int64), rows, height)
    return _core.pad(_core.cumsum(lengths, 0), 1, 0, 0)


def rows_of(pointers: Tensor, count: int) -> Tensor:
    """The inverse of `pointers_of`: the row of each of `count` entries."""
    ends = pointers[1:]
    return _core.cumsum(summed(_core.full(ends.shape, 1, int64), ends, count + 1), 0)[:count]


def row_major_order(coordinates: Coordinates) -> Tensor:
    # Axis by axis, as the number of a position in a huge shape need not fit in 64 bits.
    order = _core.sort_order(coordinates[-1], 0)
    for column in reversed(coordinates[:-1]):
        order = order[_core.sort_order(column[order], 0)]
    return order


def groups_of(coordinates: Coordinates) -> tuple[Tensor, Tensor]:
    """Number the distinct positions in row-major order, and mark one entry of each."""
    order = row_major_order(coordinates)
    if order.size == 0:
        return order, order.astype(bool_)
    positions = _core.stack(list(coordinates), 1)[order]
    starts = _core.pad((positions[1:] != positions[:-1]).any(1), 1, 0, True)
    numbers = _core.cumsum(starts.long(), 0) - 1
    return _core.put(numbers, order, numbers, 0), _core.put(starts, order, starts, 0)


def merged(coordinates: Coordinates, values: Tensor) -> tuple[list[Tensor], Tensor]:
    """Sort the entries, and add up those that share a position."""
    groups, marks = groups_of(coordinates)
    count = int(marks.sum())
    chosen = _core.put(counting(count), groups, counting(groups.size), 0)
    return [column[chosen] for column in coordinates], summed(values, groups, count)


def numbers_of(coordinates: Coordinates, shape: Sequence[int]) -> Tensor:
    """Number the positions in row-major order. An axis of size 1 broadcasts."""
    numbers = _core.full(coordinates[0].shape, 0, int64)
    for column, size in zip(coordinates, shape, strict=False):
        if size != 1:
            numbers = numbers * size + column
    return numbers


def scattered(base: Tensor, coordinates: Coordinates, values: Tensor, add: bool = True) -> Tensor:
    """Return a dense tensor with the entries added, or written."""
    rows = _core.flatten(base, 0, len(coordinates) - 1)
    numbers = numbers_of(coordinates, base.shape)
    return _core.put(rows, numbers, values, 0, add).reshape(base.shape)


def sampled(owner: str, dense: Tensor, coordinates: Coordinates, shape: Sequence[int]) -> Tensor:
    """Read, at each position, a dense tensor that broadcasts to `shape`."""
    check = Check(owner)
    own = (1,) * (len(shape) - len(check.shape("the dense operand", dense))) + dense.shape
    if len(own) > len(shape) or any(a not in (1, b) for a, b in zip(own, shape, strict=True)):
        wanted, fix = f"a shape that broadcasts to {shape}", "reshape it, or call to_dense() first."
        raise check.shape_refusal("the dense operand", dense, wanted, fix)
    rows = _core.flatten(dense.reshape(own), 0, len(coordinates) - 1)
    return _core.take(rows, numbers_of(coordinates, own), 0)


def times_dense(
    owner: str, coordinates: Coordinates, values: Tensor, shape: Sequence[int], dense: Tensor
) -> Tensor:
    """Multiply a sparse matrix by a dense one."""
    Check(owner).exact_shape("the dense matrix", dense, shape[1], "columns")
    rows, columns = coordinates
    return summed(_core.take(dense, columns, 0) * values.expand_dims(1), rows, shape[0])
