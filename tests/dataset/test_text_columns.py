"""Strings and bytes travel through a pipeline as numbers do."""

import numpy as np
import pytest

from sorus import dataset as ds

WORDS = ["a", "", "数据集", "longer than the rest"]


def read(dataset):
    return list(dataset.create_tuple_iterator(output_numpy=True))


@pytest.mark.parametrize("items", [WORDS, [word.encode() for word in WORDS], [b"a\0b", b"c"] * 2])
def test_text_of_any_width_is_shuffled_and_batched(items):
    source = ds.GeneratorDataset(list(enumerate(items)), ["index", "text"])
    [[indices, texts]] = read(source.shuffle(3).project(["index", "text"]).batch(4))
    assert texts.tolist() == [items[index] for index in indices]


def test_a_function_gets_and_returns_strings():
    source = ds.NumpySlicesDataset(WORDS, ["text"], shuffle=False)
    pairs = source.map(lambda text: [text.item().upper(), "!"]).batch(2)
    assert read(pairs)[1][0].tolist() == [["数据集", "!"], ["LONGER THAN THE REST", "!"]]


def test_text_among_tensors_is_an_array():
    [text] = next(iter(ds.NumpySlicesDataset(WORDS, ["text"], shuffle=False)))
    assert type(text) is np.ndarray
    assert text.item() == "a"


def test_a_transform_of_numbers_refuses_text():
    with pytest.raises(RuntimeError, match="transforms numbers, but got strings"):
        read(ds.NumpySlicesDataset(WORDS).map(ds.vision.Rescale(1, 0)))


def test_a_batch_of_dicts_is_a_dict_of_batches():
    samples = [{"ids": [i, i], "about": {"text": word}} for i, word in enumerate(WORDS)]
    source = ds.GeneratorDataset(samples, "sample", shuffle=False)
    [[batch]] = source.map(lambda row: row | {"next": row["ids"] + 1}).batch(4)
    assert batch["next"].asnumpy().tolist() == [[i + 1] * 2 for i in range(4)]
    assert batch["about"]["text"].tolist() == WORDS
    [[first]] = read(source.batch(4, per_batch_map=lambda rows, _: rows[:1]))
    assert first["ids"].tolist() == [[0, 0]]


def test_unlike_dicts_cannot_be_batched():
    with pytest.raises(RuntimeError, match="values for 'ids' differ"):
        read(ds.GeneratorDataset([{"ids": [1]}, {"ids": [1, 2]}], "sample").batch(2))
