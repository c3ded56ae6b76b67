"""What the records of attention leave out: deep heads, tiles that are skipped, and memory."""

import numpy as np
import pytest

import sorus as ms
from sorus import _core, nn, ops, runtime


def with_gradients(arrays, dtype, bias, lookahead):
    def loss(q, k, v):
        result = _core.attention(q, k, v, bias, 0.1, lookahead, 0.2, True, _core.Generator(3))
        return result.sin().sum(), result

    inputs = [ms.Tensor(array, dtype) for array in arrays]
    (_, result), gradients = ms.value_and_grad(loss, (0, 1, 2), has_aux=True)(*inputs)
    return [x.asnumpy() for x in (result, *gradients)]


@pytest.mark.parametrize(
    ("queries", "keys", "depth", "value_depth", "band", "lookahead"),
    [
        (9, 13, 70, 130, None, None),
        (9, 12, 256, 4, None, 1),
        (1, 300, 8, 8, None, None),
        (200, 330, 4, 4, 40, None),
        (330, 70, 4, 4, 20, 5),
    ],
)
def test_the_kernels_agree_with_the_decomposition(
    queries, keys, depth, value_depth, band, lookahead
):
    rng = np.random.default_rng(0)
    shapes = (queries, depth), (keys, depth), (keys, value_depth)
    arrays = [rng.standard_normal((1, 2, *shape)) for shape in shapes]
    distance = abs(np.arange(queries)[:, None] - np.arange(keys))
    bias = None if band is None else ms.Tensor(np.where(distance > band, -np.inf, -0.1 * distance))
    fused, composed = (with_gradients(arrays, t, bias, lookahead) for t in (ms.float32, ms.float64))
    for actual, expected in zip(fused, composed, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-5)


@pytest.mark.cpu_only
def test_threads_share_a_lone_head():
    arrays = np.random.default_rng(0).standard_normal((3, 1, 1, 450, 8))
    before, results = _core.thread_count(), []
    try:
        for threads in (1, 3):
            _core.set_thread_count(threads)
            results.append(with_gradients(arrays, ms.float32, None, 0))
    finally:
        _core.set_thread_count(before)
    np.testing.assert_allclose(*results, rtol=1e-5, atol=1e-5)


@pytest.mark.real_gpu
def test_a_layer_never_holds_its_scores():
    length, heads = 2048, 2
    layer = nn.MultiheadAttention(8, heads, dropout=0.1).set_train()
    x = ops.randn(length, 8)
    runtime.reset_max_memory_allocated()
    ms.grad(lambda x: layer(x, x, x, need_weights=False)[0].sum())(x)
    assert runtime.max_memory_allocated() - runtime.memory_allocated() < heads * length**2
