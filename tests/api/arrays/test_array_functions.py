"""The functions, classes and methods that make, shape, index and order tensors."""

import numpy as np
import pytest
import scipy.linalg
import scipy.signal

import sorus as ms
from sorus import Tensor, ops

X = np.random.default_rng(0).normal(size=(2, 3, 4))
ROWS = np.array([2, 0, 2, 2, 1, 2])
PAIRS = np.array([[1, 2], [0, 0], [1, 2], [-1, 0]])
rows, pairs = Tensor(ROWS), Tensor(PAIRS)


def changed(x, index, value, ufunc=None):
    result = x.copy()
    if ufunc is None:
        result[index] = value
    else:
        ufunc.at(result, index, value)
    return result


def both(function):
    return function, function


# A function of a float64 tensor, and the same in NumPy.
CASES = {
    "movedim": (lambda x: x.moveaxis((0, -1), (1, 0)), lambda x: np.moveaxis(x, (0, -1), (1, 0))),
    "swapdims": (lambda x: x.swapdims(0, 2), lambda x: x.T),
    "atleast_3d": (lambda x: ops.atleast_3d(x[0, 0]), lambda x: np.atleast_3d(x[0, 0])),
    "expand": (lambda x: x[:1].expand(2, -1, 4), lambda x: x[[0, 0]]),
    "BroadcastTo": (lambda x: ops.BroadcastTo((2, -1, 4))(x[:1]), lambda x: x[[0, 0]]),
    "meshgrid": (
        lambda x: ops.stack(ops.Meshgrid()((x[0, 0], x[0, :, 0], x[:, 0, 0]))),
        lambda x: np.meshgrid(x[0, 0], x[0, :, 0], x[:, 0, 0]),
    ),
    "cartesian_prod": (
        lambda x: ops.cartesian_prod(x[0, 0], x[:, 1, 1]),
        lambda x: [[a, b] for a in x[0, 0] for b in x[:, 1, 1]],
    ),
    "repeat_elements": (lambda x: ops.repeat_elements(x, 2, -2), lambda x: x.repeat(2, 1)),
    "uneven repeats": (
        lambda x: x.repeat_interleave(Tensor([0, 3, 1, 0]), 2),
        lambda x: x.repeat([0, 3, 1, 0], 2),
    ),
    "repeat": (lambda x: x.repeat(2, 1, 3), lambda x: np.tile(x, (2, 1, 3))),
    "former repeat": both(lambda x: x.repeat(2, axis=1).repeat(3, 0).repeat(2)),
    "reverse": (lambda x: ops.ReverseV2([0, -1])(x), lambda x: x[::-1, :, ::-1]),
    "flips": (lambda x: x.flipud().fliplr(), lambda x: x[::-1, ::-1]),
    **{
        f"rot90 {k}": (lambda x, k=k: x.rot90(k, (2, 0)), lambda x, k=k: np.rot90(x, k, (2, 0)))
        for k in range(-1, 3)
    },
    "reverse_sequence": (
        lambda x: ops.ReverseSequence(2, 0)(x, Tensor([3, 0])),
        lambda x: [x[0][:, [2, 1, 0, 3]], x[1]],
    ),
    "roll": (lambda x: x.roll((1, -6), (1, 2)), lambda x: np.roll(x, (1, -6), (1, 2))),
    "flat roll": (lambda x: ops.roll(x, 5), lambda x: np.roll(x, 5)),
    "space_to_batch": (
        lambda x: ops.SpaceToBatchND(2, [[1, 1]])(x),
        lambda x: np.concatenate([np.pad(x, [(0, 0), (0, 0), (1, 1)])[..., i::2] for i in (0, 1)]),
    ),
    "batch_to_space": (
        lambda x: ops.batch_to_space_nd(
            ops.space_to_batch_nd(x, [2, 3], [[1, 0], [0, 2]]), [2, 3], [[1, 0], [0, 2]]
        ),
        lambda x: x,
    ),
    "hstack": (lambda x: ops.hstack([x, x]), lambda x: np.hstack([x, x])),
    "vstack": (lambda x: ops.vstack([x[0, 0], x[1]]), lambda x: np.vstack([x[0, 0], x[1]])),
    "dstack": (lambda x: ops.dstack(list(x)), lambda x: np.dstack(list(x))),
    "column_stack": (lambda x: ops.column_stack(list(x[0])), lambda x: x[0].T),
    "block_diag": (lambda x: ops.block_diag(*x), lambda x: scipy.linalg.block_diag(*x)),
    "Split": (lambda x: ops.Split(-1, 2)(x)[1], lambda x: x[..., 2:]),
    "former split": (lambda x: ops.split(x, axis=1, output_num=3)[1], lambda x: x[:, 1:2]),
    "tensor_split": (lambda x: x.dsplit(3)[1], lambda x: np.array_split(x, 3, 2)[1]),
    "split at places": (lambda x: x.hsplit([1, -1])[2], lambda x: x[:, -1:]),
    "Unstack": (lambda x: ops.Unstack(1, 3)(x)[2], lambda x: x[:, 2]),
    "Slice": (lambda x: ops.Slice()(x, (1, 0, -3), (1, -1, 2)), lambda x: x[1:, :, 1:3]),
    "StridedSlice": (
        lambda x: ops.StridedSlice()(x, (0, 2), (9, -9), (1, -2)),
        lambda x: x[:, 2::-2],
    ),
    "masks": (
        lambda x: ops.StridedSlice(8, 0, 4, 2, 1)(x, (-1, 0, 0, 2), (0, 0, 0, 3), (1, 1, 1, 2)),
        lambda x: x[-1, None, ..., :3:2],
    ),
    "narrow": (lambda x: x.narrow(2, -3, 2), lambda x: x[..., 1:3]),
    "select": (lambda x: x.select(1, 2).select(x[:, 0] > 0, 0), lambda x: x[:, 2] * (x[:, 0] > 0)),
    "slice_scatter": (
        lambda x: x.slice_scatter(x[..., :2], 2, 1, None, 2),
        lambda x: changed(x, np.s_[..., 1::2], x[..., :2]),
    ),
    "select_scatter": (
        lambda x: x.select_scatter(x[:, 0], 1, -1),
        lambda x: changed(x, np.s_[:, -1], x[:, 0]),
    ),
    "diagonal": both(lambda x: x.diagonal(-1, 2, 1)),
    "far diagonal": both(lambda x: x.diagonal(9)),
    "diag_embed": (lambda x: ops.diag_embed(x, 1, 3, 0).diagonal(1, 3, 0), lambda x: x),
    "diagflat": (lambda x: x[0].diagflat(-2), lambda x: np.diagflat(x[0], -2)),
    "diag": (lambda x: ops.DiagPart()(ops.diag(x[0])), lambda x: x[0]),
    "triangles": (lambda x: x.tril(1).triu(-1), lambda x: np.triu(np.tril(x, 1), -1)),
    "band": (lambda x: ops.matrix_band_part(x, -1, Tensor(1)), lambda x: np.tril(x, 1)),
    "gather_nd": (lambda x: ops.GatherNd()(x, pairs), lambda x: x[tuple(PAIRS.T)]),
    "index_select": (lambda x: x.index_select(dim=1, index=rows), lambda x: x[:, ROWS]),
    "index_fill": (lambda x: x.index_fill(2, rows, 7), lambda x: changed(x, np.s_[..., :3], 7)),
    "take": (lambda x: x.take(rows * 20 - 3), lambda x: x.take(ROWS * 20 - 3, mode="clip")),
    "masked_select": (lambda x: x.masked_select(x[0] > 0), lambda x: x[:, x[0] > 0].ravel()),
    "masked_scatter": (
        lambda x: x.masked_scatter(x > 0, x),
        lambda x: changed(x, x > 0, x.ravel()[: (x > 0).sum()]),
    ),
    **{
        f"tensor_scatter_{way}": (
            lambda x, way=way: getattr(ops, f"tensor_scatter_{way}")(
                x[0], rows[:, None], x.reshape(6, 4) + 0.1
            ),
            lambda x, ufunc=ufunc: changed(x[0], ROWS, x.reshape(6, 4) + 0.1, ufunc),
        )
        for way, ufunc in {
            "update": None,
            "add": np.add,
            "sub": np.subtract,
            "mul": np.multiply,
            "div": np.divide,
            "max": np.maximum,
            "min": np.minimum,
        }.items()
    },
    "scatter_nd": (
        lambda x: ops.ScatterNd()(pairs, x[0, 0], (2, 3)),
        lambda x: changed(np.zeros((2, 3)), tuple(PAIRS.T), x[0, 0], np.add),
    ),
    "index_add": (
        lambda x: x[0].index_add(0, rows, x.reshape(6, 4), alpha=2),
        lambda x: changed(x[0], ROWS, 2 * x.reshape(6, 4), np.add),
    ),
    "index_put": (
        lambda x: x.index_put(pairs.unbind(1), x[0, 0], accumulate=True),
        lambda x: changed(x, tuple(PAIRS.T), x[0, 0], np.add),
    ),
    "segment sums": (
        lambda x: ops.UnsortedSegmentSum()(x, rows.reshape(2, 3) - 1, 3),
        lambda x: [x[1, 1], x.reshape(6, 4)[ROWS == 2].sum(0), np.zeros(4)],
    ),
    "segment maxima": (
        lambda x: x.reshape(6, 4).unsorted_segment_max(rows, 3),
        lambda x: [x.reshape(6, 4)[i == ROWS].max(0) for i in range(3)],
    ),
    "cumsum": both(lambda x: x.cumsum()),
    "exclusive sums from the end": (
        lambda x: ops.CumSum(True, True)(x, -2),
        lambda x: x.sum(1, keepdims=True) - x.cumsum(1),
    ),
    "cumprod through zeros": both(lambda x: (x - X.clip(0)).cumprod(2)),
    "logcumsumexp": (
        lambda x: (x * 500).logcumsumexp(1) / 500,
        lambda x: np.logaddexp.accumulate(x * 500, 1) / 500,
    ),
    "smallest": (lambda x: x.topk(2, 1, False)[0], lambda x: np.sort(x, 1)[:, :2]),
    "median": (lambda x: x.median(-1, True)[0], lambda x: np.sort(x)[..., 1:2]),
    "global median": (lambda x: ops.Median(True)(x)[0], lambda x: np.sort(x, None)[11]),
    "unique": (lambda x: ops.Unique()(x[0, :, 0][rows])[0], lambda x: x[0, [2, 0, 1], 0]),
    "linspace": (
        lambda x: ops.linspace(x[0, 0, 0], x[1, 1, 1], 5),
        lambda x: np.linspace(x[0, 0, 0], x[1, 1, 1], 5),
    ),
    "fill": (lambda x: x.new_full((2,), x[1, 1, 1]), lambda x: [x[1, 1, 1]] * 2),
}


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    function, reference = CASES[name]
    expected = np.asarray(reference(X))
    actual = function(Tensor(X)).asnumpy()
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(actual, expected, 1e-9, 1e-12)

    rng = np.random.default_rng(1)
    weights, step = rng.normal(size=expected.shape), rng.normal(size=X.shape) * 1e-7
    gradient = ms.grad(lambda x: (function(x) * Tensor(weights)).sum())(Tensor(X)).asnumpy()
    change = np.vdot(np.subtract(reference(X + step), reference(X - step)), weights) / 2
    assert np.vdot(gradient, step) == pytest.approx(change, rel=1e-4, abs=1e-13)


NAN, INF = float("nan"), float("inf")
odd = Tensor([NAN, 1, -0.0, INF, 0, -NAN, -INF, 1])


@pytest.mark.parametrize(
    ("call", "expected", "dtype"),
    [
        (lambda: ops.Zeros()((1, 2), ms.int8), [[0, 0]], ms.int8),
        (lambda: ops.OnesLike()(pairs[0]), [1, 1], ms.int64),
        (lambda: ops.Eye()(1, 2, ms.int32), [[1, 0]], ms.int32),
        (lambda: ops.FillV2()(Tensor([2]), Tensor(3, ms.uint8)), [3, 3], ms.uint8),
        (lambda: ops.range(Tensor(5), 0, -2), [5, 3, 1], ms.int64),
        (lambda: ops.linspace(2, 3, 1), [2], ms.float32),
        (lambda: ops.logspace(0, 2, 3, 2), [1, 2, 4], ms.float32),
        (lambda: ops.tuple_to_array((1, 2)), [1, 2], ms.int32),
        (lambda: ops.TupleToArray()((0.5,)), [0.5], ms.float32),
        (lambda: ops.ScalarToTensor()(3), 3, ms.float32),
        (lambda: ops.TensorShape()(pairs), [4, 2], ms.int64),
        (lambda: ops.padding(rows[:1, None], 3), [[2, 0, 0]], ms.int64),
        (lambda: ops.sequence_mask(rows[3:5]), [[1, 1], [1, 0]], ms.bool_),
        (lambda: ops.triu_indices(2, 3, 1), [[0, 0, 1], [1, 2, 2]], ms.int64),
        (lambda: ops.tril(pairs[:2] > 0), [[1, 0], [0, 0]], ms.bool_),
        (lambda: pairs.nonzero(as_tuple=True)[1], [0, 1, 0, 1, 0], ms.int64),
        (lambda: ops.bincount(rows, minlength=4), [1, 1, 4, 0], ms.float32),
        (lambda: ops.unsorted_segment_min(rows.int(), rows * 0, 2), [0, 2**31 - 1], ms.int32),
        (lambda: ops.histc(odd, 2, -1, 1), [0, 4], ms.float32),
        (lambda: ops.histc(rows.int(), 4), [1, 0, 1, 4], ms.int32),
        (lambda: ops.SegmentMean()(rows[3:].half(), Tensor([0, 0, 2])), [1.5, 0, 2], ms.float16),
        (lambda: ops.SegmentMax()(-rows, Tensor([0, 0, 2, 2, 2, 3])), [0, 0, -1, -2], ms.int64),
        (lambda: ops.SegmentProd()(rows[2:], Tensor([0, 0, 2, 2])), [4, 1, 2], ms.int64),
        (lambda: (rows > 0).cumsum(0), [1, 1, 2, 3, 4, 5], ms.int32),
        (lambda: ops.cumprod(Tensor([2**30, 4], ms.int32), 0), [2**30, 2**32], ms.int64),
        (lambda: ops.cummax(rows, 0)[1], [0, 0, 2, 3, 3, 5], ms.int64),
        (lambda: ops.cummin(odd[1:], 0)[1], [0, 1, 1, 3, 4, 4, 4], ms.int32),
        (lambda: ops.argsort(odd), [6, 2, 4, 1, 7, 3, 0, 5], ms.int32),
        (lambda: ops.TopK()(odd, 5)[1], [0, 5, 3, 1, 7], ms.int32),
        (lambda: ops.sort(Tensor(2.0))[0], 2, ms.float32),
        (lambda: ops.median(odd)[0], NAN, ms.float32),
        (lambda: ops.nanmedian(odd)[1], 4, ms.int64),
        (lambda: ops.unique(rows.float())[1], [0, 1, 0, 0, 2, 0], ms.int32),
        (lambda: ops.unique(rows[:0])[0], [], ms.int64),
        (lambda: ops.unique_with_pad(rows, 9)[0], [2, 0, 1, 9, 9, 9], ms.int64),
        (lambda: rows.unique_consecutive(return_counts=True)[1], [1, 1, 2, 1, 1], ms.int64),
        (lambda: ops.bucketize(rows, [0, 1.5], right=True), [2, 1, 2, 2, 1, 2], ms.int32),
    ],
)
def test_exact_results(call, expected, dtype):
    result = call()
    assert (result.dtype, result.shape) == (dtype, np.shape(expected))
    np.testing.assert_array_equal(result.asnumpy(), expected)


@pytest.mark.parametrize("name", ["bartlett", "blackman", "hamming", "hann"])
def test_windows(name):
    for length, periodic in [(1, True), (6, True), (6, False), (7, False)]:
        expected = scipy.signal.get_window(name, length, periodic)
        window = getattr(ops, f"{name}_window")(length, periodic)
        np.testing.assert_allclose(window.asnumpy(), expected, atol=1e-6)


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(side):
    for size in range(odd.size + 1):
        ordered = odd[:size].sort()[0]
        expected = np.searchsorted(ordered.asnumpy(), odd.asnumpy(), side).tolist()
        assert ordered.searchsorted(odd, side).tolist() == expected
    found = ops.searchsorted(Tensor(X), Tensor(X), side=side, sorter=Tensor(X).argsort())
    assert found.tolist() == (X.argsort().argsort() + (side == "right")).tolist()


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_sorted_unique(axis):
    x = np.random.default_rng(0).integers(0, 2, (30, 5))
    results = Tensor(x).unique(return_inverse=True, return_counts=True, dim=axis)
    for ours, expected in zip(results, np.unique(x, False, True, True, axis), strict=True):
        np.testing.assert_array_equal(ours.asnumpy().ravel(), expected.ravel())


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.uint64, np.int16])
def test_long_rows_of_wide_keys_sort_stably(dtype):
    bits = np.random.default_rng(0).integers(0, 256, 2400 * np.dtype(dtype).itemsize, np.uint8)
    x = np.tile(bits.view(dtype).reshape(3, 800), 2)
    np.testing.assert_array_equal(ops.argsort(Tensor(x)).asnumpy(), np.argsort(x, kind="stable"))


def test_a_long_running_sum_keeps_its_precision():
    total = ops.cumsum(ops.fill(ms.float32, (100_000,), 0.1), 0)[-1]
    assert total.item() == pytest.approx(10_000, rel=2e-6)


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (lambda p: ops.ScatterAdd()(p, rows, ops.ones(6)), [2, 2, 5]),
        (lambda p: ops.scatter_mul(p, rows, rows + 1), [1, 2, 81]),
        (lambda p: ops.ScatterNdUpdate()(p, rows[:, None], ops.arange(6.0)), [1, 4, 5]),
        (lambda p: ops.IndexAdd(0, check_index_bound=False)(p, rows + 1, ops.ones(6)), [1, 2, 2]),
        (lambda p: p.scatter_(0, rows[:1], value=7), [1, 1, 7]),
        (lambda p: p.scatter_(0, rows[:3], 3, reduce="multiply"), [3, 1, 9]),
        (lambda p: p.scatter_add_(0, rows[:2], ops.ones(6)), [2, 1, 2]),
        (lambda p: p.index_fill_(0, rows[1:2], 0), [0, 1, 1]),
    ],
)
def test_writes_reach_the_input(write, expected):
    for target in (ops.ones(3), ms.Parameter(ops.ones(3), "p")):
        assert write(target).tolist() == target.tolist() == expected


@pytest.mark.parametrize(
    ("call", "kind", "pattern"),
    [
        (lambda x: ops.Split(1, 2)(x), ValueError, "no 2 equal parts"),
        (lambda x: ops.Unstack(0, 3)(x), ValueError, "num must be 2"),
        (lambda x: ops.unstack(x[0, 0, 0]), ValueError, "0-d"),
        (lambda x: ops.movedim(x, (0, 1), (2, -1)), ValueError, "cannot move"),
        (lambda x: ops.meshgrid(x), ValueError, "0 or 1 axes"),
        (lambda x: ops.repeat_interleave(x, [1, 2], 1), ValueError, "one count or 3"),
        (lambda x: ops.roll(x, (1, 2), 0), ValueError, "2 shifts for 1 axes"),
        (lambda x: ops.reverse_sequence(x, Tensor([4, 1]), 1), IndexError, "size 3"),
        (lambda x: ops.space_to_batch_nd(x, 3, [[0, 0]]), ValueError, "block 3 divides"),
        (lambda x: ops.slice(x, (0, 2, 0), (1, 2, 1)), ValueError, "does not lie in"),
        (lambda x: ops.strided_slice(x, (0,), (1, 1), (1,)), ValueError, "equally long"),
        (lambda x: ops.narrow(x, 1, 2, 2), ValueError, "length must be 1 or less"),
        (lambda x: ops.diagonal(x, 0, 2, -1), ValueError, "two different axes"),
        (lambda x: ops.tril(x[0, 0]), ValueError, "2 or more axes"),
        (lambda x: ops.gather_nd(x, Tensor([[0, 3]])), IndexError, "axis 1.*size 3"),
        (lambda x: ops.gather_nd(x, rows), ValueError, "at most 3 coordinates"),
        (lambda x: ops.masked_select(x, x), TypeError, "must be Bool"),
        (lambda x: x.masked_scatter(x > 0, x[0, 0]), ValueError, "4 values for"),
        (lambda x: ops.scatter_add(x.int(), rows[1:2], x[:1]), TypeError, "Float64 updates"),
        (lambda x: ops.unsorted_segment_sum(x, rows[:2], 2), IndexError, "size 2"),
        (lambda x: ops.median(x[:0], 0), ValueError, "empty axis"),
        (lambda x: ops.searchsorted(x, x[0]), ValueError, "leading sizes"),
        (lambda x: ops.sort([2, 1]), TypeError, "list"),
        (lambda x: ops.linspace(0, 1, 2.5), TypeError, "steps must be an int"),
    ],
)
def test_bad_arguments(call, kind, pattern):
    with pytest.raises(kind, match=f"(?s){pattern}.*Fix: "):
        call(Tensor(X)).asnumpy()
