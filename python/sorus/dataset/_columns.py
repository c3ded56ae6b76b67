"""How a column's values, numbers or text, cross between NumPy and the engine."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from sorus import _core
from sorus._tensor import Array, Tensor
from sorus.errors import error

# Text crosses as padded bytes, beside what they stand for. See Note [Text].
Column: TypeAlias = Tensor | tuple[Tensor, _core.Content]


def as_column(value: object, subject: str, *, copy: bool = False) -> Column:
    """View a value as a column, with NumPy's choice of dtype: a Python float is float64."""
    try:
        array = np.array(value, order="C") if copy else np.asarray(value)
        if array.dtype.kind == "O" and {type(item) for item in array.flat} in ({str}, {bytes}):
            array = np.array(array.tolist())
        return _packed(array) if array.dtype.kind in "SU" else Tensor.from_numpy(array)
    except UnicodeEncodeError as failure:
        cause = f"{subject} a string that is not Unicode: {failure}."
        raise error(ValueError, cause, fix="pass its bytes, as from os.fsencode.") from None
    except (TypeError, ValueError):
        what = "None" if value is None else f"a {type(value).__name__}"
        if isinstance(value, np.ndarray):
            what = f"an array of dtype {value.dtype}"
        cause = f"{subject} {what}, which is not an array of numbers or of strings."
        fix = "return the result." if value is None else "use either, in rows of equal length."
        raise error(TypeError, cause, fix=fix) from None


def _packed(array: Array) -> Column:
    content = _core.Content.bytes
    flat = array.flatten()
    if array.dtype.kind == "U":
        content = _core.Content.strings
        flat = np.array([item.encode() for item in flat.tolist()], "S")
    return Tensor.from_numpy(flat.view(np.uint8).reshape(*array.shape, flat.itemsize)), content


def as_array(column: Column) -> Array:
    """Return a column as NumPy has it: strings are of dtype U, and bytes of dtype S."""
    if not isinstance(column, tuple):
        return column.asnumpy()
    padded, content = column
    items = padded.asnumpy().view(f"S{padded.shape[-1]}")[..., 0]
    if content is _core.Content.bytes:
        return items
    strings = [item.decode(errors="replace") for item in items.ravel().tolist()]
    return np.array(strings, "U").reshape(items.shape)


def as_tensor(column: Column) -> Tensor | Array:
    """Text stays an array even among tensors, as in MindSpore."""
    return as_array(column) if isinstance(column, tuple) else column
