"""MindSpore 1.x's transforms of PIL images. They are today's, except for these defaults."""

from __future__ import annotations

from collections.abc import Sequence

from sorus.dataset import vision
from sorus.dataset.vision import *  # noqa: F403


class Decode(vision.Decode):  # type: ignore[no-redef]
    """Turns the bytes of an image file into a PIL image."""

    def __init__(self) -> None:
        super().__init__(to_pil=True)


class Normalize(vision.Normalize):
    """Normalizes (channels, height, width)."""

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(mean, std, is_hwc=False)


class NormalizePad(vision.NormalizePad):
    """Normalizes (channels, height, width), and adds a channel of zeros."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32") -> None:
        super().__init__(mean, std, dtype, is_hwc=False)


class Cutout(vision.CutOut):
    """Sets random squares of (channels, height, width) to zero."""

    def __init__(self, length: int, num_patches: int = 1) -> None:
        super().__init__(length, num_patches, is_hwc=False)
