"""Transforms of images."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

from sorus import _core
from sorus._check import Check
from sorus.dataset._codecs import Decode, ToPIL
from sorus.dataset._operations import NativeTransform

__all__ = ["HWC2CHW", "Decode", "Inter", "Normalize", "Rescale", "Resize", "ToPIL"]


class Inter(IntEnum):
    """Ways to interpolate: OpenCV's, except Pillow's PILCUBIC and ANTIALIAS, which is Lanczos."""

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = LINEAR = 2
    BICUBIC = CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Resize(NativeTransform):
    """Scales an image to `size`: (height, width), or an int for its shorter side."""

    def __init__(self, size: int | Sequence[int], interpolation: Inter = Inter.LINEAR) -> None:
        check = Check("Resize")
        if not isinstance(interpolation, Inter):
            raise check.refusal(TypeError, "interpolation", interpolation, "a member of Inter")
        self.size = size
        self.interpolation = interpolation
        self._sides = check.integers("size", size, 1, 2)
        self._native()  # so that bad values are refused on this line

    def _native(self) -> _core.Transform:
        width = self._sides[1] if len(self._sides) == 2 else None
        return _core.Transform.resize(self._sides[0], width, self.interpolation)


class Rescale(NativeTransform):
    """Computes `image * rescale + shift` as float32."""

    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale = Check("Rescale").number("rescale", rescale)
        self.shift = Check("Rescale").number("shift", shift)

    def _native(self) -> _core.Transform:
        return _core.Transform.rescale(self.rescale, self.shift)


class Normalize(NativeTransform):
    """Computes `(image - mean) / std` for each channel as float32. It does not divide by 255.

    A single mean and std serve all channels.
    """

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        check = Check("Normalize")
        self.mean = check.numbers("mean", mean)
        self.std = check.numbers("std", std)
        self.is_hwc = check.flag("is_hwc", is_hwc)
        self._native()  # so that bad values are refused on this line

    def _native(self) -> _core.Transform:
        return _core.Transform.normalize(self.mean, self.std, self.is_hwc)


class HWC2CHW(NativeTransform):
    """Turns (height, width, channels) into (channels, height, width). A 2-D image stays as is."""

    def _native(self) -> _core.Transform:
        return _core.Transform.hwc_to_chw()
