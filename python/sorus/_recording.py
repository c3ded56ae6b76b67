"""Pausing the tape."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

from sorus import _core


class no_recording:
    """Treat what is computed inside as constant. A class, since libraries derive their own."""

    def __enter__(self) -> None:
        self._was_paused = _core.pause_recording(True)

    def __exit__(self, *exception: object) -> None:
        _core.pause_recording(self._was_paused)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with copy.copy(self):
                return function(*args, **kwargs)

        return call
