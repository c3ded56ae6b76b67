"""The rows of one or more MindRecord files, in any order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgpack

from sorus._extents import Extents, existing_file, parsing
from sorus._tensor import Array
from sorus.errors import error
from sorus.mindrecord import _decoding
from sorus.mindrecord._layout import COPY_AGAIN, Json, Layout, read_header, shard_paths
from sorus.mindrecord._schema import Schema


class Records:
    """One path stands for all the files that were written with it, and a list for itself."""

    def __init__(self, files: object, argument: str) -> None:
        if isinstance(files, list | tuple) and files:
            self.paths = [existing_file(file, argument) for file in files]
        else:
            self.paths = shard_paths(existing_file(files, argument))
        layouts: list[Layout] = []
        for path in self.paths:
            header = read_header(path)
            with parsing(f"The MindRecord file '{path}'", COPY_AGAIN):
                if not layouts:
                    self._adopt(header)
                self._require_alike(header, path.name)
                layouts.append(Layout(path, header))
        self.unindexed = [p for p, at in zip(self.paths, layouts, strict=True) if not at.has_index]
        self.raw = Extents(self.paths, [layout.raw for layout in layouts])
        self._blob = Extents(self.paths, [layout.blob for layout in layouts])

    def _adopt(self, header: Json) -> None:
        self.version, self._described = header["version"], header["schema"][0]
        try:
            schema = Schema(self._described["schema"], "")
        except (ValueError, TypeError):
            raise ValueError("its schema is damaged") from None
        self.fields, self._blob_names = schema.fields, list(self._described["blob_fields"] or [])
        if sorted(self._blob_names) != schema.blobs:
            raise ValueError("its schema's list of arrays is damaged")
        self.indexed = [str(entry["index_field"]) for entry in header["index_fields"] or []]

    def _require_alike(self, header: Json, name: str) -> None:
        own = header["version"], header["schema"][0]["schema"], header["schema"][0]["blob_fields"]
        if own != (self.version, self._described["schema"], self._described["blob_fields"]):
            cause = f"'{name}' and '{self.paths[0].name}' differ in their schemas or versions."
            notes = [f"Version {own[0]}: {own[1]}", f"Version {self.version}: {self.fields}"]
            raise error(RuntimeError, cause, notes=notes, fix="read them as separate datasets.")

    def __len__(self) -> int:
        return len(self.raw)

    def choose(self, names: Sequence[str] | None) -> list[str]:
        """Return these fields' names, or by default all."""
        if unknown := [name for name in names or () if name not in self.fields]:
            cause = f"'{self.paths[0]}' has no field {unknown[0]!r}."
            raise error(RuntimeError, cause, fix=f"choose among {list(self.fields)}.")
        return list(names or self.fields)

    def read(self, indices: Array, names: Sequence[str]) -> list[Any]:
        """Return each field's values in these rows. Damage raises one of `MALFORMED`."""
        if any(name not in self._blob_names for name in names):
            maps = [msgpack.unpackb(raw) for raw in _decoding.payloads(self.raw.read(indices))]
        if any(name in self._blob_names for name in names):
            blobs = _decoding.payloads(self._blob.read(indices))
            split = [_decoding.blob_fields(blob, len(self._blob_names)) for blob in blobs]
            parts = dict(zip(self._blob_names, zip(*split, strict=True), strict=True))

        def column(name: str) -> Any:
            kind, shape = self.fields[name]["type"], self.fields[name].get("shape")
            if kind == "bytes":
                return [bytes(part) for part in parts[name]]
            if shape is None:
                return _decoding.scalars(maps, name, kind)
            is_narrowed = self.version == "3.0" and kind.startswith("int")
            return _decoding.arrays(parts[name], kind, shape, is_narrowed)

        return [column(name) for name in names]

    def describe(self, index: int) -> str:
        path, row = self.raw.locate(index)
        return f"Row {row} of '{path}'"
