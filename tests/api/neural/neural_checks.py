"""Comparing an operator with a reference in float64, and its gradient with finite differences."""

import numpy as np

import sorus as ms
from sorus import Tensor


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def assert_close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual.asnumpy(), expected, rtol=1e-6, atol=1e-6)


def assert_matches(function, reference, *arrays):
    expected = reference(*arrays)
    inputs = [Tensor(array) for array in arrays]
    assert_close(function(*inputs), expected)

    seed = np.asarray(normal(*np.shape(expected), seed=1))
    for i, array in enumerate(arrays):
        gradient = ms.grad(lambda *xs: function(*xs) * Tensor(seed), i)(*inputs)
        step = normal(*array.shape, seed=2)
        up, down = (
            reference(*arrays[:i], array + size * step, *arrays[i + 1 :]) for size in (1e-7, -1e-7)
        )
        slope = np.sum((up - down) * seed) / 2e-7
        np.testing.assert_allclose(np.sum(gradient.asnumpy() * step), slope, rtol=1e-4, atol=1e-5)
