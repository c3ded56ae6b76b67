"""Sparse tensors against SciPy's, and their gradients against those of dense tensors."""

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import sorus as ms
from sorus import COOTensor, CSRTensor, RowTensor, Tensor, nn, ops

RNG = np.random.default_rng(0)


def matrix(rows, columns, density=0.5):
    dense = RNG.normal(size=(rows, columns)) * (RNG.random((rows, columns)) < density)
    dense[1:2] = 0
    return dense


A, B, C = matrix(5, 4), matrix(5, 4), matrix(4, 3)
D, E = RNG.normal(size=(4, 3)), RNG.normal(size=(5, 4))
REPEATS = Tensor([[2, 1], [0, 3], [2, 1]], ms.int32), Tensor([1.0, 2.0, 4.0]), (3, 4)


def dense_of(x):
    return x if isinstance(x, Tensor) else x.to_dense()


@pytest.mark.parametrize("dense", [A, np.zeros((2, 3)), np.zeros((0, 3)), np.zeros((3, 0))])
def test_conversions_match_scipy(dense):
    expected, x = scipy.sparse.csr_matrix(dense), Tensor(dense)
    for csr in (x.to_csr(), x.to_coo().to_csr(), ops.csr_to_coo(x.to_csr()).coalesce().to_csr()):
        assert_array_equal(csr.indptr, expected.indptr)
        assert_array_equal(csr.indices, expected.indices)
        assert_array_equal(csr.values, expected.data)
        assert_array_equal(csr.to_dense(), dense)
        assert (csr.indices.dtype, csr.shape, csr.size) == (ms.int32, dense.shape, expected.nnz)
    rows = ops.csr2coo(csr.indptr, csr.size)
    assert_array_equal(rows, expected.tocoo().row)
    assert_array_equal(ops.coo2csr(rows, len(dense)), expected.indptr)


def sparse_product(x, dense, *adjoints):
    return nn.SparseTensorDenseMatmul(*adjoints)(*x.to_tuple(), dense)


# Each is written for a sparse matrix `x`, and for the dense one, `a`.
b, c, d, e, present = map(Tensor, (B, C, D, E, A != 0))
CSR_CASES = {
    "mm": (lambda x: x.mm(d), lambda a: a @ d),
    "sparse mm": (lambda x: x.mm(c.to_csr()), lambda a: a @ c),
    "mm of transposes": (lambda x: ops.csr_mm(x, b.to_csr(), True), lambda a: a.T @ b),
    "mm of an adjoint": (lambda x: ops.csr_mm(x, e, adjoint_b=True), lambda a: a @ e.T),
    "mv": (lambda x: ops.csr_mv(x, d[:, :1]), lambda a: a @ d[:, :1]),
    "add": (lambda x: ops.csr_add(x, b.to_csr(), Tensor(2), Tensor(3)), lambda a: 2 * a + 3 * b),
    "sub": (lambda x: x - b.to_csr(), lambda a: a - b),
    "mul": (lambda x: ops.csr_mul(x, e[0]), lambda a: a * e[0]),
    "div": (lambda x: x / e[:, :1], lambda a: a / e[:, :1]),
    "row sums": (lambda x: x.sum(1), lambda a: a.sum(1, True)),
    "column sums": (lambda x: ops.csr_reduce_sum(x, -2), lambda a: a.sum(0, True)),
    "cos": (ops.csr_cos, lambda a: a.cos() * present),
}
COO_CASES = {
    "add": (lambda x: x + b.to_coo(), lambda a: a + b),
    "dense add": (lambda x: ops.SparseTensorDenseAdd()(*x.to_tuple(), e), lambda a: a + e),
    "dense sub": (lambda x: e - x, lambda a: e - a),
    "dense mul": (lambda x: e * x, lambda a: e * a),
    "concat": (lambda x: ops.coo_concat([b.to_coo(), x], -1), lambda a: ops.cat([b, a], 1)),
    "product": (lambda x: sparse_product(x, d), lambda a: a @ d),
    "adjoints": (lambda x: sparse_product(x, e.T, True, True), lambda a: a.T @ e),
    "layer": (nn.SparseToDense(), lambda a: a),
    "abs": (lambda x: ops.coo_neg(x.abs()), lambda a: -a.abs()),
    "slice": (
        lambda x: COOTensor(*ops.SparseSlice()(*x.to_tuple(), Tensor([2, 1]), Tensor([2, 9]))),
        lambda a: a[2:4, 1:],
    ),
}


@pytest.mark.parametrize(
    ("convert", "sparse", "dense"),
    [pytest.param("to_csr", *case, id=f"csr {name}") for name, case in CSR_CASES.items()]
    + [pytest.param("to_coo", *case, id=f"coo {name}") for name, case in COO_CASES.items()],
)
def test_values_and_gradients_are_those_of_the_dense_tensor(convert, sparse, dense):
    x = getattr(Tensor(A), convert)()
    assert_allclose(dense_of(sparse(x)), dense(Tensor(A)), atol=1e-12)
    slope = ms.grad(lambda x: dense_of(sparse(x)).sin())(x)
    assert type(slope) is type(x)
    expected = ms.grad(lambda a: dense(a).sin())(Tensor(A)) * present
    assert_allclose(slope.to_dense(), expected, atol=1e-12)


def test_softmax_leaves_out_absent_values():
    x = Tensor(A * 1000).to_csr()
    rows = A.any(1)
    expected = scipy.special.softmax(np.where(A != 0, A * 1000, -np.inf)[rows], 1)
    assert_allclose(ops.csr_softmax(x, ms.float64).to_dense().asnumpy()[rows], expected)


def test_repeated_positions_add_up():
    x = COOTensor(*REPEATS)
    assert x.to_dense()[2, 1] == x.to_csr().to_dense()[2, 1] == 5
    assert x.coalesce().indices.tolist() == [[0, 3], [2, 1]]
    assert x.coalesce().values.tolist() == [2, 5]
    columns, values, _ = ops.Coalesce()(x.indices.T, x.values, Tensor(x.shape))
    assert (columns.tolist(), values.tolist()) == ([[0, 2], [3, 1]], [2, 5])
    assert ops.SparseToDense()(*REPEATS)[0, 3] == 2


def test_small_sums_are_dropped():
    x, y = Tensor([[1.0, 0.1, 3.0]]).to_coo(), Tensor([[-0.9, 0.0, 1.0]]).to_coo()
    assert_allclose(ops.coo_add(x, y, Tensor(0.5)).to_dense(), [[0, 0.1, 4]])


def test_a_huge_shape_needs_no_memory():
    x = COOTensor(Tensor([[2**40, 5], [1, 2**40]]), Tensor([1.0, 2.0]), (2**41, 2**41))
    assert (x + x).values.tolist() == [4, 2]


def test_rows_and_blocks():
    x = RowTensor(Tensor([2, 0, 2]), Tensor(D[:3]), (4, 3))
    assert_allclose(ops.row_tensor_add(x, x).to_dense() / 2, [D[1], [0] * 3, D[0] + D[2], [0] * 3])
    blocks = CSRTensor(Tensor([0, 0, 1]), Tensor([1]), Tensor(D[:1]), (2, 2, 3))
    assert_array_equal(blocks.to_dense()[1, 1], D[0])
    read = ops.csr_gather(blocks.indptr, blocks.indices, blocks.to_dense(), (2, 2))
    assert_array_equal(read, D[:1])
    means = ops.sparse_segment_mean(d, Tensor([0, 3, 1]), Tensor([0, 0, 2]))
    assert_allclose(means, [(D[0] + D[3]) / 2, [0] * 3, D[1]])


ONE = Tensor([1.0])


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: COOTensor(Tensor([[0.0, 1.0]]), ONE, (2, 2)), TypeError, "an integer"),
        (lambda: COOTensor(Tensor([[0, 1, 1]]), ONE, (2, 2)), ValueError, "entries, 2"),
        (lambda: COOTensor(Tensor([[0, 1]]), ONE, (2, -1)), ValueError, "0 or more"),
        (lambda: COOTensor(*REPEATS[:2], (3, 3)).to_dense().asnumpy(), IndexError, "3"),
        (lambda: CSRTensor(Tensor([0, 2, 1]), Tensor([0]), ONE, (2, 2)), ValueError, "rises"),
        (lambda: b.to_csr().mm(e), ValueError, "4, columns"),
        (lambda: b.to_csr().mm(b.to_csr()), ValueError, "cannot be multiplied"),
        (lambda: b.to_csr() + c.to_csr(), ValueError, "second shape"),
        (lambda: b.to_csr() * d, ValueError, "broadcasts"),
        (lambda: ops.csr_abs(b.to_coo()), TypeError, "takes a CSRTensor"),
        (lambda: ONE.to_csr(), ValueError, "needs a matrix"),
    ],
)
def test_mistakes_are_explained(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()
