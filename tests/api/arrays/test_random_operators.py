import copy

import numpy as np
import pytest
from scipy import stats

import sorus as ms
from sorus import Tensor, ops

COUNT = 2000
WEIGHTS = np.array([0, 1, 0, 3, 4, 0], np.float32)


@pytest.fixture(autouse=True)
def _seeded():
    ms.set_seed(1)


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda: ops.UniformReal()((COUNT,)), stats.uniform()),
        (lambda: ops.StandardNormal(3, 4)((COUNT,)), stats.norm()),
        (lambda: ops.normal((1,), ops.ones(COUNT), 2), stats.norm(1, 2)),
        (lambda: ops.uniform((COUNT,), Tensor(-1.0), Tensor(3.0)), stats.uniform(-1, 4)),
        (lambda: ops.laplace((COUNT,), 1, 2), stats.laplace(1, 2)),
        (lambda: ops.TruncatedNormal()((COUNT,)), stats.truncnorm(-2, 2)),
        (lambda: ops.rand_like(ops.ones(COUNT)), stats.uniform()),
        (lambda: ops.ones(COUNT).normal_(1, 2), stats.norm(1, 2)),
        (lambda: ops.ones(COUNT).uniform_(2, 3), stats.uniform(2)),
    ],
)
def test_continuous_distributions(draw, distribution):
    values = draw()
    assert (values.dtype, values.shape) == (ms.float32, (COUNT,))
    assert stats.kstest(values.asnumpy(), distribution.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("draw", "weights"),
    [
        (lambda: ops.UniformInt()((COUNT,), Tensor(1), Tensor(3)), [0, 1, 1]),
        (lambda: ops.randint_like(ops.ones(COUNT, ms.int32), 0, 2), [1, 1]),
        (lambda: ops.bernoulli(ops.ones(COUNT, ms.int32), 0.75), [1, 3]),
        (lambda: (ops.ones(COUNT) / 4).bernoulli().int(), [3, 1]),
        (lambda: ops.multinomial(Tensor(WEIGHTS), COUNT), WEIGHTS),
        (lambda: ops.Multinomial()(Tensor([WEIGHTS[::-1], WEIGHTS]), COUNT)[1], WEIGHTS),
        (lambda: Tensor(WEIGHTS).tile(COUNT, 1).multinomial(2, False)[:, 0], WEIGHTS),
        (lambda: ops.RandomCategorical()(Tensor([WEIGHTS]).log() + 200, COUNT)[0], WEIGHTS),
    ],
)
def test_discrete_distributions(draw, weights):
    counts = np.bincount(draw().asnumpy(), minlength=len(weights))
    chances = np.divide(weights, np.sum(weights))
    assert (abs(counts - COUNT * chances) <= 4 * np.sqrt(COUNT * chances)).all()


@pytest.mark.parametrize(
    "draw",
    [
        lambda: ops.randperm(50, seed=-1),
        lambda: ops.shuffle(ops.arange(50)),
        lambda: ops.multinomial(ops.ones(50), 50, replacement=False),
        lambda: ops.Randperm(60)(Tensor([50]))[:50],
        lambda: ops.choice_with_mask(ops.arange(80) < 50, 50)[0][:, 0],
    ],
)
def test_permutations(draw):
    first, second = draw().tolist(), draw().tolist()
    assert sorted(first) == sorted(second) == list(range(50))
    assert first != second
    ms.set_seed(1)
    assert draw().tolist() == first


def test_randperm_depends_on_its_seed_and_offset_alone():
    assert ops.randperm(20).tolist() == ops.randperm(20).tolist()
    assert len({str(ops.randperm(20, *seeds)) for seeds in [(0, 0), (1, 0), (0, 1)]}) == 3


def test_a_choice_of_too_many_is_padded():
    places, is_true = ops.RandomChoiceWithMask(6)(Tensor([[False, True], [True, False]]))
    assert sorted(places[:2].tolist()) == [[0, 1], [1, 0]]
    assert places[2:].tolist() == [[0, 0]] * 4
    assert is_true.tolist() == [True] * 2 + [False] * 4


def test_each_seeded_instance_has_a_sequence_of_its_own():
    draw = ops.UniformReal(seed=2)
    first = draw((4,)).tolist()
    assert draw((4,)).tolist() != first
    assert ops.UniformReal(seed=2)((4,)).tolist() == copy.deepcopy(draw)((4,)).tolist() == first
    assert ops.UniformReal(seed2=2)((4,)).tolist() != first


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: ops.multinomial(ops.ones(3), 4, False), "num_samples must be 3 or less"),
        (lambda: ops.bernoulli(ops.ones(3), 1.5), "from 0 to 1"),
        (lambda: ops.normal((2,), ops.ones(3), 1), "parameters of the shapes"),
        (lambda: ops.UniformReal(-2)((1,)), "seed must be"),
        (lambda: ops.Randperm(2)(Tensor([3])), "max_length must be 3 or more"),
    ],
)
def test_bad_arguments(call, pattern):
    with pytest.raises(ValueError, match=pattern):
        call()
