"""Products that are large enough for the processor's bfloat16 instructions, where it has them."""

import numpy as np
import pytest

import sorus as ms
from sorus import ops

pytestmark = pytest.mark.cpu_only


def random(rng, *shape, by_columns=False):
    if by_columns:
        return random(rng, *shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2)
    return ms.Tensor(rng.standard_normal(shape, np.float32)).astype(ms.bfloat16)


def assert_rounded_once(function, *factors):
    result = function(*factors)
    assert result.dtype is ms.bfloat16
    expected = function(*(x.astype(ms.float64) for x in factors)).asnumpy()
    np.testing.assert_allclose(result.astype(ms.float64).asnumpy(), expected, 2**-8, 1e-4)


@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize("seed", range(4))
def test_the_sum_is_rounded_only_at_its_end(seed, batch):
    rng = np.random.default_rng(seed)
    m, k, n = map(int, rng.integers((20, 500, 20), (70, 1500, 70)))
    a = random(rng, *batch, m, k, by_columns=seed & 1)
    b = random(rng, *batch, k, n, by_columns=seed & 2)
    assert_rounded_once(ops.matmul, a, b)


def test_with_a_bias_and_strided_rows():
    rng = np.random.default_rng(0)
    x, weight, bias = random(rng, 66, 601)[::2], random(rng, 45, 601), random(rng, 45)
    assert_rounded_once(ops.dense, x, weight, bias)
