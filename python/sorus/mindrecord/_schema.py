"""The fields of a MindRecord file, and a row as its two payloads.

Numbers and strings form a MessagePack map, the raw payload. Bytes and arrays form the blob.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import msgpack
import numpy as np

from sorus._check import Check
from sorus._tensor import Array

_NUMBERS = ("int32", "int64", "float32", "float64")
_LIMITS = {"int32": range(-(2**31), 2**31), "int64": range(-(2**63), 2**63)}
_check = Check("add_schema")


class Row(NamedTuple):
    raw: bytes
    blob: bytes
    scalars: dict[str, int | float | str]
    saved_bytes: int


class MisfitError(Exception):
    """Says how a row departs from the schema."""


def _checked_field(name: object, field: object) -> dict[str, Any]:
    if not isinstance(name, str) or not re.fullmatch(r"\w+", name, re.ASCII):
        raise _check.refusal(ValueError, "a field's name", name, "letters, digits and underscores")
    if not isinstance(field, Mapping) or not {"type"} <= field.keys() <= {"type", "shape"}:
        raise _check.refusal(ValueError, name, field, "a dict of 'type' and perhaps 'shape'")
    kinds = _NUMBERS if "shape" in field else (*_NUMBERS, "string", "bytes")
    checked: dict[str, Any] = {"type": _check.choice(f"the type of {name}", field["type"], kinds)}
    if "shape" in field:
        label = f"the shape of {name}"
        shape = [_check.integer(label, size, -1) for size in _check.items(label, field["shape"])]
        if not shape or 0 in shape or shape.count(-1) > 1:
            raise _check.refusal(ValueError, label, shape, "sizes above 0, with at most one -1")
        checked = {"shape": shape} | checked
    return checked


def _narrowed(values: Array) -> bytes:
    """The count, two bits for each integer's width, and then each in 1, 2, 4 or 8 bytes."""
    wide = values.astype("<i8").ravel()
    codes = np.searchsorted([2**7, 2**15, 2**31], np.where(wide < 0, ~wide, wide), "right")
    bits = np.packbits(codes[:, None] & [2, 1] != 0)
    kept = wide.view(np.uint8).reshape(-1, 8)[np.arange(8) < 1 << codes[:, None]]
    return struct.pack(">I", wide.size) + bits.tobytes() + kept.tobytes()


def _scalar(name: str, kind: str, value: object) -> int | float | str:
    if kind == "string" and isinstance(value, str):
        return value
    if kind.startswith("float") and isinstance(value, Real):
        return float(value)
    if kind in _LIMITS and isinstance(value, Integral) and int(value) in _LIMITS[kind]:
        return int(value)
    raise MisfitError(f"its field {name!r} holds {value!r:.60}, which is no {kind}")


def _array(name: str, kind: str, shape: list[int], value: object) -> Array:
    try:
        given = np.asarray(value).reshape(shape)
    except ValueError:
        raise MisfitError(f"its field {name!r} does not fit the shape {shape}") from None
    if given.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            converted = given.astype(kind)
        if kind.startswith("float") or np.array_equal(given, converted):
            return converted
    raise MisfitError(f"its field {name!r} holds values that are no {kind}")


class Schema:
    def __init__(self, content: object, description: str) -> None:
        if not isinstance(content, Mapping) or not content:
            raise _check.refusal(ValueError, "content", content, "a dict with at least one field")
        fields = {name: _checked_field(name, field) for name, field in content.items()}
        self.fields = dict(sorted(fields.items()))
        self.description = description
        self.blobs = [n for n, f in self.fields.items() if "shape" in f or f["type"] == "bytes"]
        self.scalars = [name for name in self.fields if name not in self.blobs]

    def as_json(self) -> dict[str, Any]:
        return {"blob_fields": self.blobs, "desc": self.description, "schema": self.fields}

    def encode(self, row: Mapping[str, object]) -> Row:
        if missing := [name for name in self.fields if name not in row]:
            raise MisfitError(f"it has no field {missing[0]!r}")
        scalars = {
            name: _scalar(name, self.fields[name]["type"], row[name]) for name in self.scalars
        }
        blobs = [self._blob(name, row[name]) for name in self.blobs]
        parts = [
            struct.pack(">Q", len(part)) + part if len(blobs) > 1 else part for part, _ in blobs
        ]
        # MindSpore reads neither an empty map nor an empty blob.
        raw, blob = msgpack.packb(scalars or {"id": 0}), b"".join(parts or [bytes(4)])
        return Row(raw, blob, scalars, sum(size - len(part) for part, size in blobs))

    def _blob(self, name: str, value: object) -> tuple[bytes, int]:
        """Return what is stored, and its size before packing."""
        field = self.fields[name]
        if "shape" in field:
            array = _array(name, field["type"], field["shape"], value)
            return _narrowed(array) if array.dtype.kind == "i" else array.tobytes(), array.nbytes
        if not isinstance(value, bytes | bytearray):
            raise MisfitError(f"its field {name!r} holds {type(value).__name__}, and not bytes")
        return bytes(value), len(value)
