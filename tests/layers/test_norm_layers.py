import numpy as np
import pytest
from layer_checks import assert_close, assert_matches, normal, randomized, tensor

import sorus
from sorus import Tensor, nn, ops

BATCH_NORMS = [
    (nn.BatchNorm1d, (6, 3)),
    (nn.BatchNorm1d, (2, 3, 5)),
    (nn.BatchNorm2d, (2, 3, 4, 5)),
    (nn.BatchNorm3d, (2, 3, 2, 4, 5)),
]


def standardized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def scaled(x, gamma, beta):
    return np.moveaxis(np.moveaxis(x, 1, -1) * gamma + beta, -1, 1)


@pytest.mark.parametrize(("kind", "shape"), BATCH_NORMS)
def test_batch_norm_in_training(kind, shape):
    axes = (0, *range(2, len(shape)))
    assert_matches(
        randomized(kind(3, eps=0.1)).set_train(),
        lambda x, gamma, beta: scaled(standardized(x, axes, 0.1), gamma, beta),
        2 * normal(*shape) + 1,
    )


@pytest.mark.parametrize(("kind", "shape"), BATCH_NORMS)
def test_batch_norm_keeps_moving_statistics_for_inference(kind, shape):
    x, axes = 2 * normal(*shape) + 1, (0, *range(2, len(shape)))
    layer = randomized(kind(3, momentum=0.75))
    layer.set_train()(tensor(x))
    mean, variance = 0.25 * x.mean(axes), 0.75 + 0.25 * x.var(axes, ddof=1)
    scale = 1 / np.sqrt(variance + 1e-5)
    assert_matches(
        layer.set_train(False),
        lambda x, gamma, beta: scaled(scaled(x, scale, -mean * scale), gamma, beta),
        x,
    )


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("use_batch_statistics", [False, True])
def test_use_batch_statistics_overrides_the_mode(use_batch_statistics, training):
    layer = nn.BatchNorm1d(3, use_batch_statistics=use_batch_statistics).set_train(training)
    x = normal(8, 3) + 1
    assert_close(layer(tensor(x)), standardized(x, 0, 1e-5) if use_batch_statistics else x)
    assert layer.moving_mean.asnumpy().any() == use_batch_statistics


def test_batch_norm_parameters():
    names = ["moving_mean", "moving_variance", "gamma", "beta"]
    frozen = nn.BatchNorm2d(3, affine=False)
    assert list(frozen.state_dict()) == names
    assert frozen.trainable_params() == []
    assert list(nn.BatchNorm3d(3).parameters_dict()) == [f"bn2d.{name}" for name in names]


def test_the_functions_momentum_weighs_the_batch():
    x, mean, variance = normal(8, 3), tensor(np.zeros(3)), tensor(np.ones(3))
    result = ops.batch_norm(tensor(x), mean, variance, None, None, True, 0.25)
    assert_close(result, standardized(x, 0, 1e-5))
    assert_close(mean, 0.25 * x.mean(0))


@pytest.mark.parametrize(
    ("shape", "norm_axis", "params_axis"), [((4,), -1, -1), ([3, 4], 1, 1), ((4,), 1, -1)]
)
def test_layer_norm(shape, norm_axis, params_axis):
    axes = tuple(range(norm_axis % 3, 3))
    assert_matches(
        randomized(nn.LayerNorm(shape, norm_axis, params_axis)),
        lambda x, gamma, beta: standardized(x, axes, 1e-7) * gamma + beta,
        normal(2, 3, 4),
    )


def test_layer_norm_function():
    x = normal(2, 3, 4)
    assert_matches(lambda x: ops.layer_norm(x, 4), lambda x: standardized(x, -1, 1e-5), x)
    assert_matches(
        lambda x, weight, bias: ops.layer_norm(x, (3, 4), weight, bias, 0.1),
        lambda x, weight, bias: standardized(x, (1, 2), 0.1) * weight + bias,
        x,
        normal(3, 4),
        normal(3, 4, seed=1),
    )


@pytest.mark.parametrize("layer", [nn.LayerNorm((2,)), nn.BatchNorm1d(2).set_train()])
def test_halves_do_not_overflow(layer):
    result = layer(Tensor(np.array([[1e4, -1e4], [-1e4, 1e4]], np.float16)))
    assert result.dtype is sorus.float16
    assert_close(result, [[1, -1], [-1, 1]], 1e-3)
