"""vision.Resize, against SciPy and its definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sorus.dataset.vision import Inter, Resize

IMAGE = np.random.default_rng(0).integers(30, 220, (12, 18, 3), np.uint8)
REAL = IMAGE.astype(np.float64)


@pytest.mark.parametrize("size", [(32, 32), (5, 7), (1, 40), (12, 18)])
def test_linear(size):
    factors = size[0] / 12, size[1] / 18, 1
    expected = ndimage.zoom(REAL, factors, order=1, mode="nearest", grid_mode=True)
    assert_allclose(Resize(size)(REAL), expected, atol=1e-3)


def test_area_and_nearest():
    assert_allclose(Resize(4, Inter.AREA)(REAL), REAL.reshape(4, 3, 6, 3, 3).mean(axis=(1, 3)))
    assert_array_equal(Resize(4, Inter.NEAREST)(IMAGE), IMAGE[::3, ::3])


@pytest.mark.parametrize("size", [7, (24, 9)])
@pytest.mark.parametrize("kind", Inter)
def test_bytes_layouts_and_ramps(kind, size):
    resize = Resize(size, kind)
    result = resize(IMAGE)
    assert (result.dtype, result.shape[:2]) == (np.uint8, (7, 10) if size == 7 else size)
    assert_allclose(result, resize(REAL), atol=1.5)
    assert_array_equal(resize(IMAGE[..., 1]), result[..., 1])
    assert_array_equal(resize(np.stack([IMAGE[::-1], IMAGE]))[1], result)
    assert_array_equal(resize(np.full((1, 2), 255, np.uint8)), 255)
    ramp = resize(np.tile(np.arange(18.0), (12, 1)))[0]
    assert_allclose(ramp, (np.arange(len(ramp)) + 0.5) * 18 / len(ramp) - 0.5, atol=1.2)


@pytest.mark.parametrize(
    ("misuse", "kind", "text"),
    [
        (lambda: Resize(0), ValueError, "1 or more"),
        (lambda: Resize(2**40), ValueError, "or less"),
        (lambda: Resize(2, "linear"), TypeError, "Inter"),
        (lambda: Resize(2)(np.ones(3)), RuntimeError, "height and a width"),
        (lambda: Resize(2)(np.ones((0, 3))), RuntimeError, "empty"),
    ],
)
def test_misuse(misuse, kind, text):
    with pytest.raises(kind, match=text):
        misuse()
