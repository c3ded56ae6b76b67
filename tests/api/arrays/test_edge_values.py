"""Values and gradients at the edges, where a composition could easily give others."""

import numpy as np
import pytest

import sorus
from sorus import Tensor, ops


def test_a_nan_limit_passes_through_clamp():
    x = Tensor([1.0, 2.0, np.nan])
    clamped = ops.clamp(x, Tensor([np.nan, 3.0, 0.0]))
    np.testing.assert_array_equal(clamped.asnumpy(), [np.nan, 3, np.nan])
    assert ops.clamp(x, max=float("nan")).isnan().all()


def test_leaky_relu_without_a_slope_keeps_infinity():
    assert ops.leaky_relu(Tensor([np.inf, -np.inf, -2.0]), 0).tolist() == [np.inf, 0, 0]


def test_an_extreme_without_an_axis_is_0d():
    x = ops.ones((2, 3))
    assert ops.argmax(x, keepdim=True).shape == ()
    for method in (x.max, x.min, x.argmax, x.argmin):
        assert method(keepdims=True).shape == ()
        assert method(axis=0, keepdims=True).shape == (1, 3)


def test_the_method_cumsum_widens_small_integers():
    assert Tensor([200, 200], sorus.uint8).cumsum().tolist() == [200, 400]


@pytest.mark.parametrize(
    "loss",
    [
        lambda x, w: ops.binary_cross_entropy(x, x * x, w),
        lambda x, w: ops.binary_cross_entropy_with_logits(x, x * x, w, w),
        lambda x, w: ops.NLLLoss("sum")(x, Tensor([1, 0]), w)[0],
        lambda x, w: (ops.one_hot(Tensor([1, 0]), 2, w[0], w[1]) * x).sum(),
    ],
)
def test_weights_of_losses_and_values_of_one_hot_get_no_gradient(loss):
    x, w = Tensor([[0.25, 0.5], [0.75, 0.125]]), Tensor([2.0, 3.0])
    for_x, for_w = sorus.grad(loss, (0, 1))(x, w)
    assert for_x.asnumpy().any()
    assert for_w.tolist() == [0, 0]


def test_an_integer_prediction_takes_the_dtype_of_its_target():
    loss = ops.mse_loss(Tensor([1, 2]), Tensor([0.5, 2], sorus.float16))
    assert (loss.dtype, loss.item()) == (sorus.float16, 0.125)
