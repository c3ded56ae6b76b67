"""Sums, products and extremes, over every way in which their kernel shares out the work."""

import itertools

import numpy as np
import pytest
from twins import assert_same_on_both, kernels_in, misaligned, on_gpu

import sorus as ms
from sorus import _core

# Shape and axes, by the elements in a load and the outputs of a thread that float32 takes.
FORMS = {
    "1_1": [
        ((64, 10), (0, 1)),
        ((64, 120), (0,)),
        ((40001,), (0,)),
        ((66, 1001), (1,)),
        ((22000, 3), (0,)),
        ((2000, 33), (0,)),
        ((30, 750, 3), (1,)),
        ((34, 41, 7, 7), (0, 2, 3)),
        ((3, 5, 67, 67), (0, 2, 3)),
    ],
    "4_1": [
        ((70003,), (0,)),
        ((4100, 16), (1,)),
        ((130, 520), (1,)),
        ((2, 33000), (1,)),
        ((9, 3, 50, 50), (0, 2, 3)),
        ((3000, 6, 2, 2), (0, 2, 3)),
    ],
    "4_4": [
        ((2, 33000), (0,)),
        ((16500, 4), (0,)),
        ((1700, 40), (0,)),
        ((37, 1800), (0,)),
        ((11, 500, 12), (1,)),
        ((20, 5, 21, 32), (0, 2)),
    ],
    "1_4": [
        ((22001, 3), (1,)),
        ((9400, 7), (1,)),
        ((530, 127), (1,)),
        ((3, 22001), (0,)),
        ((450, 49, 3), (1,)),
    ],
    "1_8": [((33001, 2), (1,)), ((2, 33001), (0,))],
}
CASES = list(itertools.chain(*FORMS.values()))


def whole_numbers(shape, dtype=np.float32):
    """Their sums are exact in any order, so that one term lost or doubled shows."""
    return np.random.default_rng(0).integers(1, 100, shape).astype(dtype)


def check_sum_and_position(array, x, axes):
    np.testing.assert_array_equal(_core.sum(x, axes).asnumpy(), array.sum(axes), str(axes))
    if len(axes) == 1:
        np.testing.assert_array_equal(_core.argmax(x, *axes).asnumpy(), array.argmax(*axes))


@pytest.mark.parametrize(("shape", "axes"), CASES, ids=str)
def test_every_term_counts_once(shape, axes):
    array = whole_numbers(shape)
    check_sum_and_position(array, on_gpu(array), axes)
    check_sum_and_position(array, misaligned(array), axes)


@pytest.mark.parametrize("form", FORMS)
def test_one_launch_with_the_loads_that_suit_the_layout(form, gpu_log):
    for shape, axes in FORMS[form]:
        x = on_gpu(whole_numbers(shape))
        gpu_log.clear()
        _core.sum(x, axes)
        assert kernels_in(gpu_log) == [f"reduce_math_Add_float_{form}"], (shape, axes)


def test_a_card_with_many_multiprocessors(under_standin):
    program = """
        import sorus as ms, test_gpu_reductions as tests

        ms.set_device("GPU")
        for shape, axes in [*tests.CASES, ((160000, 5), (0,))]:
            array = tests.whole_numbers(shape)
            tests.check_sum_and_position(array, tests.on_gpu(array), axes)
    """
    result = under_standin(program, multiprocessors=132, env={"SORUS_GPU_CACHING": 0})
    assert result.returncode == 0, result.stderr


def random_view(rng, array):
    """Return a function that cuts, steps, reverses, permutes and broadcasts an array or tensor."""
    starts = [min(rng.choice([0, 0, 1, 4]), size - 1) for size in array.shape]
    cut = tuple(slice(int(start), None) for start in starts)
    step = tuple(slice(None, None, int(rng.choice([1, 1, 1, 1, 2, -1]))) for _ in array.shape)
    order = rng.permutation(array.ndim).tolist()
    shape = [5 if size == 1 else size for size in array[cut][step].transpose(order).shape]
    return lambda x, broadcast: broadcast(x[cut][step].transpose(order), shape)


@pytest.mark.parametrize("elements", [300, 100_000])
def test_any_view_is_read_where_it_lies(elements):
    rng = np.random.default_rng(elements)
    for _ in range(60 if elements < 1000 else 30):
        shape = rng.choice([1, 2, 3, 8, 12], rng.integers(0, 4)).tolist()
        shape.insert(rng.integers(len(shape) + 1), 4 * (elements // 4 // int(np.prod(shape)) + 1))
        array = whole_numbers(shape, np.int32)
        view = random_view(rng, array)
        axes = tuple(axis for axis in range(array.ndim) if rng.random() < 0.5)

        def program(array=array, view=view, axes=axes):
            x = view(ms.Tensor(array).copy(), _core.broadcast_to)
            yield _core.sum(x, axes, keep_dims=len(axes) == 2)
            yield _core.argmin(x, axes[0] if axes else 0)

        assert_same_on_both(program, (shape, axes))


def test_views_and_other_dtypes_take_no_copy(gpu_log):
    x = on_gpu(whole_numbers((6, 5, 4, 3), np.float16))
    for view in (x, x.transpose(2, 0, 3, 1), x[1:, ::2], _core.broadcast_to(x[:, :1], x.shape)):
        gpu_log.clear()
        _core.sum(view, (0, 2))
        assert len(gpu_log.launches) == 1


def test_more_axes_than_a_launch_holds():
    array = whole_numbers([2] * 10 + [3])
    for axes in [(0, 2, 4, 6, 8, 10), (1, 3, 5, 7, 9)]:
        assert_same_on_both(lambda axes=axes: [_core.sum(ms.Tensor(array).copy().T, axes)])


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("sum", ms.float16),
        ("sum", ms.complex64),
        ("prod", ms.int8),
        ("max", ms.uint64),
        ("min", ms.bfloat16),
    ],
    ids=str,
)
def test_packs_of_each_size(name, dtype):
    array = 2 * whole_numbers((300, 232), np.int64) - 101
    array = array // 8 if dtype is ms.float16 else array

    def program():
        x = ms.Tensor(array).astype(dtype)
        return [getattr(_core, name)(x, axes) for axes in [(0,), (1,)]]

    assert_same_on_both(program)


def test_any_and_all_find_a_single_exception():
    for position in (0, 33333, 70002):
        flags = np.arange(70003) == position
        assert _core.any(on_gpu(flags)).item()
        assert not _core.all(on_gpu(~flags)).item()
    assert not _core.any(on_gpu(np.zeros(70003, bool))).item()
    assert _core.all(on_gpu(np.ones(70003, bool))).item()


@pytest.mark.parametrize(("length", "lines"), [(5, 40), (100, 700), (7001, 12), (7000, 12)])
def test_nan_wins_and_so_does_the_first_of_equals(length, lines):
    rng = np.random.default_rng(0)
    array = rng.integers(-3, 4, (lines, length)).astype(np.float32)
    specials = itertools.cycle(itertools.product([np.nan, np.inf, -np.inf], repeat=2))
    for line, pair in zip(array[3:], specials, strict=False):
        line[rng.integers(length, size=2)] = pair
    array[:3] = [[-np.inf], [np.inf], [np.nan]]

    def program():
        for axis, x in enumerate([ms.Tensor(array.T.copy()), ms.Tensor(array)]):
            yield from (_core.sum(x, [axis]), _core.max(x, [axis]), _core.argmax(x, axis))
        yield from (_core.min(x, [1]), _core.argmin(x, 1))

    assert_same_on_both(program)


def test_a_sum_of_negative_zeros_is_negative():
    assert np.signbit(_core.sum(on_gpu(np.full(100, -0.0, np.float32))).item())


def test_empty_inputs():
    x = on_gpu(np.zeros((3, 0), np.float32))
    assert _core.sum(x, [1]).tolist() == [0, 0, 0]
    assert _core.prod(x, [1]).tolist() == [1, 1, 1]
    assert _core.max(x, [0]).shape == _core.argmax(x, 0).shape == (0,)


@pytest.mark.parametrize("columns", [1, 4])
def test_the_error_of_a_long_sum_stays_small(columns):
    """Adding these one after another in float32 is off by several percent."""
    rows = 2**23 // columns
    x = _core.broadcast_to(on_gpu(np.full((2, columns), 0.1, np.float32))[:1], (rows, columns))
    np.testing.assert_allclose(_core.sum(x, [0]).asnumpy(), 0.1 * rows, rtol=1e-6)


def test_results_repeat_bit_for_bit():
    """The stand-in runs the blocks of each launch in another order, as a card may."""
    x = on_gpu(np.random.default_rng(0).standard_normal((9000, 8), np.float32))
    for axes in [(0,), (0, 1)]:
        assert len({_core.sum(x, axes).asnumpy().tobytes() for _ in range(6)}) == 1
