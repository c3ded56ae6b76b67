import numpy as np
import pytest
from layer_checks import assert_close, assert_matches, normal, randomized, tensor
from scipy import special

import sorus
from sorus import Tensor, nn, ops


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def tanh_gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def hard_sigmoid(x):
    return np.clip(x / 6 + 0.5, 0, 1)


# The layer, the function that does the same, and the reference.
ACTIVATIONS = {
    "relu": (nn.ReLU(), ops.relu, lambda x: np.maximum(x, 0)),
    "relu6": (nn.ReLU6(), ops.relu6, lambda x: np.clip(x, 0, 6)),
    "leakyrelu": (nn.LeakyReLU(), ops.leaky_relu, lambda x: np.where(x > 0, x, 0.2 * x)),
    "elu": (nn.ELU(), ops.elu, elu),
    "selu": (nn.SeLU(), ops.selu, lambda x: 1.05070098 * elu(x, 1.67326324)),
    "celu": (nn.CELU(), ops.celu, elu),
    "gelu": (nn.GELU(), lambda x: ops.gelu(x, "tanh"), tanh_gelu),
    "fast_gelu": (nn.FastGelu(), ops.fast_gelu, lambda x: x * special.expit(1.702 * x)),
    "silu": (nn.SiLU(), ops.silu, lambda x: x * special.expit(x)),
    "mish": (nn.Mish(), ops.mish, lambda x: x * np.tanh(np.logaddexp(x, 0))),
    "sigmoid": (nn.Sigmoid(), ops.sigmoid, special.expit),
    "tanh": (nn.Tanh(), ops.tanh, np.tanh),
    "hsigmoid": (nn.HSigmoid(), ops.hardsigmoid, hard_sigmoid),
    "hswish": (nn.HSwish(), ops.hardswish, lambda x: x * hard_sigmoid(x)),
    "hardtanh": (nn.Hardtanh(), ops.hardtanh, lambda x: np.clip(x, -1, 1)),
    "softplus": (nn.Softplus(), ops.softplus, lambda x: np.logaddexp(x, 0)),
    "softsign": (nn.Softsign(), ops.softsign, lambda x: x / (1 + abs(x))),
    "logsigmoid": (nn.LogSigmoid(), ops.logsigmoid, special.log_expit),
    "softmax": (nn.Softmax(), ops.softmax, lambda x: special.softmax(x, -1)),
    "logsoftmax": (nn.LogSoftmax(), ops.log_softmax, lambda x: special.log_softmax(x, -1)),
}
VARIANTS = {
    "exact gelu": (nn.GELU(False), ops.gelu, lambda x: x * special.ndtr(x)),
    "steep leakyrelu": (
        nn.LeakyReLU(2),
        lambda x: ops.leaky_relu(x, 2),
        lambda x: np.where(x > 0, x, 2 * x),
    ),
    "tall elu": (nn.ELU(2.0), lambda x: ops.elu(x, 2.0), lambda x: elu(x, 2)),
    "wide celu": (nn.CELU(2.0), lambda x: ops.celu(x, 2.0), lambda x: 2 * elu(x / 2)),
    "wide hardtanh": (
        nn.Hardtanh(-2, 3),
        lambda x: ops.hardtanh(x, -2, 3),
        lambda x: np.clip(x, -2, 3),
    ),
    "sharp softplus": (
        nn.Softplus(2, 3),
        lambda x: ops.softplus(x, 2, 3),
        lambda x: np.where(x > 1.5, x, np.logaddexp(2 * x, 0) / 2),
    ),
    "first axis": (nn.Softmax(0), lambda x: ops.softmax(x, (0,)), lambda x: special.softmax(x, 0)),
}
ALL = ACTIVATIONS | VARIANTS


@pytest.mark.parametrize("name", ALL)
def test_value_and_gradient(name):
    layer, function, reference = ALL[name]
    x = 4 * normal(5, 12)
    assert_matches(layer, reference, x)
    assert_close(function(tensor(x)), reference(x))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("name", ALL)
def test_extremes_stay_finite(name, dtype):
    layer, _, reference = ALL[name]
    x = np.array([-1e4, -100, 0, 100, 1e4], dtype)
    result = layer(Tensor(x))
    assert result.asnumpy().dtype == dtype
    assert_close(result, reference(x.astype(np.float64)), 1e-3)
    assert np.isfinite(sorus.grad(layer)(Tensor(x)).asnumpy()).all()


@pytest.mark.parametrize("name", ALL)
def test_nan_is_passed_on(name):
    assert np.isnan(ALL[name][0](tensor([np.nan])).asnumpy()).all()


@pytest.mark.parametrize("name", ["elu", "gelu", "silu", "mish", "softplus", "logsigmoid"])
def test_smooth_functions_have_their_slope_at_zero(name):
    layer, _, reference = ACTIVATIONS[name]
    assert_matches(layer, reference, [0.0])


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_get_activation(name):
    assert type(nn.get_activation(name)) is type(ACTIVATIONS[name][0])


@pytest.mark.parametrize(("channels", "shape"), [(1, (5,)), (1, (2, 3)), (3, (2, 3, 4, 2))])
def test_prelu(channels, shape):
    assert_matches(
        randomized(nn.PReLU(channels)),
        lambda x, w: np.where(x > 0, x, x * w.reshape(-1, *[1] * (len(shape) - 2))),
        normal(*shape),
    )


@pytest.mark.parametrize("slopes", [0.5, [0.5, 0.5], Tensor(np.full(2, 0.5))])
def test_prelu_initial_slopes(slopes):
    assert_close(nn.PReLU(2, slopes)(tensor([[-2, -4]])), [[-1, -2]])


def test_softmax_casts_first():
    assert ops.softmax(tensor([1, 2]), dtype=sorus.float64).dtype is sorus.float64
