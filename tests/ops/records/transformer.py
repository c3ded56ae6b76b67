"""Layer and group norm, GELU, dropout and attention."""

import numpy as np
import scipy.special

import sorus as ms
from sorus import _core

from .neural import ONLY_FLOATS, philox_words
from .record import FLOATS, Mask, Record, Values, values

EPSILON = 0.01
DROPPED = 0.3


def gelu(name, distribution):
    return Record(
        name,
        getattr(_core, name),
        lambda x: x * distribution(x),
        samples=[values((3, 19)), values((50,), low=-12, high=12), values(())],
        empty=[values((0, 3))],
        large=[values((201, 203))],
        dtypes=FLOATS,
    )


def layer_norm(parameters, centres):
    def function(x, gamma=None, beta=None):
        return _core.layer_norm(x, x.ndim - 1, gamma, beta, EPSILON, centres)[0]

    def reference(x, gamma=1, beta=0):
        x = x - x.mean(-1, keepdims=True) if centres else x
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON) * gamma + beta

    def sample(*shape, **limits):
        return Values(shape, **limits), *values(*[shape[-1:]] * parameters)

    return Record(
        f"{'layer' if centres else 'rms'}_norm with {parameters} parameters",
        function,
        reference,
        samples=[sample(3, 19), sample(2, 3, 8), sample(5)],
        empty=[sample(0, 4), sample(2, 0)],
        large=[sample(130, 301, low=20, high=23), sample(70, 256), sample(2, 9000)],
        **ONLY_FLOATS,
    )


def group_norm(groups):
    def function(x, gamma, beta):
        return _core.group_norm(_core.move_axis(x, -1, 1), groups, gamma, beta, EPSILON)[0]

    def reference(x, gamma, beta):
        grouped = x.reshape(*x.shape[:2], groups, x.shape[2] // groups)
        centred = grouped - grouped.mean((1, 3), keepdims=True)
        y = centred / np.sqrt((centred**2).mean((1, 3), keepdims=True) + EPSILON)
        return np.moveaxis(y.reshape(x.shape) * gamma + beta, -1, 1)

    def sample(*shape, **limits):
        return Values(shape, **limits), *values(shape[-1:], shape[-1:])

    return Record(
        f"group_norm in {groups} groups",
        function,
        reference,
        samples=[sample(2, 5, 6), sample(1, 3, 12)],
        empty=[sample(0, 5, 6), sample(2, 0, 6)],
        large=[sample(3, 300, 42, low=20, high=23)],
        bad=[(sample(2, 5, 7), ValueError, "equal groups")],
        **ONLY_FLOATS,
    )


def dropout_factors(shape):
    draws = (philox_words(7, int(np.prod(shape))) >> np.uint64(8)).reshape(shape) / 2**24
    return (draws >= np.float32(DROPPED)) / (1 - DROPPED)


def attention(name, bias_shape=None, lookahead=None, drops=False, learns_bias=False):
    """`bias_shape` gives that of the bias, or of a mask, for the shape of the scores."""

    def function(q, k, v, bias=None):
        if bias is not None and not learns_bias:
            bias = _core.where(bias, -np.inf, _core.full((), 0, ms.float32))
        dropped = DROPPED if drops else 0
        return _core.attention(q, k, v, bias, 0.25, lookahead, dropped, True, _core.Generator(7))

    def reference(q, k, v, bias=None):
        scores = q @ k.swapaxes(2, 3) * 0.25
        if bias is not None:
            scores = scores + (bias if learns_bias else np.where(bias, -np.inf, 0))
        terms = np.exp(scores) * (1 if lookahead is None else np.tri(*scores.shape[2:], lookahead))
        weights = terms / np.maximum(terms.sum(-1, keepdims=True), 1e-300)
        return (weights * dropout_factors(weights.shape) if drops else weights) @ v

    def sample(batch, heads, queries, keys, depth, value_depth):
        sizes = (queries, depth), (keys, depth), (keys, value_depth)
        inputs = values(*((batch, heads, *size) for size in sizes), low=-1, high=1)
        if bias_shape is None:
            return inputs
        return *inputs, (Values if learns_bias else Mask)(bias_shape(batch, heads, queries, keys))

    return Record(
        f"attention, {name}",
        function,
        reference,
        samples=[sample(2, 2, 3, 5, 4, 3), sample(1, 3, 1, 2, 1, 2)],
        empty=[sample(0, 2, 3, 5, 4, 3), sample(1, 2, 3, 0, 4, 3), sample(1, 2, 0, 5, 4, 3)],
        large=[sample(1, 2, 101, 279, 24, 19)],
        bad=[(values((1, 2, 3, 4), (1, 2, 5, 3), (1, 2, 5, 4)), ValueError, "key")],
        draws=drops,
        **ONLY_FLOATS,
    )


RECORDS = [
    gelu("gelu", scipy.special.ndtr),
    gelu("tanh_gelu", lambda x: (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2),
    layer_norm(0, True),
    layer_norm(2, True),
    layer_norm(1, False),
    group_norm(2),
    group_norm(6),
    Record(
        "dropout",
        lambda x: _core.dropout(x, DROPPED, x.shape, _core.Generator(7)),
        lambda x: x * dropout_factors(x.shape),
        samples=[values((3, 7)), values(())],
        empty=[values((0,))],
        large=[values((201, 203))],
        draws=True,
        **ONLY_FLOATS,
    ),
    attention("plain"),
    attention("causal, with dropout", lookahead=0, drops=True),
    attention("with blind queries", lambda b, h, q, k: (q, k), lookahead=-1),
    attention("with padding", lambda b, h, q, k: (b, 1, 1, k), drops=True),
    attention("with a learned bias", lambda b, h, q, k: (h, q, k), lookahead=2, learns_bias=True),
]
