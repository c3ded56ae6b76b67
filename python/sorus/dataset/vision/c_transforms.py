"""MindSpore 1.x's transforms of arrays. They are today's, except for the argument of `Decode`."""

from __future__ import annotations

from sorus._check import Check
from sorus.dataset import vision
from sorus.dataset.vision import *  # noqa: F403


class Decode(vision.Decode):  # type: ignore[no-redef]
    """Turns the bytes of an image file into RGB pixels."""

    def __init__(self, rgb: bool = True) -> None:
        if not Check("Decode").flag("rgb", rgb):
            fix = "decode as RGB, and add ConvertColor(ConvertMode.COLOR_RGB2BGR)."
            raise Check("Decode").refusal(ValueError, "rgb", rgb, "True", fix)
        super().__init__()
