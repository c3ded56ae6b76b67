"""Fourier transforms, with NumPy's names for the arguments."""

from __future__ import annotations

from typing import Any

from sorus._check import Ints
from sorus._numpy._operands import tensor
from sorus._tensor import Tensor
from sorus.ops import fourier
from sorus.ops.fourier import Function, fftfreq, rfftfreq

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2",
    "ifftn", "ifftshift", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2",
    "rfftfreq", "rfftn",
]  # fmt: skip


def _family(of_one: Function, of_many: Function) -> tuple[Function, Function, Function]:
    def one(a: Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> Tensor:
        return of_one(tensor(a), n, axis, norm)

    def two(
        a: Any, s: Ints | None = None, axes: Ints = (-2, -1), norm: str | None = None
    ) -> Tensor:
        return of_many(tensor(a), s, axes, norm)

    def many(
        a: Any, s: Ints | None = None, axes: Ints | None = None, norm: str | None = None
    ) -> Tensor:
        return of_many(tensor(a), s, axes, norm)

    fourier.named((one, two, many), of_one.__name__, of_one.__doc__ or "")
    return one, two, many


fft, fft2, fftn = _family(fourier.fft, fourier.fftn)
ifft, ifft2, ifftn = _family(fourier.ifft, fourier.ifftn)
rfft, rfft2, rfftn = _family(fourier.rfft, fourier.rfftn)
irfft, irfft2, irfftn = _family(fourier.irfft, fourier.irfftn)
hfft, hfft2, hfftn = _family(fourier.hfft, fourier.hfftn)
ihfft, ihfft2, ihfftn = _family(fourier.ihfft, fourier.ihfftn)


def fftshift(x: Any, axes: Ints | None = None) -> Tensor:
    return fourier.fftshift(tensor(x), axes)


def ifftshift(x: Any, axes: Ints | None = None) -> Tensor:
    return fourier.ifftshift(tensor(x), axes)
