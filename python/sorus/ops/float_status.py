"""The overflow register of Ascend, with which training steps for 1.x check a scaled loss.

Here it is set by an infinity or a NaN in any gradient that is computed between clearing it and
reading it.
"""

from __future__ import annotations

from collections.abc import Sequence

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.autodiff.gradient import gradient_watchers
from sorus.dtype import float32, int32
from sorus.ops.overflow import all_finite
from sorus.ops.primitives.base import Table

__all__: list[str] = []
define = Table(globals())

_SIZE = 8
_has_overflowed = Tensor(False)


def _note(gradients: Sequence[Tensor]) -> None:
    _core.assign(_has_overflowed, _has_overflowed | ~all_finite(gradients))


def _allocate() -> Tensor:
    gradient_watchers.add(_note)
    return _core.full(_SIZE, 0, float32)


def _clear(status: Tensor) -> Tensor:
    Check("NPUClearFloatStatus").exact_shape("status", status, _SIZE)
    _core.assign(_has_overflowed, False)
    _core.assign(status, 0)
    return _allocate().astype(status.dtype)


def _read(status: Tensor) -> Tensor:
    Check("NPUGetFloatStatus").exact_shape("status", status, _SIZE)
    gradient_watchers.discard(_note)
    return _core.pad(_has_overflowed.reshape(1).astype(int32), 0, _SIZE - 1, 0)


def _read_into(status: Tensor) -> Tensor:
    _core.assign(status, _read(status))
    return _core.full(_SIZE, 0, status.dtype)


define("NPUAllocFloatStatus", _allocate, "")
define("NPUClearFloatStatus", _clear, "x")
define("NPUClearFloatStatusV2", _clear, "x")
define("NPUGetFloatStatus", _read_into, "x")
define("NPUGetFloatStatusV2", _read, "x")
