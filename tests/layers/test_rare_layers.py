"""The layers and the optimizer that load on first use."""

import numpy as np
import pytest
from scipy import special

import sorus as ms
from sorus import Tensor, nn, ops


def draw(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("f")


def close(actual, expected):
    np.testing.assert_allclose(actual.asnumpy(), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("operator", "expected"), [("SUM", [-5, 0]), ("MEAN", [-5 / 3, 0]), ("MAX", [-1, 0])]
)
def test_fields_are_combined_without_the_padding(operator, expected):
    layer = nn.MultiFieldEmbeddingLookup(3, 1, 2, Tensor([[9.0], [-1], [-2]]), operator=operator)
    close(layer(Tensor([[1, 2, 0]]), Tensor([[1.0, 2, 0]]), Tensor([[0, 0, 0]]))[0, :, 0], expected)


def test_sampling_every_class_gives_the_whole_softmax():
    w, b, x, labels = draw(5, 3), draw(5), draw(2, 3), [4, 1]
    loss = nn.SampledSoftmaxLoss(5, 5)(Tensor(w), Tensor(b), Tensor(labels), Tensor(x))
    close(loss, -special.log_softmax(x @ w.T + b, 1)[[0, 1], labels])


@pytest.mark.parametrize("is_convolution", [False, True])
def test_thor_multiplies_by_both_inverses_and_keeps_them(is_convolution):
    net = nn.Conv2d(2, 3, 2, pad_mode="valid") if is_convolution else nn.Dense(8, 3, has_bias=False)
    optimizer = nn.thor(net, 0.1, Tensor([0.5] * 3), 0.0, loss_scale=8, batch_size=4, frequency=2)
    for step in range(3):
        x = Tensor(draw(4, 2, 3, 2) if is_convolution else draw(4, 8)) * (step + 1)
        rows = (ops.unfold(x, 2).movedim(1, -1).reshape(-1, 8) if is_convolution else x).asnumpy()
        w, positions = np.array(net.weight).reshape(3, 8), len(rows) // 4
        slopes = rows @ w.T
        if step != 1:
            left, right = (
                np.linalg.inv(m.T @ m / len(m) + np.eye(m.shape[1]) * (0.5 / positions) ** 0.5)
                for m in (slopes, rows)
            )
        optimizer(ms.grad(lambda x: net(x).square().sum(), None, optimizer.parameters)(x))
        close(net.weight.reshape(3, 8), w - 0.1 * left @ (slopes.T @ rows / 4) @ right / positions)


def test_thor_trains_embeddings():
    ms.set_seed(0)
    net = nn.SequentialCell(nn.EmbeddingThor(4, 3), nn.DenseThor(3, 4, "he_normal"))
    loss, ids = nn.CrossEntropyLoss(), ops.arange(4)
    step = nn.TrainOneStepCell(
        nn.WithLossCell(net, loss), nn.thor(net, 0.1, 0.03, 0.5, batch_size=4, frequency=3)
    )
    losses = [step(ids, ids) for _ in range(30)]
    assert losses[-1] < losses[0] / 5


def test_adam_offload_is_adam():
    weights = [ms.Parameter(Tensor(draw(3)), "w") for _ in range(2)]
    for kind, weight in zip((nn.Adam, nn.AdamOffload), weights, strict=True):
        kind([weight], 0.1)((Tensor([1.0, -2, 3]),))
        close(weight, draw(3) - [0.1, -0.1, 0.1])
