"""Dataset: a pipeline's stages, what it will yield, and its iterators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from sorus import _core
from sorus._check import Check
from sorus._missing import explain_missing_members
from sorus._tensor import Array
from sorus.dataset._checks import column_names, other_options, workers
from sorus.dataset._iterators import DictIterator, TupleIterator
from sorus.dataset._operations import Operation, lower
from sorus.errors import warn

Columns: TypeAlias = str | Sequence[str] | None

_WORKER_OPTIONS = ("python_multiprocessing", "max_rowsize", "offload")
_REFUSED_BY_MAP = dict.fromkeys(("cache", "callbacks"), "leave it out.")
_REFUSED_BY_BATCH = dict.fromkeys(
    ("per_batch_map", "input_columns", "output_columns", "column_order", "pad_info"),
    "use map instead: before batch it gets each row, and after batch each whole batch.",
)


@explain_missing_members
class Dataset:
    """Rows with named columns. A method that adds a stage returns a new dataset."""

    def __init__(self, pipeline: _core.Pipeline, parent: Dataset | None = None) -> None:
        self._pipeline = pipeline
        self._batch_size: int = 1 if parent is None else parent._batch_size
        self._repeat_count: int = 1 if parent is None else parent._repeat_count
        self._classes: dict[str, int] = {} if parent is None else parent._classes
        # Whether its length can be had without running the user's code.
        self._is_measurable: bool = parent is None or parent._is_measurable
        # The engine holds these weakly.
        self._callbacks: list[object] = [] if parent is None else [*parent._callbacks]

    def map(
        self,
        operations: Operation | Sequence[Operation],
        input_columns: Columns = None,
        output_columns: Columns = None,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> Dataset:
        """Pass each row's `input_columns` (by default the first) through the operations in turn.

        A Python function gets a NumPy array for each column, and returns an array or a tuple.
        """
        workers("map", num_parallel_workers)
        order = column_names("column_order", kwargs.pop("column_order", None))
        other_options("map", kwargs, _REFUSED_BY_MAP, _WORKER_OPTIONS)
        transforms, python_stages = lower(operations)
        inputs = column_names("input_columns", input_columns)
        outputs = column_names("output_columns", output_columns)
        mapped = Dataset(self._pipeline.map(transforms, inputs, outputs), self)
        mapped._callbacks += python_stages
        return mapped.project(order) if order else mapped

    def shuffle(self, buffer_size: int) -> Dataset:
        """Draw each row at random from the next `buffer_size`."""
        return Dataset(
            self._pipeline.shuffle(Check("shuffle").integer("buffer_size", buffer_size)), self
        )

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        **kwargs: Any,
    ) -> Dataset:
        """Stack every `batch_size` rows along a new first axis."""
        workers("batch", num_parallel_workers)
        other_options("batch", kwargs, _REFUSED_BY_BATCH, _WORKER_OPTIONS)
        size = Check("batch").integer("batch_size", batch_size)
        pipeline = self._pipeline.batch(size, Check("batch").flag("drop_remainder", drop_remainder))
        if self._is_measurable and pipeline.size == 0 and len(self) > 0 and not pipeline.is_endless:
            warn(
                f"{len(self)} rows make no full batch of {size}, so this dataset is empty.",
                fix="use a smaller batch_size, or drop_remainder=False.",
            )
        batched = Dataset(pipeline, self)
        batched._batch_size = size
        return batched

    def repeat(self, count: int | None = None) -> Dataset:
        """Read the rows `count` times in each epoch; for ever if it is None or -1."""
        times = -1 if count is None else Check("repeat").integer("count", count)
        repeated = Dataset(self._pipeline.repeat(times), self)
        repeated._repeat_count = times
        return repeated

    def take(self, count: int = -1) -> Dataset:
        """Keep the first `count` rows; all of them if it is -1."""
        return Dataset(self._pipeline.take(Check("take").integer("count", count)), self)

    def project(self, columns: str | Sequence[str]) -> Dataset:
        """Keep these columns, in this order."""
        return Dataset(self._pipeline.project(column_names("columns", columns)), self)

    def create_tuple_iterator(
        self,
        columns: Columns = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> TupleIterator:
        """Iterate over lists of tensors or arrays. They are always copies, whatever `do_copy`."""
        return TupleIterator(self.project(columns) if columns else self, num_epochs, output_numpy)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        """Iterate over dicts of tensors or arrays. They are always copies, whatever `do_copy`."""
        return DictIterator(self, num_epochs, output_numpy)

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator(num_epochs=1)

    def get_dataset_size(self) -> int:
        """Return the rows (after `batch`, batches) in an epoch. An endless repeat counts once."""
        return self._pipeline.size

    __len__ = get_dataset_size

    def get_batch_size(self) -> int:
        return self._batch_size

    def get_repeat_count(self) -> int:
        return self._repeat_count

    def num_classes(self) -> int | None:
        """Return how many classes an image folder has, and None for any other source."""
        return len(self._classes) or None

    def get_class_indexing(self) -> dict[str, int]:
        """Return the label of each of an image folder's classes."""
        return dict(self._classes)

    def get_col_names(self) -> list[str]:
        return self._pipeline.columns

    def output_shapes(self, estimate: bool = False) -> list[list[int | None]]:
        """Return the shapes in the first row.

        With `estimate`, read a few rows, and give None for each size that varies among them.
        """
        columns = zip(*self._first_rows(16 if estimate else 1), strict=True)
        return [_common_shape(arrays) for arrays in columns]

    def output_types(self) -> list[np.dtype[Any]]:
        """Return NumPy's dtypes for the first row."""
        return [array.dtype for row in self._first_rows(1) for array in row]

    def _first_rows(self, count: int) -> list[list[Array]]:
        return list(self.take(count).create_tuple_iterator(output_numpy=True))


def _common_shape(arrays: Sequence[Array]) -> list[int | None]:
    axes = zip(*(array.shape for array in arrays), strict=False)
    return [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
