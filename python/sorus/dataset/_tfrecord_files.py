"""The framing of TFRecord files."""

from __future__ import annotations

import array
import functools
import gzip
import os
import shutil
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sorus._tensor import Array

MOST_RECORD_BYTES = 2**31 - 1  # that of protobuf
MOST_INFLATION = 200  # for files that unpack to over 64 MiB
_HEAD, _TAIL = 12, 4  # a length with its checksum, and the record's checksum


@functools.lru_cache(4096)
def _is_head(head: bytes) -> bool:
    """Whether a length has the right checksum, which is a masked CRC-32C."""
    crc = 0xFFFFFFFF
    for byte in head[:8]:
        crc = crc >> 8 ^ _crc_table()[crc & 255 ^ byte]
    crc ^= 0xFFFFFFFF
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little") == head[8:]


@functools.cache
def _crc_table() -> list[int]:
    table = np.arange(256)
    for _ in range(8):
        table = table >> 1 ^ 0x82F63B78 * (table & 1)
    return list(table.tolist())


def record_spans(path: Path) -> Array:
    """Return the start and the end of each record."""
    edges, at, size = array.array("q"), 0, path.stat().st_size
    with path.open("rb") as file:
        while at < size:
            file.seek(at)
            head = file.read(_HEAD)
            if not _is_head(head):
                if not at and head.startswith((b"\x1f\x8b", b"\x78\x01", b"\x78\x9c", b"\x78\xda")):
                    kind = "GZIP" if head[0] == 0x1F else "ZLIB"
                    raise ValueError(f"it is compressed, and needs compression_type={kind!r}")
                raise ValueError(f"no TFRecord record starts at byte {at}, of {size}")
            length = int.from_bytes(head[:8], "little")
            if length > min(size - at - _HEAD - _TAIL, MOST_RECORD_BYTES):
                raise ValueError(f"the record of {length} bytes at byte {at} is cut, or over 2 GiB")
            edges.extend((at + _HEAD, at + _HEAD + length))
            at += _HEAD + length + _TAIL
    return np.frombuffer(edges, np.int64).reshape(-1, 2)


class Unpacked:
    """Plain copies of compressed files, in a temporary folder that lasts as long as this does."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="sorus-tfrecord-"))
        self._count = 0
        weakref.finalize(self, _remove, self._folder, os.getpid())

    def add(self, path: Path, compression: str) -> Path:
        self._count += 1
        copy = self._folder / str(self._count)
        most = max(2**26, MOST_INFLATION * path.stat().st_size)
        with path.open("rb") as packed, copy.open("wb") as plain:
            stream = gzip.GzipFile(fileobj=packed) if compression == "gzip" else _Inflated(packed)
            while chunk := stream.read(2**20):
                if plain.write(chunk) and plain.tell() > most:
                    raise ValueError(f"it unpacks to over {MOST_INFLATION} times its size")
        return copy


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked worker
        shutil.rmtree(folder, ignore_errors=True)


class _Inflated:
    def __init__(self, packed: BinaryIO) -> None:
        self._packed, self._state = packed, zlib.decompressobj()

    def read(self, most: int) -> bytes:
        while not self._state.eof:
            given = self._state.unconsumed_tail or self._packed.read(2**16)
            if plain := self._state.decompress(given, most):
                return plain
            if not given:
                raise ValueError("it is cut short")
        return b""
