"""Lets an iterator that can be read only once serve every epoch."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from itertools import count
from typing import Any


class _Replay:
    """Keeps all that an iterator has yielded, and its failure: a generator would then just end."""

    def __init__(self, iterator: Iterator[Any]) -> None:
        self._iterator = iterator
        self._items: list[Any] = []
        self._failure: Exception | None = None
        self._lock = threading.Lock()  # each iterator of a dataset reads on its own thread

    def __iter__(self) -> Iterator[Any]:
        for position in count():
            with self._lock:
                if position == len(self._items) and not self._read_next():
                    return
            yield self._items[position]

    def _read_next(self) -> bool:
        if self._failure is not None:
            raise self._failure
        try:
            self._items.append(next(self._iterator))
        except StopIteration:
            return False
        except Exception as failure:
            self._failure = failure
            raise
        return True


def replayable(source: Any) -> Any:
    """Wrap a generator or a built-in iterator. A user's class may rewind in `__iter__`."""
    is_built_in = type(source).__module__ in ("builtins", "itertools")
    return _Replay(source) if is_built_in and isinstance(source, Iterator) else source
