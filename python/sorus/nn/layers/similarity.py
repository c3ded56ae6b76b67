"""Measures of how alike two batches of images are. `max_val` is the range of their values."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import float32
from sorus.nn.cell import Cell
from sorus.ops.nn.conv import conv2d
from sorus.ops.nn.pool import avg_pool2d


class _Measure(Cell):
    def __init__(self, max_val: float = 1.0) -> None:
        super().__init__()
        self._check = Check(self.cls_name)
        self.max_val = self._check.positive("max_val", max_val)

    def _as_floats(self, img1: Tensor, img2: Tensor) -> tuple[Tensor, Tensor]:
        self._check.exact_shape("img2", img2, *self._check.shape("img1", img1, 4))
        dtype = _core.widen(img1).dtype if img1.dtype.is_floating_point else float32
        return _core.cast(img1, dtype), _core.cast(img2, dtype)


class PSNR(_Measure):
    """The peak signal-to-noise ratio of each pair of images, in decibels."""

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        x, y = self._as_floats(img1, img2)
        noise = _core.mean(_core.square(x - y), (1, 2, 3))
        return _core.log(self.max_val**2 / noise) * (10 / math.log(10))


class SSIM(_Measure):
    """The structural similarity of each pair of images, over Gaussian windows that fit in them."""

    def __init__(
        self,
        max_val: float = 1.0,
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val)
        check = self._check
        self.filter_size = check.integer("filter_size", filter_size, 1)
        self.filter_sigma = check.positive("filter_sigma", filter_sigma)
        self.k1, self.k2 = check.number("k1", k1), check.number("k2", k2)

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        x, y = self._as_floats(img1, img2)
        self._require_side(x, self.filter_size)
        return _core.mean(self._compare(x, y)[0], 1)

    def _require_side(self, x: Tensor, side: int) -> None:
        if min(x.shape[2:]) < side:
            wanted = f"a height and a width of at least {side}"
            raise self._check.shape_refusal("img1", x, wanted, "use a smaller filter_size.")

    def _compare(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return each channel's similarity, and that of its contrast and structure alone."""
        offsets = _core.arange(0, self.filter_size, 1, x.dtype) - (self.filter_size - 1) / 2
        taps = _core.softmax(_core.square(offsets / self.filter_sigma) / -2, 0)

        def blur(image: Tensor) -> Tensor:
            planes = _core.flatten(image, 0, 1)[:, None]
            planes = conv2d(conv2d(planes, taps[None, None, :, None]), taps[None, None, None])
            return _core.reshape(planes, (*x.shape[:2], *planes.shape[2:]))

        c1, c2 = (self.k1 * self.max_val) ** 2, (self.k2 * self.max_val) ** 2
        mean_x, mean_y = blur(x), blur(y)
        product, squares = mean_x * mean_y, _core.square(mean_x) + _core.square(mean_y)
        brightness = (2 * product + c1) / (squares + c1)
        structure = (2 * (blur(x * y) - product) + c2) / (blur(x * x + y * y) - squares + c2)
        return _core.mean(brightness * structure, (2, 3)), _core.mean(structure, (2, 3))


class MSSSIM(SSIM):
    """SSIM at one scale for each of `power_factors`, each half the size of the one before."""

    def __init__(
        self,
        max_val: float = 1.0,
        power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        self.power_factors = self._check.numbers("power_factors", power_factors)
        if not self.power_factors:
            raise self._check.refusal(ValueError, "power_factors", power_factors, "some numbers")

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        x, y = self._as_floats(img1, img2)
        *finer, coarsest = self.power_factors
        self._require_side(x, self.filter_size * 2 ** len(finer))
        factors = []
        for power in finer:
            factors.append(_core.relu(self._compare(x, y)[1]) ** power)
            x, y = avg_pool2d(x, 2, 2), avg_pool2d(y, 2, 2)
        factors.append(_core.relu(self._compare(x, y)[0]) ** coarsest)
        return _core.mean(_core.prod(_core.stack(factors, 0), 0), 1)
