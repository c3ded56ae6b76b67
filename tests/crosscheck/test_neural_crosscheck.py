# ruff: noqa: E501
"""The neural-network operators, in values and gradients, on several random shapes.

What MindSpore cannot run on a CPU is compared with NumPy, in tests/api/neural.
"""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.crosscheck

# s, x and v have 1, 2 and 3 spatial axes and 4 channels; m is (3, 5), and c holds a class for each
# of its rows. h and w are random sizes. The gradients of s, x, v and m are compared too.
EXPRESSIONS = """
ops.pad(x, (2, 1, 0, 3), "reflect"); ops.pad(x, (2, -1, 1, 3), "replicate")
ops.pad(s, (2, 3), "circular"); ops.pad(v, (1, 2, 0, 1, 2, 0), "replicate")
ops.pad(x, Tensor([1, 2]), value=2.0); ops.Pad(((0, 1), (0, 0), (2, 1), (1, 1)))(x)
ops.MirrorPad("SYMMETRIC")(m, Tensor([[1, 3], [2, 0]])); ops.mirror_pad(m, Tensor([[1, 2], [4, 0]]), "REFLECT")
ops.PadV3("constant", False)(m, Tensor([1, 0, 0, 2]), Tensor(9.0)); ops.PadV3("edge")(s, Tensor([1, 2]), None)
ops.interpolate(x, (h, w)); ops.interpolate(s, w); ops.interpolate(v, (3, h, w))
ops.interpolate(x, (h, w), mode="nearest-exact"); ops.interpolate(x, (h, w), mode="area")
ops.interpolate(s, w, mode="linear"); ops.interpolate(s, w, mode="linear", align_corners=True)
ops.interpolate(s, 1, mode="linear"); ops.interpolate(x, 1, mode="bilinear")
ops.interpolate(x, (h, w), mode="bilinear"); ops.interpolate(x, h, None, "bilinear", True)
ops.interpolate(x, (h, w), mode="bicubic"); ops.interpolate(x, h, None, "bicubic", True)
ops.interpolate(x, None, 1.7, "bilinear", recompute_scale_factor=True)
ops.interpolate(v, None, (0.7, 1.3, 2.0), "trilinear"); ops.interpolate(v, None, 1.3)
ops.ResizeBilinearV2()(x, (h, w)); ops.ResizeBilinearV2(True)(x, Tensor([h, w]))
ops.ResizeBicubic()(x, (h, w)); ops.ResizeLinear1D()(s, (w,)); ops.ResizeLinear1D("half_pixel")(s, (w,))
ops.ResizeNearestNeighbor((h, w))(x); ops.ResizeNearestNeighbor((h, w), True)(x)
ops.ResizeNearestNeighborV2(False, True)(x, (h, w)); ops.UpsampleNearest3D()(v, (2, h, w), None)
ops.UpsampleTrilinear3D(True)(v, (2, h, w), None)
ops.unfold(x, (2, 3), (2, 1), (1, 0), (1, 2)); ops.Im2Col(2, 3)(x)
ops.fold(ops.unfold(x, 3, 1, 1, 2), Tensor(x.shape[2:]), 3, 1, 1, 2)
ops.Col2Im(2, 2, 0, 3)(ops.Im2Col(2, 3, 2)(x), Tensor(x.shape[2:], ms.int32))
ops.pixel_shuffle(x, 2); ops.pixel_unshuffle(x[..., :4, :4], 2); ops.channel_shuffle(x, 2)
ops.DepthToSpace(2)(ops.cat([x, 2 * x], 1)); ops.SpaceToDepth(2)(x[..., :4, :4])
ops.adaptive_max_pool1d(s, 3); ops.adaptive_max_pool2d(x, (3, None), True)
ops.adaptive_max_pool3d(v, (2, 3, 2), True); ops.adaptive_avg_pool3d(v, (2, 3, 2))
ops.AdaptiveMaxPool2D((2, 3))(x); ops.AdaptiveAvgPool2D((h, 3))(x)
ops.avg_pool1d(s, 3, 2, 1, True, False); ops.avg_pool3d(v, 2, 2, 1); ops.max_pool3d(v, 2, 1, 1)
ops.lp_pool1d(s, 2, 3, 2, True); ops.lp_pool2d(x, 2, (2, 3))
ops.max_unpool2d(*ops.max_pool2d(x[..., :4, :4], 2, return_indices=True), 2)
ops.MaxPool(3, 2, "same")(x); ops.AvgPool(3, 2, "same")(x); ops.AvgPool((2, 3), (1, 2))(x)
ops.MaxPool3D(2, 2, "same")(v); ops.MaxPool3D(3, 2, "pad", 1, True)(v); ops.AvgPool3D(3, 2, "same")(v)
ops.AvgPool3D(2, 2, "pad", 1, True, False)(v); ops.MaxPoolWithArgmaxV2(3, 2, 1)(x)
ops.MaxPool3DWithArgmax(2, 1, 0)(v)
ops.Conv2D(6, (2, 3), 1, "same", 0, 2, 1, 2)(x, t(6, 2, 2, 3))
ops.Conv2D(2, 2, pad_mode="pad", pad=(1, 0, 2, 1), dilation=2)(x, t(2, 4, 2, 2))
ops.Conv3D(2, 2, pad_mode="same")(v, t(2, 4, 2, 2, 2))
ops.Conv2DTranspose(4, 3, "same", stride=2)(x, t(4, 3, 3, 3), (2, 3, 2 * x.shape[2], 2 * x.shape[3]))
ops.Conv3DTranspose(4, 2, 3, 1, "pad", 1, 2, output_padding=1)(v, t(4, 2, 3, 3, 3))
ops.group_norm(x, 2, t(4), t(4)); ops.L2Normalize(1)(x); ops.L2Normalize(-1, 9.0)(t(3, 5))
ops.LayerNorm(1, 1)(m, t(5), t(5)); ops.BatchNorm(True)(x, t(4), t(4), p(4), p(4))[0]
ops.BatchNorm()(x, t(4), t(4), t(4), t(4).abs())[0]; ops.LRN(1, 2.0, 0.5, 0.75)(x)
ops.GeLU()(m); ops.FastGeLU()(m); ops.HSwish()(m); ops.HSigmoid()(m); ops.ReLU6()(m * 9)
ops.Elu()(m); ops.CeLU(2.0)(m); ops.Softplus()(m); ops.Softsign()(m); ops.Mish()(m)
ops.HShrink(0.3)(m); ops.SoftShrink(0.3)(m); ops.glu(x, 1); ops.softmin(m, 0); ops.tanhshrink(m)
ops.threshold(m, 0.1, 2.0); ops.bidense(m, t(3, 2), t(4, 5, 2), t(4)); ops.Dense()(m, t(2, 5), t(2))
ops.SigmoidCrossEntropyWithLogits()(m, t(3, 5).sigmoid()); ops.SmoothL1Loss(0.5)(m, t(3, 5))
ops.SoftmaxCrossEntropyWithLogits()(m, ops.softmax(t(3, 5)))[0]; ops.L2Loss()(x)
ops.SparseSoftmaxCrossEntropyWithLogits()(m, c); ops.NLLLoss("sum", 1)(m, c, t(5))
ops.BinaryCrossEntropy("sum")(m.sigmoid(), t(3, 5).sigmoid(), t(3, 5)); ops.intopk(m, c, 2)
ops.BCEWithLogitsLoss()(m, t(3, 5).sigmoid(), t(5), t(5)); ops.KLDivLoss("sum")(m, t(3, 5).abs())
ops.hinge_embedding_loss(m, t(3, 5).sign(), 0.5); ops.soft_margin_loss(m, t(3, 5).sign())
ops.margin_ranking_loss(m, t(3, 5), t(3, 5).sign(), 0.3, "none")
ops.cosine_embedding_loss(m, t(3, 5), t(3).sign().int(), -0.2, "none")
ops.gaussian_nll_loss(m, t(3, 5), t(3).abs(), True, 0.1, "none")
ops.multi_margin_loss(m, c.long(), 2, 1, t(5), "none")
ops.multilabel_soft_margin_loss(m, t(3, 5).sigmoid(), t(5), "none")
ops.CTCLossV2()(ops.log_softmax(s.permute(2, 0, 1)), Tensor([[1, 1, 2], [3, 2, 0]]), (5, 3), (3, 2))
ops.CTCLoss()(s.permute(2, 0, 1), *labels); ops.CTCLoss(True)(s.permute(2, 0, 1), *labels)[0]
ops.CTCLoss(False, False)(s.permute(2, 0, 1), *labels)[0]
ops.ctc_greedy_decoder(ops.stop_gradient(s).permute(2, 0, 1), labels[2])
ops.grid_sample(x, v[:, :, 0, :, :2]); ops.grid_sample(x, t(2, 3, 4, 2), "nearest", "border", True)
ops.grid_sample(x, 2 * v[:, :, 0, :, :2], padding_mode="reflection")
ops.grid_sample(v, t(2, 2, 3, 2, 3), padding_mode="reflection", align_corners=True)
ops.grid_sample(x, v[:, :, 0, :, :2], padding_mode="border")
ops.affine_grid(x[:, 0, :2, :3], (2, 1, h, w)); ops.affine_grid(x[:, 0, :3, :4], (2, 1, 2, h, w), True)
ops.ROIAlign(2, 3, 0.5)(x, rois); ops.ROIAlign(3, 2, 0.7, 3, 0)(t(*x.shape), rois)
ops.crop_and_resize(x, boxes(3) / 12, c % 2, (h, w), "bilinear", 3.0)
ops.crop_and_resize(t(*x.shape), boxes(3) / 12, c % 2, (1, w), "nearest")
ops.crop_and_resize(t(*x.shape), boxes(3) / 12, c % 2, (h, w), "bilinear_v2")
ops.iou(boxes(5), boxes(3)); ops.IOU("iof")(boxes(5), boxes(3))
ops.NMSWithMask(0.3)(ops.cat([boxes(60), t(60, 1)], 1)); ops.check_valid(boxes(20), Tensor([7, 5, 2.0]))
ops.bounding_box_encode(boxes(4), boxes(4), (0.1, 0.0, 0.2, 0.0), (0.5, 1.0, 2.0, 0.1))
ops.bounding_box_decode(boxes(9), t(9, 4), (12, 9), (0.1, 0.0, 0.2, 0.0), (0.5, 1.0, 2.0, 3.0))
stepped(ops.Adam(), 3, 0.8, 0.9, 0.1, 0.9, 0.99, 1e-3, t(4))
stepped(ops.Adam(use_nesterov=True), 3, 0.8, 0.9, 0.1, 0.9, 0.99, 1e-3, t(4))
stepped(ops.AdamWeightDecay(), 3, 0.1, 0.9, 0.99, 1e-3, 0.2, t(4))
stepped(ops.ApplyMomentum(), 2, 0.1, t(4), 0.9); stepped(ops.ApplyGradientDescent(), 1, 0.1, t(4))
stepped(ops.ApplyAdagrad(), 2, 0.1, t(4)); stepped(ops.ApplyAdadelta(), 3, 0.1, 0.9, 1e-3, t(4))
stepped(ops.ApplyAdaMax(), 3, 0.8, 0.1, 0.9, 0.99, 1e-3, t(4))
stepped(ops.SGD(0.2, 0.1), 1, t(4), t(), p(4), t().abs(), ms.Parameter(t(4)))
stepped(ops.SGD(0.0, 0.1, True), 1, t(4), t(), p(4), t().abs(), ms.Parameter(ops.zeros(4)))
ops.deformable_conv2d(x[..., :5, :5], t(6, 2, 2, 3), t(2, 36, 3, 3), (2, 3), (1, 1, 2, 1), (1, 0, 0, 2), t(6), (1, 1, 1, 2), 2, 2)
stepped(ops.ApplyRMSProp(), 3, 0.1, t(4), 0.9, 0.5, 1e-3)
stepped(ops.ApplyCenteredRMSProp(), 4, t(4), 0.1, 0.9, 0.5, 9.0)
"""

PROGRAM = """
import json, re, sys
import numpy as np
import mindspore as ms
from mindspore import Tensor, ops

def t(*shape):
    return Tensor(rng.normal(size=shape), ms.float32)

def p(*shape):
    return ms.Parameter(t(*shape).abs())

def boxes(count):
    corner = rng.uniform(-1, 8, (count, 2))
    return Tensor(np.hstack([corner, corner + rng.uniform(1, 7, (count, 2))]), ms.float32)

def stepped(operator, count, *inputs):
    state = [p(4) for _ in range(count)]
    operator(*state, *inputs)
    return state

def flat(value):
    return list(value) if isinstance(value, (tuple, list)) else [value]

def attempt(compute):
    global rng
    rng = np.random.default_rng([seed, 1])
    try:
        return [[f"{v.dtype} {v.shape}", v.asnumpy().astype(float).ravel().tolist()] for v in flat(compute())]
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:200]

results = {}
for seed in range(3):
    rng = np.random.default_rng(seed)
    h, w, a, b = *rng.integers(2, 14, 2).tolist(), *rng.integers(5, 9, 2).tolist()
    given = {"s": t(2, 4, a), "x": t(2, 4, a, b), "v": t(2, 4, 3, b, a), "m": t(3, 5)}
    c = Tensor(rng.integers(0, 5, 3), ms.int32)
    rois = ops.cat([Tensor([[1.0], [0.0], [1.0]]), boxes(3)], 1)
    places = Tensor([[0, 0], [0, 1], [0, 2], [1, 0], [1, 1]])
    labels = places, Tensor([1, 1, 2, 0, 3], ms.int32), Tensor([a, a], ms.int32)
    for expression in sys.argv[1:]:
        names = [name for name in given if re.search(rf"\\b{name}\\b", expression)]
        function = eval(f"lambda {', '.join(names)}: {expression}")
        inputs = [given[name] for name in names]

        def weighted(*inputs):
            first = flat(function(*inputs))[0]
            return first * t(*first.shape)

        results[f"{expression} {seed}"] = attempt(lambda: function(*inputs))
        if names and not re.search("topk|greedy|t..x.shape", expression):
            gradient = ms.grad(weighted, tuple(range(len(names))))
            results[f"{expression} {seed} gradient"] = attempt(lambda: gradient(*inputs))
print(json.dumps(results))
"""


def agree(ours, theirs):
    if isinstance(ours, str) or isinstance(theirs, str):
        return not isinstance(ours, str)  # we may accept what MindSpore refuses
    return [row[0] for row in ours] == [row[0] for row in theirs] and all(
        np.allclose(a[1], b[1], 1e-4, 1e-4) for a, b in zip(ours, theirs, strict=True)
    )


def test_values_and_gradients_match(in_mindspore, in_sorus):
    expressions = EXPRESSIONS.strip().replace("\n", "; ").split("; ")
    ours, theirs = (
        json.loads(run(PROGRAM, *expressions).splitlines()[-1]) for run in (in_sorus, in_mindspore)
    )
    refused = [case for case, result in theirs.items() if isinstance(result, str)]
    print(f"MindSpore refused {len(refused)} of {len(theirs)}:", *refused, sep="\n")
    assert len(refused) < len(theirs) / 10
    different = [
        f"{case}\n {ours[case]!s:.200}\n {theirs[case]!s:.200}"
        for case in ours
        if not agree(ours[case], theirs[case])
    ]
    assert not different, "\n".join(different)
