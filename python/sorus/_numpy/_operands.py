"""Turning numbers and lists into tensors, by the 32-bit defaults of `mindspore.numpy`."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import Type, as_dtype, bool_, complex64, float32, int32
from sorus.ops.array._axes import axis_and_size

_DEFAULTS: dict[type, Type] = {bool: bool_, int: int32, float: float32, complex: complex64}


def is_number(value: object) -> bool:
    return type(value) in _DEFAULTS


def dtype_of(given: object) -> Type:
    """Like `as_dtype`, but Python's types and their names stand for 32 bits. "i2" is int16."""
    for kind, dtype in _DEFAULTS.items():
        if given is kind or (isinstance(given, str) and given == kind.__name__):
            return dtype
    is_code = isinstance(given, str) and re.fullmatch("i[1248]|u[1248]|f[248]", given)
    return as_dtype(np.dtype(str(given)) if is_code else given)


def cast(x: Tensor, dtype: object) -> Tensor:
    return x if dtype is None or dtype_of(dtype) is x.dtype else x.astype(dtype_of(dtype))


def _holds_tensors(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_tensors, value))
    return isinstance(value, Tensor)


def tensor(value: Any, dtype: object = None) -> Tensor:
    """Tensors and NumPy's arrays keep their dtype, and tensors within lists their gradient."""
    if isinstance(value, Tensor):
        return cast(value, dtype)
    if _holds_tensors(value):
        return cast(_core.stack(common(value), 0), dtype)
    if dtype is not None:
        return Tensor(value, dtype_of(dtype))
    x = Tensor(value)
    if isinstance(value, np.ndarray | np.generic) or x.itemsize < 8:
        return x
    if x.is_complex():
        return x.astype(complex64)
    fits = np.size(value) == 0 or (np.min(value) >= -(2**31) and np.max(value) < 2**31)
    return x.astype(int32) if fits else x


def promoted_type(dtypes: Iterable[Type]) -> Type:
    """Return the dtype of a sum."""
    return functools.reduce(_sum_type, dtypes)


@functools.cache
def _sum_type(a: Type, b: Type) -> Type:
    return a if a is b else _core.add(_core.scalar(0, a), _core.scalar(0, b)).dtype


def _kind(dtype: Type) -> int:
    return 3 if dtype.is_complex else 2 if dtype.is_floating_point else int(dtype is not bool_)


def common(values: object) -> list[Tensor]:
    """Convert to one dtype. A number has a say only if it is of a higher kind than the arrays."""
    if not isinstance(values, Iterable):
        raise Check("numpy").refusal(TypeError, "the input", values, "a list or tuple of arrays")
    items = [value if is_number(value) else tensor(value) for value in values]
    dtypes = [item.dtype for item in items if isinstance(item, Tensor)]
    highest = max(map(_kind, dtypes), default=-1)
    numbers = (tensor(item).dtype for item in items if is_number(item))
    dtypes += [dtype for dtype in numbers if _kind(dtype) > highest]
    dtype = promoted_type(dtypes) if dtypes else None
    return [tensor(item, dtype) for item in items]


def along_or_flat(owner: str, a: Any, axis: int | None) -> tuple[Tensor, int]:
    """Return the array and its axis from the front. With no axis, the array is flattened."""
    x = tensor(a)
    return (x.ravel(), 0) if axis is None else (x, axis_and_size(owner, x, axis)[0])


def vector(owner: str, name: str, value: Any) -> Tensor:
    """Take an array of at most one axis."""
    x = tensor(value)
    Check(owner).shape(name, x, 0, 1)
    return x.ravel()
