"""The operators that layers hold for their subclasses compute what the layers do."""

import pytest
from numpy.testing import assert_allclose

from sorus import mint, nn, ops

SLIDING = {"stride": 2, "pad_mode": "pad", "padding": 1, "dilation": 2, "has_bias": True}


def convolved(layer, operator, x, *sizes):
    return layer.bias_add(operator(x, layer.weight, *sizes), layer.bias)


def normalized(layer, operator, x):
    return operator(x, layer.gamma, layer.beta, layer.moving_mean, layer.moving_variance)[0]


CASES = [
    (nn.Conv2d(2, 4, 2, group=2, **SLIDING), 4, lambda c, x: convolved(c, c.conv2d, x)),
    (nn.Conv3d(2, 4, 2, **SLIDING), 5, lambda c, x: convolved(c, c.conv3d, x)),
    (
        nn.Conv1d(2, 4, 2, **SLIDING),
        3,
        lambda c, x: c.squeeze(convolved(c, c.conv2d, c.expand_dims(x, 2))),
    ),
    (
        nn.Conv2dTranspose(2, 4, 2, **SLIDING),
        4,
        lambda c, x: convolved(c, c.conv2d_transpose, x, (3, 4, 7, 7)),
    ),
    (nn.Conv3dTranspose(2, 4, 2, **SLIDING), 5, lambda c, x: convolved(c, c.conv3d_transpose, x)),
    (nn.Dense(2, 3), 2, lambda c, x: convolved(c, c.matmul.shard(((1, 1), (1, 1))), x)),
    (nn.BatchNorm2d(2, 0.1), 4, lambda c, x: normalized(c, c.bn_infer, x)),
    (nn.BatchNorm2d(2, 0.1).set_train(), 4, lambda c, x: normalized(c, c.bn_train, x)),
    (nn.LayerNorm((4,), epsilon=0.1), 3, lambda c, x: c.layer_norm(x, c.gamma, c.beta)[0]),
    (nn.Dropout(p=0.0), 2, lambda c, x: c.dropout(x)[0]),
    (nn.MaxPool2d(3, 2, "same"), 4, lambda c, x: c.max_pool(x)),
    (nn.AvgPool2d(2, 2), 4, lambda c, x: c.avg_pool(x)),
    (mint.nn.Linear(2, 3), 2, lambda c, x: c.dense(x, c.weight, c.bias)),
    (
        mint.nn.Conv2d(2, 3, (2, 5), padding="same"),
        4,
        lambda c, x: c.conv2d(ops.pad(x, c._reversed_padding), c.weight, c.bias, c.stride),
    ),
    (nn.Softmax(0), 2, lambda c, x: c.softmax(x)),
]


@pytest.mark.parametrize(("layer", "rank", "by_operators"), CASES)
def test_the_operators_give_the_result(layer, rank, by_operators):
    x = ops.randn(*(3, 2, 4, 4, 4)[:rank])
    assert_allclose(by_operators(layer, x), layer(x), atol=1e-5)


def test_a_subclass_may_use_the_names_for_itself():
    class Scaled(nn.Dense):
        def __init__(self):
            super().__init__(1, 1)
            self.matmul = nn.Dense(1, 1, has_bias=False)

    assert [p.name for p in Scaled().get_parameters()] == ["weight", "bias", "matmul.weight"]


def test_a_convolution_class_widens_a_half_filter():
    x, weight = ops.randn(1, 2, 3, 3), ops.randn(2, 2, 2, 2).half()
    for operator, sizes in (ops.Conv2D(2, 2), []), (ops.Conv2DTranspose(2, 2), [(1, 2, 4, 4)]):
        assert_allclose(operator(x, weight, *sizes), operator(x, weight.float(), *sizes))
