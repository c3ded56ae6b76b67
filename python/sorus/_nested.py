"""Tensors inside nested tuples, lists and dicts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from sorus._tensor import Tensor


class Holder:
    """An object with one tensor that counts, as the values of a sparse tensor do."""

    values: Tensor

    def _with_values(self, values: Tensor) -> Holder:
        raise NotImplementedError


def tensors_in(value: object) -> list[Tensor]:
    """List the tensors, in the order in which `map_tensors` visits them."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value.values] if isinstance(value, Holder) else []


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    """Rebuild `value` with `function(tensor)` in place of each tensor."""
    if isinstance(value, Tensor):
        return function(value)
    if not tensors_in(value):
        return value
    if isinstance(value, Holder):
        return value._with_values(function(value.values))
    if isinstance(value, dict):
        return {key: map_tensors(function, item) for key, item in value.items()}
    items = [map_tensors(function, item) for item in value]
    if isinstance(value, list):
        return items
    return value._make(items) if hasattr(value, "_make") else tuple(items)


def with_tensors(value: Any, replacements: Iterable[Any]) -> Any:
    """Rebuild `value` with the next of `replacements` in place of each tensor."""
    remaining = iter(replacements)
    return map_tensors(lambda _: next(remaining), value)
