"""Gathering, scattering, listing and drawing."""

import numpy as np
import pytest
from twins import (
    assert_same_on_both,
    copies_and_waits_in,
    kernels_in,
    misaligned,
    pulled_back,
    twins,
)

import sorus as ms
from sorus import _core, ops

INDICES = {
    "spread": lambda rng, size, count: rng.integers(-size, size, count),
    "skewed": lambda rng, size, count: np.minimum(rng.zipf(1.3, count), size) - 1,
    "one": lambda rng, size, count: np.full(count, size - 1),
}
every_pattern = pytest.mark.parametrize("pattern", INDICES.values(), ids=INDICES)


def table_gradient(shape, index, axis, cotangent):
    table = ops.zeros(shape, cotangent.dtype)
    return pulled_back(lambda x: ops.gather(x, ms.Tensor(index), axis), table, cotangent)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64, np.complex128])
def test_slices_of_any_width_and_alignment(dtype):
    rng = np.random.default_rng(0)
    for _ in range(30):
        outer, size, count, inner = (int(rng.choice([1, 2, 7, 16, 36])) for _ in range(4))
        array = rng.integers(0, 99, (outer, size, inner)).astype(dtype)
        values = rng.integers(0, 99, (outer, count, inner)).astype(dtype)
        index = rng.integers(-size, size, count)
        make = misaligned if rng.random() < 0.3 else ms.Tensor
        x = make(array)
        np.testing.assert_array_equal(x[:, ms.Tensor(index)].asnumpy(), array[:, index])
        x[:, ms.Tensor(index)], array[:, index] = make(values), values
        np.testing.assert_array_equal(np.array(x), array)
        x[:, ms.Tensor(index[::2])] = array[:, index[::2]] = 5
        np.testing.assert_array_equal(np.array(x), array)


@every_pattern
@pytest.mark.parametrize(
    ("size", "count"),
    [(1, 33), (255, 256), (256, 257), (300, 4096), (5, 4097), (256, 8192), (70_000, 13_000)],
)
def test_repeats_in_a_flat_scatter(pattern, size, count):
    rng = np.random.default_rng(0)
    x, values = rng.integers(-99, 99, size), rng.integers(-(2**40), 2**40, count)
    index = pattern(rng, size, count)
    assert_same_on_both(
        lambda: [
            ops.tensor_scatter_elements(*map(ms.Tensor, (x, index, values)), 0, reduction)
            for reduction in ("none", "add")
        ]
    )


def test_runs_that_reach_the_third_level_of_sums():
    rng = np.random.default_rng(0)
    index = rng.permutation(np.repeat([0, 1, 2, 4], [1025, 230_000, 31, 33_000]))
    values = rng.integers(-(2**40), 2**40, index.size)
    x = ops.zeros(5, ms.int64)
    sums = ops.tensor_scatter_elements(x, ms.Tensor(index), ms.Tensor(values), 0, "add")
    assert sums.tolist() == [values[index == place].sum() for place in range(5)]


@every_pattern
@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16, ms.float32, ms.complex64], ids=str)
def test_gradients_of_a_table(pattern, dtype):
    """Sums of small integers are exact in float32, in any order."""
    rng = np.random.default_rng(0)
    for outer, count, inner, make in [
        (1, 700, 16, ms.Tensor),
        (3, 300, 3, ms.Tensor),
        (2, 40, 8, misaligned),
    ]:
        index = pattern(rng, 50, count)
        g = rng.integers(0, 20, (outer, count, inner)) * (1 + 2j if dtype is ms.complex64 else 1)
        arguments = (outer, 50, inner), index, 1
        assert_same_on_both(
            lambda a=arguments, g=g, make=make: [table_gradient(*a, make(g, dtype))]
        )


@every_pattern
def test_float_sums_repeat_and_are_accurate(pattern):
    rng = np.random.default_rng(0)
    index, g = pattern(rng, 900, 9000), rng.normal(size=(9000, 4)).astype(np.float32)
    first, second = (table_gradient((900, 4), index, 0, ms.Tensor(g)).asnumpy() for _ in range(2))
    expected = np.zeros((900, 4))
    np.add.at(expected, index, g)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, expected, 1e-5, 1e-4)


@pytest.mark.parametrize("count", [6, 5000])
@pytest.mark.parametrize("size", [0, 4])
def test_bad_indices_are_skipped(size, count):
    index = np.arange(count) % 4
    index[[1, 2, -1]] = 4, -5, 2**40
    good = (index >= 0) & (index < size)
    x, values = ops.ones((size, 2)), ops.arange(2.0 * count).reshape(count, 2)
    pairs = ms.Tensor(np.stack([index, index], 1))
    results = [
        ops.gather(x, ms.Tensor(index), 0),
        ops.scatter(x, 0, pairs, values),
        ops.scatter(x, 0, pairs, 7),
        ops.tensor_scatter_elements(x, pairs, values, 0, "add"),
    ]
    with pytest.raises(IndexError, match=f"axis 0.*size {size}"):
        _core.gpu.synchronize()
    taken, put, filled, added = (result.asnumpy() for result in results)
    np.testing.assert_array_equal(taken, np.stack([good, good], 1))
    for place in range(size):
        own = values.asnumpy()[index == place]
        np.testing.assert_array_equal(put[place], own[-1] if len(own) else 1)
        np.testing.assert_array_equal(filled[place], 7 if len(own) else 1)
        np.testing.assert_array_equal(added[place], 1 + own.sum(0))


@pytest.mark.parametrize(
    ("count", "kernels"),
    [
        (256, "sort_one_tile put_add_float_4"),
        (4096, "sort_one_tile add_groups_float_4 put_add_float_4"),
        (4097, "count_digits prefix_sums move_by_digit add_groups_float_4 put_add_float_4"),
    ],
)
def test_the_launches_of_a_gradient(gpu_log, count, kernels):
    index, g = (ops.arange(count) % 200).copy(), ops.ones((count, 8))
    table = ops.zeros((200, 8))
    gpu_log.clear()
    pulled_back(lambda x: ops.gather(x, index, 0), table, g)
    check, take, _fill, *rest = kernels_in(gpu_log)
    assert (check, take, rest) == ("range_check", "take_16", kernels.split())
    assert not copies_and_waits_in(gpu_log)


@pytest.mark.parametrize("size", [1, 31, 513, 4096, 4097, 30_000])
@pytest.mark.parametrize("share", [0, 0.002, 0.5, 1])
def test_true_positions(size, share):
    mask = np.random.default_rng(0).random(size) < share
    np.testing.assert_array_equal(misaligned(mask).nonzero().asnumpy(), np.argwhere(mask))


def test_more_tiles_than_one_round_of_the_prefix_sum():
    positions = np.arange(0, 4096 * 1030, 3001)
    mask = np.zeros(positions[-1] + 1, bool)
    mask[positions] = True
    np.testing.assert_array_equal(ms.Tensor(mask).nonzero().asnumpy()[:, 0], positions)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 5, 1024, 5003])
def test_draws_and_ranges_are_those_of_the_cpu(count):
    def program():
        ms.set_seed(2**31 - 7)
        yield from (ops.rand(count, dtype=dtype) for dtype in (ms.float32, ms.float64, ms.float16))
        yield ops.randint(-(2**62), 2**62, (count,))
        yield ops.arange(count)

    for actual, expected in twins(program):
        assert actual.tobytes() == expected.tobytes()


def test_a_draw_is_one_launch_and_no_copy(gpu_log):
    ops.rand(100)
    assert kernels_in(gpu_log) == ["random_uniform_float"]
    assert not copies_and_waits_in(gpu_log)


@pytest.mark.real_gpu
def test_more_elements_than_32_bits_count():
    places = ms.Tensor([2**32 + 3, 7, 2**31, 2**32 + 3])
    x = ops.zeros(2**32 + 9, ms.uint8)
    x = ops.tensor_scatter_elements(x, places, ms.Tensor([1, 2, 3, 4], ms.uint8), 0, "add")
    assert x[places].tolist() == [5, 2, 3, 5]
    assert x.nonzero().tolist() == [[7], [2**31], [2**32 + 3]]
