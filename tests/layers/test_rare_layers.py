"""The layers that load on first use."""

import numpy as np
import pytest
from scipy import special

from sorus import Tensor, nn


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
