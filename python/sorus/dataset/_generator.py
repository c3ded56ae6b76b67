"""GeneratorDataset: rows that the user's Python makes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any

import numpy as np

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dataset._checks import distinct_names, other_options, workers
from sorus.dataset._columns import Column, as_array, as_column
from sorus.dataset._dataset import Columns, Dataset
from sorus.dataset._operations import failure_of
from sorus.dataset._random import enter_row
from sorus.dataset._replay import replayable
from sorus.dataset._sources import sampled
from sorus.dataset.samplers import AnySampler, choose_sampler
from sorus.dtype import as_dtype
from sorus.errors import error, warn

_REFUSED = {
    "schema": "name the columns in column_names.",
    "batch_sampler": "use sampler, and then batch.",
    "collate_fn": "use batch, and then map.",
}


class GeneratorDataset(Dataset):
    """Rows from Python. A tuple or a list has a value for each column; anything else is one value.

    A `source` with `__getitem__` and `__len__` is shuffled unless `shuffle` is False. An iterable,
    or a function that returns one, is read in its own order. Either runs in this process.
    """

    def __init__(
        self,
        source: Any,
        column_names: Columns = None,
        column_types: Sequence[Any] | None = None,
        schema: None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: AnySampler = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: None = None,
        collate_fn: None = None,
    ) -> None:
        owner = type(self).__name__
        workers(owner, num_parallel_workers)
        refused = {"schema": schema, "batch_sampler": batch_sampler, "collate_fn": collate_fn}
        other_options(owner, refused, _REFUSED)
        if isinstance(source, str | os.PathLike) or not (
            callable(source) or isinstance(source, Iterable) or hasattr(source, "__getitem__")
        ):
            wanted = "a sequence, an iterable or a generator function"
            raise Check(owner).refusal(TypeError, "source", source, wanted)
        if isinstance(source, type) and hasattr(source, "__getitem__"):
            cause = f"The source {source.__name__} is a class, but rows come from an instance."
            raise error(TypeError, cause, fix=f"write {source.__name__}(...), with brackets.")
        self.source = source
        self.source_len = len(source) if isinstance(source, Sized) else -1
        self.column_names = distinct_names(owner, column_names)
        self.sampler = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id)
        reader = _Reader(source, self.column_names, column_types, num_samples)

        if hasattr(source, "__getitem__") and isinstance(source, Sized):
            # The engine samples indices, and a stage turns each into its row.
            indices = _core.Source.of_tensors(["index"], [as_column(np.arange(len(source)), "")])
            rows = sampled(indices, self.sampler)
            fetch = [_core.Transform.python(reader)]
            super().__init__(rows._pipeline.map(fetch, ["index"], self.column_names), rows)
        elif not (callable(source) or isinstance(source, Iterable)):
            cause = f"The source {reader.name} has __getitem__, but no __len__."
            raise error(RuntimeError, cause, fix="give it a __len__ that counts its rows.")
        elif sampler is not None or num_shards not in (None, 1):
            cause = f"The source {reader.name} is a stream, so it takes no sampler and no shards."
            raise error(ValueError, cause, fix="give it __getitem__ and __len__.")
        else:
            if shuffle:
                cause = f"The source {reader.name} is a stream, so shuffle=True leaves its order."
                warn(cause, fix="add .shuffle(buffer_size), or give it __getitem__ and __len__.")
            super().__init__(_core.Pipeline.of_stream(self.column_names, reader))
            self._is_measurable = isinstance(source, Sized)
        self._callbacks.append(reader)


def _type_name(dtype: Any) -> str:
    is_text = dtype.kind in "SU" if isinstance(dtype, np.dtype) else str(dtype) == "String"
    return "String" if is_text or dtype in (str, bytes) else str(as_dtype(dtype))


class _Reader:
    """What the engine calls to get a source's rows: by index, or as a stream."""

    def __init__(
        self, source: Any, columns: list[str], dtypes: Sequence[Any] | None, most: int | None
    ) -> None:
        self.name = getattr(source, "__name__", type(source).__name__)
        self._source = replayable(source)
        self._columns = columns
        self._dtypes = [_type_name(dtype) for dtype in dtypes or ()]
        self._most = most or None
        self._count: int | None = None  # the rows in the first whole pass
        self._gave = f"The source {self.name} gave"
        if self._dtypes and len(self._dtypes) != len(columns):
            cause = f"There are {len(self._dtypes)} column_types for the columns {columns}."
            raise error(ValueError, cause, fix="give one for each column, or leave them out.")

    def __call__(
        self, block: Sequence[Tensor], file: bytes, seeds: list[int]
    ) -> Iterator[list[Column]]:
        for index, seed in zip(block[0].asnumpy().tolist(), seeds, strict=True):
            enter_row(seed)
            try:
                item = self._source[index]
            except Exception as failure:
                raise self._failed(failure, index) from failure
            yield self._row(item, index)

    def rows(self) -> Iterator[list[Column]]:
        return (self._row(item, index) for index, item in enumerate(self._items()))

    def count(self) -> int:
        if isinstance(self._source, Sized):
            return min(len(self._source), self._most or len(self._source))
        if self._count is None:
            return sum(1 for _ in self._items())
        return self._count

    def _items(self) -> Iterator[Any]:
        source, index = self._source, 0
        try:
            for item in islice(source if isinstance(source, Iterable) else source(), self._most):
                yield item
                index += 1
        except Exception as failure:
            raise self._failed(failure, index) from failure
        if self._count is None:
            self._count = index
        elif self._count and not index:
            cause = f"The source {self.name} gave {self._count} rows once, and now gives none."
            warn(cause, fix="make it start afresh each time, as by a reset in __iter__.")

    def _failed(self, failure: Exception, index: int) -> RuntimeError:
        subject, note = f"The source {self.name}", f"It was asked for row {index}."
        return failure_of(subject, failure, note, fix="correct the source, or that row's data.")

    def _row(self, item: object, index: int) -> list[Column]:
        values = item if isinstance(item, tuple | list) else (item,)
        if len(values) != len(self._columns):
            cause = f"{self._gave} {len(values)} values as row {index}, for {self._columns}."
            fix = "name each value in column_names. A tuple or a list is several; an array is one."
            raise error(RuntimeError, cause, fix=fix)
        row = [as_column(value, self._gave) for value in values]
        for name, column, dtype in zip(self._columns, row, self._dtypes, strict=False):
            if (given := _type_name(as_array(column).dtype)) != dtype:
                cause = f"{self._gave} {given} for {name!r} in row {index}, not {dtype}."
                raise error(RuntimeError, cause, fix="convert it, or leave out column_types.")
        return row
