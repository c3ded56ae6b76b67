"""Batch normalisation and its gradient, in each layout."""

import numpy as np
import pytest
from twins import kernels_in, misaligned

import sorus as ms
from sorus import _core, ops

EPSILON = 1e-5


def row_major(array):
    return ms.Tensor(array).move_to("GPU")


def channels_last(array):
    order = [0, *range(2, array.ndim), 1]
    return row_major(array.transpose(order).copy()).transpose(np.argsort(order).tolist())


def gapped(array):
    return row_major(np.repeat(array, 2, -1))[..., ::2]


def forward_and_back(x, gamma, beta, cotangent, mean, variance):
    def run():
        y = _core.batch_norm(x, gamma, beta, mean, variance, True, 0.0, EPSILON)
        return y, [y], [cotangent]

    y, gradients = _core.differentiate(run, [x, gamma, beta])
    return y, mean, variance, *gradients


def reference(x, gamma, beta, g):
    axes = (0, *range(2, x.ndim))
    x, g = x.astype(np.float64), g.astype(np.float64)
    gamma, beta = (np.expand_dims(vector, axes) for vector in (gamma, beta))
    deviation = np.sqrt(x.var(axes, keepdims=True) + EPSILON)
    standard = (x - x.mean(axes, keepdims=True)) / deviation
    along = (g * standard).mean(axes, keepdims=True)
    x_gradient = (g - g.mean(axes, keepdims=True) - standard * along) * gamma / deviation
    statistics = x.mean(axes), x.var(axes, ddof=1)
    return standard * gamma + beta, *statistics, x_gradient, (g * standard).sum(axes), g.sum(axes)


def sample(shape, dtype=np.float32):
    rng = np.random.default_rng(0)
    channels = np.arange(shape[1]).reshape(-1, *[1] * (len(shape) - 2))
    x = rng.standard_normal(shape) * (1 + channels % 3) + channels % 7
    g = rng.standard_normal(shape) + 0.1 * x + 1
    return [array.astype(dtype) for array in (x, *rng.uniform(1, 2, (2, shape[1])), g)]


def operands(arrays, lay_out, lay_out_gradient):
    x, gamma, beta, g = arrays
    vectors = [row_major(vector) for vector in (gamma, beta, gamma, beta)]
    return lay_out(x), *vectors[:2], lay_out_gradient(g), *vectors[2:]


def check(arrays, lay_out, lay_out_gradient=None, tolerance=3e-6):
    results = forward_and_back(*operands(arrays, lay_out, lay_out_gradient or lay_out))
    for ours, expected in zip(results, reference(*arrays), strict=True):
        np.testing.assert_allclose(ours.asnumpy(), expected, 0, tolerance * abs(expected).max())


@pytest.mark.parametrize("lay_out", [row_major, channels_last])
@pytest.mark.parametrize(
    "shape",
    [
        (7, 5),
        (4, 3, 5, 5),
        (1, 6, 3, 3, 2),
        (9, 8, 32, 32),
        (36, 38, 7, 7),
        (3, 1, 149, 149),
        (33, 2001),
    ],
    ids=str,
)
def test_values_statistics_and_gradients(shape, lay_out):
    check(sample(shape), lay_out)


@pytest.mark.parametrize("lay_out", [row_major, channels_last])
def test_float64(lay_out):
    check(sample((9, 8, 32, 32), np.float64), lay_out, tolerance=1e-13)


@pytest.mark.parametrize(
    "layouts",
    [
        (row_major, channels_last),
        (row_major, misaligned),
        (misaligned, gapped),
        (gapped, row_major),
    ],
    ids=lambda pair: " and ".join(lay_out.__name__ for lay_out in pair),
)
def test_the_input_and_the_gradient_may_lie_differently(layouts):
    check(sample((9, 8, 32, 32)), *layouts)


@pytest.mark.parametrize("lay_out", [row_major, channels_last])
def test_the_variance_survives_a_large_mean_and_an_outlier(lay_out):
    arrays = sample((9, 8, 32, 32))
    arrays[0] += 1e4
    arrays[0][0, ::2, 0, 0] = 0  # no single element is a safe guess at the mean
    variance = forward_and_back(*operands(arrays, lay_out, lay_out))[2]
    np.testing.assert_allclose(variance.asnumpy(), reference(*arrays)[2], rtol=1e-4)


def test_a_constant_channel_and_a_nan_affect_no_other():
    x, gamma, beta, g = sample((40, 3))
    x[:, 0], x[17, 1] = 0.1, np.nan
    y, _, variance, *_ = forward_and_back(*operands((x, gamma, beta, g), row_major, row_major))
    assert variance[0].item() == 0
    assert ops.equal(y[:, 0], float(beta[0])).all()
    assert np.isnan(y.asnumpy()).sum(0).tolist() == [0, 40, 0]


@pytest.mark.parametrize(("lay_out", "form"), [(row_major, "4_1"), (channels_last, "4_4")])
def test_two_passes_each_way_that_keep_the_layout(lay_out, form, gpu_log):
    tensors = operands(sample((9, 8, 32, 32)), lay_out, lay_out)
    gpu_log.clear()
    y, _, _, x_gradient, *_ = forward_and_back(*tensors)
    assert y.strides == x_gradient.strides == tensors[0].strides
    launched = kernels_in(gpu_log)  # in between, the moving statistics are updated
    assert launched[:2] == [f"batch_statistics_float_{form}", "channel_affine_float_4_false"]
    assert launched[-2:] == [f"batch_gradient_float_{form}", "channel_affine_float_4_true"]
