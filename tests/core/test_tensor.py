import copy
import pickle

import numpy as np
import pytest

import sorus as ms
from sorus import Tensor, ops
from sorus.dtype import all_types, numpy_dtype


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1, ms.int64),
        (1.5, ms.float32),
        (True, ms.bool_),
        (1j, ms.complex128),
        ([1, 2.5], ms.float32),
        ([], ms.float32),
        ([np.ones(2)], ms.float32),
        ([Tensor(1), Tensor(2)], ms.int64),
        ([Tensor(1, ms.float16)], ms.float16),
        (np.ones(2), ms.float64),
        (np.float16(1), ms.float16),
        (np.arange(4, dtype=">i2")[::-2], ms.int16),
    ],
)
def test_the_dtype_follows_the_data(data, dtype):
    tensor = Tensor(data)
    assert tensor.dtype is dtype
    np.testing.assert_array_equal(tensor.asnumpy(), np.asarray(data))


@pytest.mark.parametrize("dtype", all_types, ids=str)
def test_every_dtype_survives_numpy_and_pickle(dtype):
    array = np.array([[0, 1], [1, 1]]).astype(numpy_dtype(dtype))
    for tensor in (
        Tensor(array),
        Tensor.from_numpy(array),
        pickle.loads(pickle.dumps(Tensor(array))),
    ):
        assert tensor.dtype is dtype
        assert tensor.asnumpy().dtype == array.dtype
        assert tensor.tolist() == array.tolist()


@pytest.mark.parametrize("data", ["text", None, [[1], [1, 2]], [1, None], {"a": 1}, [2**70]])
def test_data_that_is_no_array_of_numbers_is_refused(data):
    with pytest.raises(TypeError, match="Fix: "):
        Tensor(data)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (ms.int64, ms.float16, ms.float16),
        (ms.uint8, ms.int8, ms.int16),
        (ms.float32, ms.float64, ms.float64),
        (ms.int32, 1.5, ms.float32),
        (ms.float16, 1.5, ms.float16),
        (ms.uint8, 3, ms.uint8),
        (ms.bool_, 1, ms.int64),
        (ms.float32, np.float64(2), ms.float32),
        (ms.float32, [1], ms.float32),
    ],
)
def test_promotion(left, right, expected):
    other = Tensor([1], right) if isinstance(right, ms.Type) else right
    assert (Tensor([1], left) + other).dtype is expected


def test_a_0d_tensor_widens_a_sum_but_not_a_product():
    floats, double = Tensor([1.0]), Tensor(np.sqrt(2))
    assert (floats * double).dtype is (double / floats).dtype is ms.float32
    assert (floats + double).dtype is (floats[0] * double).dtype is ms.float64
    assert (floats.int() * double).dtype is ms.float64


def test_integer_arithmetic_never_traps():
    lowest = Tensor([-(2**31), 7, -7, 0], ms.int32)
    assert (lowest // 0).tolist() == [-(2**31), 2**31 - 1, -(2**31), 0]
    assert (lowest // -1).tolist() == [-(2**31), -7, 7, 0]
    assert (lowest % -1).tolist() == (lowest % 0).tolist() == [0, 0, 0, 0]
    assert (Tensor([7, -7]) % -2).tolist() == [-1, -1]
    assert (Tensor([2, 1, -1]) ** -3).tolist() == [0, 1, -1]
    assert (Tensor([200], ms.uint8) < 300).item() is True


ALIASES = {
    "index": lambda t: t[0],
    "reshape": lambda t: t.reshape(-1),
    "transpose": lambda t: t.T,
    "asnumpy": Tensor.asnumpy,
    "asarray": np.asarray,
    "constructor": Tensor,
    "astype": lambda t: t.astype(t.dtype),
    "stop_gradient": ops.stop_gradient,
}
COPIES = {
    "array": np.array,
    "copy": Tensor.copy,
    "shallow copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "from an array": lambda t: Tensor(t.asnumpy()),
    "tensor index": lambda t: t[Tensor([0])],
    "backward slice": lambda t: t[::-1],
    "broadcast": lambda t: t.broadcast_to((2, 2, 2)),
}


@pytest.mark.parametrize("name", [*ALIASES, *COPIES])
def test_which_operations_share_memory(name):
    tensor = ops.zeros((2, 2))
    (ALIASES | COPIES)[name](tensor)[0] = 1
    is_download = tensor.device != "CPU" and name in ("asnumpy", "asarray")
    assert bool(tensor.any()) == (name in ALIASES and not is_download)


def test_an_array_outlives_its_tensor_and_a_tensor_its_array():
    array = (Tensor([1.0, 2.0]) * 2).asnumpy()
    tensor = Tensor.from_numpy(np.array([3.0, 4.0]))
    _ = [ops.ones(2) * 9 for _ in range(10)], [np.full(2, 9.0) for _ in range(10)]
    assert array.tolist() == [2, 4]
    assert tensor.tolist() == [3, 4]


def test_set_data_leaves_earlier_readings_alone():
    parameter = ms.Parameter([1.0, 2.0])
    readings = [parameter.asnumpy(), parameter.data, parameter[:]]
    parameter.set_data(parameter + 1)
    assert [reading.tolist() for reading in readings] == [[1, 2]] * 3
    assert parameter.tolist() == [2, 3]


def test_augmented_assignment_rebinds_but_an_item_is_written():
    first = second = Tensor([1, 2])
    second += 1
    first[0] += 5
    assert (first.tolist(), second.tolist()) == ([6, 2], [2, 3])


def test_an_overlapping_write_reads_the_old_values():
    tensor = ops.arange(5)
    tensor[1:] = tensor[:-1]
    assert tensor.tolist() == [0, 0, 1, 2, 3]


def random_subscript(rng, size):
    def bound():
        return None if rng.random() < 0.4 else int(rng.integers(-size - 2, size + 3))

    choices = [
        lambda: int(rng.integers(-size, size)),
        lambda: slice(bound(), bound(), int(rng.choice([1, 1, 2, -1, -3]))),
        lambda: rng.integers(-size, size, [(2,), (3, 1), (1,)][rng.integers(3)]),
        lambda: np.arange(size) < 2,
    ]
    return choices[rng.integers(len(choices))]()


def test_random_subscripts_agree_with_numpy():
    rng = np.random.default_rng(0)
    for _ in range(1500):
        array = rng.random(rng.integers(2, 5, rng.integers(1, 5)))
        key = [random_subscript(rng, size) for size in array.shape]
        first, last = sorted(rng.integers(len(key) + 1, size=2))
        if rng.random() < 0.4:
            key[first:last] = [...]
        if rng.random() < 0.3:
            key.insert(first, None)
        tensor, key = Tensor(array), tuple(key)
        np.testing.assert_array_equal(tensor[key].asnumpy(), array[key], str(key), strict=True)
        array[key] = tensor[key] = rng.random(array[key].shape)
        np.testing.assert_array_equal(tensor.asnumpy(), array, str(key))


def test_random_reshapes_are_views_exactly_where_numpys_are():
    rng = np.random.default_rng(0)
    for _ in range(500):
        root = rng.random(rng.choice([1, 2, 4, 6], 3))
        order, step = tuple(rng.permutation(3).tolist()), int(rng.integers(1, 3))
        array = root.transpose(order)[:, ::step]
        first = int(rng.choice([n for n in range(1, 13) if array.size % n == 0]))
        shape = (first, 1, -1)
        result = Tensor.from_numpy(root).transpose(order)[:, ::step].reshape(shape)
        np.testing.assert_array_equal(result.asnumpy(), array.reshape(shape))
        result[...] = -1
        assert (root < 0).any() == np.shares_memory(array.reshape(shape), root)


@pytest.mark.parametrize(
    ("tensor", "text"),
    [
        (Tensor(1.5), "Tensor(shape=[], dtype=Float32, value= 1.5)"),
        (Tensor([7, -7], ms.int32), "Tensor(shape=[2], dtype=Int32, value= [ 7, -7])"),
        (Tensor([True, False]), "Tensor(shape=[2], dtype=Bool, value= [ True, False])"),
        (Tensor([1.5], ms.float16), "Tensor(shape=[1], dtype=Float16, value= [ 1.5000e+00])"),
        (
            Tensor([[1.5], [-2]]),
            "Tensor(shape=[2, 1], dtype=Float32, value=\n[[ 1.50000000e+00],\n [-2.00000000e+00]])",
        ),
    ],
)
def test_repr(tensor, text):
    assert repr(tensor) == text


def test_python_protocols():
    tensor = Tensor([[1, 2], [3, 4]])
    assert [row.tolist() for row in tensor] == [[1, 2], [3, 4]]
    assert (len(tensor), 3 in tensor, 5 in tensor) == (2, True, False)
    assert "abc"[tensor[0, 0]] == "b"
    assert f"{Tensor(0.125):.2f} {tensor[0]}" == "0.12 [1 2]"
    assert (tensor == None, tensor != "text") == (False, True)  # noqa: E711
    assert {tensor: 1}[tensor] == 1
    assert Tensor(2**64 - 1, ms.uint64).item() == 2**64 - 1


def test_max_gives_indices_only_where_mindspore_does():
    tensor = Tensor([[1.0, 5.0], [7.0, 3.0]])
    assert tensor.max().item() == 7
    assert tensor.max(axis=1).tolist() == [5, 7]
    for values, indices in (tensor.max(1), tensor.max(dim=np.int64(1)), ops.max(tensor, 1)):
        assert (values.tolist(), indices.tolist()) == ([5, 7], [1, 0])
    assert [part.item() for part in ops.min(tensor)] == [1, 0]


def test_integer_reductions():
    tensor = Tensor([1, 2], ms.int32)
    assert (tensor.sum().dtype, ops.ReduceSum()(tensor).dtype) == (ms.int64, ms.int32)
    assert (tensor.mean().item(), (-tensor).mean().item()) == (1, -1)
