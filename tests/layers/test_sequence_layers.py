"""Recurrent layers and attention against NumPy, in values and gradients."""

import numpy as np
import pytest
from layer_checks import assert_close, assert_matches, normal, randomized, tensor
from scipy.special import erf, expit, softmax

import sorus
from sorus import Tensor, _core, nn


def lstm_step(x, h, state):
    i, f, g, o = np.split(x + h, 4)
    c = expit(f) * state[1] + expit(i) * np.tanh(g)
    return expit(o) * np.tanh(c), c


def gru_step(x, h, state):
    (xr, xz, xn), (hr, hz, hn) = np.split(x, 3), np.split(h, 3)
    z = expit(xz + hz)
    return ((1 - z) * np.tanh(xn + expit(xr + hr) * hn) + z * state[0],)


STEPS = {"LSTM": lstm_step, "GRU": gru_step, "RNN": lambda x, h, _: (np.tanh(x + h),)}


def unrolled(step, x, lengths, weights, size):
    """Two layers in both directions, one sample at a time."""
    w_ih, w_hh, b_ih, b_hh = (weights[i : i + 4] for i in range(0, 16, 4))
    for layer in range(2):
        y = np.zeros((*x.shape[:2], 2, size))
        for sample, back in np.ndindex(len(lengths), 2):
            run, state = 2 * layer + back, np.zeros((2, size))
            for t in range(lengths[sample])[:: -1 if back else 1]:
                shares = w_ih[run] @ x[t, sample] + b_ih[run], w_hh[run] @ state[0] + b_hh[run]
                state = step(*shares, state)
                y[t, sample, back] = state[0]
        x = y.reshape(*x.shape[:2], -1)
    return x


@pytest.mark.parametrize("kind", STEPS)
@pytest.mark.parametrize("lengths", [None, [6, 2, 0]])
def test_stacked_in_both_directions(kind, lengths):
    class Outputs(getattr(nn, kind)):
        def construct(self, x):
            return super().construct(x, None, lengths and Tensor(lengths))[0]

    def reference(x, *weights):
        return unrolled(STEPS[kind], x, lengths or [6] * 3, weights, 2)

    sorus.set_seed(0)
    assert_matches(Outputs(3, 2, 2, bidirectional=True), reference, normal(6, 3, 3))


@pytest.mark.parametrize("kind", STEPS)
def test_a_cell_is_one_step_of_its_layer(kind):
    layer = randomized(getattr(nn, kind)(3, 2, batch_first=True))
    cell = randomized(getattr(nn, f"{kind}Cell")(3, 2))
    x, state = tensor(normal(4, 5, 3)), None
    for t in range(5):
        state = cell(x[:, t], state)
    _, last = layer(x[:, 2:], layer(x[:, :2])[1])
    assert_close(Tensor(last).reshape(-1), Tensor(state).asnumpy().ravel())


def test_padding_reaches_neither_state_nor_gradient():
    layer, x = nn.LSTM(3, 2), normal(4, 1, 3)
    x[2:] = np.nan
    arguments = tensor(x), None, Tensor([2])
    assert_close(layer(*arguments)[1][1], layer(tensor(x[:2]))[1][1].asnumpy())
    gradients = sorus.grad(lambda: layer(*arguments)[0], None, layer.trainable_params())()
    assert all(np.isfinite(g.asnumpy()).all() for g in gradients)


@pytest.mark.parametrize("kind", STEPS)
def test_saturated_gates_and_nan(kind):
    """Huge inputs act as they do in float64, and a NaN stays within its own sample."""
    layer, x = randomized(getattr(nn, kind)(1, 70)), normal(2, 5, 1)
    x[0, :4, 0] = np.nan, 1e30, -1e30, np.inf
    actual, expected = (layer(Tensor(x, t))[0].asnumpy() for t in (sorus.float32, sorus.float64))
    assert np.isnan(actual[:, 0]).all() and np.isfinite(actual[:, 1:]).all()
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_recurrent_parameters_are_listed_by_kind():
    net = nn.SequentialCell(nn.GRU(3, 4, 2, False, bidirectional=True))
    runs = ["l0", "l0_reverse", "l1", "l1_reverse"]
    names = [f"0.weight_{kind}_{run}" for kind in ("ih", "hh") for run in runs]
    assert list(net.parameters_dict()) == names
    assert [p.shape[1] for p in net.get_parameters()] == [3, 3, 8, 8, 4, 4, 4, 4]
    assert max(abs(p.asnumpy()).max() for p in net.get_parameters()) <= 0.5


@pytest.mark.parametrize(("layers", "is_random"), [(1, False), (2, True)])
def test_dropout_is_between_layers_in_training(layers, is_random):
    layer, x = nn.RNN(3, 8, layers, dropout=0.5), tensor(normal(4, 2, 3))
    plain = layer(x)[0].asnumpy()
    assert np.array_equal(layer.set_train()(x)[0].asnumpy(), plain) != is_random


def test_the_gradient_of_a_long_sequence_is_not_quadratic():
    def elements(steps):
        sizes, gradient = [], sorus.grad(lambda x: layer(x)[0])
        x = tensor(normal(steps, 1, 2))
        _core.observe(lambda: gradient(x), lambda call: sizes.extend(y.size for y in call.outputs))
        return sum(sizes)

    layer = nn.RNN(2, 2)
    assert elements(256) < 6 * elements(64)


def attention(query, memory, w_in, b_in, w_out, b_out, hidden=False):
    """Two heads over (batch, length, 4)."""
    inputs = zip((query, memory, memory), np.split(w_in, 3), np.split(b_in, 3), strict=True)
    q, k, v = ((x @ w.T + b).reshape(*x.shape[:2], 2, 2) for x, w, b in inputs)
    scores = np.where(hidden, -np.inf, np.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(2))
    mixed = np.einsum("bhqk,bkhd->bqhd", softmax(scores, -1), v)
    return mixed.reshape(query.shape) @ w_out.T + b_out


def test_attention_with_both_masks():
    padding, band = np.arange(5) >= np.array([[5], [3]]), np.eye(3, 5, 1) > 0

    class Masked(nn.MultiheadAttention):
        def construct(self, q, k):
            return super().construct(q, k, k, Tensor(padding), False, Tensor(band))[0]

    def reference(*arrays):
        return attention(*arrays, hidden=padding[:, None, None] | band)

    layer = randomized(Masked(4, 2, batch_first=True))
    assert_matches(layer, reference, normal(2, 3, 4), normal(2, 5, 4))


def test_attention_weights_cover_the_added_keys():
    layer = nn.MultiheadAttention(4, 2, add_bias_kv=True, add_zero_attn=True, kdim=3, vdim=6)
    inputs = [tensor(normal(length, 2, size)) for length, size in [(3, 4), (5, 3), (5, 6)]]
    output, weights = layer(*inputs, attn_mask=Tensor(np.ones((3, 5), bool)))
    assert_close(weights[..., 5:].sum(-1), np.ones((2, 3)))
    assert_close(layer(*(x[:, 1] for x in inputs))[0], layer(*inputs)[0][:, 1].asnumpy())
    assert output.shape == (3, 2, 4)


@pytest.mark.parametrize("norm_first", [False, True])
def test_encoder_layer(norm_first):
    def reference(x, *weights):
        def feed_forward(x):
            h = x @ weights[4].T + weights[5]
            return h * (1 + erf(h / np.sqrt(2))) / 2 @ weights[6].T + weights[7]

        def residual(x, block, gamma, beta):
            def norm(x):
                spread = np.sqrt(x.var(-1, keepdims=True) + 1e-5)
                return (x - x.mean(-1, keepdims=True)) / spread * gamma + beta

            return x + block(norm(x)) if norm_first else norm(x + block(x))

        x = residual(x, lambda x: attention(x, x, *weights[:4]), *weights[8:10])
        return residual(x, feed_forward, *weights[10:])

    layer = nn.TransformerEncoderLayer(4, 2, 6, 0.1, "gelu", 1e-5, True, norm_first)
    assert_matches(randomized(layer), reference, normal(2, 3, 4))


def test_a_masked_transformer_does_not_see_ahead():
    net = nn.Transformer(4, 2, 2, 2, 6)
    source, target = tensor(normal(5, 2, 4)), tensor(normal(3, 2, 4))
    ahead = Tensor(np.triu(np.full((3, 3), -np.inf, np.float32), 1))
    assert_close(net(source, target, tgt_mask=ahead)[:1], net(source, target[:1]).asnumpy())
    first, second = (layer.dense1.weight for layer in net.decoder.layers)
    assert second.name == "decoder.layers.1.dense1.weight"
    assert not np.array_equal(first.asnumpy(), second.asnumpy())


X = tensor(normal(5, 2, 4))


@pytest.mark.parametrize(
    ("mistake", "kind", "text"),
    [
        (lambda: nn.LSTM(3, 2)(X), ValueError, "input_size=4"),
        (lambda: nn.LSTM(4, 2)(X[:0]), ValueError, "one step"),
        (lambda: nn.LSTM(4, 2)(X, X), TypeError, r"\(h, c\)"),
        (lambda: nn.GRU(4, 2)(X, X), ValueError, r"\(1, 2, 2\)"),
        (lambda: nn.GRU(4, 2)(X.astype(sorus.int32)), TypeError, "float"),
        (lambda: nn.GRU(4, 2)(X, None, Tensor([1])), ValueError, "seq_length"),
        (lambda: nn.RNN(4, 2, nonlinearity="elu"), ValueError, "tanh"),
        (lambda: nn.RNN(4, 2, dropout=1), ValueError, "dropout"),
        (lambda: nn.MultiheadAttention(4, 3), ValueError, "divisor"),
        (lambda: nn.MultiheadAttention(4, 2)(X, X, X[:2]), ValueError, "each key"),
        (lambda: nn.MultiheadAttention(4, 2)(X[:, :1], X, X), ValueError, "batch_first=True"),
        (lambda: nn.MultiheadAttention(4, 2)(X, X, X, X[0]), ValueError, r"\(2, 5\)"),
        (lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer, 2), TypeError, "a Cell"),
    ],
)
def test_mistakes(mistake, kind, text):
    with pytest.raises(kind, match=text):
        mistake()


def test_a_recurrent_layer_s_parameters_are_attributes():
    layer = nn.SequentialCell(nn.GRU(2, 3, num_layers=2, bidirectional=True))[0]
    assert layer.weight_hh_l1_reverse is layer.w_hh_list[3]
    assert not hasattr(layer, "bias_ih_l2")
