"""Passes that replace patterns of nodes keep the results, and leave near misses alone."""

import numpy as np
import pytest

import sorus as ms
from sorus import nn, ops
from sorus.compiler import explain


def trained(make_net, shape, make_optimizer, wrap, returns=lambda gradients: ()):
    ms.set_seed(0)
    net = make_net()
    optimizer = make_optimizer(net.trainable_params())
    differentiate = ms.value_and_grad(lambda x: ops.sin(net(x)).mean(), None, optimizer.parameters)

    @wrap
    def step(x):
        loss, gradients = differentiate(x)
        optimizer(gradients)
        return loss, *returns(gradients)

    seen = [tensor for _ in range(6) for tensor in step(ops.randn(shape))]
    return [x.asnumpy() for x in (*seen, *net.get_parameters(), *optimizer.get_parameters())], step


def graph_of(*program, **options):
    """Return the graph of a training step, whose results must be eager mode's."""
    expected, _ = trained(*program, lambda step: step, **options)
    actual, step = trained(*program, ms.jit, **options)
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-6)
    assert explain(step).replayed
    return explain(step).graphs[0]


def perceptron():
    return nn.SequentialCell(nn.Dense(300, 230), nn.ReLU(), nn.Dense(230, 2))


def descent(parameters):
    return nn.SGD(parameters, 0.1)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "optimizer",
    [
        descent,
        lambda p: nn.SGD(p, 0.1, weight_decay=0.1),
        lambda p: nn.SGD(p, [0.1, 0.2, 0.3, 0.2, 0.1, 0.05], loss_scale=4.0),
        lambda p: nn.SGD(p, 0.1, momentum=0.9, dampening=0.3),
        lambda p: nn.Momentum([{"params": p[:1], "lr": 0.3}, {"params": p[1:]}], 0.1, 0.9),
        lambda p: nn.Adam(p, eps=1e-4, use_amsgrad=True),
        lambda p: nn.AdamWeightDecay(p, eps=1e-4, weight_decay=0.1),
    ],
)
def test_a_dense_layer_is_rectified_and_updated_in_its_products(optimizer):
    graph = graph_of(perceptron, (2, 3, 300), optimizer)
    assert (graph.count("matmul_relu("), graph.count("matmul_update(")) == (1, 1)


@pytest.mark.cpu_only
def test_a_gradient_is_stored_if_it_is_returned_or_smaller_than_its_factors():
    assert "matmul_update" not in graph_of(perceptron, (4, 300), descent, returns=tuple)
    assert "matmul_update" not in graph_of(perceptron, (200, 300), descent)


class Pooled(nn.Cell):
    def __init__(self, channels, pool):
        super().__init__()
        self.conv, self.pool = nn.Conv2d(2, channels, 3, has_bias=True), pool

    def construct(self, x):
        return self.pool(ops.relu(self.conv(x))).flatten(start_dim=1)


@pytest.mark.parametrize(
    "channels, pool, is_swapped",
    [
        (3, lambda x: ops.max_pool2d(x, 2), True),
        (1, lambda x: ops.max_pool2d(x, 3, 2, 1), True),
        (3, lambda x: ops.max_pool2d(x, 2) + x.mean(), False),
        (3, lambda x: ops.mul(*ops.max_pool2d(x, 2, return_indices=True)), False),
    ],
    ids=["plain", "overlapping", "read again", "positions used"],
)
def test_pooling_goes_before_a_relu(channels, pool, is_swapped):
    graph = graph_of(lambda: Pooled(channels, pool), (2, 2, 6, 6), descent)
    assert ("relu" in graph.partition("max_pool(")[2].partition("max_pool_grad(")[0]) == is_swapped
