"""Pausing the tape."""

import contextlib
from collections.abc import Iterator

from sorus import _core


@contextlib.contextmanager
def no_recording() -> Iterator[None]:
    """Treat what is computed inside as constant."""
    previous = _core.pause_recording(True)
    try:
        yield
    finally:
        _core.pause_recording(previous)
