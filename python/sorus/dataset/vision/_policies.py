"""Augmentations that draw from one set of operations, each with a strength."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

from sorus.dataset._native import ImageTransform, Step
from sorus.dataset.vision import _colour
from sorus.dataset.vision._options import Arguments, AutoAugmentPolicy, Inter, Numbers, warp_kind

__all__ = ["AutoAugment", "RandAugment", "TrivialAugmentWide"]

_ENHANCEMENTS = {
    "Brightness": _colour.BRIGHTNESS,
    "Color": _colour.SATURATION,
    "Contrast": _colour.CONTRAST,
    "Sharpness": _colour.SHARPNESS,
}
_DISTORTIONS = {"Rotate": 0, "TranslateX": 1, "TranslateY": 2, "ShearX": 4, "ShearY": 5}
_OPERATIONS = (
    "Identity", "AutoContrast", "Equalize", "Posterize", "Solarize", *_ENHANCEMENTS, *_DISTORTIONS,
)  # fmt: skip

# From Cubuk et al., "AutoAugment" (2019): each has a name, a probability and a strength up to 9.
_POLICIES = {
    AutoAugmentPolicy.IMAGENET: """
        Posterize 0.4 8, Rotate 0.6 9; Solarize 0.6 5, AutoContrast 0.6;
        Equalize 0.8, Equalize 0.6; Posterize 0.6 7, Posterize 0.6 6; Equalize 0.4, Solarize 0.2 4;
        Equalize 0.4, Rotate 0.8 8; Solarize 0.6 3, Equalize 0.6; Posterize 0.8 5, Equalize 1.0;
        Rotate 0.2 3, Solarize 0.6 8; Equalize 0.6, Posterize 0.4 6; Rotate 0.8 8, Color 0.4 0;
        Rotate 0.4 9, Equalize 0.6; Equalize 0.0, Equalize 0.8; Invert 0.6, Equalize 1.0;
        Color 0.6 4, Contrast 1.0 8; Rotate 0.8 8, Color 1.0 2; Color 0.8 8, Solarize 0.8 7;
        Sharpness 0.4 7, Invert 0.6; ShearX 0.6 5, Equalize 1.0; Color 0.4 0, Equalize 0.6;
        Equalize 0.4, Solarize 0.2 4; Solarize 0.6 5, AutoContrast 0.6; Invert 0.6, Equalize 1.0;
        Color 0.6 4, Contrast 1.0 8; Equalize 0.8, Equalize 0.6""",
    AutoAugmentPolicy.CIFAR10: """
        Invert 0.1, Contrast 0.2 6; Rotate 0.7 2, TranslateX 0.3 9;
        Sharpness 0.8 1, Sharpness 0.9 3; ShearY 0.5 8, TranslateY 0.7 9;
        AutoContrast 0.5, Equalize 0.9; ShearY 0.2 7, Posterize 0.3 7;
        Color 0.4 3, Brightness 0.6 7; Sharpness 0.3 9, Brightness 0.7 9;
        Equalize 0.6, Equalize 0.5; Contrast 0.6 7, Sharpness 0.6 5; Color 0.7 7, TranslateX 0.5 8;
        Equalize 0.3, AutoContrast 0.4; TranslateY 0.4 3, Sharpness 0.2 6;
        Brightness 0.9 6, Color 0.2 8; Solarize 0.5 2, Invert 0.0; Equalize 0.2, AutoContrast 0.6;
        Equalize 0.2, Equalize 0.6; Color 0.9 9, Equalize 0.6; AutoContrast 0.8, Solarize 0.2 8;
        Brightness 0.1 3, Color 0.7 0; Solarize 0.4 5, AutoContrast 0.9;
        TranslateY 0.9 9, TranslateY 0.7 9; AutoContrast 0.9, Solarize 0.8 3;
        Equalize 0.8, Invert 0.1; TranslateY 0.7 9, AutoContrast 0.9""",
    AutoAugmentPolicy.SVHN: """
        ShearX 0.9 4, Invert 0.2; ShearY 0.9 8, Invert 0.7; Equalize 0.6, Solarize 0.6 6;
        Invert 0.9, Equalize 0.6; Equalize 0.6, Rotate 0.9 3; ShearX 0.9 4, AutoContrast 0.8;
        ShearY 0.9 8, Invert 0.4; ShearY 0.9 5, Solarize 0.2 6; Invert 0.9, AutoContrast 0.8;
        Equalize 0.6, Rotate 0.9 3; ShearX 0.9 4, Solarize 0.3 3; ShearY 0.8 8, Invert 0.7;
        Equalize 0.9, TranslateY 0.6 6; Invert 0.9, Equalize 0.6; Contrast 0.3 3, Rotate 0.8 4;
        Invert 0.8, TranslateY 0.0 2; ShearY 0.7 6, Solarize 0.4 8; Invert 0.6, Rotate 0.8 4;
        ShearY 0.3 7, TranslateX 0.9 3; ShearX 0.1 6, Invert 0.6; Solarize 0.7 2, TranslateY 0.6 7;
        ShearY 0.8 4, Invert 0.8; ShearX 0.7 9, TranslateY 0.8 3; ShearY 0.8 5, AutoContrast 0.7;
        ShearX 0.7 2, Invert 0.1""",
}


@dataclass(frozen=True)
class _Operations:
    """What each operation does at full strength."""

    kind: int
    fill: tuple[float, ...]
    degrees: float = 30
    shear: float = 0.3
    shift: float = 150 / 331
    shifts_by_pixels: bool = False
    enhancement: float = 0.9
    dropped_bits: int = 4

    def step(self, name: str, strength: float) -> Step:
        if name in _ENHANCEMENTS or name in _DISTORTIONS:
            return Step.some_of([self._signed(name, strength), self._signed(name, -strength)], 1)
        return {
            "Identity": Step.in_turn([]),
            "AutoContrast": Step.auto_contrast(0, []),
            "Equalize": Step.equalize(False),
            "Invert": _colour.solarizing(0),
            "Posterize": _colour.posterizing(8 - round(strength * self.dropped_bits)),
            "Solarize": _colour.solarizing(int(255 * (1 - strength))),
        }[name]

    def _signed(self, name: str, strength: float) -> Step:
        if name in _ENHANCEMENTS:
            return Step.enhance(_ENHANCEMENTS[name], [1 + strength * self.enhancement] * 2, False)
        fullest = [self.degrees, self.shift, self.shift, 0, *[math.degrees(self.shear)] * 2]
        values = [0.0, 0, 0, 1, 0, 0]
        values[_DISTORTIONS[name]] = strength * fullest[_DISTORTIONS[name]]
        return Step.distort([(x, x) for x in values], self.shifts_by_pixels, self.kind, self.fill)


@functools.lru_cache(64)
def _any_operation(operations: _Operations, strengths: tuple[float, ...]) -> Step:
    return Step.some_of([operations.step(name, x) for name in _OPERATIONS for x in strengths], 1)


@functools.lru_cache(64)
def _learned(operations: _Operations, policy: AutoAugmentPolicy) -> Step:
    def step(name: str, probability: str, strength: str = "0") -> Step:
        return Step.sometimes(float(probability), operations.step(name, int(strength) / 9))

    pairs = [pair.split(",") for pair in _POLICIES[policy].split(";")]
    return Step.some_of([Step.in_turn([step(*each.split()) for each in pair]) for pair in pairs], 1)


class _Policy(ImageTransform):
    _keeps_pil = False

    def __init__(self, interpolation: Inter, fill_value: Numbers) -> None:
        self.interpolation = Arguments(self).member("interpolation", interpolation, Inter)
        self.fill_value = tuple(Arguments(self).fill(fill_value))

    def _bins(self, count: object) -> int:
        return Arguments(self).integer("num_magnitude_bins", count, 2, 1024)


class AutoAugment(_Policy):
    """Applies one of 25 pairs of operations that were learned for a dataset."""

    def __init__(
        self,
        policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Numbers = 0,
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.policy = Arguments(self).member("policy", policy, AutoAugmentPolicy)

    def _step(self, mode: str) -> Step:
        return _learned(_Operations(warp_kind(self.interpolation), self.fill_value), self.policy)


class RandAugment(_Policy):
    """Applies `num_ops` random operations, each with the same `magnitude`."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Numbers = 0,
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.num_ops = Arguments(self).integer("num_ops", num_ops, 0, 1024)
        self.num_magnitude_bins = bins = self._bins(num_magnitude_bins)
        self.magnitude = Arguments(self).integer("magnitude", magnitude, 0, bins - 1)

    def _step(self, mode: str) -> Step:
        operations = _Operations(warp_kind(self.interpolation), self.fill_value)
        strength = self.magnitude / (self.num_magnitude_bins - 1)
        return Step.in_turn([_any_operation(operations, (strength,))] * self.num_ops)


class TrivialAugmentWide(_Policy):
    """Applies one random operation, with a random strength from a wide range."""

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Numbers = 0,
    ) -> None:
        super().__init__(interpolation, fill_value)
        self.num_magnitude_bins = self._bins(num_magnitude_bins)

    def _step(self, mode: str) -> Step:
        operations = _Operations(
            warp_kind(self.interpolation),
            self.fill_value,
            degrees=135,
            shear=0.99,
            shift=32,
            shifts_by_pixels=True,
            enhancement=0.99,
            dropped_bits=6,
        )
        bins = self.num_magnitude_bins
        return _any_operation(operations, tuple(i / (bins - 1) for i in range(bins)))
