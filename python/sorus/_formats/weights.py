"""Opening a file of weights, whose format is told by its first bytes and not by its name."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

from sorus import _core
from sorus._formats.files import reading
from sorus._tensor import Tensor


class Reader(Protocol):
    def names(self) -> list[str]: ...
    def read(self, index: int, /) -> Tensor | str: ...
    def check_crc(self) -> None: ...


def format_of(start: bytes) -> str | None:
    """Return "pytorch" or "safetensors" for a file that begins as they do."""
    if start.startswith((b"PK\x03\x04", b"\x80\x02\x8a\x0a")):
        return "pytorch"
    return "safetensors" if start[4:9] == b"\0\0\0\0{" else None


def open_weights(path: Path) -> Reader:
    with reading(path, "a checkpoint"), path.open("rb") as file:
        kind = format_of(file.read(16))
    if kind == "pytorch":
        from sorus._formats.pytorch import PyTorchReader

        return PyTorchReader(path)
    if kind == "safetensors":
        from sorus._formats.safetensors import SafetensorsReader

        return SafetensorsReader(path)
    return _core.CheckpointReader(path)


def as_tensor(array: object) -> Tensor:
    """Copy an array that was read from a file, whose bools may be any byte."""
    is_mask = getattr(array, "dtype", None) == "bool"
    return Tensor(array.view("uint8") != 0 if is_mask else array)  # type: ignore[attr-defined]
