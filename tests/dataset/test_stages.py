"""The stages that choose, combine, pad and split rows."""

import copy
import itertools

import numpy as np
import pytest

from sorus import dataset as ds


def numbers(count, start=0, name="x", **options):
    return ds.NumpySlicesDataset(
        np.arange(start, start + count), name, **{"shuffle": False} | options
    )


def ragged(*lengths):
    rows = [(np.arange(1, n + 1), ["ab"[i % 2] * (i + 1) for i in range(n)]) for n in lengths]
    return ds.GeneratorDataset(rows, ["ids", "words"], shuffle=False)


def column(dataset, position=0):
    values = [row[position].tolist() for row in dataset.create_tuple_iterator(output_numpy=True)]
    assert len(dataset) == len(values)
    return values


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: numbers(40).filter(lambda x: x % 13 < 2), [0, 1, 13, 14, 26, 27, 39]),
        (lambda: numbers(9).filter(lambda x: x > 3).batch(4), [[4, 5, 6, 7], [8]]),
        (lambda: numbers(2).map(abs, cache=ds.DatasetCache(session_id=1)), [0, 1]),
        (lambda: numbers(40).skip(37), [37, 38, 39]),
        (lambda: numbers(2).skip(3), []),
        (lambda: numbers(2).repeat().skip(3).take(2), [1, 0]),
        (lambda: numbers(2) + numbers(1, 7) + numbers(1, 9), [0, 1, 7, 9]),
        (lambda: numbers(3).rename("x", "y").project("y"), [0, 1, 2]),
        (lambda: ds.zip((numbers(2).repeat(), numbers(3, name="y"))), [0, 1, 0]),
        (lambda: numbers(3, 1).flat_map(numbers), [0, 0, 1, 0, 1, 2]),
        (lambda: numbers(3).apply(lambda rows: rows.batch(2)), [[0, 1], [2]]),
        (lambda: numbers(7).batch(lambda i: i.get_batch_num() + 1), [[0], [1, 2], [3, 4, 5], [6]]),
        (lambda: numbers(3).batch(2, per_batch_map=lambda x, _: (x[::-1],)), [[1, 0], [2]]),
        (lambda: ds.PaddedDataset([{"x": [1]}, {"x": [2, 3]}]), [[1], [2, 3]]),
        (lambda: ds.NumpySlicesDataset([[1], [2, 3]], shuffle=False), [[1], [2, 3]]),
        (lambda: ds.GeneratorDataset([5, 6, 7], "x", batch_sampler=[[2, 0], [1]]), [[7, 5], [6]]),
    ],
)
def test_rows_and_their_number(make, expected):
    assert column(make()) == expected


def test_per_batch_map_gets_ragged_lists_and_leaves_other_columns(rows):
    def lengths(ids, info):
        return [len(row) for row in ids], np.array([info.get_epoch_num(), info.get_batch_num()])

    source = ragged(1, 3, 2).project("ids").zip(numbers(3))
    batches = source.batch(
        2, per_batch_map=lengths, input_columns="ids", output_columns=["n", "at"]
    )
    assert batches.get_col_names() == ["n", "at", "x"]
    assert rows(batches) == [[[1, 3], [0, 0], [0, 1]], [[2], [0, 1], [2]]]
    iterator = batches.create_dict_iterator(2, output_numpy=True)
    assert [row["at"][0] for _ in range(2) for row in iterator] == [0, 0, 1, 1]


def test_padding_fills_and_cuts(rows):
    assert rows(ragged(1, 3).padded_batch(2, pad_info={})) == [
        [[[1, 0, 0], [1, 2, 3]], [["a", "", ""], ["a", "bb", "aaa"]]]
    ]
    info = {"ids": ([2], -1), "words": (None, "<pad>")}
    assert rows(ragged(1, 3).padded_batch(2, pad_info=info)) == [
        [[[1, -1], [1, 2]], [["a", "<pad>", "<pad>"], ["a", "bb", "aaa"]]]
    ]


def test_padding_of_several_axes_is_numpys():
    rng = np.random.default_rng(0)
    arrays = [rng.random(rng.integers(0, 5, 3), np.float32) for _ in range(12)]
    source = ds.GeneratorDataset(arrays, "x", shuffle=False)
    [batch] = column(source.padded_batch(12, pad_info={"x": ([None, 2, 6], 0.5)}))
    for row, array in zip(batch, arrays, strict=True):
        assert row == np.pad(array, (0, 6), constant_values=0.5)[:4, :2, :6].tolist()


def test_buckets():
    source = ragged(1, 3, 2, 4, 1).project("ids")
    assert column(source.bucket_batch_by_length(["ids"], [3], [2, 3])) == [
        [[1, 0], [1, 2]], [[1]], [[1, 2, 3, 0], [1, 2, 3, 4]]
    ]  # fmt: skip
    info = {"ids": ([None], 9)}
    full = source.bucket_batch_by_length(["ids"], [3, 6], [2, 2, 1], len, info, True, True)
    assert column(full) == [[[1, 9], [1, 2]], [[1, 2, 3, 9, 9], [1, 2, 3, 4, 9]]]


@pytest.mark.parametrize("extend", [lambda d: d, lambda d: d.map(abs), lambda d: d.shuffle(5)])
@pytest.mark.parametrize("randomize", [False, True])
def test_the_parts_of_a_split_never_meet(extend, randomize):
    parts = extend(numbers(25, shuffle=True)).split([0.5, 0.3, 0.2], randomize)
    first, again = ([sorted(column(part)) for part in parts] for _ in range(2))
    assert first == again
    assert [len(part) for part in first] == [12, 8, 5]
    assert sorted(itertools.chain(*first)) == list(range(25))


def test_samplers_can_be_changed():
    train, _ = numbers(10).split([6, 4], randomize=False)
    train.use_sampler(ds.DistributedSampler(2, 1, shuffle=False))
    assert column(train) == [1, 3, 5]
    train.add_sampler(ds.SequentialSampler(1))
    assert column(train) == [3, 5]


@pytest.mark.parametrize("extend", [lambda d: d, lambda d: d.take(3)])
def test_shards_take_turns_through_a_concatenation(extend):
    whole = numbers(4) + extend(numbers(3, 10)) + ds.PaddedDataset([{"x": 99}] * 2)
    for shard, expected in enumerate([[0, 3, 12], [1, 10, 99], [2, 11, 99]]):
        whole.use_sampler(ds.DistributedSampler(3, shard, shuffle=False))
        assert column(whole) == expected


def test_a_concatenation_can_be_mixed():
    ds.config.set_seed(0)
    whole = numbers(20) + numbers(20, 20)
    whole.use_sampler(ds.RandomSampler())
    mixed = column(whole)
    assert mixed != sorted(mixed) == list(range(40))


def test_sync_wait_holds_rows_back_until_the_update():
    state = {"step": 0}
    gated = numbers(12).sync_wait("policy", callback=state.update)
    batches = gated.map(lambda x: state["step"], num_parallel_workers=4).batch(3)
    assert len(batches) == 4
    for step, [seen] in enumerate(batches):
        assert seen.tolist() == [step] * 3
        batches.sync_update("policy", data={"step": step + 1})


def test_an_iterator_can_resume():
    source = numbers(3)
    source.set_init_step(4)
    iterator = source.create_tuple_iterator(num_epochs=2)
    assert [[x.item() for [x] in iterator] for _ in range(2)] == [[1, 2], [0, 1, 2]]


def test_an_odd_sample_is_named_despite_the_shuffle():
    source = ds.GeneratorDataset([np.zeros(2 + (i == 5)) for i in range(30)], "x").map(abs)
    with pytest.raises(RuntimeError, match=r"samples (5 and|\d+ and 5\.)"):
        list(source.batch(30))


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: numbers(2).zip(numbers(2)), RuntimeError, "rename"),
        (lambda: numbers(2) + numbers(2, name="y"), RuntimeError, "same columns"),
        (lambda: numbers(2) + 1, TypeError, "datasets"),
        (lambda: numbers(2).filter(lambda x: None), TypeError, "returned None"),
        (lambda: numbers(2).flat_map(lambda x: [x]), TypeError, "returned a list"),
        (lambda: numbers(2).batch(lambda info: 0), ValueError, "batch_size"),
        (lambda: numbers(2).batch(2, per_batch_map=lambda x, _: (x, x)), RuntimeError, "2 columns"),
        (
            lambda: ragged(1, 2).batch(2, per_batch_map=lambda a, b, _: (a, b)),
            RuntimeError,
            "unlike",
        ),
        (lambda: ragged(1).padded_batch(1, pad_info={"ids": ([1, 1], 0)}), RuntimeError, "2 sizes"),
        (lambda: ragged(1).padded_batch(1, pad_info={"ids": (None, "a")}), RuntimeError, "text"),
        (lambda: ragged(1).bucket_batch_by_length(["ids"], [3, 3], [1] * 3), ValueError, "4 or"),
        (lambda: ragged(1).bucket_batch_by_length(["ids"], [3], [1]), ValueError, "2 buckets"),
        (lambda: numbers(5).split([3, 3]), RuntimeError, "add up to 6"),
        (lambda: numbers(2).split([0.9, 0.1]), RuntimeError, "empty"),
        (lambda: numbers(4, num_shards=2, shard_id=0).split([1, 1]), RuntimeError, "shard"),
        (lambda: numbers(4).batch(2).use_sampler([0]), RuntimeError, "no sampler"),
    ],
)
def test_mistakes(make, kind, message):
    with pytest.raises(kind, match=message):
        list(make())


def test_a_deep_copy_outlives_its_original():
    copied = copy.deepcopy(numbers(3).map(lambda x: x * 2))
    assert column(copied) == [0, 2, 4]
