"""Comparing a function's value and gradients with a float64 reference written in NumPy."""

import numpy as np

import sorus
from sorus import Tensor


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def tensor(array):
    return Tensor(np.asarray(array, np.float32))


def assert_close(actual, expected, tolerance=1e-4):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual.asnumpy(), expected, rtol=tolerance, atol=tolerance)


def assert_matches(function, reference, *arrays):
    """`function` takes the first arrays; `reference` takes all, and then the trained parameters.

    Each gradient is compared with the reference's slope along a few random directions.
    """
    weights = function.trainable_params() if isinstance(function, sorus.nn.Cell) else []
    inputs = [tensor(array) for array in arrays]
    values = [item.asnumpy().astype(np.float64) for item in (*inputs, *weights)]
    expected = reference(*values)
    result = function(*inputs)
    assert result.dtype is sorus.float32
    assert_close(result, expected)

    seed = normal(*np.shape(expected), seed=99)
    differentiate = sorus.grad(
        lambda *xs: function(*xs) * tensor(seed), tuple(range(len(inputs))), weights or None
    )
    gradients = differentiate(*inputs)
    groups = gradients if weights else [gradients]
    gradients = [g for group in groups for g in (group if isinstance(group, tuple) else [group])]
    for i, (value, gradient) in enumerate(zip(values, gradients, strict=True)):
        assert gradient.shape == value.shape
        for trial in range(3):
            step = 1e-7 * normal(*value.shape, seed=100 + trial)
            up, down = (reference(*values[:i], value + s, *values[i + 1 :]) for s in (step, -step))
            slope = np.sum((up - down) * seed) / 2e-7
            actual = np.sum(gradient.asnumpy() * step) / 1e-7
            np.testing.assert_allclose(actual, slope, rtol=1e-3, atol=1e-3)


def randomized(layer):
    """Give a layer's trained parameters values that differ from each other."""
    for i, parameter in enumerate(layer.trainable_params()):
        parameter.set_data(tensor(normal(*parameter.shape, seed=10 + i)))
    return layer


def same_padding(sizes, extent, stride):
    totals = [max((-(-n // stride) - 1) * stride + extent - n, 0) for n in sizes]
    return [(total // 2, total - total // 2) for total in totals]


def windows(x, kernel, stride, dilation, pads, fill=0.0):
    """Return (batch, channels, output..., kernel...)."""
    rank = x.ndim - 2
    padded = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=fill)
    extent = [(kernel - 1) * dilation + 1] * rank
    view = np.lib.stride_tricks.sliding_window_view(padded, extent, tuple(range(2, x.ndim)))
    return view[(..., *[slice(None, None, stride)] * rank, *[slice(None, None, dilation)] * rank)]
