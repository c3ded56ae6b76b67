"""Products whose factors have many zeros, or rows of them, which the CPU skips."""

import numpy as np
import pytest

import sorus as ms
from sorus import ops
from sorus.compiler import explain

pytestmark = pytest.mark.cpu_only


def factors(seed):
    rng = np.random.default_rng(seed)
    m, k = rng.integers(32, (600, 130) if seed % 2 else (130, 600))
    a = np.maximum(rng.standard_normal((m, k), np.float32), 0)
    return a, rng.standard_normal((k, rng.integers(400, 1800)), np.float32)


def laid_out(matrix, by_columns):
    return ms.Tensor(matrix.T.copy()).T if by_columns else ms.Tensor(matrix)


@pytest.mark.parametrize("seed", range(16))
def test_the_product_is_the_dense_one(seed):
    a, b = factors(seed)
    a[-1] = 0
    product = ops.dense(laid_out(a, seed & 2), laid_out(b, seed & 4).T, ms.Tensor(b[0]))
    np.testing.assert_allclose(product.asnumpy(), a.astype(np.float64) @ b + b[0], atol=1e-4)


@pytest.mark.parametrize("by_columns", [False, True])
def test_zero_times_infinity_is_not_skipped(by_columns):
    a, b = factors(0)
    b[3, 200], b[30, -1], a[5, 7] = np.inf, np.nan, np.nan
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ik,kj->ij", a.astype(np.float64), b)
    product = laid_out(a, by_columns) @ laid_out(b, by_columns)
    np.testing.assert_allclose(product.asnumpy(), expected, atol=1e-4)


def padded_gradient(seed):
    """A dense layer's input and weight, and a gradient that is zero for some of its tokens."""
    rng = np.random.default_rng(seed)
    tokens, inputs, outputs = rng.integers(200, 330, 3)
    x, weight, gradient = (
        rng.standard_normal(shape, np.float32)
        for shape in [(tokens, inputs), (outputs, inputs), (tokens, outputs)]
    )
    gradient[rng.random(tokens) < [0.5, 0.9, 1.0][seed % 3]] *= 0  # some are -0
    return x, weight, gradient


def assert_products_of_backward_pass(x, weight, gradient):
    for a, b in [(gradient, weight), (gradient.T, x), (x.T, gradient)]:
        left = ms.Tensor(a) if a.flags.c_contiguous else ms.Tensor(a.T).T
        with np.errstate(invalid="ignore"):
            expected = np.einsum("ik,kj->ij", a.astype(np.float64), b) + weight[0, 0]
        bias = ops.full(b.shape[1], float(weight[0, 0]), dtype=ms.float32)
        product = ops.dense(left, ms.Tensor(b).T, bias)
        np.testing.assert_allclose(product.asnumpy(), expected, atol=2e-4)


@pytest.mark.parametrize("seed", range(6))
def test_rows_of_zeros_change_no_product(seed):
    x, weight, gradient = padded_gradient(seed)
    assert_products_of_backward_pass(x, weight, gradient)
    gradient[7, -1], gradient[-1, 20] = 1, -1  # rows that only look like padding
    assert_products_of_backward_pass(x, weight, gradient)


def test_a_row_of_zeros_times_infinity_is_not_skipped():
    x, weight, gradient = padded_gradient(1)
    gradient[-3:] = 0
    x[-1, -1], x[-2, 3], weight[5, 9] = np.inf, np.nan, -np.inf
    assert_products_of_backward_pass(x, weight, gradient)


def test_an_update_within_the_product_leaves_out_rows_of_zeros():
    rng = np.random.default_rng(0)
    x, weight = (rng.standard_normal((rows, 400), np.float32) for rows in (160, 400))
    counts = ms.Tensor(rng.random((160, 1)) < 0.3, ms.float32)
    parameter = ms.Parameter(weight.copy(), "weight")
    optimizer = ms.nn.Momentum([parameter], 0.01, 0.5)
    differentiate = ms.grad(lambda x: (ops.dense(x, parameter) * counts).sum(), None, [parameter])
    step = ms.jit(lambda x: optimizer(differentiate(x)))
    for _ in range(5):
        step(ms.Tensor(x))
    assert "matmul_update" in str(explain(step).graphs[0])
    moved = 0.01 * sum(2 - 0.5**i for i in range(5)) * (x * counts.asnumpy()).sum(0)
    np.testing.assert_allclose(parameter.asnumpy(), weight - moved, atol=1e-4)
