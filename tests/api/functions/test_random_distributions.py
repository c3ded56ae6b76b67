"""The rarer random draws, against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

import sorus as ms
from sorus import Tensor, ops

COUNT = 2000


@pytest.fixture(autouse=True)
def seeded():
    ms.set_seed(0)


def truncated(low, high):
    operator = ops.ParameterizedTruncatedNormal()
    return operator(Tensor([1, COUNT]), *(Tensor(np.array([x], float)) for x in (0, 1, low, high)))


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda: ops.gamma((COUNT,), Tensor(0.3), Tensor(2.0)), stats.gamma(0.3, scale=2)),
        (lambda: ops.random_gamma(Tensor([COUNT]), Tensor([50.0])), stats.gamma(50)),
        (lambda: ops.zeros(COUNT).cauchy(1.0, 2.0), stats.cauchy(1, 2)),
        (lambda: ops.zeros(COUNT).log_normal(1.0, 0.5), stats.lognorm(0.5, scale=np.e)),
        (lambda: truncated(-1, 2), stats.truncnorm(-1, 2)),
        (lambda: truncated(-np.inf, -9), stats.truncnorm(-np.inf, -9)),
    ],
)
def test_continuous_draws(draw, distribution):
    assert stats.kstest(draw().asnumpy().ravel(), distribution.cdf).pvalue > 1e-3


def test_poisson_counts():
    rates = np.array([0, 0.4, 300])
    counts = ops.random_poisson(Tensor([COUNT]), Tensor(rates)).asnumpy()
    np.testing.assert_allclose([counts.mean(0), counts.var(0)], [rates, rates], rtol=0.15)
    assert ops.poisson((4, 1), Tensor([1.0, 2])).shape == (4, 2)


def test_a_gamma_draw_has_a_slope_for_its_shape():
    slope = ms.grad(lambda alpha: ops.gamma((COUNT,), alpha, 2.0).mean())(Tensor(3.0))
    assert slope.item() == pytest.approx(2, rel=0.05)


def test_a_seeded_class_repeats_its_sequence():
    first, second = (ops.Gamma(seed=3)((4,), Tensor(2.0), Tensor(1.0)) for _ in range(2))
    assert first.tolist() == second.tolist()


def test_gumbel_softmax_chooses_by_the_probabilities():
    logits = Tensor([[0.1], [0.6], [0.3]]).log().broadcast_to((3, COUNT))
    choices = ops.gumbel_softmax(logits, hard=True, dim=0).asnumpy()
    assert set(choices.ravel()) == {0, 1}
    np.testing.assert_allclose(choices.mean(1), [0.1, 0.6, 0.3], atol=0.04)
    assert ms.grad(lambda x: ops.gumbel_softmax(x, 0.5, True, 0)[0])(logits)[0].mean() > 0


def test_candidates():
    true = Tensor([[0], [3]])
    drawn, for_true, _ = ops.log_uniform_candidate_sampler(true, 1, COUNT, False, 4)
    chances = np.log1p(1 / np.arange(1, 5)) / np.log(5)
    np.testing.assert_allclose(np.bincount(drawn.asnumpy()) / COUNT, chances, atol=0.04)
    np.testing.assert_allclose(for_true.asnumpy(), chances[[[0], [3]]] * COUNT, rtol=1e-6)
    drawn, _, _ = ops.uniform_candidate_sampler(true, 1, 3, True, 5, remove_accidental_hits=True)
    assert sorted(drawn.tolist()) == [1, 2, 4]


def test_multinomial_with_replacement():
    weights = Tensor([[0.0, 1, 5], [2, 0, 1]])
    drawn = ops.multinomial_with_replacement(weights, 2, 5, 2)
    assert np.sort(drawn.asnumpy()).tolist() == [[1, 2], [0, 2]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.poisson((2,), Tensor(-1.0)), "mean must be"),
        (lambda: ops.poisson((2,), Tensor(1e12)), "mean must be"),
        (lambda: ops.random_poisson((2,), Tensor([np.nan])), "mean must be"),
        (lambda: ops.gamma((2,), Tensor([1.0, -1]), Tensor(1.0)), "alpha must be"),
        (lambda: ops.gamma((2,), ops.ones(3), Tensor(1.0)), "cannot have parameters"),
        (lambda: ops.gumbel_softmax(ops.ones(3), 0), "above 0"),
        (lambda: ops.uniform_candidate_sampler(Tensor([[0]]), 1, 4, True, 3), "3 or less"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()
