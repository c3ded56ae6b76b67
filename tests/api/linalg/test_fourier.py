"""Fourier and cosine transforms against SciPy, and their derivatives against differences."""

import numpy as np
import pytest
import scipy.fft
import sorus.numpy as mnp
from linalg_checks import assert_close, check_gradients, random
from sorus.scipy import fft as cosine

import sorus as ms
from sorus import Tensor, ops


@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize(
    ("suffix", "arguments"),
    [("", ()), ("", (5, 0, "ortho")), ("2", ((3, 6), (2, 0), "forward")), ("n", ((4, 3),))],
)
def test_transforms(kind, suffix, arguments):
    x = random(np.random.default_rng(0), (2, 3, 4), kind not in ("rfft", "ihfft"))
    expected = getattr(scipy.fft, kind + suffix)(x, *arguments)
    function = getattr(ops, kind + suffix)
    assert_close(getattr(mnp.fft, kind + suffix)(Tensor(x), *arguments), expected)
    batch = ms.vmap(lambda x: function(x, *arguments))(Tensor(np.stack([x, -x])))
    assert_close(batch, np.stack([expected, -expected]))
    check_gradients(lambda x: function(x, *arguments), x)


@pytest.mark.parametrize("dtype", [ms.int32, ms.float16, ms.bfloat16, ms.float32])
def test_narrow_dtypes_give_single_precision(dtype):
    x = Tensor([1, 2, 3], dtype)
    assert (ops.fft(x).dtype, ops.irfft(x).dtype) == (ms.complex64, ms.float32)
    assert_close(ops.fft(x), np.fft.fft([1, 2, 3]), 1e-6)
    assert ms.grad(lambda x: ops.irfft(x))(x).dtype is dtype


def test_empty_inputs():
    assert ops.rfft(ops.zeros((0, 4))).shape == (0, 3)
    assert_close(ops.fft(ops.zeros(0), 2), np.zeros(2))
    assert ops.fftshift(ops.zeros((0, 2))).shape == (0, 2)
    assert ops.fftshift(Tensor(3)) == 3


def test_shifts_and_frequencies():
    x = np.arange(20).reshape(4, 5)
    for name in ("fftshift", "ifftshift"):
        for axes in (None, -1):
            assert_close(getattr(mnp.fft, name)(x, axes), getattr(np.fft, name)(x, axes))
    for name in ("fftfreq", "rfftfreq"):
        for n in (1, 4, 5):
            assert_close(getattr(ops, name)(n, 0.3), getattr(np.fft, name)(n, 0.3), 1e-6)


def test_the_class_with_sizes():
    x = random(np.random.default_rng(0), (2, 3, 5))
    half = ops.FFTWithSize(2, False, True, "ortho")(Tensor(x))
    assert_close(half, np.fft.rfft2(x, norm="ortho"))
    assert_close(ops.FFTWithSize(2, True, True, "ortho", signal_sizes=(3, 5))(half), x)
    assert_close(ops.FFTWithSize(1, True, True, onesided=False)(ops.fft(Tensor(x))), x)


def test_stft():
    rng = np.random.default_rng(0)
    x, window = random(rng, (2, 11)), random(rng, 3)
    padded = np.pad(x, ((0, 0), (3, 3)), "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 6, -1)[:, ::2]
    expected = np.fft.rfft(frames * np.pad(window, (1, 2)), norm="ortho").swapaxes(1, 2)

    def spectra(x, window):
        return ops.stft(x, 6, 2, 3, window, normalized=True)

    assert_close(spectra(Tensor(x), Tensor(window)), np.stack([expected.real, expected.imag], -1))
    assert_close(ops.STFT(6, 2, 3, True, True, True)(Tensor(padded), Tensor(window)), expected)
    check_gradients(spectra, x, window)


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
@pytest.mark.parametrize(("name", "arguments"), [("dct", (5, 0)), ("idctn", ((2, 5),))])
def test_cosine_transforms(name, arguments, kind):
    x = random(np.random.default_rng(0), (3, 4), kind == 2)
    ours, theirs = getattr(cosine, name), getattr(scipy.fft, name)
    assert_close(ours(Tensor(x), kind, *arguments), theirs(x, kind, *arguments, norm="ortho"))
    check_gradients(lambda x: ours(x, kind, *arguments), x)


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        ("ops.fft(x, 0)", "1 or more"),
        ("ops.fft(x[0, 0])", "at least 1 axes"),
        ("ops.irfft(x[:, :1])", "no points"),
        ("ops.fft2(x, dim=(0, -2))", "repeat"),
        ("ops.fft2(x, (2,))", "one for each length"),
        ("ops.fftn(x, (2, 2, 2))", "at least 3 axes"),
        ("ops.fft(x, norm='none')", "'ortho'"),
        ("ops.stft(x, 8, center=False)", "at most the length"),
        ("ops.stft(x * 1j, 4, onesided=True)", "complex"),
        ("ops.FFTWithSize(1, True, True, signal_sizes=(4,))(x)", r"\(2, 3\)"),
        ("cosine.dct(x, norm='backward')", "'ortho'"),
    ],
)
def test_mistakes(call, pattern):
    with pytest.raises(ValueError, match=f"(?s){pattern}.*Fix: "):
        eval(call, globals(), {"x": ops.ones((2, 4))})
