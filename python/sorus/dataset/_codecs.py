"""The transforms that make an image, from a file's bytes, or a PIL image."""

from __future__ import annotations

from typing import Any

import numpy as np

from sorus._check import Check
from sorus.dataset._native import ImageTransform, Kind, Step
from sorus.dataset._pillow import is_pil, jpeg_library, to_pil


class Decode(ImageTransform):
    """Turns the bytes of an image file into RGB pixels: (height, width, 3), or a PIL image.

    Alpha is dropped, 16 bits become 8, and an EXIF orientation is not applied.
    """

    def __init__(self, to_pil: bool = False) -> None:
        self.to_pil = Check("Decode").flag("to_pil", to_pil)

    def _gives(self, given: Kind) -> Kind:
        return Kind.PIL if self.to_pil else Kind.ARRAY

    def _step(self, mode: str) -> Step:
        return Step.decode(jpeg_library())


class ToPIL(ImageTransform):
    """Turns (height, width) or (height, width, channels) into a PIL image."""

    def _gives(self, given: Kind) -> Kind:
        return Kind.EITHER if given is Kind.EITHER else Kind.PIL

    def _step(self, mode: str) -> Step:
        return Step.as_pillow()

    def _apply(self, *data: Any) -> Any:
        images = [image if is_pil(image) else to_pil(np.asarray(image)) for image in data]
        return images[0] if len(images) == 1 else tuple(images)
