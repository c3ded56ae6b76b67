"""TFRecordDataset: files of `tf.train.Example` records."""

from __future__ import annotations

import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sorus._extents import Extents, parsing
from sorus._tensor import Array
from sorus.dataset._checks import column_names
from sorus.dataset._dataset import Columns
from sorus.dataset._schema import Described, Schema
from sorus.dataset._table import Files, FileSequence, Shuffle, Table, common_options, matching_files
from sorus.dataset._tfrecord_files import MOST_RECORD_BYTES, Unpacked, features, record_spans
from sorus.errors import error

# What a feature holds, and the families of types that a column may make of it.
_NUMBERS = {("int64", "int"), ("int64", "uint"), ("float32", "float")}


class _Examples(Table):
    fix = "correct the schema, or copy the file again."

    def __init__(self, paths: list[Path], compression: str) -> None:
        self._unpacked = Unpacked() if compression else None
        self._names: dict[Path, Path] = {}
        plain, spans = [], []
        for path in paths:
            fix = "check the file and compression_type."
            with parsing(f"The TFRecord file '{path}'", fix, EOFError, zlib.error):
                plain.append(self._unpacked.add(path, compression) if self._unpacked else path)
                spans.append(record_spans(plain[-1]))
            self._names[plain[-1]] = path
        self._records = Extents(plain, spans)
        self.counts = self._records.counts
        self._described: dict[str, Described] = {}

    def first_row_schema(self) -> dict[str, Described]:
        if not len(self._records):
            cause = f"'{next(iter(self._names.values()))}' has no records, and so no columns."
            raise error(RuntimeError, cause, fix="check the file, or pass a schema.")
        with parsing(self.describe(0), self.fix):
            found = features(self._records.read(np.array([0]))[0])
            kinds = {name: found[name].WhichOneof("kind") or "bytes" for name in sorted(found)}
            if not kinds:
                raise ValueError("it has no features")
        # Several byte strings get one size, so that they can be told apart.
        return {
            name: Described("uint8", [-1]) if kind == "bytes" else Described(kind, None)
            for name, kind in kinds.items()
        }

    def choose(self, described: dict[str, Described], names: list[str]) -> None:
        if unknown := [name for name in names if name not in described]:
            cause = f"The TFRecord files, or their schema, have no column {unknown[0]!r}."
            raise error(RuntimeError, cause, fix=f"choose among {list(described)}.")
        self.columns, self._described = names or list(described), described

    def read(self, indices: Array) -> Sequence[Any]:
        rows = list(map(features, self._records.read(indices)))
        return [
            [_shaped(name, row[name], self._described[name]) for row in rows]
            for name in self.columns
        ]

    def describe(self, index: int) -> str:
        path, row = self._records.locate(index)
        return f"Record {row} of '{self._names[path]}'"


def _shaped(name: str, feature: Any, column: Described) -> Array:
    held = feature.WhichOneof("kind")
    values = getattr(feature, held).value[:] if held else []
    if column.type in ("string", "bytes") and held in ("bytes", None):
        is_string = column.type == "string"
        array = np.array([v.decode() for v in values], "U") if is_string else np.array(values, "S")
    elif column.type in ("uint8", "int8") and held == "bytes":
        width = max(map(len, values), default=0)
        if len(values) > 1 and column.shape and column.shape[0] == -1:
            width = max(width, math.prod(column.shape[1:]))
        if column.shape is not None and width * len(values) > MOST_RECORD_BYTES:
            raise ValueError(f"its feature {name!r} would be padded to over 2 GiB")
        padded = values if column.shape is None else [value.ljust(width) for value in values]
        array = np.frombuffer(bytearray().join(padded), column.type)
    elif held is None or (held, column.type.rstrip("0123468")) in _NUMBERS:
        array = np.array(values, held).astype(column.type, copy=False)
    else:
        raise ValueError(f"its feature {name!r} holds {held}, but the column is {column.type}")
    try:
        return array if column.shape is None else array.reshape(column.shape)
    except ValueError:
        cause = f"its feature {name!r} has {array.size} values, for the shape {column.shape}"
        raise ValueError(cause) from None


class TFRecordDataset(FileSequence):
    """The records of TFRecord files, shuffled unless `shuffle` is False.

    Without a schema, each feature of the first record is a column with one axis. Shards take turns
    at the files, or with `shard_equal_rows` divide the rows.
    """

    def __init__(
        self,
        dataset_files: Files,
        schema: Schema | str | os.PathLike[str] | None = None,
        columns_list: Columns = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: None = None,
        compression_type: str | None = None,
    ) -> None:
        check = common_options(type(self).__name__, num_parallel_workers, cache=cache)
        compression = check.choice("compression_type", compression_type or "", ["", "gzip", "zlib"])
        paths = matching_files(dataset_files)
        self.dataset_files = list(map(str, paths))
        self.schema = schema if schema is None or isinstance(schema, Schema) else Schema(schema)
        table = _Examples(paths, compression)
        described = dict(self.schema._columns) if self.schema else {}
        names = column_names("columns_list", columns_list)
        table.choose(described or table.first_row_schema(), names)
        if self.schema and not num_samples:
            num_samples = Schema.get_num_rows(self.schema)
        equal = check.flag("shard_equal_rows", shard_equal_rows) or (compression and num_samples)
        arguments = num_samples, num_parallel_workers, shuffle, num_shards, shard_id
        super().__init__(table, *arguments, equal_rows=bool(equal))
