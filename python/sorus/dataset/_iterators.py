"""Iterators over one or more epochs of a dataset."""

from __future__ import annotations

import atexit
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from sorus import _core
from sorus._check import Check
from sorus.dataset import config
from sorus.dataset._columns import as_array, as_tensor
from sorus.errors import error

if TYPE_CHECKING:
    from sorus.dataset._dataset import Dataset


class _Epochs:
    """Stops at the end of each epoch. Iterating again reads the next, which is shuffled anew."""

    def __init__(self, dataset: Dataset, num_epochs: int, output_numpy: bool) -> None:
        self._epoch: _core.Epoch | None = None
        self.dataset = dataset
        self._num_epochs = Check("The iterator").integer("num_epochs", num_epochs, least=-1)
        self._output_numpy = Check("The iterator").flag("output_numpy", output_numpy)
        self._seed = config._chosen_seed()
        self._prefetch = config.get_prefetch_size()
        self._columns = dataset.get_col_names()
        self._epochs_done = 0
        _alive.add(self)

    def get_col_names(self) -> list[str]:
        return list(self._columns)

    def stop(self) -> None:
        """End the current epoch and its thread now, as dropping the iterator would."""
        if self._epoch is not None:
            self._epoch.close()

    def _next_row(self) -> list[Any]:
        if self._epoch is None:
            self._epoch = self._start_epoch()
        row = self._epoch.next()
        if not row:
            self._epoch = None
            self._epochs_done += 1
            raise StopIteration
        return list(map(as_array if self._output_numpy else as_tensor, row))

    def _start_epoch(self) -> _core.Epoch:
        if self._epochs_done == self._num_epochs:
            raise error(
                RuntimeError,
                f"This iterator was made with num_epochs={self._num_epochs}, and has read them.",
                fix="create a new iterator for each epoch, or pass a larger num_epochs.",
            )
        pipeline, uploads = self.dataset._pipeline, not self._output_numpy
        return _core.Epoch(pipeline, self._seed, self._epochs_done, self._prefetch, uploads)


class TupleIterator(_Epochs):
    """Yields each row as a list with an item for each column."""

    def __iter__(self) -> TupleIterator:
        return self

    __next__ = _Epochs._next_row


class DictIterator(_Epochs):
    """Yields each row as a dict from the names of the columns."""

    def __iter__(self) -> DictIterator:
        return self

    def __next__(self) -> dict[str, Any]:
        return dict(zip(self._columns, self._next_row(), strict=True))


_alive: WeakSet[_Epochs] = WeakSet()


@atexit.register
def _stop_all() -> None:
    """Stop the threads while they can still finish the Python function that they are in."""
    for iterator in list(_alive):
        iterator.stop()
