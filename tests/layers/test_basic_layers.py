import numpy as np
import pytest
from layer_checks import assert_close, assert_matches, normal, randomized, tensor

import sorus
from sorus import Parameter, Tensor, nn, ops


@pytest.mark.parametrize("shape", [(4,), (3, 4), (2, 3, 4)])
def test_dense(shape):
    x = normal(*shape)
    assert_matches(randomized(nn.Dense(4, 5)), lambda x, w, b: x @ w.T + b, x)
    assert_matches(randomized(nn.Dense(4, 5, has_bias=False)), lambda x, w: x @ w.T, x)
    assert_matches(ops.dense, lambda x, w, b: x @ w.T + b, x, normal(5, 4), normal(5))
    assert_matches(ops.dense, lambda x, w, b: x @ w + b, x, normal(4, seed=1), 2.0)


@pytest.mark.parametrize("activation", ["tanh", nn.Tanh(), ops.tanh])
def test_dense_activation(activation):
    layer = randomized(nn.Dense(4, 5, activation=activation))
    assert_matches(layer, lambda x, w, b: np.tanh(x @ w.T + b), normal(3, 4))


def test_dense_initial_values():
    sorus.set_seed(0)
    for parameter in nn.Dense(100, 200).get_parameters():
        assert 0.09 < np.abs(parameter.asnumpy()).max() <= 0.10001
    layer = nn.Dense(2, 3, tensor(normal(3, 2)), "ones")
    assert_close(layer.weight, normal(3, 2))
    assert_close(layer.bias, np.ones(3))
    assert nn.Dense(2, 3, dtype=sorus.float16).bias.dtype is sorus.float16


def test_printing():
    assert repr(nn.Dense(2, 3)) == "Dense(input_channels=2, output_channels=3, has_bias=True)"
    assert repr(nn.MaxPool2d(2, 2)) == "MaxPool2d(kernel_size=2, stride=2, pad_mode=VALID)"
    assert repr(nn.Dropout(p=0.1)) == "Dropout(p=0.1)"
    assert repr(nn.ReLU()) == "ReLU()"


def test_bias_add():
    assert_matches(ops.bias_add, lambda x, b: x + b[:, None, None], normal(2, 3, 4, 3), normal(3))


def test_flatten_and_identity():
    x = normal(2, 3, 4, 5)
    assert_matches(nn.Flatten(), lambda x: x.reshape(2, 60), x)
    assert_matches(nn.Flatten(0, -2), lambda x: x.reshape(24, 5), x)
    assert_matches(nn.Identity(8, unused=True), lambda x: x, x)


IDS = np.array([[1, 3], [1, 0]])


@pytest.mark.parametrize("use_one_hot", [False, True])
def test_embedding_trains_its_padding_row(use_one_hot):
    table = normal(4, 2)
    layer = nn.Embedding(4, 2, use_one_hot, tensor(table), padding_idx=3)
    table[3] = 0
    assert_close(layer(Tensor(IDS)), table[IDS])
    (gradient,) = sorus.grad(layer, None, layer.trainable_params())(Tensor(IDS))
    assert_close(gradient[:, 0], [1, 2, 0, 1])


def test_one_hot_embedding_of_unknown_ids_is_zero():
    assert_close(nn.Embedding(3, 1, True, "ones")(Tensor([-1, 2, 3])), [[0], [1], [0]])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 2, 0, 1]),
        ({"padding_idx": -1}, [1, 2, 0, 0]),
        ({"scale_grad_by_freq": True}, [1, 1, 0, 1]),
    ],
)
def test_embedding_function(options, expected):
    look_up = sorus.value_and_grad(lambda table: ops.embedding(Tensor(IDS), table, **options))
    rows, gradient = look_up(tensor(normal(4, 2)))
    assert_close(rows, normal(4, 2)[IDS])
    assert_close(gradient[:, 0], expected)


def test_max_norm_shortens_the_rows_that_are_read():
    table = Parameter(tensor([[3, 4], [0.3, 0.4], [6, 8]]))
    assert_close(ops.embedding(Tensor([0, 1]), table, max_norm=1), [[0.6, 0.8], [0.3, 0.4]])
    assert_close(table, [[0.6, 0.8], [0.3, 0.4], [6, 8]])


@pytest.mark.parametrize(
    ("drop", "kept"),
    [
        (nn.Dropout(0.8).set_train(), 0.8),
        (nn.Dropout(p=0.8).set_train(), 0.2),
        (nn.Dropout2d(0.25).set_train(), 0.75),
        (ops.dropout, 0.5),
        (lambda x: ops.dropout(x, 0.1, seed=3), 0.9),
    ],
)
def test_dropout(drop, kept):
    sorus.set_seed(0)
    ones = tensor(np.ones((100, 100, 2, 1)))
    result, gradient = sorus.value_and_grad(drop)(ones)
    np.testing.assert_allclose(np.unique(result.asnumpy()), [0, 1 / kept], rtol=1e-6)
    assert (result.asnumpy() > 0).mean() == pytest.approx(kept, abs=0.02)
    assert_close(gradient, result.asnumpy())
    assert (drop(ones).asnumpy() != result.asnumpy()).any()


def test_dropout2d_drops_whole_channels():
    ones = tensor(np.ones((8, 8, 3, 3)))
    result = ops.dropout2d(ones).asnumpy()
    assert (result == result[:, :, :1, :1]).all()
    assert_close(ops.dropout2d(ones, 1), np.zeros(ones.shape))


@pytest.mark.parametrize(
    "drop",
    [
        nn.Dropout(),
        nn.Dropout2d(),
        nn.Dropout(1).set_train(),
        lambda x: ops.dropout(x, training=False),
        lambda x: ops.dropout2d(x, training=False),
    ],
)
def test_idle_dropout(drop):
    assert_close(drop(tensor(normal(2, 3, 4, 5))), normal(2, 3, 4, 5))
