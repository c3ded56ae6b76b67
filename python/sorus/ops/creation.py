"""Constant, counting and random tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sorus import _core
from sorus._methods import sizes
from sorus._tensor import Operand, Tensor, checked
from sorus.dtype import Type, as_dtype, float32, int32, int64
from sorus.seed import generator_for

__all__ = [
    "arange", "eye", "fill", "full", "full_like", "ones", "ones_like", "rand", "randint",
    "randn", "standard_normal", "uniform", "zeros", "zeros_like",
]  # fmt: skip

Shape = int | Sequence[int]


def _dtype(given: object, default: Type = float32) -> Type:
    return default if given is None else as_dtype(given)


def zeros(size: Shape, dtype: object = None) -> Tensor:
    return _core.full(size, 0, _dtype(dtype))


def ones(shape: Shape, dtype: object = None) -> Tensor:
    return _core.full(shape, 1, _dtype(dtype))


def full(size: Shape, fill_value: complex, *, dtype: object = None) -> Tensor:
    """The dtype is int64 unless it is given, whatever the value."""
    return _core.full(size, fill_value, _dtype(dtype, int64))


def fill(type: object, shape: Shape, value: complex) -> Tensor:
    return _core.full(shape, value, as_dtype(type))


def full_like(input: Tensor, fill_value: complex, *, dtype: object = None) -> Tensor:
    return _core.full(checked(input).shape, fill_value, _dtype(dtype, input.dtype))


def zeros_like(input: Tensor, *, dtype: object = None) -> Tensor:
    return full_like(input, 0, dtype=dtype)


def ones_like(input: Tensor, *, dtype: object = None) -> Tensor:
    return full_like(input, 1, dtype=dtype)


def arange(start: Any = 0, end: Any = None, step: Any = 1, *, dtype: object = None) -> Tensor:
    """Count from `start` up to `end`: as int64 if all three are integers, or else as float32."""
    if end is None:
        start, end = 0, start
    counts_floats = any(Tensor(bound).is_floating_point() for bound in (start, end, step))
    return _core.arange(start, end, step, _dtype(dtype, float32 if counts_floats else int64))


def eye(n: int, m: int | None = None, dtype: object = None) -> Tensor:
    return _core.one_hot(arange(n), n if m is None else m, -1).astype(_dtype(dtype))


def rand(*size: Any, dtype: object = None, seed: int | None = None) -> Tensor:
    """Draw uniformly from [0, 1)."""
    return _core.uniform(sizes(size), _dtype(dtype), generator_for(seed))


def randn(*size: Any, dtype: object = None, seed: int | None = None) -> Tensor:
    """Draw from the standard normal distribution."""
    return _core.normal(sizes(size), _dtype(dtype), generator_for(seed))


def randint(
    low: int, high: int, size: Shape, seed: int | None = None, *, dtype: object = None
) -> Tensor:
    """Draw integers from [low, high)."""
    return _core.random_integers(low, high, size, _dtype(dtype, int64), generator_for(seed))


def standard_normal(shape: Shape, seed: int | None = None) -> Tensor:
    return randn(shape, seed=seed)


def uniform(
    shape: Shape, minval: Operand, maxval: Operand, seed: int | None = None, dtype: object = float32
) -> Tensor:
    """Draw uniformly from [minval, maxval), as floats or as int32."""
    if as_dtype(dtype) is int32:
        return randint(int(Tensor(minval)), int(Tensor(maxval)), shape, seed, dtype=dtype)
    return (rand(shape, dtype=dtype, seed=seed) * _core.sub(maxval, minval) + minval).astype(dtype)
