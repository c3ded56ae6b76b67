from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

import sorus as ms
from sorus.dtype import numpy_dtype

BOOL = (ms.bool_,)
INTEGERS = (*ms.dtype.int_type, *ms.dtype.uint_type)
FLOATS = ms.dtype.float_type
COMPLEX = ms.dtype.complex_type
REAL = INTEGERS + FLOATS
ORDERED = BOOL + REAL
INEXACT = FLOATS + COMPLEX
NUMBERS = REAL + COMPLEX
ALL = BOOL + NUMBERS


@dataclass(frozen=True)
class Values:
    """An input in the dtype under test. Floats are distinct and keep clear of the integers."""

    shape: tuple
    low: int = -3
    high: int = 3

    def make(self, rng, dtype):
        if dtype is ms.bool_:
            return rng.random(self.shape) < 0.5 if self.low < 1 else np.ones(self.shape, bool)
        if dtype in INTEGERS:
            low = max(self.low, 0) if dtype in ms.dtype.uint_type else self.low
            return rng.integers(low, self.high + 1, self.shape).astype(numpy_dtype(dtype))
        values = self._floats(rng)
        if dtype in COMPLEX:
            values = values + 1j * self._floats(rng)
        return np.asarray(values).astype(numpy_dtype(dtype))

    def _floats(self, rng):
        return rng.integers(self.low, self.high, self.shape) + rng.uniform(0.05, 0.95, self.shape)


@dataclass(frozen=True)
class Indices:
    """An integer input that is not differentiated."""

    shape: tuple
    low: int
    stop: int

    def make(self, rng, dtype):
        return np.asarray(rng.integers(self.low, self.stop, self.shape), np.int32)


@dataclass(frozen=True)
class Mask:
    shape: tuple

    def make(self, rng, dtype):
        return np.asarray(rng.random(self.shape) < 0.5)


def values(*shapes, **limits):
    return tuple(Values(shape, **limits) for shape in shapes)


@dataclass(frozen=True)
class Record:
    name: str
    function: Callable
    # On NumPy arrays: float64 for the floats, complex128 for the complex, integers as they are.
    reference: Callable
    samples: Sequence[tuple]
    empty: Sequence[tuple]
    # Big enough for several threads and every blocked path.
    large: Sequence[tuple] = ()
    dtypes: tuple = ALL
    refused: tuple = ()
    result_dtype: Callable = lambda dtype: dtype
    differentiable: bool = True
    # Under vmap, each example then gets draws of its own.
    draws: bool = False
    # (sample, exception, pattern of the message)
    bad: Sequence[tuple] = ()


def besides(dtypes):
    return tuple(dtype for dtype in ALL if dtype not in dtypes)


def always(dtype):
    return lambda _: dtype


def at_least_float(dtype):
    return dtype if dtype in INEXACT else ms.float32


def real_part(dtype):
    return {ms.complex64: ms.float32, ms.complex128: ms.float64}.get(dtype, dtype)
