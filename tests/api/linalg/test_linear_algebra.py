"""Linear algebra against NumPy and SciPy, and its derivatives against differences."""

import numpy as np
import pytest
import scipy.linalg as sl
from linalg_checks import assert_close, check_gradients, parts, random
from sorus.scipy import linalg

import sorus as ms
from sorus import Tensor, nn, ops

SQUARE, TALL, WIDE = (3, 3), (4, 2), (2, 4)


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def definite(x):
    return x @ adjoint(x) + (Tensor(np.eye(3)) if isinstance(x, Tensor) else np.eye(3))


def projectors(v):
    """Forget the sign or phase of each column."""
    return v[..., :, None, :] * v.conj()[..., None, :, :]


def svd_terms(s, u, v):
    count = s.shape[-1]
    rests = [basis[..., count:] @ adjoint(basis[..., count:]) for basis in (u, v)]
    return s, u[..., :, None, :count] * v.conj()[..., None, :, :count], *rests


def numpy_svd(a, is_full):
    u, s, vh = np.linalg.svd(a, is_full)
    return svd_terms(s, u, adjoint(vh))


def eigen_terms(w, v):
    return w, projectors(v)


def numpy_eig(a):
    w, v = np.linalg.eig(a)
    order = np.lexsort((w.imag, abs(w)))
    return eigen_terms(w[order], v[:, order])


def lapack_q(a):
    return np.linalg.qr(a, "complete")[0]


def lapack_lu(a):
    return sl.get_lapack_funcs("getrf", (a,))(a)[:2]


def on(shapes, name, ours, theirs):
    return [pytest.param(ours, theirs, [shape], id=f"{name}{shape}") for shape in shapes]


def square(name, ours, theirs):
    return on([SQUARE], name, ours, theirs)


def any_shape(name, ours, theirs):
    return on([SQUARE, TALL, WIDE], name, ours, theirs)


def system(name, ours, theirs, shapes=(SQUARE, (3, 2))):
    return [pytest.param(ours, theirs, shapes, id=name)]


CASES = [
    *square("inverse", ops.MatrixInverse(True), lambda a: adjoint(np.linalg.inv(a))),
    *square("det", nn.MatDet(), np.linalg.det),
    *square("slogdet", ops.slogdet, np.linalg.slogdet),
    *square("logdet", lambda a: definite(a).logdet(), lambda a: np.log(sl.det(definite(a)))),
    *square("power", lambda a: a.matrix_power(-2), lambda a: np.linalg.matrix_power(a, -2)),
    *square("exp", ops.matrix_exp, sl.expm),
    *square("log", lambda a: ops.MatrixLogarithm()(definite(a)), lambda a: sl.logm(definite(a))),
    *square("cholesky", lambda a: definite(a).cholesky(True), lambda a: sl.cholesky(definite(a))),
    *square("cholesky_inverse", ops.cholesky_inverse, lambda a: sl.cho_solve((a, 1), np.eye(3))),
    *square("eig", lambda a: eigen_terms(*ops.eig(a)), numpy_eig),
    *square(
        "eigh",
        lambda a: eigen_terms(*ops.Eigh()(definite(a))),
        lambda a: eigen_terms(*np.linalg.eigh(definite(a))),
    ),
    *square(
        "hermitian pinv",
        lambda a: ops.pinv(a, hermitian=True),
        lambda a: np.linalg.pinv(a, hermitian=True),
    ),
    *any_shape("svd", lambda a: svd_terms(*a.svd(True)), lambda a: numpy_svd(a, True)),
    *on([TALL], "thin svd", lambda a: svd_terms(*a.svd()), lambda a: numpy_svd(a, False)),
    *on(
        [WIDE],
        "norms",
        lambda a: [ops.matrix_norm(a, order, (-1, -2), True) for order in (2, -2, "nuc")],
        lambda a: [np.linalg.norm(a, order, keepdims=True) for order in (2, -2, "nuc")],
    ),
    *square(
        "cond",
        lambda a: [ops.cond(a, order) for order in (None, -2, 1, "fro")],
        lambda a: [np.linalg.cond(a, order) for order in (None, -2, 1, "fro")],
    ),
    *any_shape("pinv", ops.pinv, np.linalg.pinv),
    *any_shape("qr", ops.qr, np.linalg.qr),
    *on([TALL], "complete qr", lambda a: a.qr(False), lambda a: np.linalg.qr(a, "complete")),
    *any_shape("geqrf", ops.geqrf, lambda a: sl.qr(a, mode="raw")[0]),
    *on([TALL], "orgqr", lambda a: ops.orgqr(*a.geqrf()), lambda a: np.linalg.qr(a)[0]),
    *any_shape("lu", linalg.lu, sl.lu),
    *square("lu_factor", linalg.lu_factor, lapack_lu),
    *system(
        "solve",
        lambda a, b: ops.matrix_solve(a, b, True),
        lambda a, b: np.linalg.solve(adjoint(a), b),
    ),
    *system(
        "triangle",
        lambda a, b: (
            ops.MatrixTriangularSolve(False, True)(a, b),
            b.triangular_solve(a, False, True, True)[0],
            linalg.solve_triangular(a, b[..., 0], "C", True),
        ),
        lambda a, b: (
            sl.solve_triangular(a, b, "C"),
            sl.solve_triangular(a, b, "T", True, True),
            sl.solve_triangular(a, b[:, 0], "C", True),
        ),
    ),
    *system(
        "cho_solve",
        lambda a, b: linalg.cho_solve(linalg.cho_factor(definite(a)), b),
        lambda a, b: np.linalg.solve(definite(a), b),
    ),
    *system(
        "lu_solve",
        lambda a, b: [linalg.lu_solve(linalg.lu_factor(a), b, trans) for trans in range(3)],
        lambda a, b: [sl.lu_solve(sl.lu_factor(a), b, trans) for trans in range(3)],
    ),
    *system(
        "ormqr",
        lambda a, b: (ops.ormqr(*a.geqrf(), b), ops.ormqr(*a.geqrf(), b, False, True)),
        lambda a, b: (lapack_q(a) @ b, b @ adjoint(lapack_q(a))),
        (TALL, (4, 4)),
    ),
    *system("lstsq", ops.lstsq, lambda a, b: sl.lstsq(a, b)[0], (WIDE, (2, 3))),
    *system("gelsd", lambda a, b: linalg.lstsq(a, b, driver="gelsd"), sl.lstsq, (TALL, (4, 3))),
    *system(
        "ridge",
        lambda a, b: ops.MatrixSolveLs()(a, b, Tensor(0.5, ms.float64)),
        lambda a, b: np.linalg.solve(adjoint(a) @ a + np.eye(2) / 2, adjoint(a) @ b),
        (TALL, (4, 3)),
    ),
    *system(
        "generalized eigh",
        lambda a, b: [
            x
            for kind in (1, 2, 3)
            for x in eigen_terms(*linalg.eigh(a, definite(b), False, eigvals=(1, 2), type=kind))
        ],
        lambda a, b: [
            x
            for kind in (1, 2, 3)
            for x in eigen_terms(
                *sl.eigh(a, definite(b), lower=False, subset_by_index=(1, 2), type=kind)
            )
        ],
        (SQUARE, SQUARE),
    ),
]


@pytest.mark.parametrize(("ours", "theirs", "shapes"), CASES)
@pytest.mark.parametrize("is_complex", [False, True], ids=["real", "complex"])
def test_values_and_gradients(ours, theirs, shapes, is_complex):
    rng = np.random.default_rng(0)
    batches = [random(rng, (2, *shape), is_complex) for shape in shapes]
    examples = [parts(theirs(*example)) for example in zip(*batches, strict=True)]
    expected = [np.stack(pair) for pair in zip(*examples, strict=True)]
    assert_close(ours(*map(Tensor, batches)), expected)
    assert_close(ms.vmap(ours)(*map(Tensor, batches)), expected)
    check_gradients(ours, *(batch[0] for batch in batches))


@pytest.mark.parametrize(("ours", "theirs", "shapes"), CASES)
def test_an_empty_batch(ours, theirs, shapes):
    inputs = [ops.zeros((0, *shape)) for shape in shapes]
    assert all(len(x) == 0 for x in parts(ours(*inputs)))
    assert ms.grad(lambda *x: parts(ours(*x))[-1])(*inputs).shape == inputs[0].shape


def test_empty_matrices():
    nothing, flat = ops.zeros((0, 0)), ops.zeros((0, 3))
    assert_close(ops.det(nothing), 1)
    assert_close(ops.svd(flat, True), (np.zeros(0), np.zeros((0, 0)), np.eye(3)))
    assert_close(ops.qr(flat.T, "complete"), (np.eye(3), np.zeros((3, 0))))
    assert_close(ops.lstsq(flat, flat), np.zeros((3, 3)))
    assert [x.shape for x in linalg.lu(flat.T)] == [(3, 3), (3, 0), (0, 0)]
    for function in (ops.inverse, ops.cholesky, ops.matrix_exp, ops.pinv):
        assert function(nothing).shape == ms.grad(function)(nothing).shape == (0, 0)


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16, ms.float32, ms.int32])
def test_dtypes(dtype):
    a = Tensor([[4, 1], [1, 3]], dtype)
    for function in (ops.inverse, ops.det, ops.cholesky, ops.pinv, ops.matrix_exp, ops.qr, ops.svd):
        for ours, exact in zip(parts(function(a)), parts(function(a.double())), strict=True):
            assert ours.dtype is (ms.float32 if dtype is ms.int32 else dtype)
            assert_close(ours.double(), exact.asnumpy(), 1e-2)
    assert ops.eigvals(a).dtype is ms.complex64


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_spoils_only_itself(bad):
    a = Tensor([[[bad, 0], [0, 1]], [[2, 0], [0, 1]]], ms.float32)
    for function in (ops.svd, ops.eig, ops.Eigh(), ops.cholesky, ops.pinv, ops.matrix_exp):
        for result in parts(function(a)):
            assert np.isnan(result[0].asnumpy()).all()
            assert np.isfinite(result[1].asnumpy()).all()


def test_one_nan_fills_an_inverse():
    assert ops.inverse(ops.diag(Tensor([np.nan, 1, 2]))).isnan().all()


def test_gradients_at_singular_matrices_and_equal_values():
    singular = Tensor([[1.0, 2], [2, 4]])
    assert_close(ms.grad(ops.det)(singular), np.array([[4, -2], [-2, 1]]), 1e-5)
    assert np.isnan(ops.MatrixLogarithm()(singular).asnumpy()).all()
    assert ms.grad(ops.logdet)(singular).isnan().all()
    for values in (lambda a: ops.svd(a)[0], lambda a: ops.Eigh()(a)[0]):
        assert_close(ms.grad(values)(ops.eye(3)), np.eye(3))
    assert_close(ms.grad(ops.pinv)(ops.eye(2)), -np.ones((2, 2)))


def test_the_tolerances_of_pinv():
    a = ops.diag(Tensor([4.0, 1]))
    assert_close(ops.pinv(a, rtol=0.5), np.diag([0.25, 0]))
    both = np.stack([np.diag([0.25, 1]), np.diag([0.25, 0])])
    assert_close(ops.pinv(a, atol=Tensor([0.5, 2])), both)
    assert_close(ops.pinv(a * 0), np.zeros((2, 2)))


def test_pivots_count_from_one_in_ops():
    a, b = (Tensor(random(np.random.default_rng(0), shape)) for shape in (SQUARE, (2, 3, 1)))
    packed, pivots = linalg.lu_factor(a)
    p, lower, upper = ops.lu_unpack(packed, pivots + 1)
    assert_close(p @ lower @ upper, a.asnumpy())
    assert_close(a @ b.lu_solve(packed, pivots + 1), b.asnumpy())
    assert_close(a[ops.Lu()(a)[1]], (lower @ upper).asnumpy())
    assert ops.lu_unpack(packed, pivots + 1, False, False) == (None, None, None)


def test_a_tridiagonal_product():
    above, main, below, x = random(np.random.default_rng(0), (4, 3))
    matrix = np.diag(above[:-1], 1) + np.diag(main) + np.diag(below[1:], -1)
    bands = [Tensor(band[None]) for band in (above, main, below)]
    assert_close(ops.TridiagonalMatMul()(*bands, Tensor(x[:, None])), matrix @ x[:, None])


@pytest.mark.parametrize(
    ("call", "kind", "pattern"),
    [
        ("ops.inverse(ops.stack([ops.eye(2), a]))", ValueError, "matrix 1: it is singular"),
        ("ops.matrix_solve(a, a)", ValueError, "singular"),
        ("ops.cholesky(a - 2)", RuntimeError, "least eigenvalue of the matrix is -2"),
        ("ops.det(a[:1])", ValueError, "square"),
        ("ops.svd(a[0])", ValueError, "two axes"),
        ("ops.qr([[1.0]])", TypeError, "must be a Tensor"),
        ("ops.qr(a, 'raw')", ValueError, "mode"),
        ("ops.lstsq(a.tile((2, 1, 1)), a.tile((3, 1, 1)))", ValueError, "broadcast"),
        ("ops.orgqr(a, ops.ones(3))", ValueError, "a scale"),
        ("ops.lu_unpack(a, Tensor([0, 1]))", ValueError, "from 1 to 2"),
        ("ops.lu_solve(a, a, a[0])", TypeError, "integer"),
        ("linalg.eigh(a, eigvals=(0, 2))", ValueError, "1 or less"),
        ("linalg.solve_triangular(a, a, 3)", ValueError, "trans"),
    ],
)
def test_mistakes(call, kind, pattern):
    with pytest.raises(kind, match=f"(?s){pattern}.*Fix: "):
        eval(call, globals(), {"a": ops.ones((2, 2))})
