"""Bands of matrices, packed as one row per diagonal, the highest first.

`k` is one diagonal, or the lowest and the highest. `align` says at which end of its row a short
diagonal lies: first for those above the main one, then for those below.
"""

from __future__ import annotations

from typing import Any

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Operand, Tensor
from sorus.ops.array._axes import counting
from sorus.ops.primitives.base import Table

__all__ = ["matrix_diag", "matrix_diag_part", "matrix_set_diag"]


def _limits(check: Check, k: Any) -> tuple[int, int]:
    given = _core.as_sizes(k)
    if len(given) not in (1, 2) or given[0] > given[-1]:
        raise check.refusal(ValueError, "k", k, "a diagonal, or a pair with the lower one first")
    return given[0], given[-1]


class _Band:
    def __init__(self, check: Check, shape: tuple[int, ...], k: Ints | Tensor, align: str) -> None:
        if len(shape) < 2:
            raise check.refusal(ValueError, "the shape of x", shape, "one of 2 or more axes")
        self.rows, self.columns = shape[-2:]
        self.low, self.high = _limits(check, k)
        if self.low <= -max(self.rows, 1) or self.high >= max(self.columns, 1):
            raise check.refusal(ValueError, "k", k, f"within a matrix of shape {shape[-2:]}")
        sides = check.choice(
            "align", align, ("right_left", "left_right", "left_left", "right_right")
        )
        self.upper_is_right, self.lower_is_right = (side == "right" for side in sides.split("_"))
        self.length = min(self.rows + min(self.high, 0), self.columns - max(self.low, 0))
        count = self.high - self.low + 1
        self.packed_shape = (*shape[:-2], *([count] if count > 1 else []), self.length)

    def lengths(self, diagonal: Tensor) -> Tensor:
        below, above = diagonal.clamp(max=0), diagonal.clamp(min=0)
        return _core.minimum(self.rows + below, self.columns - above)

    def starts(self, diagonal: Tensor) -> Tensor:
        """Where each diagonal begins in its row."""
        is_right = _core.where(diagonal > 0, self.upper_is_right, self.lower_is_right)
        return (self.length - self.lengths(diagonal)) * is_right

    def unpack(self, packed: Tensor, elsewhere: Tensor) -> Tensor:
        row, column = counting(self.rows)[:, None], counting(self.columns)
        diagonal = column - row
        inside = (diagonal >= self.low) & (diagonal <= self.high)
        places = (self.high - diagonal) * self.length + self.starts(diagonal) + row.minimum(column)
        flat = packed.flatten(-2) if self.high > self.low else packed
        return _core.where(inside, _core.take(flat, places * inside, -1), elsewhere)

    def pack(self, x: Tensor, padding: Tensor) -> Tensor:
        diagonal = self.high - counting(self.high - self.low + 1)[:, None]
        step = counting(self.length) - self.starts(diagonal)
        inside = (step >= 0) & (step < self.lengths(diagonal))
        places = (step - diagonal.clamp(max=0)) * self.columns + step + diagonal.clamp(min=0)
        values = _core.take(x.flatten(-2), places * inside, -1)
        return _core.where(inside, values, padding).reshape(self.packed_shape)


def _padding(value: Operand, x: Tensor) -> Tensor:
    return (
        value.reshape(()).astype(x.dtype) if isinstance(value, Tensor) else Tensor(value, x.dtype)
    )


def _size(check: Check, name: str, value: Any) -> int:
    return check.integer(name, value.item() if isinstance(value, Tensor) else value, -1)


def matrix_diag(
    x: Tensor,
    k: Ints | Tensor = 0,
    num_rows: int | Tensor = -1,
    num_cols: int | Tensor = -1,
    padding_value: Operand = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Make matrices from packed diagonals. A size of -1 is the least; two of them give a square."""
    check = Check("matrix_diag")
    low, high = _limits(check, k)
    packed_axes = 1 + (high > low)
    if len(check.shape("x", x)) < packed_axes:
        raise check.shape_refusal(
            "x", x, f"{packed_axes} or more axes", "give each diagonal a row."
        )
    least = x.shape[-1] - min(high, 0), x.shape[-1] + max(low, 0)
    rows, columns = _size(check, "num_rows", num_rows), _size(check, "num_cols", num_cols)
    if rows == columns == -1:
        rows = columns = max(least)
    sizes = least[0] if rows == -1 else rows, least[1] if columns == -1 else columns
    band = _Band(check, (*x.shape[:-packed_axes], *sizes), (low, high), align)
    check.exact_shape("x", x, *band.packed_shape)
    return band.unpack(x, _padding(padding_value, x))


def matrix_diag_part(
    x: Tensor, k: Ints | Tensor = 0, padding_value: Operand = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """Read diagonals of the last two axes, one per row and the highest first."""
    check = Check("matrix_diag_part")
    return _Band(check, check.shape("x", x), k, align).pack(x, _padding(padding_value, x))


def matrix_set_diag(
    x: Tensor, diagonal: Tensor, k: Ints | Tensor = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """Return a copy with `diagonal` where `matrix_diag_part` would read."""
    check = Check("matrix_set_diag")
    band = _Band(check, check.shape("x", x), k, align)
    check.exact_shape("diagonal", diagonal, *band.packed_shape)
    return band.unpack(diagonal.astype(x.dtype), x)


define = Table(globals())
define("MatrixDiagV3", matrix_diag, "x k num_rows num_cols padding_value", align="RIGHT_LEFT")
define("MatrixDiagPartV3", matrix_diag_part, "x k padding_value", align="RIGHT_LEFT")
define("MatrixSetDiagV3", matrix_set_diag, "x diagonal k", align="RIGHT_LEFT")
