"""Convolution, pooling, norms, losses, optimizer steps and random draws."""

import itertools
import math

import numpy as np
import scipy.special

import sorus as ms
from sorus import _core, ops

from .record import FLOATS, Indices, Record, Values, besides, values

ONLY_FLOATS = {"dtypes": FLOATS, "refused": besides(FLOATS)}


def windows(x, size, stride, dilation, before, after, fill):
    """Return (batch, channels, taps, output positions...)."""
    padded = np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)], constant_values=fill)
    spans = [n - (k - 1) * d for n, k, d in zip(padded.shape[2:], size, dilation, strict=True)]
    taps = []
    for tap in itertools.product(*map(range, size)):
        cuts = zip(tap, dilation, spans, stride, strict=True)
        taps.append(padded[(..., *(slice(t * d, t * d + span, s) for t, d, span, s in cuts))])
    return np.stack(taps, 2)


def convolution(image, geometry, groups, large_channels):
    window = _core.Window(*geometry, _core.Fit.FLOOR)

    def reference(x, weight, bias):
        taps = np.split(windows(x, *geometry, 0), groups, 1)
        kernels = np.split(weight.reshape(*weight.shape[:2], -1), groups)
        parts = [
            np.einsum("nct...,oct->no...", *pair, optimize=True)
            for pair in zip(taps, kernels, strict=True)
        ]
        return np.concatenate(parts, 1) + bias.reshape(-1, *[1] * len(image))

    def sample(batch, inputs, outputs, scale=1):
        x = (batch, inputs * groups, *(scale * n for n in image))
        return values(
            x, (outputs * groups, inputs, *geometry[0]), (outputs * groups,), low=-1, high=1
        )

    return Record(
        f"conv {geometry} in {groups} groups",
        lambda x, weight, bias: _core.conv(x, weight, bias, window, groups),
        reference,
        samples=[sample(2, 2, 2), sample(1, 1, 1)],
        empty=[sample(0, 2, 2)],
        large=[sample(9, *large_channels, scale=3)],
        bad=[((Values((1, 7, *image)), *sample(1, 1, 1)[1:]), ValueError, "input channels")],
        **ONLY_FLOATS,
    )


def pooling(name, reference, fill, image, geometry):
    window = _core.Window(*geometry, _core.Fit.FLOOR)
    return Record(
        f"{name} {geometry}",
        lambda x: getattr(_core, name)(x, window),
        lambda x: reference(windows(x, *geometry, fill), 2),
        samples=[values((2, 3, *image))],
        empty=[values((0, 3, *image)), values((2, 0, *image))],
        large=[values((6, 19, *(3 * n for n in image)))],
        bad=[(values((3, *image)), ValueError, "expand_dims")],
        **ONLY_FLOATS,
    )


def softmax(name, reference, axis):
    return Record(
        f"{name} over {axis}",
        lambda x: getattr(_core, name)(x, axis),
        lambda x: reference(x, axis) if x.size else x,
        samples=[values((3, 19)), values((2, 3, 4)), values((1,))],
        empty=[values((0, 3)), values((3, 0))],
        large=[values((130, 301))],
        **ONLY_FLOATS,
    )


def class_loss(name, to_log_probabilities, reduction, smoothing):
    def function(scores, labels, weight):
        return getattr(_core, name)(
            scores, labels, weight, -1, smoothing, _core.Reduction[reduction]
        )

    def reference(scores, labels, weight):
        weighted = np.moveaxis(to_log_probabilities(scores), 1, -1) * weight
        picked = np.take_along_axis(weighted, labels[..., None], -1)[..., 0]
        losses = -((1 - smoothing) * picked + smoothing * weighted.mean(-1)) * (labels >= 0)
        if reduction == "NONE":
            return losses
        return losses.sum() / ((weight[labels] * (labels >= 0)).sum() if reduction == "MEAN" else 1)

    def sample(batch, classes, *rest):
        labels = Indices((batch, *rest), -1, classes)
        return Values((batch, classes, *rest)), labels, Values((classes,), low=0, high=1)

    return Record(
        f"{name}, {reduction}, smoothing {smoothing}",
        function,
        reference,
        samples=[sample(7, 4), sample(2, 3, 2, 2)],
        empty=[] if reduction == "MEAN" else [sample(0, 4)],
        large=[sample(130, 301)],
        bad=[((Values((2, 3)), Indices((2,), 3, 4), Values((3,))), ValueError, "Label 3")],
        **ONLY_FLOATS,
    )


def batch_norm(training):
    def function(x, gamma, beta):
        mean, variance = ops.zeros_like(gamma), ops.ones_like(gamma)
        return _core.batch_norm(x, gamma, beta, mean, variance, training, 0.9, 0.01)

    def reference(x, gamma, beta):
        rows = np.moveaxis(x, 1, -1)
        axes = tuple(range(x.ndim - 1))
        mean, variance = (rows.mean(axes), rows.var(axes)) if training and x.size else (0, 1)
        return np.moveaxis((rows - mean) / np.sqrt(variance + 0.01) * gamma + beta, -1, 1)

    return Record(
        f"batch_norm, training {training}",
        function,
        reference,
        samples=[values((5, 2), (2,), (2,)), values((2, 3, 2, 3), (3,), (3,))],
        empty=[values((0, 2), (2,), (2,))],
        large=[(Values((9, 19, 20, 20), low=50, high=53), *values((19,), (19,)))],
        bad=[(values((2, 3), (4,), (4,)), ValueError, "num_features=3")],
        **ONLY_FLOATS,
    )


def sgd(w, g, v):
    w, v, rate, momentum = w.copy(), v.copy(), ms.Tensor(0.5), ms.Tensor(0.75)
    _core.sgd_step([w], [g], [rate], [0.1], 2, [v], [], momentum, 0.25, True)
    return ops.stack([w, v])


def sgd_reference(w, g, v):
    g = 2 * g + 0.1 * w
    v = 0.75 * v + 0.75 * g
    return np.stack([w - 0.5 * (g + 0.75 * v), v])


def adam(w, g, m, v):
    w, m, v, rate = w.copy(), m.copy(), v.copy(), ms.Tensor(0.5)
    _core.adam_step(
        [w], [g], [rate], [0.1], 1, [m], [v], [], None, None, 0.9, 0.8, 0.01, True, False
    )
    return ops.stack([w, m, v])


def adam_reference(w, g, m, v):
    m, v = 0.9 * m + 0.1 * g, 0.8 * v + 0.2 * g * g
    return np.stack([w - 0.5 * (m / (np.sqrt(v) + 0.01) + 0.1 * w), m, v])


def update(name, function, reference, count):
    def sample(shape):
        return [values(*[shape] * count, low=0)]

    options = {"differentiable": False, **ONLY_FLOATS}
    return Record(
        name, function, reference, sample((3, 7)), sample((0,)), sample((201, 203)), **options
    )


def philox_words(seed, count):
    zeros = np.zeros(math.ceil(count / 4), np.uint64)
    a, b, c, d = np.arange(len(zeros), dtype=np.uint64), zeros, zeros, zeros
    mask, shift = np.uint64(2**32 - 1), np.uint64(32)
    for turn in range(10):
        key0, key1 = (
            np.uint64((seed + turn * 0x9E3779B9) % 2**32),
            np.uint64(turn * 0xBB67AE85 % 2**32),
        )
        left, right = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = (
            (right >> shift) ^ b ^ key0,
            right & mask,
            (left >> shift) ^ d ^ key1,
            left & mask,
        )
    return np.stack([a, b, c, d], 1).ravel()[:count]


GEOMETRIES = [  # image; size, stride, dilation, padding before, padding after
    ((7,), ((3,), (2,), (1,), (1,), (2,))),
    ((4, 5), ((2, 2), (2, 2), (1, 1), (0, 0), (0, 0))),
    ((5, 4), ((3, 2), (1, 2), (2, 1), (1, 0), (2, 1))),
    ((3, 2, 3), ((2, 1, 3), (1, 2, 1), (1, 1, 1), (1, 0, 1), (0, 0, 1))),
]

RECORDS = [
    *(convolution(*pair, 1, (5, 19)) for pair in GEOMETRIES),
    convolution(*GEOMETRIES[2], 3, (1, 1)),
    convolution(*GEOMETRIES[1], 2, (16, 32)),
    *(pooling("max_pool", np.max, -np.inf, *pair) for pair in GEOMETRIES),
    *(pooling("sum_pool", np.sum, 0, *pair) for pair in GEOMETRIES),
    *(softmax("softmax", scipy.special.softmax, axis) for axis in (0, -1)),
    *(softmax("log_softmax", scipy.special.log_softmax, axis) for axis in (0, -1)),
    *(
        class_loss(*kind, reduction, smoothing)
        for kind in [
            ("cross_entropy", lambda x: scipy.special.log_softmax(x, 1)),
            ("nll_loss", np.asarray),
        ]
        for reduction, smoothing in [("NONE", 0), ("MEAN", 0.2), ("SUM", 0)]
    ),
    batch_norm(True),
    batch_norm(False),
    update("sgd", sgd, sgd_reference, 3),
    update("adam", adam, adam_reference, 4),
    Record(
        "uniform",
        lambda x: _core.uniform(x.shape, ms.float32, _core.Generator(7)).astype(x.dtype),
        lambda x: (philox_words(7, x.size) >> np.uint64(8)).reshape(x.shape) / 2**24,
        samples=[values((3, 7))],
        empty=[values((0,))],
        large=[values((201, 203))],
        dtypes=FLOATS,
        differentiable=False,
    ),
]
