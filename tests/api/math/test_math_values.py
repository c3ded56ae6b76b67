"""Each case is an expression in Sorus and the same in NumPy, on the same seeded arrays."""

import numpy as np
import pytest
import scipy.spatial.distance
import scipy.special

import sorus as ms
from sorus import Tensor, ops

RNG = np.random.default_rng(0)
SHAPES = {"x": (2, 3, 4), "y": (2, 4, 5), "m": (3, 4), "n": (3, 4), "s": (3, 3), "v": (4,)}
FLOATS = {name: RNG.normal(size=shape) for name, shape in SHAPES.items()}
ARRAYS = FLOATS | {
    "i": np.array([7, -7, 0, 12], np.int32),
    "odd": np.array([np.nan, np.inf, -np.inf, -0.0, 1.5]),
}
NAMES = {"ms": ms, "ops": ops, "Tensor": Tensor, "np": np, "inf": np.inf, "sp": scipy.special}
NAMES |= {"norm": np.linalg.norm, "distance": scipy.spatial.distance}

SMOOTH = """
ops.subtract(m, n, alpha=2) => m - 2 * n
ops.addn([m, n, m]) => 2 * m + n
ops.addcmul(m, n, v, 2) + m.addcdiv(n, v, value=3) => 2 * m + 2 * n * v + 3 * n / v
ops.lerp(m, n, v) + m.lerp(n, 0.75) => 2 * m + (n - m) * (v + 0.75)
ops.ldexp(m, v) => m * 2**v
ops.float_power(m.abs(), v) => abs(m) ** v
ops.frac(m * 3) => np.modf(m * 3)[0]
ops.copysign(m, v) => np.copysign(m, v)
ops.xdivy(m, v) + ops.xlogy(m, v.abs()) + ops.inv(m) => m / v + m * np.log(abs(v)) + 1 / m
ops.DivNoNan()(m, v) + ops.MulNoNan()(m, v) => m / v + m * v
ops.SquaredDifference()(m, v) => (m - v) ** 2
ops.logaddexp(m, v) + m.logaddexp(m) => np.logaddexp(m, v) + m + np.log(2)
ops.logaddexp2(m, v) + ops.exp2(m) => np.logaddexp2(m, v) + 2**m
ops.logit(m.sigmoid(), 0.3) => sp.logit(sp.expit(m).clip(0.3, 0.7))
ops.sinc(m) + (m / 50).sinc() + (m - m).sinc() => np.sinc(m) + np.sinc(m / 50) + 1
ops.deg2rad(m) + m.rad2deg() => np.deg2rad(m) + np.rad2deg(m)
ops.polygamma(Tensor([0, 1, 2, 3]), m.abs() + 1) => sp.polygamma([0, 1, 2, 3], abs(m) + 1)
ops.mvlgamma(m.abs() + 2, 3) => sp.multigammaln(abs(m) + 2, 3)
ops.angle(ops.Complex()(m, v)) => np.arctan2(v, m)
ops.view_as_real(ops.polar(m, n)) => np.stack([m * np.cos(n), m * np.sin(n)], -1)
ops.Complex()(m, v).tan().sinh().log2().real() => np.log2(np.sinh(np.tan(m + 1j * v))).real
ops.Complex()(m, v).cosh().log10().imag() => np.log10(np.cosh(m + 1j * v)).imag
ops.fmax(m, v) - 2 * m.fmin(v) => np.fmax(m, v) - 2 * np.fmin(m, v)
m.where(n > 0, v) => np.where(n > 0, m, v)
ops.amax(m, 1, initial=0.2, where=n > 0) => m.max(1, initial=0.2, where=n > 0)
m.min(axis=0, initial=0.2, where=n > 0) => m.min(0, initial=0.2, where=n > 0)
ops.max(m, 1, True, initial=1)[0] => m.max(1, keepdims=True, initial=1)
m.max(1, keepdims=True) - m.min(1, keepdims=True) => np.ptp(m, 1, keepdims=True)
ops.stack(x.aminmax(axis=1)) + x.ptp(1) => np.stack([x.min(1), x.max(1)]) + np.ptp(x, 1)
ops.stack(ops.std_mean(x, (0, 2), 1)) => np.stack([x.std((0, 2), ddof=1), x.mean((0, 2))])
ops.stack(ops.ReduceStd(1)(x)) => np.stack([x.std(1, ddof=1), x.mean(1)])
x.var(dim=1) + x.std(dim=1, correction=0) => x.var(1, ddof=1) + x.std(1)
ops.ArgMinWithValue(-1, True)(x)[1] => x.min(-1, keepdims=True)
ops.reduce_sum(x, axis=1) + ops.reduce_mean(x) => x.sum(1) + x.mean()
ops.ReduceSum(skip_mode=True)(x, ()) => x
ops.cov(m) + v.cov(correction=0) => np.cov(m) + v.var()
ops.cov(m, fweights=i.abs(), aweights=v.abs()) => np.cov(m, fweights=abs(i), aweights=abs(v))
ops.diff(m, 2, 0, prepend=n) => np.diff(m, 2, 0, prepend=n)
ops.trapz(m, v) => ((m[:, 1:] + m[:, :-1]) * np.diff(v)).sum(1) / 2
ops.trapz(m, dx=2, dim=0) => m[0] + 2 * m[1] + m[2]
ops.dot(x, y) => np.tensordot(x, y, (-1, -2))
x.dot(v) + v.dot(v) => x @ v + v @ v
ops.inner(x, m) => np.inner(x, m)
ops.tensor_dot(x, y, ((0, 2), (0, 1))) => np.tensordot(x, y, ((0, 2), (0, 1)))
ops.tensor_dot(x, m, 2) => np.tensordot(x, m, 2)
ops.tensor_dot(v, m, 0) => np.tensordot(v, m, 0)
ops.batch_dot(x, y) => x @ y
ops.batch_dot(x, x, 1) => x.swapaxes(1, 2) @ x
ops.batch_dot(m, n) => (m * n).sum(1, keepdims=True)
ops.outer(v, s[0]) + m.t().mm(s) => np.outer(v, s[0]) + m.T @ s
ops.addmm(v, s, m, beta=2, alpha=3) => 2 * v + 3 * s @ m
ops.addmv(s[0], m, v, alpha=2) + ops.vecdot(m, n) => s[0] + 2 * m @ v + (m * n).sum(1)
ops.addr(m, s[0], v, beta=2) => 2 * m + np.outer(s[0], v)
ops.baddbmm(y[0, 0], x, y, 2, 3) => 2 * y[0, 0] + 3 * x @ y
ops.addbmm(y[0, 0], x, y) => y[0, 0] + (x @ y).sum(0)
ops.kron(m, y) => np.kron(m, y)
ops.cross(m, n) => np.cross(m, n, axis=0)
ops.trace(m) + x.trace(-1, 2, 1) => m.trace() + x.trace(-1, 2, 1)
x.mT + x.mH + m.H => 2 * x.swapaxes(1, 2) + m.T
ops.matrix_power(s, 5) + s.matrix_power(0) => np.linalg.matrix_power(s, 5) + np.eye(3)
ops.vander(v, 3) => np.vander(v, 3)
ops.norm(x) + m.norm("fro") + v.norm(3) + v.norm(-1) => norm(x) + norm(m) + norm(v, 3) + norm(v, -1)
ops.norm(x, 0.5, 1, True) => norm(x, 0.5, 1, True)
ops.norm(x, inf, -1) + x.norm(-inf, 2) + x.norm(0, 2) => abs(x).max(2) + abs(x).min(2) + 4
ops.norm(x, 1, (2, 0)) + x.norm(-inf, (0, 2)) => norm(x, 1, (2, 0)) + norm(x, -np.inf, (0, 2))
ops.matrix_norm(x, inf, keepdims=True) => norm(x, np.inf, (1, 2), True)
ops.norm(x, 1, p=3, keep_dims=True) => norm(x, 3, 1, True)
ops.norm(x, axis=(0, 1), p=1) + ops.LpNorm([0, 1], 1)(x) => 2 * abs(x).sum((0, 1))
ops.dist(m, v, 1) => abs(m - v).sum()
ops.cdist(x, m, 3.0) => np.stack([distance.cdist(rows, m, "minkowski", p=3) for rows in x])
ops.pdist(m) => distance.pdist(m)
ops.cosine_similarity(m, v) => m @ v / norm(m, axis=1) / norm(v)
ops.renorm(m, 2, 1, 1.5) => m * np.minimum(1.5 / norm(m, axis=0), 1)
(m * 1).mul_(n).add_(v, alpha=2).tanh_() => np.tanh(m * n + 2 * v)
ops.Einsum("ij,j")((m, v)) => m @ v
ops.einsum(x, [..., 1], v, [1], [1, ...]) => np.einsum(x, [..., 1], v, [1], [1, ...])
"""
EQUATIONS = {
    "bij,bjk->kbi": "x, y", "...j,...jk": "m[:2], y", "...ij, j": "x, v", "ii": "s", "ii->i": "s",
    "iji->ji": "x[:, :, :2]", "iii": "x[:, :2, :2]", "ji": "m", "ij,ij,j->": "m, n, v",
    "i,jk->kij": "v, s", "ab,cd,bc,Ad": "s, m, s, n", "ij,ij->i": "m, n[:1, :1]", ",i": "v[0], v",
    "ij,kj->ik": "m[:, :0], n[:, :0]", "i...,...->...": "x, v",
}  # fmt: skip
SMOOTH += "".join(
    f"ops.einsum({e!r}, {x}) => np.einsum({e!r}, {x})\n" for e, x in EQUATIONS.items()
)

EXACT = """
ops.RealDiv()(i, 2) => np.int32([3, -3, 0, 6])
ops.RealDiv()(i, 2.0) => np.float32(i / 2)
ops.Mod()(i, 4) * 10 + ops.FloorMod()(i, 4) => np.fmod(i, 4) * 10 + i % 4
ops.lcm(i, i * 0 + 8) + (i * 0).lcm(i) => np.lcm(i, 8)
ops.invert(i) => ~i
i.astype(ms.uint64).bitwise_not() => ~i.astype(np.uint64)
ops.population_count(i) => np.uint8([3, 30, 0, 2])
ops.bitwise_right_shift(i, 40) + ops.bitwise_left_shift(i, 32) => np.int32([0, -1, 0, 0])
ops.round(i * 5, decimals=-1) => np.round(i * 5, -1)
m.round(2) => m.round(2)
odd.round(300) => odd
ops.nan_to_num(odd.float()) => np.nan_to_num(np.float32(odd))
ops.NanToNum(1, 2, 3)(odd) => np.nan_to_num(odd, nan=1, posinf=2, neginf=3)
ops.stack([odd.signbit(), odd.isposinf()]) => np.stack([np.signbit(odd), np.isposinf(odd)])
ops.isclose(odd[:, None], odd, equal_nan=True) => np.eye(5, dtype=bool)
ops.isclose(i, i + 1, rtol=0.13) => np.isclose(i, i + 1, rtol=0.13)
ops.logaddexp(odd[:3, None], odd[:3]) => np.logaddexp(odd[:3, None], odd[:3])
ops.fmax(odd[:, None], odd) => np.fmax(odd[:, None], odd)
ops.xlogy(0, odd) => sp.xlogy(0, np.nan_to_num(odd, nan=np.nan, neginf=0))
ops.xdivy(0, odd) + ops.MulNoNan()(odd, 0) + ops.DivNoNan()(odd, 0) => np.zeros(5)
ops.Complex()(odd, odd.flip([0])).real() => odd
ops.heaviside(i, i + 5) => np.int32([1, 0, 5, 1])
odd[[0, 3, 4]].nansum() + odd[[0, 3, 4]].nanmean() => np.float64(2.25)
ops.nansum(i) + ops.count_nonzero(i) + ops.trace(i[None]) => np.int32(22)
ops.stack(odd[[0, 3, 4]].aminmax() + odd[:1].aminmax()) => [0, 1.5, np.nan, np.nan]
ops.ReduceMax()(m, i[:0]) + ops.ReduceMax()(m, i[2]) => m.max() + m.max(0)
ops.ldexp(Tensor([0, 2.0**-140]), Tensor([5000, 260])) => np.float32([0, 2.0**120])
ops.diff(i > 0) => np.diff(i > 0)
ops.Argmax()(m) => m.argmax(-1).astype(np.int32)
ops.ArgMaxWithValue()(m)[0] + ops.Argmin(0, ms.int64)(m) => m.argmax(0) + m.argmin(0)
ops.EqualCount()(i, i.abs()) => np.int32([3])
ops.eps(v.half()) => np.full(4, np.finfo(np.float16).eps)
ops.amax(m[:0], 0, initial=2) => np.full(4, 2.0)
ops.norm(m[:0], inf, 0) + ops.norm(m[:0], dim=0) => np.zeros(4)
ops.norm(Tensor([300, 400], ms.float16)) => np.float16(500)
ops.norm(Tensor([3j, 4])) => np.float64(5)
ops.addmm(odd[:1], s, s, beta=0) - s @ s => np.zeros((3, 3))
ms.grad(lambda v: v.norm() + v.norm(0.5) + v.norm(3) + ops.hypot(v, v).sum())(v * 0) => np.zeros(4)
ms.grad(ms.grad(lambda a: a.logaddexp(0)))(v * 0) => np.full(4, 0.25)
"""


def cases(table):
    rows = [line.split(" => ") for line in table.strip().splitlines()]
    return pytest.mark.parametrize(("ours", "theirs"), rows, ids=[row[0] for row in rows])


def evaluated(expression, **changed):
    return eval(expression, NAMES | {name: Tensor(a) for name, a in ARRAYS.items()} | changed)


@cases(SMOOTH)
def test_values_and_gradients(ours, theirs):
    expected = eval(theirs, NAMES | ARRAYS)
    actual = evaluated(ours).asnumpy()
    np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-13)
    assert (actual.shape, actual.dtype) == (np.shape(expected), np.float64)
    singles = {name: Tensor(array, ms.float32) for name, array in FLOATS.items()}
    assert evaluated(ours, **singles).dtype is ms.float32 or "float_power" in ours

    rng = np.random.default_rng(1)
    weights = Tensor(rng.normal(size=actual.shape))
    directions = {name: Tensor(rng.normal(size=shape)) for name, shape in SHAPES.items()}

    def along(step):
        moved = {name: Tensor(FLOATS[name]) + d * step for name, d in directions.items()}
        return (evaluated(ours, **moved) * weights).sum()

    difference = (along(1e-6) - along(-1e-6)).item() / 2e-6
    assert ms.grad(along)(Tensor(0, ms.float64)).item() == pytest.approx(difference, 1e-5, 1e-6)


@cases(EXACT)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, for NaN
def test_exact_results(ours, theirs):
    expected = np.asarray(eval(theirs, NAMES | ARRAYS))
    np.testing.assert_array_equal(evaluated(ours).asnumpy(), expected, strict=True)


TAILS = np.concatenate([np.logspace(-30, 0, 40), 1 - np.logspace(-15, -1, 40), [0, 2, np.nan]])
WIDE = np.concatenate([np.logspace(-6, 12, 50), 0.3 - np.arange(1, 30) ** 2, [np.inf, np.nan]])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-12)])
@pytest.mark.parametrize(
    ("function", "reference", "points"),
    [
        (ops.erfinv, scipy.special.erfinv, np.concatenate([TAILS, -TAILS])),
        (ops.digamma, scipy.special.digamma, np.append(WIDE, [0, -2])),
        (lambda q: ops.zeta(2, q), lambda q: scipy.special.zeta(2, q), np.append(WIDE, [0, -2])),
        (lambda q: ops.zeta(5, q), lambda q: scipy.special.zeta(5, q), WIDE[:30]),
        (lambda s: ops.zeta(s, 1), lambda s: scipy.special.zeta(s, 1), WIDE[:50]),
    ],
)
def test_special_functions_are_accurate_throughout(function, reference, points, dtype, tolerance):
    points = points.astype(dtype)
    expected = reference(points.astype(np.float64))
    np.testing.assert_allclose(function(Tensor(points)).asnumpy(), expected, rtol=tolerance)


@pytest.mark.parametrize(
    ("expression", "exception", "message"),
    [
        ("ops.einsum('ij,jk', m, n)", ValueError, "'j' has the sizes 4 and 3"),
        ("ops.einsum('ii', m[:1])", ValueError, "'i' has the sizes 1 and 4"),
        ("ops.einsum('ij,j', m)", ValueError, "2 terms"),
        ("ops.einsum('i', m)", ValueError, "does not fit"),
        ("ops.einsum('i1', m)", ValueError, "no term"),
        ("ops.einsum('ij->k', m)", ValueError, "'k'"),
        ("ops.einsum(m, m)", TypeError, "equation comes first"),
        ("ops.norm(m, 3)", ValueError, "'fro'"),
        ("ops.norm(x, dim=(0, -3))", ValueError, "repeat"),
        ("ops.norm(m, keepdims=True)", TypeError, "'keepdims'"),
        ("ops.dot(m, n)", ValueError, r"\(3, 4\) and \(3, 4\)"),
        ("ops.batch_dot(x, y, 0)", ValueError, "batch"),
        ("ops.tensor_dot(m, n, 3)", ValueError, "2 or less"),
        ("ops.mm(x, y)", ValueError, "2 and 2 axes"),
        ("ops.cross(v, v)", ValueError, "size 3"),
        ("ops.cdist(m, s)", ValueError, "one length"),
        ("ops.addn([m, v])", ValueError, "one shape"),
        ("ops.addn(m)", TypeError, "list or tuple"),
        ("ops.amax(m, where=n > 0)", ValueError, "initial"),
        ("ops.amax([1], initial=0)", TypeError, "Tensor"),
        ("ops.invert(m)", TypeError, "float64"),
        ("ops.nextafter(v.half(), v.half())", TypeError, "float16"),
        ("ops.polygamma(v, v)", TypeError, "integers"),
        ("ms.grad(ops.zeta)(v, v)", RuntimeError, "exponent"),
        ("ops.CheckNumerics()(odd)", RuntimeError, "NaN"),
        ("v.add_(m)", ValueError, r"shape \(3, 4\)"),
        ("i.div_(2)", TypeError, "float32 result"),
    ],
)
def test_bad_input_is_explained(expression, exception, message):
    with pytest.raises(exception, match=f"(?s){message}.*Fix: "):
        evaluated(expression)


def test_methods_in_place_write_through_views_and_into_parameters():
    x = ops.ones((2, 2))
    assert x.clamp_(max=0.5) is x
    x[0].fill_(3).sub_(1)
    x[:, 1].zero_()
    assert x.tolist() == [[2, 0], [0.5, 0]]
    weight = ms.Parameter(ops.ones((2, 2)))
    ops.AssignAdd()(weight.copy_(x).mul_(2), x)
    assert weight.tolist() == [[6, 0], [1.5, 0]]


def test_einsum_multiplies_the_cheapest_pair_first():
    column, calls = ops.ones((300, 1)), []
    ms._core.observe(lambda: ops.einsum("ia,ja,jb->ib", column, column, column), calls.append)
    assert max(x.size for call in calls for x in call.outputs) == 300
