"""The window functions of signal processing. A periodic one lacks the last of its points."""

from __future__ import annotations

import math
from collections.abc import Callable

from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import Type, float32, float64
from sorus.ops.creation import arange, dtype_or, ones
from sorus.ops.math.special import bessel_i0e

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window"]

Length = int | Tensor


def _window(
    height: Callable[[Tensor], Tensor], length: Length, periodic: bool, dtype: Type
) -> Tensor:
    """Sample `height` from -1 to 1."""
    check = Check("A window")
    count = check.count("window_length", length)
    if count <= 1:
        return ones(count, dtype)
    steps = count if check.flag("periodic", periodic) else count - 1
    return height(arange(count, dtype=float64) * 2 / steps - 1).astype(dtype)


def _cosines(*weights: float) -> Callable[[Tensor], Tensor]:
    return lambda t: sum(
        ((t * (k * math.pi)).cos() * weight for k, weight in enumerate(weights)), t * 0
    )


def bartlett_window(
    window_length: Length, periodic: bool = True, *, dtype: object = None
) -> Tensor:
    return _window(lambda t: 1 - t.abs(), window_length, periodic, dtype_or(dtype, float32))


def blackman_window(
    window_length: Length, periodic: bool = True, *, dtype: object = None
) -> Tensor:
    return _window(_cosines(0.42, 0.5, 0.08), window_length, periodic, dtype_or(dtype, float32))


def hamming_window(
    window_length: Length,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: object = None,
) -> Tensor:
    return _window(_cosines(alpha, beta), window_length, periodic, dtype_or(dtype, float32))


def hann_window(window_length: Length, periodic: bool = True, *, dtype: object = None) -> Tensor:
    """The dtype is float64 unless it is given."""
    return _window(_cosines(0.5, 0.5), window_length, periodic, dtype_or(dtype, float64))


def kaiser_window(
    window_length: Length, periodic: bool = True, beta: float = 12.0, *, dtype: object = None
) -> Tensor:
    """A larger `beta` narrows the window. The dtype is float64 unless it is given."""
    peak = abs(Check("kaiser_window").number("beta", beta))

    def height(t: Tensor) -> Tensor:
        x = (1 - t * t).sqrt() * peak
        return bessel_i0e(x) / bessel_i0e(Tensor(peak, float64)) * (x - peak).exp()

    return _window(height, window_length, periodic, dtype_or(dtype, float64))
