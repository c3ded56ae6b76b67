"""Transforms for any kind of column."""

from __future__ import annotations

from typing import Any

from sorus import _core
from sorus.dataset._operations import Compose, NativeTransform
from sorus.dtype import as_dtype

__all__ = ["Compose", "TypeCast"]


class TypeCast(NativeTransform):
    """Converts to one of our dtypes or of NumPy's."""

    def __init__(self, data_type: Any) -> None:
        self.data_type = as_dtype(data_type)

    def _native(self) -> _core.Transform:
        return _core.Transform.type_cast(self.data_type)
