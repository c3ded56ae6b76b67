import numpy as np
import pytest

import sorus as ms


def random(rng, shape, is_complex=False):
    values = rng.normal(size=shape)
    return np.asarray(values + 1j * rng.normal(size=shape) if is_complex else values)


def parts(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def assert_close(actual, expected, tolerance=1e-9):
    for ours, theirs in zip(parts(actual), parts(expected), strict=True):
        assert ours.shape == np.shape(theirs)
        np.testing.assert_allclose(ours.asnumpy(), theirs, rtol=tolerance, atol=tolerance)


def mixed(result):
    """A real number that depends on every element, and not linearly."""
    rng, total = np.random.default_rng(1), 0
    for x in parts(result):
        if x.is_floating_point() or x.is_complex():
            weights = ms.Tensor(random(rng, x.shape, x.is_complex()))
            total = total + ((x + 1) * x * weights).real().sum()
    return total


def check_gradients(function, *arrays):
    """Compare the first and second derivatives with differences along a random direction."""
    rng, positions = np.random.default_rng(2), tuple(range(len(arrays)))
    directions = [random(rng, x.shape, np.iscomplexobj(x)) for x in arrays]

    def first(*tensors):
        return mixed(function(*tensors))

    def second(*tensors):
        return mixed(ms.grad(first, positions)(*tensors))

    def at(step):
        return [ms.Tensor(x + step * d) for x, d in zip(arrays, directions, strict=True)]

    for loss in (first, second):
        pairs = zip(parts(ms.grad(loss, positions)(*at(0))), directions, strict=True)
        slope = sum(np.vdot(gradient.asnumpy(), direction).real for gradient, direction in pairs)
        difference = (loss(*at(1e-6)).item() - loss(*at(-1e-6)).item()) / 2e-6
        assert slope == pytest.approx(difference, rel=2e-5, abs=1e-6), loss.__name__
