"""MindSpore's event files: protobuf messages, each between its length and a checksum."""

from __future__ import annotations

import io
import itertools
import os
import struct
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from sorus._tensor import Array

# In the order of their codes, from 1.
_DTYPES = (
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64",
)  # fmt: skip


@cache
def _crc_of_byte(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return value


def _checked(data: bytes) -> bytes:
    """Append the CRC-32C, rotated and offset as in a TFRecord."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ _crc_of_byte((crc ^ byte) & 0xFF)
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def _varint(number: int) -> bytes:
    rest, low = divmod(number % 2**64, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])


def _field(number: int, value: int | bytes | np.float32 | np.float64) -> bytes:
    if isinstance(value, bytes):
        kind, body = 2, _varint(len(value)) + value
    elif isinstance(value, int):
        kind, body = 0, _varint(value)
    else:
        kind, body = {4: 5, 8: 1}[value.itemsize], value.tobytes()
    return _varint(number << 3 | kind) + body


def _event(fields: bytes) -> bytes:
    message = _field(1, np.float64(time.time())) + fields
    return _checked(struct.pack("<Q", len(message))) + _checked(message)


def _tensor(array: Array) -> bytes:
    sizes = b"".join(_field(1, size) for size in array.shape)
    return sizes + _field(2, _DTYPES.index(array.dtype.name) + 1) + _field(3, _floats(array))


def _floats(array: Array) -> bytes:
    with np.errstate(over="ignore"):
        return array.astype("<f4").tobytes()


def _histogram(array: Array) -> bytes:
    finite = array[np.isfinite(array)].astype(np.float64)
    others = (np.isnan(array), array == np.inf, array == -np.inf)
    fields = [_field(2 + i, int(mask.sum())) for i, mask in enumerate(others)]
    if finite.size:
        low, high = finite.min(), finite.max()
        margin = 0.5 * (low == high)
        buckets = min(max(finite.size // 10 + 1, 2), 90)
        edges = np.linspace(low - margin, high + margin, buckets + 1)
        counts = np.histogram(finite, edges)[0].tolist()
        for left, width, count in zip(edges, np.diff(edges), counts, strict=False):
            fields.append(_field(1, _field(1, left) + _field(2, width) + _field(3, count)))
        fields += [_field(5, high), _field(6, low), _field(7, finite.sum())]
    return b"".join(fields) + _field(8, array.size)


def _image(array: Array) -> bytes:
    """One PNG of the images, in rows of 8. Unless they lie within 0 and 1, values are stretched."""
    from PIL import Image  # slow to import

    values = np.nan_to_num(array.astype(np.float64), posinf=0, neginf=0)
    low, high = values.min(), values.max()
    if low < 0 or high > 1:
        values = (values - low) / (high - low + 1)
    pixels = (values * 255).astype(np.uint8)
    count, channels, height, width = pixels.shape
    columns = min(count, 8)
    padded = np.pad(pixels, [(0, -count % columns), (0, 0), (0, 0), (0, 0)])
    grid = padded.reshape(-1, columns, channels, height, width).transpose(0, 3, 1, 4, 2)
    image = Image.fromarray(grid.reshape(-1, columns * width, channels).repeat(3 // channels, 2))
    image.save(file := io.BytesIO(), "PNG")
    return (
        _field(1, image.height) + _field(2, image.width) + _field(3, 3) + _field(4, file.getvalue())
    )


# A plugin's field in the message of a value, and how to fill it.
_ENCODERS: dict[str, tuple[int, Callable[[Array], bytes | np.float32]]] = {
    "scalar": (3, lambda array: np.frombuffer(_floats(array), "<f4")[0]),
    "image": (4, _image),
    "tensor": (8, _tensor),
    "histogram": (9, _histogram),
}


def summary_event(step: int, arrays: Mapping[tuple[str, str], Array]) -> bytes:
    """Encode arrays, whose keys are a plugin and a name."""
    values = []
    for (plugin, name), array in arrays.items():
        number, encode = _ENCODERS[plugin]
        known = array if array.dtype.name in _DTYPES else array.astype(np.float32)
        values.append(_field(1, _field(1, name.encode()) + _field(number, encode(known))))
    return _event(_field(2, step) + _field(5, b"".join(values)))


class EventFile:
    """A new file that only grows, by whole events."""

    def __init__(self, folder: Path, prefix: str, suffix: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        rank = os.environ.get("RANK_ID", "0")
        # Readers order files by the second in their names, so a name that is taken gets the next.
        for second in itertools.count(int(time.time())):
            name = f"{prefix}.out.events.summary.{second}.{rank}.{os.uname().nodename}{suffix}"
            self.path = folder / name
            try:
                self.path.touch(exist_ok=False)
                break
            except FileExistsError:
                continue
        self.size = 0
        self.append(_event(_field(3, b"MindSpore.Event:1")))

    def append(self, event: bytes) -> None:
        with self.path.open("r+b", buffering=0) as file:
            file.seek(self.size)
            try:
                written = 0
                while written < len(event):
                    written += file.write(event[written:])
                self.size += written
            finally:
                file.truncate(self.size)  # half an event would hide all later ones from a reader

    def sync(self) -> None:
        with self.path.open("rb") as file:
            os.fsync(file.fileno())
