"""Running a composition of operators as if it were one."""

from __future__ import annotations

from collections.abc import Callable

from sorus import _core
from sorus._tensor import Tensor


def widened(formula: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply `formula`, in float32 if `x` is a half: no step overflows, and it is rounded once."""
    wide = _core.widen(x)
    result = formula(wide)
    return result if wide.dtype is x.dtype else _core.cast(result, x.dtype)
