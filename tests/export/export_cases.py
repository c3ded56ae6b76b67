"""Networks and functions to export, each with its inputs."""

from itertools import pairwise

import numpy as np

import sorus as ms
from sorus import nn, ops


def normal(*shape):
    return ms.Tensor(np.random.default_rng(shape).normal(size=shape), ms.float32)


def integers(high, *shape):
    return ms.Tensor(np.random.default_rng(shape).integers(high, size=shape), ms.int32)


class Block(nn.Cell):
    def __init__(self, before, after, stride):
        super().__init__()
        self.body = nn.SequentialCell(
            *(nn.Conv2d(before, after, 3, stride), nn.BatchNorm2d(after), nn.ReLU()),
            *(nn.Conv2d(after, after, 3), nn.BatchNorm2d(after)),
        )
        changes = before != after or stride != 1
        shortcut = [nn.Conv2d(before, after, 1, stride), nn.BatchNorm2d(after)]
        self.shortcut = nn.SequentialCell(shortcut if changes else [])

    def construct(self, x):
        return ops.relu(self.body(x) + self.shortcut(x))


def resnet(width=4):
    """ResNet-18, with statistics as after training."""
    layers = [nn.Conv2d(3, width, 7, 2, "pad", 3), nn.BatchNorm2d(width), nn.ReLU()]
    layers.append(nn.MaxPool2d(3, 2, "same"))
    widths = [width * factor for factor in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
    layers += [Block(a, b, b // a) for a, b in pairwise(widths)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(p=0.2), nn.Dense(8 * width, 10)]
    net = nn.SequentialCell(layers + head)
    for parameter in net.get_parameters():
        if parameter.ndim == 1:
            parameter.set_data(parameter + 0.1 * ops.randn(*parameter.shape))
    return net


class Translator(nn.Cell):
    def __init__(self, width=16):
        super().__init__()
        self.embedding = nn.Embedding(20, width, embedding_table=normal(20, width))
        self.body = nn.Transformer(width, 4, 2, 2, 2 * width, activation="gelu", batch_first=True)

    def construct(self, source, target):
        future = ops.ones((target.shape[1],) * 2).triu(1) > 0
        padding = (source == 0) & (ops.arange(source.shape[1]) > 0)
        embedded = self.embedding(source), self.embedding(target)
        return self.body(*embedded, tgt_mask=future, src_key_padding_mask=padding)


class Recurrent(nn.Cell):
    def __init__(self, kind, width=8, **options):
        super().__init__()
        self.layers = kind(6, width, 2, bidirectional=True, batch_first=True, **options)
        self.head = nn.Dense(2 * width, 3)

    def construct(self, x, lengths=None):
        outputs, states = self.layers(x, seq_length=lengths)
        return self.head(outputs[:, -1]), states


def writes(x):
    y = x * 2
    row = y[1]
    y[:, 1::2] = x[:, :2]
    y += 1
    canvas = ops.zeros((4, 5))
    canvas[1:, :4] = y
    return y, row, canvas


ON_REALS = [
    *(ops.abs, ops.neg, ops.sign, ops.floor, ops.ceil, ops.round, ops.exp, ops.expm1, ops.square),
    *(ops.sin, ops.cos, ops.tan, ops.atan, ops.sinh, ops.cosh, ops.tanh, ops.asinh, ops.erf),
    *(ops.erfc, ops.sigmoid, ops.relu, ops.relu6, ops.gelu, ops.silu, ops.softplus, ops.elu),
    *(ops.hardswish, ops.leaky_relu, ops.logsigmoid, ops.hardtanh),
]
ON_FRACTIONS = [
    *(ops.log, ops.log1p, ops.log2, ops.log10, ops.sqrt, ops.rsqrt, ops.asin, ops.acos, ops.atanh),
]


def elementwise(x):
    results = [function(x) for function in ON_REALS]
    results += [function(ops.sigmoid(x)) for function in ON_FRACTIONS]
    return (*results, ops.gelu(x, "tanh"), x % 0.7, x // 0.7, x**2, x.clip(-0.5, 0.5))


def logic(x, n):
    mask = (x > 0) | (x <= -1) & (n != 2)
    counts = (n - 3) // 2, (n - 3) % 2, n.astype(ms.float16), mask.sum(), mask.astype(ms.uint8)
    return ops.where(mask, x, 0), ~mask, mask.any(1), mask.all(), mask ^ (n == 1), *counts


def along_axes(x):
    reductions = x.sum(0), x.mean((0, 2), True), x.amax(1), x.min(), x.prod(2), x.var(1)
    positions = x.argmax(1), ops.argmin(x, 0, True), *ops.topk(x, 2), *ops.sort(x, 1)
    return *reductions, *positions, x.cumsum(1), ops.softmax(x, 1), ops.log_softmax(x, 0)


def moving(x, n):
    slices = x[::-1], x[:, -1], x[..., 3:0:-2], x[None, 1:], *ops.split(x, 2, 2), x.T
    padded = ops.pad(x, (1, 2, 0, 1)), ops.pad(x, (2, 1), "reflect"), ops.pad(x, (1, 1), value=2.0)
    picked = ops.gather(x, n - 1, 1), ops.gather_elements(x[0], 1, n), ops.one_hot(n, 3)
    return *slices, *padded, *picked, ops.stack([x, x]), x.tile((1, 2, 1)), x @ x.swapaxes(1, 2)


def images():
    return nn.SequentialCell(
        nn.Conv2d(4, 6, 3, dilation=2, group=2, has_bias=True),
        nn.Conv2dTranspose(6, 4, 3, 2, "pad", 1, output_padding=1, has_bias=True),
        nn.Conv2dTranspose(4, 4, 3, 2),
        *(nn.GroupNorm(2, 4), nn.PReLU(4), nn.AvgPool2d(3, 2, "same")),
        nn.MaxPool2d(3, 2, "pad", 1, ceil_mode=True),
        nn.Upsample(size=(9, 7), mode="bilinear"),
        nn.Upsample(size=(12, 12)),
    )


def signals():
    return nn.SequentialCell(nn.Conv1d(3, 4, 3, 2), nn.MaxPool1d(2, 2), nn.AvgPool1d(2))


CASES = {
    "resnet": lambda: (resnet(), normal(2, 3, 48, 48)),
    "transformer": lambda: (Translator(), integers(5, 2, 7), integers(20, 2, 5)),
    "lstm": lambda: (Recurrent(nn.LSTM), normal(3, 5, 6)),
    "one_step": lambda: (Recurrent(nn.LSTM), normal(3, 1, 6)),
    "lengths": lambda: (Recurrent(nn.LSTM), normal(3, 3, 6), ms.Tensor([3, 1, 2])),
    "gru": lambda: (Recurrent(nn.GRU), normal(3, 3, 6)),
    "rnn": lambda: (Recurrent(nn.RNN, nonlinearity="relu"), normal(3, 3, 6)),
    "images": lambda: (images(), normal(2, 4, 5, 6)),
    "signals": lambda: (signals(), normal(2, 3, 17)),
    "writes": lambda: (writes, normal(3, 4)),
    "elementwise": lambda: (elementwise, normal(3, 4)),
    "logic": lambda: (logic, normal(3, 4), integers(5, 3, 4)),
    "along_axes": lambda: (along_axes, normal(2, 3, 4)),
    "moving": lambda: (moving, normal(2, 3, 4), integers(3, 3, 2)),
    "gradient": lambda: (ms.grad(lambda x: ops.relu(x[1:] * x[:2]).sum()), normal(3, 4)),
    "unchanged": lambda: (lambda x: x, normal(2)),
}


def exported(case, path, format):
    """Export a case. Return other inputs than it was exported with, and its outputs for them."""
    ms.set_seed(0)
    net, *inputs = CASES[case]()
    ms.export(net, *inputs, file_name=path, file_format=format)
    others = [x.flip((0,)) for x in inputs]
    return [x.asnumpy() for x in others], arrays_in(net(*others))


def arrays_in(result):
    if isinstance(result, tuple):
        return [array for item in result for array in arrays_in(item)]
    return [result.asnumpy()]


def assert_same(found, expected):
    for number, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        assert (number, ours.shape, ours.dtype) == (number, theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=2e-5, err_msg=f"output {number}")
