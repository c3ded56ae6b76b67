"""Running a Cell in the floating-point type that `to_float` chose."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sorus import _core
from sorus._tensor import Tensor
from sorus.dtype import Type
from sorus.parameter import Parameter


def _needs_cast(value: object, dtype: Type) -> bool:
    return isinstance(value, Tensor) and value.dtype.is_floating_point and value.dtype is not dtype


def cast_floats(value: Any, dtype: Type) -> Any:
    """Cast the floating-point tensors in nested tuples, lists and dicts."""
    if type(value) in (tuple, list):
        return type(value)(cast_floats(item, dtype) for item in value)
    if type(value) is dict:
        return {key: cast_floats(item, dtype) for key, item in value.items()}
    return _core.cast(value, dtype) if _needs_cast(value, dtype) else value


@contextmanager
def cast_parameters(cells: Iterable[object], dtype: Type) -> Iterator[None]:
    """Let casts stand in for the cells' parameters. Gradients flow through them to the originals.

    What is written to the stand-in for an untrained parameter, such as a moving mean, is kept.
    """
    swaps = [
        (vars(cell), name, value, _core.cast(value, dtype))
        for cell in cells
        for name, value in vars(cell).items()
        if isinstance(value, Parameter) and _needs_cast(value, dtype)
    ]
    for attributes, name, _, stand_in in swaps:
        attributes[name] = stand_in
    try:
        yield
    finally:
        for attributes, name, parameter, stand_in in swaps:
            latest, attributes[name] = attributes[name], parameter
            if latest is not stand_in:
                parameter.set_data(latest)
            elif not parameter.requires_grad:
                is_unchanged = latest == _core.cast(parameter, dtype)
                parameter.set_data(_core.where(is_unchanged, parameter, latest))
