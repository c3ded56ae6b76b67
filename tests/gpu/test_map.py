"""Element-wise and copy kernels, over every kind of walk."""

import itertools

import numpy as np
import pytest
from twins import on_gpu

import sorus as ms
from sorus import ops


def random_view(rng, shape, dtype):
    """Return the same view of an array and of a tensor: permuted, offset, stepped or reversed."""
    order = rng.permutation(len(shape)) if rng.random() < 0.4 else np.arange(len(shape))
    sizes = [shape[axis] for axis in order]
    steps = rng.choice([1, 1, 1, 1, 2, -1], len(shape))
    starts = rng.choice([0, 0, 1, 8], len(shape)) * (len(shape) < 5)
    room = [int(start + n * abs(step)) for start, n, step in zip(starts, sizes, steps, strict=True)]
    array = rng.integers(1, 50, room).astype(dtype)
    cut = tuple(slice(int(start), None) for start in starts)
    step = tuple(slice(None, None, int(step)) for step in steps)
    back = np.argsort(order).tolist()
    return array[cut][step].transpose(back), on_gpu(array)[cut][step].transpose(back)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64, np.complex128])
def test_any_strides_and_broadcasts(dtype):
    rng = np.random.default_rng(0)
    for _ in range(60):
        shape = rng.choice([1, 3, 8, 16, 40], rng.integers(1, 4)).tolist()
        a, x = random_view(rng, shape, dtype)
        b, y = random_view(rng, [n if rng.random() < 0.6 else 1 for n in shape], dtype)
        np.testing.assert_array_equal((x + y).asnumpy(), a + b)
        np.testing.assert_array_equal((y + 3).asnumpy(), b + 3)
        np.testing.assert_array_equal(x.asnumpy(), a)
        x[...] = y
        np.testing.assert_array_equal(x.asnumpy(), np.broadcast_to(b, shape))


def test_more_axes_than_a_launch_holds():
    array = np.arange(2**8 * 3, dtype=np.float32).reshape([2] * 8 + [3])
    np.testing.assert_array_equal((on_gpu(array).T + on_gpu(array.T)).asnumpy(), 2 * array.T)
    np.testing.assert_array_equal(on_gpu(array).T.asnumpy(), array.T)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64, np.complex128])
@pytest.mark.parametrize("shape", [(33, 70), (3, 9, 5, 40), (2, 31, 2, 3, 32)])
def test_transposing_copies(shape, dtype):
    array = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
    for order in itertools.islice(itertools.permutations(range(len(shape))), 0, None, 5):
        order = order[::-1]
        np.testing.assert_array_equal(
            on_gpu(array).transpose(order).asnumpy(), array.transpose(order)
        )


@pytest.mark.parametrize("source", [ms.float32, ms.int64], ids=str)
def test_casts_round_and_wrap_as_on_the_cpu(source):
    floats = [0, -0.5, 2.5, -129, 255.9, 2049, 65519, 65520, 3e9, -1e19, 6e-8, np.inf, np.nan]
    whole = [0, -1, 128, 257, 2049, 70000, 2**31, 2**24 + 1, -(2**63), 2**63 - 1]
    data = floats if source is ms.float32 else whole
    for dtype in ms.dtype.all_types:
        results = []
        for device in ("GPU", "CPU"):
            ms.set_device(device)
            there = ms.Tensor(data, source).astype(dtype)
            results.append([there.asnumpy().astype(complex), there.astype(ms.float64).asnumpy()])
        np.testing.assert_array_equal(*results, err_msg=str(dtype))


@pytest.mark.parametrize(
    ("make", "widths"),
    [
        (lambda x: x + x, [4]),
        (lambda x: x * 2.0, [4]),
        (lambda x: x.reshape(-1, 8) + x[:8], [4]),
        (lambda x: x.reshape(-1, 8) + x.reshape(-1, 8)[:, :1], [4]),
        (lambda x: x.astype(ms.float16), [4]),
        (lambda x: x[1:9] + x[:8], [1]),
        (lambda x: x[:-1] + 1, [4, 1]),
    ],
)
def test_aligned_operands_move_in_packs(gpu_log, make, widths):
    x = on_gpu(np.arange(2**17, dtype=np.float32))
    ms.set_device("CPU")
    expected = make(x.move_to("CPU")).asnumpy()
    gpu_log.clear()
    result = make(x)
    assert [int(call.kernel.split("_")[-2]) for call in gpu_log.launches] == widths
    assert not gpu_log.uploads
    np.testing.assert_array_equal(result.asnumpy(), expected)


@pytest.mark.real_gpu
def test_more_elements_than_32_bits_count():
    columns = 2**22 + 8
    row = on_gpu((np.arange(columns) % 100).astype(np.int8))
    total = row + ops.arange(1030).astype(ms.int8).reshape(-1, 1)
    assert total.size > 2**32
    for i in (0, 512, 1029):
        np.testing.assert_array_equal(total[i].asnumpy(), row.asnumpy() + np.int8(i % 128))
