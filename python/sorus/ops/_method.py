"""Offering an operator as a method of Tensor too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from sorus._tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])


def method(function: F, *other_names: str) -> F:
    """Make `x.f(...)` call `f(x, ...)`, for a function whose method has the same parameters."""
    for name in (function.__name__, *other_names):
        setattr(Tensor, name, function)
    return function
