"""The payloads of a run of rows, turned into columns. Damage raises one of `MALFORMED`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sorus._tensor import Array

# The widths in bytes of the four integers that one byte of a bitmap describes.
_WIDTHS = (1 << (np.arange(256)[:, None] >> np.array([6, 4, 2, 0]) & 3)).astype(np.uint8)


def payloads(pieces: Sequence[bytes]) -> list[memoryview]:
    """Drop the length in front of each."""
    if any(int.from_bytes(piece[:8], "little") != len(piece) - 8 for piece in pieces):
        raise ValueError("its length is not what the index says")
    return [memoryview(piece)[8:] for piece in pieces]


def scalars(maps: Sequence[dict[str, Any]], name: str, kind: str) -> list[Any]:
    values = [row[name] for row in maps]
    allowed = {str} if kind == "string" else {int} if kind.startswith("int") else {int, float}
    if not set(map(type, values)) <= allowed:
        raise ValueError(f"its field {name!r} holds no {kind}")
    return values


def blob_fields(blob: memoryview, count: int) -> list[memoryview]:
    if count == 1:
        return [blob]
    fields, end = [], 0
    for _ in range(count):
        start = end + 8
        end = start + int.from_bytes(blob[end:start], "big")
        fields.append(blob[start:end])
    if end != len(blob):
        raise ValueError("the lengths of its fields do not add up")
    return fields


def arrays(
    fields: Sequence[memoryview], kind: str, shape: list[int], is_narrowed: bool
) -> Array | list[Array]:
    """Return an array for each row: as one array if their shapes are the same."""
    if is_narrowed:
        values, starts, counts = _widened(fields)
        values = values.astype(kind, copy=False)
    else:
        values = np.frombuffer(bytearray().join(fields), kind)
        counts = [len(field) // values.itemsize for field in fields]
        if sum(counts) != values.size:
            raise ValueError("an array ends within an element")
        starts = np.cumsum([0, *counts]).tolist()
    if len(set(counts)) == 1 and counts[0]:
        rows = values.reshape(len(fields), -1)[:, : counts[0]]
        return rows.reshape(len(fields), *shape)
    return [values[at : at + n].reshape(shape) for at, n in zip(starts, counts, strict=False)]


def _widened(fields: Sequence[memoryview]) -> tuple[Array, list[int], list[int]]:
    """Unpack all rows at once. Return the integers, and where each row's start and how many."""
    counts = [int.from_bytes(field[:4], "big") for field in fields]
    bitmaps, bodies = [], []
    for field, count in zip(fields, counts, strict=True):
        body = 4 + (count + 3) // 4
        if body + count > len(field):
            raise ValueError("an array is shorter than its count")
        bitmaps.append(field[4:body])
        # The spare places in a bitmap's last byte stand for one byte each.
        bodies.append(b"".join((field[body:], bytes(-count % 4))))
    widths = _WIDTHS.take(np.frombuffer(b"".join(bitmaps), np.uint8), 0).ravel()
    starts = np.cumsum([0, *(4 * len(bitmap) for bitmap in bitmaps)])
    offsets = np.zeros(len(widths) + 1, np.int64)
    np.cumsum(widths, out=offsets[1:], dtype=np.int64)
    if np.diff(offsets[starts]).tolist() != [len(body) for body in bodies]:
        raise ValueError("an array's widths do not add up to its length")
    data = b"".join([*bodies, bytes(8)])
    if offsets[-1] == len(widths):
        return np.frombuffer(data, np.int8, len(widths)), starts.tolist(), counts
    words = np.ndarray(len(data) - 7, "<i8", data, strides=(1,))[offsets[:-1]]
    spare = 64 - 8 * widths.astype(np.int64)
    return words << spare >> spare, starts.tolist(), counts
