"""NumpySlicesDataset, alone and under Model."""

import numpy as np
import pytest

from sorus import train
from sorus.dataset import NumpySlicesDataset


def rows(dataset):
    iterator = dataset.create_dict_iterator(output_numpy=True)
    return [{name: value.tolist() for name, value in row.items()} for row in iterator]


@pytest.mark.parametrize(
    ("data", "names", "expected"),
    [
        ([[1, 2], [3, 4]], None, [{"column_0": [1, 2]}, {"column_0": [3, 4]}]),
        (np.arange(4).reshape(2, 2).T, "a", [{"a": [0, 2]}, {"a": [1, 3]}]),
        (([1], [0.1]), ["a", "b"], [{"a": 1, "b": 0.1}]),
        ({"b": [1], "a": [True]}, None, [{"b": 1, "a": True}]),
    ],
)
def test_columns(data, names, expected):
    assert rows(NumpySlicesDataset(data, names, shuffle=False)) == expected


def test_the_data_is_copied_and_shuffled():
    data = np.arange(50)
    dataset = NumpySlicesDataset(data, "a")
    data[:] = 0
    seen = [row["a"] for row in rows(dataset)]
    assert seen != sorted(seen) == list(range(50))


def test_sinking_goes_round_the_dataset():
    step = train.data_sink(int, NumpySlicesDataset([0, 1, 2], shuffle=False), 2)
    assert [step() for _ in range(4)] == [1, 0, 2, 1]


@pytest.mark.parametrize(
    ("arguments", "kind", "text"),
    [
        ((([1, 2], [1]),), ValueError, "same size"),
        (([1], ["a", "b"]), ValueError, "2 names"),
        ((([1], [2]), ["a", "a"]), ValueError, "of its own"),
        (([[1], [[1], [1, 2]]],), TypeError, "equal length"),
    ],
)
def test_misuse(arguments, kind, text):
    with pytest.raises(kind, match=text):
        NumpySlicesDataset(*arguments)
