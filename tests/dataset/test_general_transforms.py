import numpy as np
import pytest

from sorus import float32
from sorus.dataset import transforms as t

GRID = np.arange(6, dtype=np.int32).reshape(2, 3)


@pytest.mark.parametrize(
    ("transform", "given", "expected"),
    [
        (t.OneHot(3), np.uint8(1), np.uint8([0, 1, 0])),
        (t.OneHot(2), [[1], [0]], [[0, 1], [1, 0]]),
        (t.OneHot(2, 0.5), 1, [0.25, 0.75]),
        (t.Fill(2.7), GRID[0], np.int32([2, 2, 2])),
        (t.Fill("long"), ["a"], ["long"]),
        (t.Mask(t.Relational.GE, 2, float32), GRID[0], np.float32([0, 0, 1])),
        (t.Mask(t.Relational.NE, "a"), ["a", "ab"], [False, True]),
        (t.PadEnd([1, 4], 9), GRID, np.int32([[0, 1, 2, 9]])),
        (t.PadEnd([None, 1]), GRID, GRID[:, :1]),
        (t.PadEnd([2], "<pad>"), ["a"], ["a", "<pad>"]),
        (t.Slice(1, [-1, 0]), GRID, np.int32([[5, 3]])),
        (t.Slice(..., slice(2)), GRID, GRID[:, :2]),
        (t.Concatenate(0, ["<s>"], ["."]), ["a"], ["<s>", "a", "."]),
        (t.Compose([t.Duplicate(), t.Concatenate()]), [1, 2], [1, 2, 1, 2]),
    ],
)
def test_results(transform, given, expected):
    np.testing.assert_array_equal(transform(given), np.array(expected), strict=True)


def test_unique_keeps_the_order_of_first_appearance():
    results = t.Unique()([[7, 2], [7, 5]])
    assert [part.tolist() for part in results] == [[7, 2, 5], [0, 1, 0, 2], [2, 1, 1]]


@pytest.mark.parametrize(
    ("transform", "given", "text"),
    [
        (t.OneHot(3), -1, "the label -1"),
        (t.OneHot(3), 3, "the label 3"),
        (t.OneHot(3), 1.0, "integer labels"),
        (t.Fill("a"), GRID, "text for text"),
        (t.PadEnd([4]), GRID, "each axis"),
        (t.Slice(2), GRID, "cannot take"),
        (t.Concatenate(0, [0.5]), [1], "one dtype"),
    ],
)
def test_misuse(transform, given, text):
    with pytest.raises(RuntimeError, match=text):
        transform(given)
