"""Products whose first factor is half zeros, which the CPU skips."""

import numpy as np
import pytest

import sorus as ms
from sorus import ops

pytestmark = pytest.mark.cpu_only


def factors(seed):
    rng = np.random.default_rng(seed)
    short, long, n = rng.integers((64, 64, 512), (129, 600, 700))
    m, k = (short, long) if seed % 2 else (long, short)
    a = np.maximum(rng.standard_normal((m, k), np.float32), 0)
    return a, rng.standard_normal((k, n), np.float32)


@pytest.mark.parametrize("seed", range(12))
def test_the_product_is_the_dense_one(seed):
    a, b = factors(seed)
    left = ms.Tensor(a) if seed % 3 else ms.Tensor(a.T.copy()).T
    bias = ms.Tensor(b[0])
    product = ops.dense(left, ms.Tensor(b).T, bias)
    np.testing.assert_allclose(product.asnumpy(), a.astype(np.float64) @ b + b[0], atol=1e-4)


def test_zero_times_infinity_is_not_skipped():
    a, b = factors(0)
    b[3, 200], b[40, -1], a[5, 7] = np.inf, np.nan, np.nan
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ik,kj->ij", a.astype(np.float64), b)
    np.testing.assert_allclose((ms.Tensor(a) @ ms.Tensor(b)).asnumpy(), expected, atol=1e-4)
