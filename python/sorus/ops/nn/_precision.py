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


def root(x: Tensor, degree: float) -> Tensor:
    """x^(1/degree), with a slope of 0 at 0: so a norm of zeros has a gradient of zeros, not NaN."""
    is_zero = x == 0
    return _core.where(is_zero, 0, _core.where(is_zero, 1, x) ** (1 / degree))
