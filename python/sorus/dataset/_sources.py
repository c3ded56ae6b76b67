"""The datasets that a pipeline starts from: arrays in memory, and the files of MNIST's family."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus.dataset._checks import column_names as listed_names
from sorus.dataset._checks import other_options, workers
from sorus.dataset._dataset import Columns, Dataset
from sorus.dataset._operations import as_column, as_values
from sorus.errors import error

_REFUSED = {
    "sampler": "choose the rows with shuffle, num_samples, num_shards and shard_id.",
    "cache": "leave it out; the files are read once and kept in memory.",
}


def _sampling(
    shuffle: bool | None, num_samples: int | None, num_shards: int | None, shard_id: int | None
) -> _core.Sampling:
    if (num_shards is None) != (shard_id is None):
        cause = f"num_shards is {num_shards} and shard_id is {shard_id}."
        raise error(RuntimeError, cause, fix="give both, or neither.")
    check = Check("The dataset")
    return _core.Sampling(
        shuffle=shuffle is None or check.flag("shuffle", shuffle),
        num_shards=1 if num_shards is None else check.integer("num_shards", num_shards),
        shard_id=0 if shard_id is None else check.integer("shard_id", shard_id),
        num_samples=0 if num_samples is None else check.integer("num_samples", num_samples),
    )


class NumpySlicesDataset(Dataset):
    """The slices along the first axis of an array or a list, shuffled unless `shuffle` is False.

    A tuple or a dict of those gives several columns. The data is copied.
    """

    def __init__(
        self,
        data: Any,
        column_names: Columns = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        owner = type(self).__name__
        workers(owner, num_parallel_workers)
        other_options(owner, {"sampler": sampler}, _REFUSED)
        if not isinstance(data, Mapping):
            data = {f"column_{i}": values for i, values in enumerate(as_values(data))}
        self.column_names = listed_names("column_names", column_names or list(data))
        if len(set(self.column_names)) != len(self.column_names):
            cause = f"{owner} got the column names {self.column_names}."
            raise error(ValueError, cause, fix="give each column a name of its own.")
        columns = [as_column(values, f"{owner} got", copy=True) for values in data.values()]
        sampling = _sampling(shuffle, num_samples, num_shards, shard_id)
        super().__init__(_core.Pipeline.of_tensors(self.column_names, columns, sampling))


class MnistDataset(Dataset):
    """The idx files in a folder, plain or `.gz`, shuffled unless `shuffle` is False.

    The columns are "image" (uint8; 28, 28, 1) and "label" (uint32). `usage` is "train", "test" or,
    by default, "all".
    """

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
    ) -> None:
        workers(type(self).__name__, num_parallel_workers)
        other_options(type(self).__name__, {"sampler": sampler, "cache": cache}, _REFUSED)
        if not isinstance(dataset_dir, str | os.PathLike):
            cause = f"dataset_dir is a path, not {dataset_dir!r}."
            raise error(TypeError, cause, fix="pass the folder that holds the idx files.")
        if usage not in (None, "train", "test", "all"):
            raise error(
                ValueError, f"usage cannot be {usage!r}.", fix="use 'train', 'test' or 'all'."
            )
        self.dataset_dir = os.fspath(dataset_dir)
        self.usage = usage or "all"
        sampling = _sampling(shuffle, num_samples, num_shards, shard_id)
        super().__init__(_core.Pipeline.mnist(self.dataset_dir, _core.Usage[self.usage], sampling))


class FashionMnistDataset(MnistDataset):
    """Fashion-MNIST, which is read as MNIST is."""


class KMnistDataset(MnistDataset):
    """Kuzushiji-MNIST, which is read as MNIST is."""
