"""Operators that pass their inputs on, and show the gradients to a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sorus._nested import with_tensors
from sorus.autodiff.custom import passing_gradients, require_function
from sorus.ops.primitives.base import Primitive

__all__ = ["HookBackward", "InsertGradientOf"]


class HookBackward(Primitive):
    """Calls `hook_fn` with a tuple of its inputs' gradients. It may return others."""

    def __init__(self, hook_fn: Callable[..., Any], cell_id: str = "") -> None:
        require_function(hook_fn, "A hook")
        self.hook_fn = hook_fn

    def __call__(self, *inputs: Any) -> Any:
        return passing_gradients(inputs[0] if len(inputs) == 1 else inputs, self.hook_fn)


class InsertGradientOf(Primitive):
    """Replaces its input's gradient with `f(gradient)`."""

    def __init__(self, f: Callable[..., Any]) -> None:
        require_function(f, "A hook")
        self.f = f

    def __call__(self, x: Any) -> Any:
        return passing_gradients(x, lambda gradients: self.f(with_tensors(x, gradients)))
