"""Offering an operator as a method of Tensor too."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from sorus._tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])


def method(function: F, *other_names: str) -> F:
    """Make `x.f(...)` call `f(x, ...)`, for a function whose method has the same parameters."""
    for name in (function.__name__, *other_names):
        setattr(Tensor, name, function)
    return function


class _DeferredMethod:
    """Stands for a method until it is first used; loading its module then replaces this."""

    def __init__(self, module: str, name: str) -> None:
        self._module = module
        self._name = name

    def __get__(self, tensor: Tensor | None, kind: type[Tensor]) -> Any:
        import_module(self._module)
        return vars(Tensor)[self._name].__get__(tensor, kind)


def deferred_methods(module: str, names: str) -> None:
    """Announce the methods that `module` gives to Tensor, without loading it."""
    for name in names.split():
        setattr(Tensor, name, _DeferredMethod(f"sorus.{module}", name))
