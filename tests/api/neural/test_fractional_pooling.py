"""Pooling over uneven windows, against loops in NumPy."""

import itertools

import numpy as np
import pytest
from neural_checks import assert_close, assert_matches, normal

from sorus import Tensor, ops


def test_fixed_windows():
    x, samples = normal(1, 1, 7, 9), Tensor([[[0.9, 0.1]]])

    def reference(x):
        rows = [[x[0, 0, i : i + 2, j : j + 3].max() for j in (0, 2, 4, 6)] for i in (0, 2, 5)]
        return np.array([[rows]])

    def pool(x, with_indices=False):
        return ops.fractional_max_pool2d(x, (2, 3), (3, 4), None, with_indices, samples)

    assert_matches(pool, reference, x)
    assert_close(Tensor(x).ravel()[pool(Tensor(x), True)[1]], reference(x))


def test_a_ratio_gives_the_size():
    assert ops.fractional_max_pool3d(ops.ones((2, 4, 5, 9)), 2, None, 0.5).shape == (2, 2, 2, 4)
    with pytest.raises(ValueError, match="room for 4 windows of 2"):
        ops.fractional_max_pool2d(ops.ones((1, 4, 4)), 2, 4)


@pytest.mark.parametrize(("pseudo_random", "overlapping"), [(False, True), (True, False)])
@pytest.mark.parametrize(("name", "reduce"), [("Max", np.max), ("Avg", np.mean)])
def test_cells(name, reduce, pseudo_random, overlapping):
    x = normal(2, 7, 8, 3)
    kind = getattr(ops, f"Fractional{name}Pool")
    pool = kind([1.0, 1.5, 2.5, 1.0], pseudo_random, overlapping, True, seed=4)
    rows, columns = (borders.tolist() for borders in pool(Tensor(x))[1:])
    assert (rows[::4], columns[::3]) == ([0, 7], [0, 8])
    assert set(np.diff(rows)) == {1, 2}

    def reference(x):
        for axis, borders in ((1, rows), (2, columns)):
            x = x.swapaxes(0, axis)
            cells = [x[a : b + overlapping] for a, b in itertools.pairwise(borders)]
            x = np.stack([reduce(cell, 0) for cell in cells]).swapaxes(0, axis)
        return x

    assert_matches(lambda x: pool(x)[0], reference, x)
