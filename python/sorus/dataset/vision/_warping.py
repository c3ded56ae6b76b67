"""Transforms that rotate, distort and blur."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sorus.dataset._native import ImageTransform, Step, Transform
from sorus.dataset._random import generator
from sorus.dataset.vision._framing import Moving
from sorus.dataset.vision._options import Arguments, Inter, Numbers, Size, warp_kind
from sorus.dataset.vision._utilities import get_image_size

__all__ = [
    "Affine", "GaussianBlur", "Perspective", "RandomAffine", "RandomPerspective", "RandomRotation",
    "Rotate",
]  # fmt: skip


class RandomRotation(Moving):
    """Turns an image anticlockwise by an angle from `degrees`: a range, or ± a number.

    `center` is (x, y). With `expand`, the image grows to keep its corners.
    """

    def __init__(
        self,
        degrees: Numbers,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Numbers = 0,
    ) -> None:
        check = Arguments(self)
        self.degrees = check.around("degrees", degrees, 0)
        self.resample = check.member("resample", resample, Inter)
        self.expand = check.flag("expand", expand)
        self.center = None if center is None else check.several("center", center, 2)
        self.fill_value = check.fill(fill_value)

    def _step(self, mode: str) -> Step:
        kind = warp_kind(self.resample, mode)
        return Step.rotate(self.degrees, self.center, self.expand, kind, self.fill_value)


class Rotate(RandomRotation):
    """Turns an image anticlockwise by `degrees`."""

    _keeps_pil = False

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Numbers = 0,
    ) -> None:
        angle = Arguments(self).number("degrees", degrees)
        super().__init__((angle, angle), resample, expand, center, fill_value)


class RandomAffine(Moving):
    """Shears, turns clockwise and scales an image about its middle, and shifts it.

    `translate` holds shares of a side, and `shear` degrees: a range for x, and perhaps one for y.
    For a PIL image, two numbers in `translate` are the largest shifts along x and y.
    """

    def __init__(
        self,
        degrees: Numbers,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Numbers | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: Numbers = 0,
    ) -> None:
        check = Arguments(self)
        self.degrees = check.around("degrees", degrees, 0)
        shifts = (0, 0) if translate is None else translate
        self.translate = check.several("translate", shifts, 2, 4, least=-1, most=1)
        self.scale = check.range("scale", (1, 1) if scale is None else scale, 0)
        check.positive("the larger scale", self.scale[1])
        shears = 0 if shear is None else shear
        shears = shears if np.ndim(shears) else check.around("shear", shears, 0)
        self.shear = [*check.several("shear", shears, 2, 4), 0, 0][:4]
        self.resample = check.member("resample", resample, Inter)
        self.fill_value = check.fill(fill_value)

    def _step(self, mode: str) -> Step:
        x, y = self.translate[:2], self.translate[2:] or [0, 0]
        if mode and len(self.translate) == 2:
            x, y = ([-share, share] for share in self.translate)
        ranges = self.degrees, x, y, self.scale, self.shear[:2], self.shear[2:]
        return Step.distort(ranges, False, warp_kind(self.resample, mode), self.fill_value)


class Affine(RandomAffine):
    """`RandomAffine` with one value for each range. `translate` and `shear` are (x, y)."""

    _keeps_pil = False

    def __init__(
        self,
        degrees: float,
        translate: Sequence[float],
        scale: float,
        shear: Numbers,
        resample: Inter = Inter.NEAREST,
        fill_value: Numbers = 0,
    ) -> None:
        check = Arguments(self)
        angle, factor = check.number("degrees", degrees, -180, 180), check.positive("scale", scale)
        x, y = check.several("translate", translate, 2, least=-1, most=1)
        shears = np.repeat(check.several("shear", shear, 1, 2, least=-180, most=180), 2).tolist()
        super().__init__([angle] * 2, (x, x, y, y), [factor] * 2, shears, resample, fill_value)


class Perspective(Moving):
    """Moves four points, each (x, y), to four others. What was outside the image is black."""

    def __init__(
        self,
        start_points: Sequence[Sequence[float]],
        end_points: Sequence[Sequence[float]],
        interpolation: Inter = Inter.BILINEAR,
    ) -> None:
        check = Arguments(self)
        self.start_points = _corners(check, "start_points", start_points)
        self.end_points = _corners(check, "end_points", end_points)
        self.interpolation = check.member("interpolation", interpolation, Inter)

    def _step(self, mode: str) -> Step:
        # Pillow's coordinates are those of a pixel's corner, and ours those of its middle.
        points = np.array([self.end_points, self.start_points]) - (0.5 if mode else 0)
        equations = [
            row
            for (x, y), (u, v) in zip(*points, strict=True)
            for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
        ]
        matrix = np.linalg.lstsq(np.array(equations), points[1].ravel(), rcond=None)[0]
        return Step.project([*matrix.tolist(), 1], warp_kind(self.interpolation, mode))


def _corners(check: Arguments, name: str, points: object) -> list[list[float]]:
    if len(listed := check.items(name, points)) != 4:
        raise check.refusal(ValueError, name, points, "four points")
    return [check.several(f"each of {name}", point, 2) for point in listed]


class RandomPerspective(Transform):
    """With probability `prob`, moves each corner inwards by up to `distortion_scale` of the way."""

    def __init__(
        self, distortion_scale: float = 0.5, prob: float = 0.5, interpolation: Inter = Inter.BICUBIC
    ) -> None:
        check = Arguments(self)
        self.distortion_scale = check.probability(distortion_scale, "distortion_scale")
        self.prob = check.probability(prob)
        self.interpolation = check.member("interpolation", interpolation, Inter)

    def __call__(self, image: Any) -> Any:
        height, width = get_image_size(image)
        if generator().random() >= self.prob:
            return image

        def inwards(position: int, side: int) -> int:
            shift = generator().randint(0, int(side / 2 * self.distortion_scale))
            return position - shift if position else shift

        corners = [(0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)]
        moved = [(inwards(x, width), inwards(y, height)) for x, y in corners]
        return Perspective(corners, moved, self.interpolation)(image)


class GaussianBlur(ImageTransform):
    """Blurs with a kernel of odd size. A pair for either argument is (x, y)."""

    _keeps_pil = False

    def __init__(self, kernel_size: Size, sigma: Numbers | None = None) -> None:
        check = Arguments(self)
        self.kernel_size = check.pixels("kernel_size", kernel_size, 2, least=1)
        if any(size % 2 == 0 for size in self.kernel_size):
            raise check.refusal(ValueError, "kernel_size", kernel_size, "odd")
        given = check.several("sigma", 0 if sigma is None else sigma, 1, 2, least=0)
        usual = [0.15 * size + 0.35 for size in self.kernel_size]
        self.sigma = ([value or usual[i] for i, value in enumerate(given)] * 2)[:2]

    def _step(self, mode: str) -> Step:
        across, down = map(_bell, self.kernel_size, self.sigma)
        return Step.blur(down, across)


def _bell(size: int, sigma: float) -> list[float]:
    weights = np.exp(-(((np.arange(size) - size // 2) / sigma) ** 2) / 2)
    return list(weights / weights.sum())
