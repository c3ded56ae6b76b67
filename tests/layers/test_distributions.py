"""`nn.probability` against SciPy."""

import copy

import numpy as np
import pytest
from scipy import stats

import sorus as ms
from sorus import Tensor
from sorus.nn.probability import bijector
from sorus.nn.probability import distribution as d

FAMILIES = [
    (d.Normal, (1, 2), stats.norm),
    (d.HalfNormal, (0.5, 2), stats.halfnorm),
    (d.LogNormal, (0.3, 0.5), lambda m, s: stats.lognorm(s, scale=np.exp(m))),
    (d.Laplace, (1, 2), stats.laplace),
    (d.Logistic, (1, 2), stats.logistic),
    (d.Gumbel, (1, 2), stats.gumbel_r),
    (d.Cauchy, (1, 2), stats.cauchy),
    (d.Uniform, (-0.5, 2), lambda a, b: stats.uniform(a, b - a)),
    (d.Exponential, (2,), lambda r: stats.expon(scale=1 / r)),
    (d.Gamma, (3, 2), lambda a, r: stats.gamma(a, scale=1 / r)),
    (d.Beta, (3, 2), stats.beta),
    (d.StudentT, (4, 1, 2), stats.t),
    (d.Bernoulli, (0.3,), stats.bernoulli),
    (d.Geometric, (0.3,), lambda p: stats.geom(p, -1)),
    (d.Poisson, (2.5,), stats.poisson),
]


def close(actual, expected):
    np.testing.assert_allclose(actual.asnumpy(), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("kind", "parameters", "reference"), FAMILIES)
def test_a_family(kind, parameters, reference):
    ours, theirs = kind(*parameters, seed=1), reference(*parameters)
    is_discrete = hasattr(theirs.dist, "pmf")
    x = np.array([0, 1] if is_discrete else [-1, 0.2, 0.9, 3])
    close(
        kind().log_prob(Tensor(x), *parameters),
        (theirs.logpmf if is_discrete else theirs.logpdf)(x),
    )
    draws, cut = ours.sample((2000,)).asnumpy(), theirs.ppf(0.4)
    assert abs((draws <= cut).mean() - theirs.cdf(cut)) < 0.04
    if kind is d.StudentT:
        return
    close(ours.cdf(x), theirs.cdf(x))
    close(ours("survival_function", x), theirs.sf(x))
    if kind is not d.Cauchy:
        close(ours.mean(), theirs.mean())
        close(ours.sd(), theirs.std())
    if kind is not d.Poisson:
        close(ours.entropy(), theirs.entropy())


def test_categorical():
    p, q = np.array([[0.2, 0, 0.8], [0.5, 0.25, 0.25]]), np.array([0.1, 0.3, 0.6])
    ours = d.Categorical(p, seed=1)
    close(ours.prob(Tensor([2, 0])), [0.8, 0.5])
    close(ours.kl_loss("Categorical", q), stats.entropy(p, q, axis=-1))
    draws = ours.sample((2000,)).asnumpy()
    np.testing.assert_allclose((draws[..., None] == range(3)).mean(0), p, atol=0.04)
    assert ms.grad(d.Categorical().entropy)(Tensor(p)).isfinite().all()


def test_gradients_pass_through_draws():
    slope = ms.grad(lambda sd: (d.Normal(seed=1).sample((4000,), 0.0, sd) ** 2).mean())(Tensor(2.0))
    assert abs(slope - 4) < 0.3


@pytest.mark.parametrize(
    "function",
    [
        bijector.PowerTransform(0.4),
        bijector.ScalarAffine(-2, 1),
        bijector.Softplus(2),
        bijector.GumbelCDF(1, 2),
        bijector.Invert(bijector.Exp()),
    ],
)
def test_a_transformed_density_is_the_slope_of_its_cdf(function):
    ours, y = d.TransformedDistribution(function, d.Normal(0.3, 1)), Tensor([0.2, 0.7])
    close(function.forward(function.inverse(y)), y.asnumpy())
    close(ours.prob(y), ms.grad(ours.cdf)(y).asnumpy())


def test_a_copy_continues_a_seeded_sequence():
    ours = d.Normal(0, 1, seed=3)
    first = ours.sample()
    assert copy.deepcopy(ours).sample() != first


def test_mistakes():
    with pytest.raises(ValueError, match="sd must be above 0"):
        d.Normal(0, -1)
    with pytest.raises(ValueError, match="above low"):
        d.Uniform(2, 1)
    with pytest.raises(ValueError, match="has no sd"):
        d.Normal(0.0).sample()
    with pytest.raises(NotImplementedError, match="has no mode"):
        d.Uniform(0, 1).mode()
