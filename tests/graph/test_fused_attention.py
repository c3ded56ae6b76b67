"""Attention that is written by hand runs as the fused kernels, and computes the same."""

import numpy as np
import pytest

import sorus as ms
from sorus import ops
from sorus.compiler import explain

BATCH, HEADS, QUERIES, KEYS, DEPTH = 2, 3, 7, 21, 5
RNG = np.random.default_rng(0)
SCALE = ms.Tensor(0.3)
BIAS = ms.Tensor(RNG.standard_normal((BATCH, 1, 1, KEYS), np.float32))
AHEAD = ms.Tensor(np.tri(QUERIES, KEYS) == 0)
# The first query sees nothing, so it gets even weights, and no gradient.
SHOWN = ms.Tensor(np.tri(QUERIES, KEYS, -1) == 1)


def attend(q, k, v, adjust=lambda scores: scores, dropped=0.0):
    weights = ops.softmax(adjust(q @ k.swapaxes(-1, -2)), -1)
    return ops.dropout(weights, dropped, training=True) @ v


def adjusted(adjust, dropped=0.0):
    return lambda q, k, v: attend(q, k, v, adjust, dropped)


def on_three_axes(q, k, v):
    def adjust(scores):
        return (scores.reshape(BATCH, HEADS, QUERIES, KEYS) + BIAS).reshape(scores.shape)

    return attend(*(x.flatten(0, 1) for x in (q, k, v)), adjust)


def with_weights(q, k, v):
    weights = ops.softmax(q @ k.swapaxes(-1, -2), -1)
    return weights @ v + weights[..., :1]


def with_written_keys(q, k, v):
    k = k.copy()
    scores = q @ k.swapaxes(-1, -2)
    k[0] = 1
    return ops.softmax(scores, -1) @ v + k.mean()


FUSED = {
    "plain": attend,
    "heads joined": lambda q, k, v: attend(q, k, v).swapaxes(1, 2).reshape(BATCH, QUERIES, -1),
    "scaled, with dropout": adjusted(lambda s: 0.3 * s, 0.25),
    "scaled by a tensor": adjusted(lambda s: s / SCALE),
    "biased": adjusted(lambda s: BIAS + s / 3),
    "causal": adjusted(lambda s: (s * 0.3).masked_fill(AHEAD, -np.inf), 0.25),
    "filled": adjusted(lambda s: ops.where(SHOWN, s, -1e9)),
    "three axes": on_three_axes,
}
KEPT = {
    "weights used twice": with_weights,
    "keys written meanwhile": with_written_keys,
    "scaled after the bias": adjusted(lambda s: (s + BIAS) * 0.3),
    "scaled by key": adjusted(lambda s: s * BIAS),
    "filled with zero": adjusted(lambda s: s.masked_fill(AHEAD, 0)),
    "added to itself": adjusted(lambda s: s + s),
    "over the queries": lambda q, k, v: ops.softmax(q @ k.swapaxes(-1, -2), -2) @ v,
}


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("name", [*FUSED, *KEPT])
def test_attention_by_hand(name, trains):
    function = (FUSED | KEPT)[name]

    def run(*packed):
        def loss(*packed):
            result = function(*(x.swapaxes(1, 2) for x in packed))
            return result.sin().sum(), result

        if not trains:
            return loss(*packed)
        values, gradients = ms.value_and_grad(loss, (0, 1, 2), has_aux=True)(*packed)
        return *values, *gradients

    compiled, rng = ms.jit(run), np.random.default_rng(1)
    for seed in range(4):
        shapes = [(BATCH, length, HEADS, DEPTH) for length in (QUERIES, KEYS, KEYS)]
        inputs = [ms.Tensor(rng.standard_normal(shape, np.float32)) for shape in shapes]
        results = []
        for version in (compiled, run):
            ms.set_seed(seed)
            results.append([x.asnumpy() for x in version(*inputs)])
        for actual, expected in zip(*results, strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
    assert explain(compiled).replayed > 0
    (graph,) = explain(compiled).graphs
    assert ("softmax" not in graph) == ("attention(" in graph) == (name in FUSED), graph
