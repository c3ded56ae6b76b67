"""The mathematical functions against MindSpore: dtypes, shapes, values and gradients."""

import json

import pytest
from test_ops_crosscheck import PROGRAM, agree

pytestmark = pytest.mark.crosscheck

UNARY = """acos asin asinh atan atanh cosh sinh tan erfc erfinv exp2 sinc frac deg2rad rad2deg inv
    digamma lgamma"""
BINARY = """atan2 hypot fmod logaddexp logaddexp2 xdivy copysign fmax fmin truncate_mod dist kron
    inner cdist cosine_similarity batch_dot cross subtract true_divide vecdot"""
SMOOTH = [
    *(f"ops.{name}(m.tanh())" for name in UNARY.split()),
    *(f"ops.{name}(m, m.T.cos())" for name in BINARY.split()),
    *(f"ops.{name}(m.abs() + 1.5)" for name in ("acosh", "log2", "log10")),
    *(f"ops.norm(m, {order}, 1, True)" for order in (None, 1, 2, 3, -1, 0.5, "np.inf", "-np.inf")),
    *(f"ops.norm(m, {order})" for order in (None, 1, -1, "'fro'", "np.inf", "-np.inf")),
    *"""
ops.LpNorm([0], 3, True)(m); ops.pdist(m); ops.renorm(m, 2, 1, 1.0); ops.logit(m.sigmoid(), 0.3)
ops.addmm(m, m, m, beta=2, alpha=3); ops.baddbmm(m, m[None], m[None], 2, 3); ops.addr(m, m[0], m[1])
ops.dot(m, x); ops.tensor_dot(m, x, ((0,), (1,))); ops.trace(m); ops.matrix_power(m[None], 3)
ops.lerp(m, m.T, 0.7); ops.addcmul(m, m, m.T, 2); ops.AddN()((m, m.T)); ops.cov(m); ops.trapz(m)
ops.ArgMaxWithValue(1)(m)[1]; ops.std_mean(m, 1, 1)[0]; ops.nansum(m, 0); ops.diff(m, 2, 0)
ops.RealDiv()(m, m.T); ops.SquaredDifference()(m, m.T); ops.xlogy(m, m.abs()); ops.vander(m[0])
ops.mvlgamma(m.abs() + 2, 2); ops.polygamma(Tensor(2), m.abs()); ops.matrix_norm(m, 1)
""".strip()
    .replace("\n", "; ")
    .split("; "),
]
OTHERS = """
ops.RealDiv()(i, 2); ops.Mod()(i, 3); ops.FloorMod()(i, 3); ops.FloorDiv()(i, 2); ops.inv(i)
ops.TruncateDiv()(i, 2); ops.gcd(i, j); ops.lcm(i, j); ops.invert(i); ops.LeftShift()(i, j)
ops.bitwise_right_shift(i, j); ops.count_nonzero(j, 1); j.count_nonzero(); ops.nansum(i); i.trace()
ops.Argmax()(x); ops.Argmin(1, ms.int64)(x); ops.ArgMinWithValue(-1, True)(x); x.argmax_with_value()
ops.ReduceStd(1)(x); ops.ReduceSum()(x, Tensor([0, 2])); ops.reduce_max(x, 1); ops.aminmax(x)
ops.isclose(m, m.T, 0.5); ops.approximate_equal(m, m.T, 1.0); ops.heaviside(j, i); ops.signbit(m)
ops.LogicalAnd()(b, ~b); ops.EqualCount()(i[0], j[0]); ops.SquareSumAll()(m, m); ops.eps(v.half())
ops.norm(i); ops.norm(v.half()); ops.float_power(v, 2); ops.ldexp(v, j[0, 0]); ops.nanmean(x, 1)
ops.amax(m, 1, initial=0, where=m > -1); ops.min(m, 0, initial=0); m.ptp(0); m.mT; v.allclose(v)
ops.kron(i, j); ops.outer(i[0], j[0]); ops.copysign(i, -1); ops.atan2(i, j); ops.pows(v, 2)
ops.view_as_real(ops.polar(v.abs(), v)); ops.angle(ops.Complex()(v, v.cos())); ops.var_mean(x)
ops.DivNoNan()(m, m.floor()); ops.MulNoNan()(m, m.floor()); ops.nan_to_num(m.log(), 1.0)
"""


def test_the_mathematics_match(in_mindspore, in_sorus):
    gradients = [f"ms.grad(lambda m: ({expression}).square())(m)" for expression in SMOOTH]
    expressions = SMOOTH + gradients + OTHERS.strip().replace("\n", "; ").split("; ")
    ours, theirs = (
        json.loads(run(PROGRAM, *expressions).splitlines()[-1]) for run in (in_sorus, in_mindspore)
    )
    assert sum(rows[0][1] is None for rows in theirs.values()) < len(expressions) / 10
    different = [f"{e}\n {ours[e]}\n {theirs[e]}" for e in ours if not agree(ours[e], theirs[e])]
    assert not different, "\n".join(different)
