import copy
import itertools
import pickle

import numpy as np
import pytest
from layer_checks import assert_close, assert_matches, normal, same_padding, tensor, windows

import sorus
from sorus import nn, ops

SIZES = (7, 6, 5)
# pad_mode, padding, stride, dilation, group
SETTINGS = [
    (*padding, *rest)
    for padding in [("same", 0), ("valid", 0), ("pad", 1)]
    for rest in [(1, 1, 1), (2, 1, 2), (3, 1, 1), (2, 2, 1), (1, 2, 2)]
]


def per_channel(bias, rank):
    return bias.reshape(-1, *[1] * rank)


def convolve(x, weight, stride, dilation, pads, groups):
    rank = x.ndim - 2
    weight = weight.reshape(*weight.shape[:2], *weight.shape[-rank:])
    view = windows(x, weight.shape[-1], stride, dilation, pads)
    out, kernel = "xyz"[:rank], "ijk"[:rank]
    pairs = zip(np.split(view, groups, 1), np.split(weight, groups), strict=True)
    return np.concatenate([np.einsum(f"nc{out}{kernel},oc{kernel}->no{out}", *p) for p in pairs], 1)


def spread(x, weight, stride, dilation, groups, crop, sizes):
    """A transposed convolution: each input element adds a scaled kernel to the output."""
    rank = x.ndim - 2
    weight = weight.reshape(*weight.shape[:2], *weight.shape[-rank:])
    canvas = np.zeros((len(x), weight.shape[1] * groups, *[n * stride + 8 for n in x.shape[2:]]))
    for offset in itertools.product(*map(range, weight.shape[2:])):
        pairs = zip(np.split(x, groups, 1), np.split(weight[(..., *offset)], groups), strict=True)
        values = np.concatenate([np.einsum("nc...,co->no...", *pair) for pair in pairs], 1)
        places = [
            slice(k * dilation, k * dilation + n * stride, stride)
            for k, n in zip(offset, x.shape[2:], strict=True)
        ]
        canvas[(..., *places)] += values
    return canvas[(..., *[slice(c, c + n) for c, n in zip(crop, sizes, strict=True)])]


@pytest.mark.parametrize(("pad_mode", "padding", "stride", "dilation", "group"), SETTINGS)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_convolution(rank, pad_mode, padding, stride, dilation, group):
    sorus.set_seed(0)
    kind = getattr(nn, f"Conv{rank}d")
    layer = kind(4, 6, 3, stride, pad_mode, padding, dilation, group, has_bias=True)
    pads = [(padding, padding)] * rank
    if pad_mode == "same":
        pads = same_padding(SIZES[:rank], 2 * dilation + 1, stride)
    x = normal(2, 4, *SIZES[:rank])
    assert_matches(
        layer,
        lambda x, w, b: convolve(x, w, stride, dilation, pads, group) + per_channel(b, rank),
        x,
    )

    weight = layer.weight.reshape(6, 4 // group, *[3] * rank)
    function = getattr(ops, f"conv{rank}d")
    result = function(tensor(x), weight, layer.bias, stride, pad_mode, padding, dilation, group)
    assert_close(result, layer(tensor(x)).asnumpy(), 0)


@pytest.mark.parametrize(("pad_mode", "padding", "stride", "dilation", "group"), SETTINGS)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_transposed_convolution(rank, pad_mode, padding, stride, dilation, group):
    sorus.set_seed(0)
    kind = getattr(nn, f"Conv{rank}dTranspose")
    layer = kind(4, 6, 2, stride, pad_mode, padding, dilation=dilation, group=group, has_bias=True)
    spatial, extent = (4, 3, 3)[:rank], dilation + 1
    tail = {"same": stride, "valid": max(extent, stride), "pad": extent - 2 * padding}[pad_mode]
    sizes = [(n - 1) * stride + tail for n in spatial]
    crop = [max(extent - stride, 0) // 2 if pad_mode == "same" else padding] * rank
    assert_matches(
        layer,
        lambda x, w, b: spread(x, w, stride, dilation, group, crop, sizes) + per_channel(b, rank),
        normal(2, 4, *spatial),
    )


def test_output_padding_appends_zeros_in_2d_and_extends_the_adjoint_in_3d():
    settings = {"pad_mode": "pad", "padding": 1, "output_padding": 1}
    assert_matches(
        nn.Conv2dTranspose(2, 3, 3, 2, **settings),
        lambda x, w: np.pad(spread(x, w, 2, 1, 1, (1, 1), (5, 5)), [(0, 0)] * 2 + [(0, 1)] * 2),
        normal(1, 2, 3, 3),
    )
    assert_matches(
        nn.Conv3dTranspose(2, 3, 3, 2, **settings),
        lambda x, w: spread(x, w, 2, 1, 1, (1, 1, 1), (6, 6, 6)),
        normal(1, 2, 3, 3, 3),
    )


@pytest.mark.parametrize(
    ("padding", "pads"), [((1, 2), [(1, 1), (2, 2)]), ((0, 1, 2, 3), [(0, 1), (2, 3)])]
)
def test_padding_per_axis_and_per_side(padding, pads):
    layer = nn.Conv2d(2, 3, 3, pad_mode="pad", padding=padding)
    assert_matches(layer, lambda x, w: convolve(x, w, 1, 1, pads, 1), normal(1, 2, 4, 5))


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        (nn.Conv1d, (48, 20, 1, 3)),
        (nn.Conv2d, (48, 20, 3, 3)),
        (nn.Conv2dTranspose, (40, 24, 3, 3)),
        (nn.Conv3d, (48, 20, 3, 3, 3)),
    ],
)
def test_default_parameters(kind, shape):
    sorus.set_seed(0)
    assert kind(40, 48, 3).bias is None
    layer = kind(40, 48, 3, group=2, has_bias=True)
    assert [(p.name, p.shape) for p in layer.get_parameters()] == [
        ("weight", shape),
        ("bias", (48,)),
    ]
    for parameter in layer.get_parameters():
        assert 0.8 < np.abs(parameter.asnumpy()).max() * np.sqrt(np.prod(shape[1:])) <= 1.0001


def test_conv1d_takes_a_weight_without_the_height():
    weight = normal(3, 2, 4)
    assert_close(nn.Conv1d(2, 3, 4, weight_init=tensor(weight)).weight, weight[:, :, None])


def test_copies_compute_the_same():
    net = nn.SequentialCell(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2, 2), nn.AvgPool2d(2))
    x = tensor(normal(1, 1, 6, 6))
    for twin in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert_close(twin(x), net(x).asnumpy(), 0)


@pytest.mark.cpu_only
def test_a_strided_pointwise_layer_on_few_channels():
    layer, x = nn.Conv2d(3, 48, 1, 2), ops.randn(2, 3, 224, 224)
    (gradient,) = sorus.grad(lambda: layer(x).sum(), None, layer.trainable_params())()
    expected = x.asnumpy()[:, :, ::2, ::2].sum((0, 2, 3), np.float64)
    np.testing.assert_allclose(gradient.asnumpy()[:, :, 0, 0], [expected] * 48, atol=0.01)
