"""The rarer operator classes, and the distributions, against MindSpore."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.crosscheck

# p, q, r and s are Parameters, which are compared afterwards too. t(...) is a normal tensor, u(...)
# one between 0 and 1, i(...) one of int32 and f(...) one of float32.
EXPRESSIONS = """
ops.ApplyAdagradV2(0.1)(p, q, 0.1, t(4, 3))
ops.ApplyAdagradDA()(p, q, r, t(4, 3), f(0.1), f(0), f(0.3), i(2))
ops.ApplyProximalGradientDescent()(p, 0.3, 0.5, 0.2, t(4, 3))
ops.ApplyProximalAdagrad()(p, q, 0.3, 0.5, 0.2, t(4, 3))
ops.ApplyFtrl()(p, q, r, t(4, 3), 0.1, 0.0, 0.2, -0.4)
ops.ApplyAddSign()(p, q, 0.1, 1.0, 0.8, 0.5, t(4, 3))
ops.ApplyPowerSign()(p, q, 0.1, 2.0, 0.8, 0.5, t(4, 3))
ops.ApplyAdamWithAmsgrad(0.8, 0.7, 0.01)(p, q, r, s, f(0.5), f(0.6), f(0.1), t(4, 3))
ops.ApplyAdamWithAmsgradV2()(p, q, r, s, 0.5, 0.6, 0.1, 0.8, 0.7, 0.01, t(4, 3))
ops.AdamNoUpdateParam(False, True)(p, q, *map(f, (0.5, 0.6, 0.1, 0.8, 0.7, 0.01)), t(4, 3))
ops.FusedCastAdamWeightDecay()(p, q, r, 0.1, 0.8, 0.7, 0.01, 0.2, t(4, 3).half(), 2.0) and 0
ops.FusedSparseAdam()(p, q, r, *map(f, (0.5, 0.6, 0.1, 0.8, 0.7, 0.01)), t(3, 3), i([2, 0, 2])) and 0
ops.FusedSparseLazyAdam()(p, q, r, *map(f, (0.5, 0.6, 0.1, 0.8, 0.7, 0.1)), t(3, 3), i([2, 0, 2])) and 0
ops.FusedSparseFtrl(0.1, 0.2, 0.3, -0.5)(p, q, r, t(3, 3), i([2, 0, 2])) and 0
ops.FusedSparseProximalAdagrad()(p, q, f(0.3), f(0.5), f(0.2), t(3, 3), i([2, 0, 2])) and 0
ops.SparseApplyAdagradV2(0.1, 1e-6)(p, q, t(4, 3), i([2, 0, 1, 3])) and 0
ops.SparseApplyRMSProp(0.7, 0.5, 0.01)(p, q, r, 0.1, t(4, 3), i([2, 0, 1, 3]))
[ops.FusedAdaFactor(True, True, True)((1e-30, 1e-3), 0.5, 0.9, 0.8, 0.1, 0.3, t(4, 3), p, q, P(u(4)), P(u(3)), r)] and 0
ops.LSTM(3, 2, 1, True, False, 0.0)(t(5, 4, 3), t(1, 4, 2), t(1, 4, 2), t(48, 1, 1))[:3]
ops.LSTM(3, 2, 1, False, False, 0.0)(t(5, 4, 3), t(1, 4, 2), t(1, 4, 2), t(40, 1, 1))[:3]
ops.LSTM(3, 2, 1, True, True, 0.0)(t(5, 4, 3), t(2, 4, 2), t(2, 4, 2), t(96, 1, 1))[:3]
ops.LSTM(3, 2, 1, True, False, 0.0, 1)(t(5, 4, 3), t(1, 4, 1), t(1, 4, 2), t(42, 1, 1))[:3]
ops.AdjustHue()(u(4, 5, 3), f(-0.3))
ops.AdjustSaturation()(u(4, 5, 3), f(1.4))
ops.HSVToRGB()(u(1, 4, 5, 3))
ops.RGBToHSV()(u(1, 4, 5, 3))
ops.ResizeArea()(t(2, 7, 5, 3), i([3, 8]))
ops.ResizeArea(True)(t(2, 7, 5, 3), i([3, 8]))
[ops.ScaleAndTranslate(k, a)(t(1, 7, 5, 2), i([4, 8]), f([0.61, 1.73]), f([0.33, -1.1])) for a in (True, False) for k in KERNELS]
ops.ExtractGlimpse(True, True, False, "zero")(t(6, 7, 5, 2), i([3, 4]), t(6, 2) / 2)
ops.ExtractGlimpse(False, False, False, "zero")(t(6, 7, 5, 2), i([3, 4]), u(6, 2) * 6)
ops.ExtractVolumePatches((2, 3, 2), (1, 2, 2), "SAME")(t(2, 3, 4, 5, 5))
ops.CombinedNonMaxSuppression()(u(2, 9, 1, 4) * 1.2, u(2, 9, 3), i(3), i(12), f(0.2), f(0.3))
ops.CombinedNonMaxSuppression(True, False)(u(2, 9, 3, 4), u(2, 9, 3), i(2), i(12), f(0.2), f(0.3))
ops.NonMaxSuppressionWithOverlaps()(u(9, 9), u(9), i(5), f(0.7), f(0.1))
ops.NoRepeatNGram(2)((u(2, 3, 9) * 4).int(), t(2, 3, 4))
ops.EmbeddingLookup()(t(4, 3), i([[5, 1], [2, 9]]), 2)
ops.UnravelIndex()(i([2, 17]), i([2, 3, 4]))
ops.NthElement(True)(t(3, 5), 1)
ops.UpperBound()(i([[1, 2, 2, 5]]), i([[2, 0, 7]]))
ops.ListDiff()(i([4, 1, 4, 2]), i([2, 7]))
ops.Bincount()(i([1, 7, 1, 2]), i(4), t(4))
ops.Histogram(4, -1.0, 1.0)(t(50))
ops.CumulativeLogsumexp(True, True)(t(3, 4), i(1))
ops.TridiagonalMatMul()(t(2, 1, 4), t(2, 1, 4), t(2, 1, 4), t(2, 4, 3))
ops.CompareAndBitpack()(t(2, 16), f(0.1))
ops.DataFormatDimMap("NCHW", "NHWC")(i([0, 1, -1, 2]))
ops.DataFormatVecPermute("NCHW", "NHWC")(i([[1, 2], [3, 4], [5, 6], [7, 8]]))
ops.RaggedRange(ms.int32)(f([0, 5, 3]), f([2.5, 1, 0]), f([1, -1.5, 1]))
ops.IndexPut(1)(t(3, 4), t(3), [i([0, 0, 2]), i([1, 1, 3])])
[nn.MultiFieldEmbeddingLookup(4, 3, 3, p, "DEVICE", sparse=False, operator=o)(i([[1, 2, 3, 0]]), f([[1, 2, 0.5, 0]]), i([[0, 0, 2, 1]])) for o in ("SUM", "MEAN", "MAX")]
nn.SampledSoftmaxLoss(2, 4, 2, (i([1, 3]), u(2, 2), u(2)))(p, t(4), i([[0, 2], [2, 0]]), t(2, 3))
nn.MicroBatchInterleaved(nn.ReLU())(t(4, 3))
[G.ReluGrad()(t(4), t(4)), G.SigmoidGrad()(u(4), t(4)), G.TanhGrad()(u(4), t(4)), G.RsqrtGrad()(u(4), t(4))]
[G.SqrtGrad()(u(4), t(4)), G.EluGrad()(t(4), t(4)), G.AbsGrad()(t(4), t(4)), G.ReciprocalGrad()(u(4), t(4))]
[G.GeLUGrad()(t(4), t(4), t(4)), G.HSwishGrad()(t(4), t(4)), G.HSigmoidGrad()(t(4), t(4)), G.SoftplusGrad()(t(4), t(4))]
[G.ReLU6Grad()(t(4), t(4)), G.SiLUGrad()(t(4), t(4)), G.LogSoftmaxGrad()(t(2, 4), t(2, 4)), G.BiasAddGrad()(t(2, 3, 4))]
G.Conv2DBackpropFilter(2, 3, stride=(1, 1), dilation=(1, 1, 1, 1))(t(1, 2, 3, 3), t(1, 4, 5, 5), (2, 4, 3, 3))
G.AvgPoolGrad(2, 2)(t(1, 2, 4, 4), t(1, 2, 2, 2), t(1, 2, 2, 2))
facts(D.Normal, 2, t(3), ALL + " mode kl_loss cross_entropy")
facts(D.LogNormal, 2, u(3), ALL + " mode kl_loss cross_entropy")
facts(D.Logistic, 2, t(3), ALL + " mode")
facts(D.Gumbel, 2, t(3), ALL + " mode kl_loss")
facts(D.Cauchy, 2, t(3), "log_prob cdf entropy mode kl_loss")
facts(D.Exponential, 1, u(3), ALL + " mode kl_loss")
facts(D.Gamma, 2, u(3), "log_prob mean var entropy kl_loss")
facts(D.Beta, 2, u(3), "log_prob mean var entropy kl_loss")
facts(D.Laplace, 2, t(3), "log_prob")
facts(D.HalfNormal, 2, u(3) + 1, "log_prob")
facts(D.StudentT, 3, t(3), "log_prob")
facts(D.Bernoulli, 1, f([0, 1, 1]), "prob cdf mean var entropy kl_loss")
facts(D.Geometric, 1, f([0, 1, 4]), ALL + " mode kl_loss")
facts(D.Poisson, 1, f([0, 1, 4]), "log_prob mean var mode")
[getattr(D.Uniform(f([0, 1]), f(3)), name)(f([0.5, 2])) for name in ("prob", "cdf")]
[getattr(D.Categorical(ops.softmax(t(2, 3))), name)() for name in ("mean", "var", "mode", "entropy")]
D.Categorical().log_prob(i([[2], [0]]), ops.softmax(t(2, 3)))
D.TransformedDistribution(B.Exp(), D.Normal(0.3, 2.0)).log_prob(u(3))
[b(name, u(3)) for b in BIJECTORS for name in ("forward", "inverse", "forward_log_jacobian", "inverse_log_jacobian")]
[Scoped(op).to_float(ms.float16)(t(2, 2)) * 0 for op in (ops.Add(), ops.MatMul(), ops.matmul)]
"""  # noqa: E501

PROGRAM = """
import json, sys
import numpy as np
import mindspore as ms
import mindspore.nn.probability.bijector as B
import mindspore.nn.probability.distribution as D
from mindspore import Parameter as P, nn, ops
from mindspore.ops.operations import _grad_ops as G

KERNELS = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic".split()
ALL = "prob log_prob cdf log_survival mean sd var entropy"
BIJECTORS = (
    B.PowerTransform(0.4), B.ScalarAffine(-2.0, 1.0), B.Softplus(2.0), B.GumbelCDF(1.0, 2.0),
    B.Invert(B.Exp()),
)
f = lambda x: ms.Tensor(x, ms.float32)
i = lambda x: ms.Tensor(x, ms.int32)
t = lambda *shape: f(random.standard_normal(shape))
u = lambda *shape: f(random.uniform(0.05, 0.95, shape))

class Scoped(nn.Cell):
    def __init__(self, op):
        super().__init__()
        self.op, self.constant = op, t(2, 2)

    def construct(self, x):
        return self.op(x, self.constant)

def facts(kind, count, value, names):
    own, other = ([u(3) for _ in range(count)] for _ in range(2))
    inputs = dict.fromkeys(("prob", "log_prob", "cdf", "log_survival"), [value])
    inputs |= dict.fromkeys(("kl_loss", "cross_entropy"), [kind.__name__, *other])
    return [getattr(kind(*own), name)(*inputs.get(name, [])) for name in names.split()]

def flat(x):
    if isinstance(x, (tuple, list)):
        return [leaf for item in x for leaf in flat(item)]
    return [[f"{x.dtype} {x.shape}", x.asnumpy().tolist()]] if isinstance(x, ms.Tensor) else []

results = {}
for expression in sys.argv[1:]:
    random = np.random.default_rng(0)
    p, q, r, s = (P(u(4, 3), name) for name in "pqrs")
    try:
        results[expression] = flat([eval(expression), p, q, r, s])
    except Exception as error:
        results[expression] = f"{type(error).__name__}: {error}"
print(json.dumps(results))
"""


def difference(ours, theirs):
    if isinstance(ours, str) or len(ours) != len(theirs):
        return ours
    for place, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        if a[0] != b[0] or not np.allclose(a[1], b[1], 1e-3, 1e-4, equal_nan=True):
            return f"result {place}: {a!s:.250}\n not {b!s:.250}"
    return None


def test_values_match(in_mindspore, in_sorus):
    expressions = EXPRESSIONS.strip().splitlines()
    ours, theirs = (
        json.loads(run(PROGRAM, *expressions).splitlines()[-1]) for run in (in_sorus, in_mindspore)
    )
    problems = {
        case: f"MindSpore: {result:.200}"
        if isinstance(result, str)
        else difference(ours[case], result)
        for case, result in theirs.items()
    }
    report = "\n".join(f"{case}\n {problem}" for case, problem in problems.items() if problem)
    assert not report, report
