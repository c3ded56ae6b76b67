"""Accuracy, special values and random draws."""

import numpy as np
import pytest
import scipy.special
import scipy.stats

import sorus as ms
from sorus import Tensor, ops

FUNCTIONS = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "erf": scipy.special.erf,
    "sigmoid": scipy.special.expit,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_vector_functions_are_within_four_ulps_over_the_whole_range(name):
    rng = np.random.default_rng(0)
    any_bits = rng.integers(2**32, size=200_000, dtype=np.uint32).view(np.float32)
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 88.7, 88.8, -103, 1e-45]
    x = np.concatenate([any_bits, rng.normal(0, 5, 200_000), special], dtype=np.float32)
    actual = getattr(ops, name)(Tensor(x)).asnumpy()
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](x.astype(np.float64)).astype(np.float32)
        np.testing.assert_allclose(actual, expected, rtol=4 * 2**-23, atol=2**-126)


def test_nan_is_never_hidden():
    x = Tensor(np.r_[np.ones(40), np.nan, np.ones(40)], ms.float32)
    pooled = ms.nn.MaxPool1d(81)(x.reshape(1, 1, -1))
    for result in (
        x.max(),
        x.min(),
        ops.relu(x)[40],
        ops.maximum(2, x)[40],
        ops.softmax(x)[0],
        pooled,
    ):
        assert result.isnan()
    assert x.argmax() == x.argmin() == 40


def test_long_sums_keep_their_precision():
    tenths = ops.full((2**22, 2), 0.1, dtype=ms.float32)
    assert tenths.mean().item() == pytest.approx(0.1, rel=1e-6)
    assert tenths.mean(0).tolist() == pytest.approx([0.1, 0.1], rel=1e-6)
    assert ops.full(10**5, 10, dtype=ms.float16).mean() == 10


@pytest.mark.cpu_only
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 30_000, 70), (4, 3000, 2100)])
def test_a_long_product_of_few_rows_keeps_its_small_terms(rows, depth, columns):
    rng = np.random.default_rng(0)
    weights = np.full((rows, depth), 5e-8, np.float32)
    weights[:, 0] = 1
    table = 1 + rng.random((depth, columns), np.float32) / 10
    product = ops.dense(Tensor(weights), Tensor(table).T, Tensor(table[1]) / 8)
    expected = weights.astype(np.float64) @ table + table[1] / 8
    # A thread whose share is at most 1,024 terms adds them one by one.
    np.testing.assert_allclose(product.asnumpy(), expected, rtol=1024 * 5e-8)


def test_optimizer_state_does_not_linger_as_subnormals():
    optimizer = ms.nn.Momentum([ms.Parameter([1.0], "w")], 0.1, 0.9)
    optimizer([Tensor([1e-37])])
    for _ in range(30):
        optimizer([Tensor([0.0])])
    assert optimizer.moments[0].item() == 0


def test_draws_follow_their_distributions():
    ms.set_seed(0)
    for dtype in (ms.float32, ms.float64):
        assert scipy.stats.kstest(ops.rand(50_000, dtype=dtype).asnumpy(), "uniform").pvalue > 0.01
        assert scipy.stats.kstest(ops.randn(50_000, dtype=dtype).asnumpy(), "norm").pvalue > 0.01
    counts = np.bincount(ops.randint(-2, 5, 50_000).asnumpy() + 2)
    assert len(counts) == 7
    assert scipy.stats.chisquare(counts).pvalue > 0.01
    assert ops.rand(50_000, dtype=ms.bfloat16).max() < 1


def test_an_operators_own_seed_starts_a_sequence():
    runs = []
    for global_seed in (1, 2):
        ms.set_seed(global_seed)
        runs.append([ops.rand(3, seed=9).tolist() for _ in range(2)])
    assert runs[0] == runs[1]
    assert runs[0][0] != runs[0][1]
