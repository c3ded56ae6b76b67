import numpy as np
import pytest
from neural_checks import assert_close, assert_matches, normal
from scipy import ndimage, special

import sorus as ms
from sorus import Parameter, Tensor, ops

X, W, B = normal(2, 4, 3, 4), normal(4, seed=3), normal(4, seed=4)


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.1)


def grouped(x, w, b):
    y = standardized(x.reshape(2, 2, -1), 2).reshape(x.shape)
    return y * w[:, None, None] + b[:, None, None]


# fmt: off
CASES = {
    "HShrink": (ops.HShrink(0.3), lambda x: x * (abs(x) > 0.3)),
    "SoftShrink": (ops.SoftShrink(0.3), lambda x: x - np.clip(x, -0.3, 0.3)),
    "tanhshrink": (ops.tanhshrink, lambda x: x - np.tanh(x)),
    "threshold": (lambda x: ops.threshold(x, 0.2, 7), lambda x: np.where(x > 0.2, x, 7)),
    "GeLU": (ops.GeLU(),
             lambda x: x / 2 * (1 + np.tanh((x + 0.044715 * x**3) * (2 / np.pi) ** 0.5))),
    "GLU": (ops.GLU(1), lambda x: x[:, :2] * special.expit(x[:, 2:])),
    "swiglu": (ops.swiglu, lambda x: x[..., :2] * special.expit(x[..., :2]) * x[..., 2:]),
    "softmin": (lambda x: ops.softmin(x, 1), lambda x: special.softmax(-x, 1)),
    "BiasAdd": (ops.BiasAdd("NHWC"), lambda x, w: x + w),
    "bidense": (lambda x, w: ops.bidense(x[0, 0], x[1, 0], x.swapaxes(1, 2)[0], w[:3]),
                lambda x, w: np.einsum("ni,ikj,nj->nk", x[0, 0], x[0], x[1, 0]) + w[:3]),
    "L2Normalize": (ops.L2Normalize(1, 3.0),
                    lambda x: x / np.maximum((x * x).sum(1, keepdims=True), 3) ** 0.5),
    "group_norm": (lambda x, w, b: ops.group_norm(x, 2, w, b, 0.1), grouped),
    "LayerNorm": (lambda *xs: ops.LayerNorm(2, -1, 0.1)(*xs)[0],
                  lambda x, w, b: standardized(x, (2, 3)) * w + b),
    "RmsNorm": (lambda *xs: ops.RmsNorm(0.1)(*xs)[0],
                lambda x, w: x * w / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1)),
    "LRN": (ops.LRN(1, 2.0, 0.5, 0.75),
            lambda x: x / (2 + ndimage.convolve1d(x * x, [0.5] * 3, 1, mode="constant")) ** 0.75),
}
# fmt: on


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    function, reference = CASES[name]
    assert_matches(function, reference, *(X, W, B)[: reference.__code__.co_argcount])


@pytest.mark.parametrize("name", ["HShrink", "SoftShrink", "tanhshrink", "threshold"])
def test_nan_stays_nan(name):
    assert np.isnan(CASES[name][0](Tensor(np.nan)).item())


def test_batch_norm_returns_and_tracks_the_statistics():
    moving = Parameter(np.zeros(4)), Parameter(np.ones(4))
    y, mean, variance, *_ = ops.BatchNorm(True, 0.1)(
        Tensor(X), moving[1] * 1, moving[0] * 1, *moving
    )
    assert_close(y, standardized(X, (0, 2, 3)))
    assert_close(variance, X.var((0, 2, 3)))
    assert_close(moving[0], 0.1 * mean.asnumpy())


def masked(x):
    mask = ops.DropoutGenMask(1, 2)(x.shape, Tensor(0.8))
    return ops.DropoutDoMask()(x, mask, Tensor(0.8)), mask


@pytest.mark.parametrize(
    "drop", [ops.Dropout(0.8), ops.Dropout(0.8, 3), ops.Dropout2D(0.8), masked]
)
def test_dropout_classes_return_their_mask(drop):
    ms.set_seed(0)
    y, mask = drop(ops.ones((20, 20, 1, 2)))
    assert_close(y, mask.asnumpy() / 0.8)
    assert abs(mask.asnumpy().mean() - 0.8) < 0.07


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_channels_drop_whole(rank):
    ms.set_seed(0)
    y = getattr(ops, f"dropout{rank}d")(ops.ones((40, *[2] * rank))).asnumpy().reshape(40, -1)
    assert {tuple(set(row)) for row in y} == {(0,), (2,)}


def test_rrelu_draws_its_slopes():
    ms.set_seed(0)
    slopes = -ops.rrelu(-ops.ones(200), 0.2, 0.4).asnumpy()
    assert 0.2 <= slopes.min() < 0.22 < 0.38 < slopes.max() <= 0.4


G, M, V = normal(4, seed=5), normal(4, seed=6), 9 + normal(4, seed=7)
M1, V1 = 0.9 * M + 0.1 * G, 0.8 * V + 0.2 * G * G
MOVE = 0.5 * M + 0.1 * G / np.sqrt(V1 + 0.01)

# The class, its state, its other inputs, and the state after the step.
# fmt: off
STEPS = [
    (ops.Adam(), (W, M, V), (0.5, 0.75, 0.1, 0.9, 0.8, 0.01, G),
     (W - 0.1 * M1 / (V1**0.5 + 0.01), M1, V1)),
    (ops.AdamWeightDecay(), (W, M, V), (0.1, 0.9, 0.8, 0.01, 0.3, G),
     (W - 0.1 * (M1 / (V1**0.5 + 0.01) + 0.3 * W), M1, V1)),
    (ops.ApplyMomentum(True, gradient_scale=0.1), (W, M), (0.5, G, 0.9),
     (W - 0.5 * (0.1 * G + 0.9 * M1), M1)),
    (ops.SGD(0.9), (W,), (G, 0.5, M, 0.9, B), (W - 0.5 * np.where(B > 0, G, M1),)),
    (ops.ApplyAdagrad(), (W, V), (0.1, G), (W - 0.1 * G / np.sqrt(V + G * G), V + G * G)),
    (ops.ApplyAdaMax(), (W, M, V), (0.5, 0.1, 0.9, 0.8, 0.01, G),
     (W - 0.2 * M1 / (0.8 * V + 0.01), M1, 0.8 * V)),
    (ops.ApplyAdadelta(), (W, V, V), (0.1, 0.8, 0.0, G), (W - 0.1 * G * np.sqrt(V / V1), V1)),
    (ops.ApplyGradientDescent(), (W,), (0.1, G), (W - 0.1 * G,)),
    (ops.ApplyRMSProp(), (W, V, M), (0.1, G, 0.8, 0.5, 0.01), (W - MOVE, V1, MOVE)),
    (ops.ApplyCenteredRMSProp(), (W, M, V, M), (G, 0.1, 0.8, 0.0, 0.0),
     (W - 0.1 * G / np.sqrt(V1 - (0.8 * M + 0.2 * G) ** 2), 0.8 * M + 0.2 * G, V1)),
]
# fmt: on


@pytest.mark.parametrize(("step", "state", "inputs", "expected"), STEPS)
@pytest.mark.parametrize("wrap", [float, lambda number: Tensor([number])])
def test_an_optimizer_class_steps_in_place(step, state, inputs, expected, wrap):
    variables = [Parameter(array.astype(np.float32)) for array in state]
    step(*variables, *(Tensor(v, ms.float32) if np.ndim(v) else wrap(v) for v in inputs))
    for variable, values in zip(variables, expected, strict=False):
        assert_close(variable, values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.glu(x, 2), "even size along axis 2"),
        (lambda x: ops.group_norm(x, 3), "multiple of 3 channels"),
        (lambda x: ops.LayerNorm()(x, x[0, 0], x[0]), r"gamma must have the shape \(4, 3, 4\)"),
        (lambda x: ops.Dropout(1.5)(x), "keep_prob"),
        (lambda x: ops.ApplyMomentum()(x, x, 0.1, x[0], 0.9), "gradient must have the shape"),
        (lambda x: ops.ApplyMomentum()(x, x, x, x, 0.9), "learning_rate must have one element"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(Tensor(X))
