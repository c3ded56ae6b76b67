"""The dtype that the running Cell was given by `to_float`, for the operators that it calls."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from sorus import _core

if TYPE_CHECKING:
    from sorus.dtype import Type


class _Scope(threading.local):
    dtype: Type | None = None


scope = _Scope()


@contextmanager
def computing_in(dtype: Type) -> Iterator[None]:
    outer, scope.dtype = scope.dtype, dtype
    try:
        yield
    finally:
        scope.dtype = outer


def in_scope(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Cast the floating-point tensors among an operator's inputs, and in its lists of them."""

    def cast(x: Any) -> Any:
        if isinstance(x, tuple | list):
            return [cast(item) for item in x] if isinstance(x, list) else tuple(map(cast, x))
        is_float = isinstance(x, _core.TensorBase) and x.dtype.is_floating_point
        return _core.cast(x, scope.dtype) if is_float else x

    return tuple(map(cast, values))


def reconciled(*operands: Any) -> tuple[Any, ...]:
    """Give the operands of a product, which would refuse mixed dtypes, that of the scope."""
    if scope.dtype is None or len({getattr(x, "dtype", None) for x in operands} - {None}) < 2:
        return operands
    return in_scope(operands)
