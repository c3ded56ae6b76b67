"""The files of `torch.save`: a zip archive since PyTorch 1.6, and five pickles in a row before.

In both, one pickle holds the containers, and names each tensor as a strided view of a storage.
"""

from __future__ import annotations

import mmap
import struct
import zipfile
import zlib
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from sorus import dtype as dtypes
from sorus._formats.files import Malformed, checked_shape, reading
from sorus._formats.pickled import Maker, as_dict, unpickle
from sorus._formats.weights import as_tensor
from sorus._tensor import Tensor

MAX_DEPTH = 32
MAX_ENTRIES = 1_000_000
# Views and compression let a file stand for more bytes than it has, but not without bound.
MAX_EXPANSION, FREE_BYTES = 16, 64 << 20

_STORAGES = {
    "Bool": "bool", "Byte": "uint8", "Char": "int8", "Short": "int16", "Int": "int32",
    "Long": "int64", "Half": "float16", "BFloat16": "bfloat16", "Float": "float32",
    "Double": "float64", "ComplexFloat": "complex64", "ComplexDouble": "complex128",
}  # fmt: skip
_DTYPES: dict[str, dtypes.Type] = {
    **{f"torch.{kind}Storage": getattr(dtypes, name) for kind, name in _STORAGES.items()},
    **{f"torch.uint{bits}": getattr(dtypes, f"uint{bits}") for bits in (16, 32, 64)},
    "torch.storage.UntypedStorage": dtypes.uint8,
}
# How Python and its zip reader fail when the file has one kind of value in the place of another.
_FAILURES = (
    *(ValueError, TypeError, LookupError, ArithmeticError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, struct.error),
)
_SAVE_WEIGHTS = "where you trust it, load it in PyTorch and torch.save only model.state_dict()."


@dataclass(frozen=True)
class _Storage:
    key: str
    dtype: dtypes.Type


@dataclass(frozen=True)
class _View:
    """Its offset and strides count elements."""

    key: str
    dtype: dtypes.Type
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    conjugates: bool
    negates: bool

    @property
    def extent(self) -> int:
        steps = zip(self.shape, self.strides, strict=True)
        return 1 + sum((size - 1) * stride for size, stride in steps) if all(self.shape) else 0


def _view(storage: object, offset: object, shape: object, strides: object, *rest: Any) -> _View:
    """`rest` is requires_grad, the hooks, a dtype if the storage has none, and lazy flags."""
    sizes = checked_shape(shape, "A tensor")
    steps = [checked_shape([n], "A tensor")[0] for n in (offset, *strides[:33])]  # type: ignore[index]
    if not isinstance(storage, _Storage) or len(steps) != len(sizes) + 1:
        raise Malformed("A tensor in it has no storage, or strides that do not fit its shape.")
    dtype = next((item for item in rest[2:4] if isinstance(item, dtypes.Type)), storage.dtype)
    flags = rest[-1] if rest[2:] and isinstance(rest[-1], dict) else {}
    conjugates, negates = bool(flags.get("conj")), bool(flags.get("neg"))
    return _View(storage.key, dtype, steps[0], sizes, tuple(steps[1:]), conjugates, negates)


def _first(value: object, *_: object) -> object:
    return value


_MAKERS = {
    **{f"torch._utils._rebuild_tensor{version}": Maker(_view) for version in ("", "_v2", "_v3")},
    "torch._utils._rebuild_parameter": Maker(_first),
    "torch._utils._rebuild_parameter_with_state": Maker(_first),
    "collections.OrderedDict": Maker(as_dict),
    "collections.Counter": Maker(_first),
    **dict.fromkeys(("torch.Size", "__builtin__.set", "builtins.set"), Maker(_first)),
}


def _look_up(name: str) -> object:
    if name not in _MAKERS and name not in _DTYPES:
        detail = f"It names {name}, which is no plain tensor or container. Nothing was run."
        raise Malformed(detail, _SAVE_WEIGHTS)
    return _MAKERS.get(name) or _DTYPES[name]


def _flattened(root: object) -> dict[str, Any]:
    """Give each value the dotted path that leads to it."""
    values: dict[str, Any] = {}
    pending = [("", 0, root if isinstance(root, dict | list | tuple) else {"0": root})]
    entries = letters = 0
    while pending:
        name, depth, value = pending.pop()
        if isinstance(value, Maker | _Storage | dtypes.Type):
            raise Malformed(f"{name} is no tensor, number or string.", _SAVE_WEIGHTS)
        if isinstance(value, dict | list | tuple):
            entries += len(value)
            if depth == MAX_DEPTH or entries > MAX_ENTRIES:
                raise Malformed(f"It nests over {MAX_DEPTH} deep, or has {MAX_ENTRIES}+ entries.")
            children = []
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                children.append((f"{name}.{key}" if name else str(key), depth + 1, item))
                if (letters := letters + len(children[-1][0])) > FREE_BYTES:
                    raise Malformed(f"Its names take over {FREE_BYTES} bytes.")
            pending += reversed(children)
        elif name in values:
            raise Malformed(f"Two values in it have the name {name}.", "rename one of them.")
        elif value is not None:
            values[name] = value
    return values


class PyTorchReader:
    """Checks the whole structure on opening, and then reads only the values that are asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._dtypes: dict[str, dtypes.Type] = {}
        self._storages: dict[str, memoryview] = {}
        self._members: list[zipfile.ZipInfo] = []
        with self._reading(), path.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._allowance = FREE_BYTES + MAX_EXPANSION * len(self._map)
            root = self._open_archive() if self._map[:2] == b"PK" else self._open_pickles()
            self._values = list(_flattened(root).items())
            for name, value in self._values:
                if isinstance(value, _View):
                    self._check(name, value)

    def names(self) -> list[str]:
        return [name for name, _ in self._values]

    def read(self, index: int, /) -> Tensor | str:
        value = self._values[index][1]
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            return str(value)
        if not isinstance(value, _View):
            return value if isinstance(value, str) else Tensor(np.array(value))
        kind = dtypes.numpy_dtype(value.dtype)
        if value.extent == 0:
            return Tensor(np.empty(value.shape, kind))
        strides = [stride * kind.itemsize for stride in value.strides]
        start = value.offset * kind.itemsize
        tensor = as_tensor(np.ndarray(value.shape, kind, self._storages[value.key], start, strides))
        tensor = tensor.conj() if value.conjugates else tensor
        return -tensor if value.negates else tensor

    def check_crc(self) -> None:
        with self._reading():
            for member in self._members:
                # PyTorch can be told to leave the sums at 0.
                if member.CRC not in (0, zlib.crc32(self._content(member))):
                    raise Malformed("Its content does not match its CRC checksum.")

    def _reading(self) -> reading:
        return reading(self._path, "a PyTorch file", *_FAILURES)

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            detail = f"Its tensors would take over {MAX_EXPANSION} times the size of the file."
            raise Malformed(detail, "save it again, with .clone() of each expanded tensor.")

    def _check(self, name: str, view: _View) -> None:
        self._spend(prod(view.shape) * view.dtype.itemsize)
        needed = (view.offset + view.extent) * view.dtype.itemsize
        if view.extent and needed > len(self._storages.get(view.key, b"")):
            raise Malformed(f"{name} reaches past the end of its data.")

    def _fetch(self, identity: Any) -> _Storage:
        _, dtype, key, _, _, *part = identity[:7]
        if not isinstance(dtype, dtypes.Type) or not isinstance(key, str) or any(part):
            raise Malformed("It refers to something other than a tensor's data.", _SAVE_WEIGHTS)
        self._dtypes[key] = dtype
        return _Storage(key, dtype)

    def _open_archive(self) -> object:
        with zipfile.ZipFile(self._path) as archive:
            members = {info.filename.partition("/")[2]: info for info in archive.infolist()}
        if "data.pkl" not in members:
            fix = "unzip it, and load the file that it holds; for an .npz, use np.load."
            raise Malformed("It is a zip archive, but not one from torch.save.", fix)
        if "constants.pkl" in members:
            raise Malformed("It is a TorchScript program, and not only weights.", _SAVE_WEIGHTS)
        if "byteorder" in members and bytes(self._content(members["byteorder"])) != b"little":
            raise Malformed("It was written on a big-endian machine.", _SAVE_WEIGHTS)
        root = unpickle(bytes(self._content(members["data.pkl"])), _look_up, self._fetch)
        stored = {key: members[f"data/{key}"] for key in self._dtypes}
        self._storages = {key: self._content(member) for key, member in stored.items()}
        self._members = [members["data.pkl"], *stored.values()]
        return root

    def _content(self, member: zipfile.ZipInfo) -> memoryview:
        """Return a member where it lies, so that no view costs a read of its whole storage."""
        name_and_extra = struct.unpack_from("<HH", self._map, member.header_offset + 26)
        start = member.header_offset + 30 + sum(name_and_extra)
        content = memoryview(self._map)[start : start + member.compress_size]
        if member.compress_type == zipfile.ZIP_STORED:
            return content
        self._spend(member.file_size)
        return memoryview(zlib.decompressobj(-15).decompress(content, member.file_size + 1))

    def _open_pickles(self) -> object:
        pickles = [unpickle(self._map, _look_up, self._fetch) for _ in range(5)]
        start = self._map.tell()
        keys: Any = pickles[4]
        for key in keys:
            if not isinstance(key, str):
                raise Malformed("Its list of storages holds something other than their names.")
            (count,) = struct.unpack_from("<Q", self._map, start)
            end = start + 8 + count * self._dtypes[key].itemsize
            if end > len(self._map):
                raise Malformed(f"It is incomplete: it ends {end - len(self._map)} bytes early.")
            self._storages[key], start = memoryview(self._map)[start + 8 : end], end
        return pickles[3]
