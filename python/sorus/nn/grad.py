"""`jvp` and `vjp` as Cells."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sorus.autodiff import jvp, vjp
from sorus.nn.cell import Cell

__all__ = ["Jvp", "Vjp"]


class _Product(Cell):
    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__()
        self.fn = fn


class Jvp(_Product):
    """Called with the inputs and then a direction, it returns the result and its derivative."""

    def construct(self, *args: Any) -> Any:
        return jvp(self.fn, args[:-1], args[-1])


class Vjp(_Product):
    """Called with the inputs and then the result's gradient, it returns the result and theirs."""

    def construct(self, *args: Any) -> Any:
        result, pull_back = vjp(self.fn, *args[:-1])
        gradients = pull_back(args[-1])
        return result, gradients[0] if len(args) == 2 else gradients
