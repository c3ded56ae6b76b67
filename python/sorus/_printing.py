"""The `repr` of a tensor, laid out as MindSpore's is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

_EDGE_ITEMS = 3
_FULL_ROW_ITEMS = 1000


def _complex_text(value: complex) -> str:
    return f"{value.real:g}{value.imag:+g}j"


def _element_format(array: np.ndarray[Any, Any]) -> Callable[[Any], str]:
    kind = array.dtype.kind
    if kind == "b":
        return lambda value: f"{value!s:>5}"
    if kind == "c":
        return _complex_text
    if kind in "iu":
        width = max(len(str(array.min())), len(str(array.max())))
        return lambda value: f"{value:>{width}}"
    digits = 4 if array.itemsize == 2 else 8
    return lambda value: f"{float(value):>{digits + 7}.{digits}e}"


def _rows(array: np.ndarray[Any, Any], show: Callable[[Any], str], depth: int, cut: bool) -> str:
    def joined(part: np.ndarray[Any, Any]) -> str:
        if array.ndim > 1:
            return separator.join(_rows(row, show, depth + 1, cut) for row in part)
        items = [show(value) for value in part.tolist()]
        length = 24 if array.dtype.kind in "iu" else 12
        lines = (", ".join(items[i : i + length]) for i in range(0, len(items), length))
        return f", \n{' ' * depth}".join(lines)

    separator = f",\n{' ' * depth}"
    if not cut or len(array) <= 2 * _EDGE_ITEMS:
        return f"[{joined(array)}]"
    gap = " ... " if array.ndim == 1 else f"{separator}...\n{' ' * depth}"
    return f"[{joined(array[:_EDGE_ITEMS])}{gap}{joined(array[-_EDGE_ITEMS:])}]"


def tensor_repr(array: np.ndarray[Any, Any], dtype: object) -> str:
    """Return the text for a tensor with these values."""
    if array.size == 0:
        values = ""
    elif array.ndim > 0:
        cut = array.ndim > 1 or array.size > _FULL_ROW_ITEMS
        values = _rows(array, _element_format(array), 1, cut)
    elif array.dtype.kind == "c":
        values = _complex_text(array.item())
    else:
        values = str(array.item()) if array.dtype.kind in "biu" else f"{float(array):g}"
    separator = "\n" if array.ndim > 1 else " "
    return f"Tensor(shape={list(array.shape)}, dtype={dtype}, value={separator}{values})"
