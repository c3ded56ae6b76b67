"""Layers and losses against NumPy, or against the function of `ops` that they apply."""

import numpy as np
import pytest
from layer_checks import assert_close, assert_matches, normal, randomized, tensor, windows
from scipy.special import betaln, digamma, gammaln, log_softmax, logsumexp, softmax

from sorus import Tensor, grad, int32, nn, ops

IMAGE = normal(2, 4, 6, 5)
X, ROWS, OTHER = tensor(IMAGE), tensor(normal(4, 3)), tensor(normal(4, 3, seed=1))
SIGNS, CLASSES = tensor([1, -1, -1, 1]), Tensor([2, 0, 1, 1])
PADS = ((0, 0), (0, 0), (1, 2), (3, 0))


def standardized(x, groups, gamma, beta):
    y = x.reshape(len(x), groups, -1)
    y = (y - y.mean(2, keepdims=True)) / np.sqrt(y.var(2, keepdims=True) + 1e-5)
    return y.reshape(x.shape) * gamma[:, None, None] + beta[:, None, None]


def patches(x, pads):
    found = windows(x, 2, 2, 2, pads).transpose(0, 4, 5, 1, 2, 3)
    return found.reshape(2, -1, *found.shape[-2:])


def norm(x, axis=None):
    return np.sqrt(np.sum(x * x, axis, keepdims=True))


@pytest.mark.parametrize(
    ("layer", "reference"),
    [
        (nn.Pad(PADS), lambda x: np.pad(x, PADS)),
        (nn.Pad(PADS, "REFLECT"), lambda x: np.pad(x, PADS, "reflect")),
        (nn.Pad(PADS, "SYMMETRIC"), lambda x: np.pad(x, PADS, "symmetric")),
        (nn.ConstantPad2d((3, 0, 1, 2), 7), lambda x: np.pad(x, PADS, constant_values=7)),
        (nn.ReplicationPad2d((3, 0, 1, 2)), lambda x: np.pad(x, PADS, "edge")),
        (nn.ReflectionPad3d(1), lambda x: np.pad(x, [(0, 0), *[(1, 1)] * 3], "reflect")),
        (nn.ZeroPad2d(-1), lambda x: x[..., 1:-1, 1:-1]),
        (nn.GroupNorm(2, 4), lambda x, *affine: standardized(x, 2, *affine)),
        (nn.InstanceNorm2d(4), lambda x, *affine: standardized(x, 4, *affine)),
        (nn.Upsample((12, 10)), lambda x: x.repeat(2, 2).repeat(2, 3)),
        (nn.CentralCrop(0.5), lambda x: x[..., 1:5, 1:4]),
        (nn.Unfold(*[(1, 2, 2, 1)] * 3), lambda x: patches(x, [(0, 0), (0, 0)])),
        (nn.Unfold(*[(1, 2, 2, 1)] * 3, "same"), lambda x: patches(x, [(0, 1), (1, 1)])),
        (nn.Norm((1, 2), True), lambda x: norm(x, (1, 2))),
        (nn.ReduceLogSumExp(1), lambda x: logsumexp(x, 1)),
        (nn.L1Regularizer(0.5), lambda x: abs(x).sum() / 2),
        (nn.Unflatten(-3, (2, -1)), lambda x: x.reshape(2, 2, 2, 6, 5)),
        (nn.Tril(), np.tril),
        (nn.Triu(), np.triu),
        (nn.Roll(2, 3), lambda x: np.roll(x, 2, 3)),
        (nn.LGamma(), gammaln),
        (lambda x: nn.DiGamma()(x + 9), lambda x: digamma(x + 9)),
        (lambda x: nn.LBeta()(x + 9, x + 5), lambda x: betaln(x + 9, x + 5)),
        (nn.TimeDistributed(nn.Softmax(1), 1), lambda x: softmax(x, 2)),
        (nn.TimeDistributed(nn.Softmax(1), 1, 0), lambda x: softmax(x, 2)),
        (nn.TimeDistributed(nn.Softmax(0), 0, 2), lambda x: softmax(x, 1).swapaxes(0, 1)),
        (nn.Softmax2d(), lambda x: softmax(x, 1)),
        (lambda x: nn.Moments(1)(x)[1], lambda x: x.var(1)),
        (lambda x: nn.ClipByNorm()(x, tensor([2])), lambda x: 2 * x / norm(x)),
        (lambda x: nn.ClipByNorm(1)(x, 2.0), lambda x: 2 * x / np.maximum(norm(x, 1), 2)),
        (lambda x: nn.MatMul(True)(x, x[0, 0]), lambda x: x.swapaxes(2, 3) @ x[0, 0]),
        (lambda x: nn.ImageGradients()(x)[0], lambda x: np.diff(x, 1, 2, append=x[:, :, -1:])),
    ],
)
def test_values_and_gradients(layer, reference):
    assert_matches(randomized(layer) if isinstance(layer, nn.Cell) else layer, reference, IMAGE)


@pytest.mark.parametrize(
    ("layer", "function", "inputs", "options"),
    [
        (nn.PixelShuffle(2), "pixel_shuffle", [X], [2]),
        (nn.PixelUnshuffle(2), "pixel_unshuffle", [X[..., :4]], [2]),
        (nn.ChannelShuffle(2), "channel_shuffle", [X], [2]),
        (nn.AdaptiveMaxPool2d((4, 2)), "adaptive_max_pool2d", [X], [(4, 2)]),
        (nn.AdaptiveAvgPool3d(2), "adaptive_avg_pool3d", [X], [2]),
        (nn.LPPool2d(2, 3, 2, True), "lp_pool2d", [X], [2, 3, 2, True]),
        (nn.MaxUnpool1d(2), "max_unpool1d", [ROWS[:1], Tensor([[1, 2, 5]])], [2]),
        (nn.LRN(1, 2.0), "lrn", [X], [1, 2.0]),
        (nn.GLU(1), "glu", [X], [1]),
        (nn.Softmin(1), "softmin", [X], [1]),
        (nn.HShrink(0.3), "hardshrink", [X], [0.3]),
        (nn.SoftShrink(0.3), "softshrink", [X], [0.3]),
        (nn.Threshold(0.3, 2), "threshold", [X], [0.3, 2]),
        (nn.RReLU(0.25, 0.25), "leaky_relu", [X], [0.25]),
        (nn.SoftMarginLoss("sum"), "soft_margin_loss", [ROWS, OTHER], ["sum"]),
        (nn.HingeEmbeddingLoss(2), "hinge_embedding_loss", [ROWS[:, 0], SIGNS], [2]),
        (nn.MarginRankingLoss(1), "margin_ranking_loss", [ROWS[:, 0], ROWS[:, 1], SIGNS], [1]),
        (nn.CosineEmbeddingLoss(0.1), "cosine_embedding_loss", [ROWS, OTHER, SIGNS], [0.1]),
        (nn.MultiMarginLoss(2, 0.5), "multi_margin_loss", [ROWS, CLASSES], [2, 0.5]),
        (nn.MultiLabelSoftMarginLoss(), "multilabel_soft_margin_loss", [ROWS, OTHER], []),
        (
            nn.TripletMarginLoss(1, margin=3.0),
            "triplet_margin_loss",
            [ROWS, OTHER, -ROWS],
            [3.0, 1],
        ),
        (nn.GaussianNLLLoss(full=True), "gaussian_nll_loss", [ROWS, OTHER, abs(ROWS)], [True]),
    ],
)
def test_layers_pass_their_settings_on(layer, function, inputs, options):
    assert_close(layer(*inputs), getattr(ops, function)(*inputs, *options).asnumpy())


@pytest.mark.parametrize(
    ("half_pixel", "corners", "expected"),
    [(False, False, [0, 6, 12, 12]), (True, False, [0, 3, 9, 12]), (False, True, [0, 4, 8, 12])],
)
def test_resize_bilinear(half_pixel, corners, expected):
    y = nn.ResizeBilinear(half_pixel)(tensor([[[[0, 12]]]]), None, 2, corners)
    assert_close(y, [[[expected] * 2]])


def similarity(x, y):
    taps = softmax(-(np.arange(-1, 2)[:, None] ** 2 + np.arange(-1, 2) ** 2) / (2 * 1.5**2))

    def blur(image):
        return (windows(image, 3, 1, 1, [(0, 0)] * 2) * taps).sum((-2, -1))

    a, b, c1, c2 = blur(x), blur(y), 0.02**2, 0.06**2
    structure = (2 * (blur(x * y) - a * b) + c2) / (blur(x * x) - a * a + blur(y * y) - b * b + c2)
    return (structure * (2 * a * b + c1) / (a * a + b * b + c1)).mean((2, 3)), structure.mean(
        (2, 3)
    )


def multiscale(x, y):
    halves = (windows(z, 2, 2, 1, [(0, 0)] * 2).mean((-2, -1)) for z in (x, y))
    return (similarity(x, y)[1] ** 0.3 * similarity(*halves)[0] ** 0.7).mean(1)


def dice(x, y):
    return 1 - 2 * (x * y).sum() / ((x * x + y * y).sum() + 1e-5)


def focal(x):
    return -((1 - softmax(x, 1)) ** 2) * log_softmax(x, 1)


@pytest.mark.parametrize(
    ("layer", "reference"),
    [
        (nn.PSNR(2), lambda x, y: 10 * np.log10(4 / ((x - y) ** 2).mean((1, 2, 3)))),
        (nn.SSIM(2, 3), lambda x, y: similarity(x, y)[0].mean(1)),
        (nn.MSSSIM(2, (0.3, 0.7), 3), multiscale),
        (nn.DiceLoss(), dice),
        (nn.MultiClassDiceLoss(None, 1, None), lambda x, y: dice(x[:, 0], y[:, 0]) / 2),
        (nn.FocalLoss(), lambda x, y: (focal(x) * y).mean()),
        (nn.PoissonNLLLoss(), lambda x, y: (np.exp(x) - x * y).mean()),
        (nn.BiDense(7, 7, 3), lambda x, y, w, b: np.einsum("...i,kij,...j", x, w, y) + b),
    ],
)
def test_functions_of_two_images(layer, reference):
    x = np.random.default_rng(0).uniform(0.2, 1, (2, 2, 6, 7))
    assert_matches(randomized(layer), reference, x, x**2)


def test_focal_loss_of_class_numbers():
    weight, rows = np.array([1, 2, 3]), normal(4, 3)
    loss = nn.FocalLoss(tensor(weight), reduction="none")(ROWS, CLASSES[:, None])
    assert_close(loss, (focal(rows) * weight)[range(4), CLASSES.asnumpy()])


def test_ctc_loss_of_one_sequence():
    log_p = ops.log_softmax(ROWS[:1])
    assert_close(nn.CTCLoss()(log_p, Tensor([2]), 1, 1), -log_p.asnumpy()[0, 2])


def test_psnr_of_bytes_does_not_wrap():
    dark, light = (Tensor(np.full((1, 1, 2, 2), value, np.uint8)) for value in (0, 255))
    assert_close(nn.PSNR(255)(dark, light), [0])


def test_embedding_lookup():
    layer = nn.EmbeddingLookup(2, 2, tensor([[3, 4], [0, 1]]), max_norm=2.5)
    assert_close(layer(Tensor([[0, 1], [2, -1]])), [[[1.5, 2], [0, 1]], [[0, 0], [0, 0]]])


def test_triplets_with_a_distance():
    x, near, far = tensor([[0, 0]]), tensor([[3, 4]]), tensor([[3, 6]])
    assert_close(nn.TripletMarginWithDistanceLoss(swap=True)(x, near, far), 4)
    manhattan = nn.TripletMarginWithDistanceLoss(lambda a, b: abs(a - b).sum(1), margin=3)
    assert_close(manhattan(x, near, far), 1)


def test_clipping_zeros():
    assert_close(grad(nn.ClipByNorm())(tensor([0, 0]), tensor([1])), [1, 1])


def test_instance_norm_tracks_statistics_in_training():
    layer = nn.InstanceNorm2d(4, momentum=0.25)
    assert_close(layer(X), layer.set_train()(X).asnumpy())
    assert_close(layer.moving_mean, IMAGE.mean((0, 2, 3)) / 4)
    assert_close(layer.moving_variance, 0.75 + IMAGE.var((2, 3), ddof=1).mean(0) / 4)


def test_combined_layers():
    conv = nn.Conv2dBnAct(4, 3, 1, has_bn=True, activation="leakyrelu", alpha=0.5).set_train()
    assert_close(conv(X), ops.leaky_relu(conv.batchnorm(conv.conv(X)), 0.5).asnumpy())
    assert list(nn.DenseBnAct(3, 2).parameters_dict()) == ["dense.weight", "dense.bias"]


def test_layers_that_make_tensors():
    assert repr(nn.Range(1, 8, 3)()) == repr(Tensor([1, 4, 7], int32))
    assert repr(nn.Range(2.0)()) == repr(tensor([0, 1]))
    assert repr(nn.OneHot(0, 2, 5, 1, int32)(Tensor([1, -1]))) == repr(
        Tensor([[1, 1], [5, 1]], int32)
    )


@pytest.mark.parametrize(
    ("mistake", "kind", "text"),
    [
        (lambda: nn.Pad((1, 1)), TypeError, "pair"),
        (lambda: nn.Pad(((1, 1),))(X), ValueError, "every axis"),
        (lambda: nn.ZeroPad2d((1, 2, 3)), ValueError, "two amounts"),
        (lambda: nn.GroupNorm(3, 4), ValueError, "divisor"),
        (lambda: nn.GroupNorm(2, 6)(X), ValueError, "6 channels"),
        (lambda: nn.InstanceNorm1d(4)(X), ValueError, "3 axes"),
        (lambda: nn.ResizeBilinear()(X), ValueError, "exactly one"),
        (lambda: nn.Unfold(*[(2, 2, 1, 1)] * 3), ValueError, "ksizes"),
        (lambda: nn.SSIM()(X, X), ValueError, "filter_size"),
        (lambda: nn.PSNR()(X, X[0]), ValueError, "img2"),
        (lambda: nn.Range(1, 2, 0), ValueError, "delta"),
        (lambda: nn.FocalLoss()(ROWS, CLASSES), ValueError, "labels"),
    ],
)
def test_mistakes(mistake, kind, text):
    with pytest.raises(kind, match=text):
        mistake()
