"""Operators on images in the format NHWC, as those for NCHW on views."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sorus import _core
from sorus._nested import map_tensors
from sorus._tensor import Tensor


def in_format(is_channels_last: bool, function: Callable[..., Any], *images: Tensor) -> Any:
    """Call `function`, which takes and gives tensors that have their channels on axis 1."""
    if not is_channels_last:
        return function(*images)
    result = function(*(_core.move_axis(x, -1, 1) for x in images))
    return map_tensors(lambda y: _core.move_axis(y, 1, -1) if y.ndim > 1 else y, result)
