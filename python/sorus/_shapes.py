"""Descriptions of inputs whose sizes vary. They are hints: inputs of any shape work without."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sorus._check import Check
from sorus._jit import compiler_hint
from sorus.dtype import as_dtype

__all__ = ["Symbol", "enable_dynamic"]


class Symbol:
    """A size of the form divisor * n + remainder, from `min` to `max`, unless that is 0."""

    def __init__(
        self,
        max: int = 0,
        min: int = 1,
        divisor: int = 1,
        remainder: int = 0,
        unique: bool = False,
        **kwargs: Any,
    ) -> None:
        check = Check("Symbol")
        self.min = check.integer("min", min, least=1)
        self.max = check.integer("max", max, least=min if max else 0)
        self.divisor = check.integer("divisor", divisor, least=1)
        self.remainder = check.integer("remainder", remainder, 0, divisor - 1)
        self.unique = check.flag("unique", unique)


class TensorWithoutValues:
    """What `Tensor(shape=..., dtype=...)` gives if a size, or the rank, is left open."""

    def __init__(self, shape: Sequence[int | Symbol | None] | None, dtype: object) -> None:
        self.dtype = as_dtype(dtype)
        self.symbolic_shape = shape
        # MindSpore's marks: -1 for an open size, and -2 for an open rank.
        self.shape = (-2,) if shape is None else tuple(map(self._size, shape))

    @staticmethod
    def _size(size: object) -> int:
        is_open = isinstance(size, Symbol | None)
        return -1 if is_open else Check("Tensor").integer("each size", size, least=0)

    def __repr__(self) -> str:
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value=<none>)"


def enable_dynamic(**kwargs: Any) -> Callable[[Any], Any]:
    """Decorate a compiled function with descriptions of its arguments, by name."""
    return compiler_hint
