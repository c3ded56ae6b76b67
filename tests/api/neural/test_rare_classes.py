"""The operator classes that load on first use, against plain definitions."""

import colorsys
import itertools

import numpy as np
import pytest
from neural_checks import assert_close, assert_matches, normal
from scipy import ndimage, special

import sorus as ms
from sorus import Parameter, Tensor, nn, ops


def states(count):
    return [Parameter(Tensor(abs(normal(4, 3, seed=i)) + 0.1), f"s{i}") for i in range(count)]


def shrunk(x, amount):
    return np.sign(x) * np.maximum(abs(x) - amount, 0)


def ftrl(w, s, z, g):
    z = z + g - (np.sqrt(s + g * g) - np.sqrt(s)) / 0.1 * w
    return shrunk(-z, 0.5) / (np.sqrt(s + g * g) / 0.1 + 0.4)


@pytest.mark.parametrize(
    ("count", "step", "expected"),
    [
        (
            2,
            lambda *s, g: ops.ApplyAdagradV2(0.5)(*s, 0.1, g),
            lambda w, s, g: w - 0.1 * g / (np.sqrt(s + g * g) + 0.5),
        ),
        (
            1,
            lambda *s, g: ops.ApplyProximalGradientDescent()(*s, 0.5, 0.4, 0.2, g),
            lambda w, g: shrunk(w - 0.5 * g, 0.2) / 1.1,
        ),
        (
            2,
            lambda *s, g: ops.ApplyKerasMomentum(use_nesterov=True)(*s, 0.1, g, 0.5),
            lambda w, v, g: w + 0.25 * v - 0.15 * g,
        ),
        (3, lambda *s, g: ops.ApplyFtrl()(*s, g, 0.1, 0.5, 0.2, -0.5), ftrl),
        (
            2,
            lambda *s, g: ops.FusedWeightScaleApplyMomentum()(0.5, 0.25, *s, 0.5, g, 0.5),
            lambda w, v, g: w - 0.5 * (0.5 * v + (0.5 * w + g) * 0.25),
        ),
    ],
)
def test_an_update_follows_its_formula(count, step, expected):
    state, gradient = states(count), normal(4, 3, seed=9)
    wanted = expected(*(np.array(x) for x in state), gradient)
    step(*state, g=Tensor(gradient))
    assert_close(state[0], wanted)


def test_a_sparse_update_adds_repeated_rows_and_leaves_the_others():
    state, rows = states(3), normal(3, 3)
    before = [np.array(x) for x in state]
    ops.SparseApplyFtrl(0.1, 0.5, 0.2, -0.5)(*state, Tensor(rows), Tensor([2, 0, 2]))
    before[0][[0, 2]] = ftrl(*(x[[0, 2]] for x in before), np.stack([rows[1], rows[0] + rows[2]]))
    assert_close(state[0], before[0])
    with pytest.raises(IndexError):
        ops.SparseApplyFtrl(0.1, 0.5, 0.2, -0.5)(*state, Tensor(rows), Tensor([2, 0, 4]))


def test_lars_scales_by_the_ratio_of_the_norms():
    w, g = Tensor([3.0, 4.0]), Tensor([0.0, 2.0])
    assert_close(ops.LARSUpdate(0.0, 0.1)(w, g, Tensor(25.0), Tensor(4.0), 0.0, 1.0), [0, 0.5])


@pytest.mark.parametrize("biases", [1, 2])
def test_lstm_reads_both_packings_of_the_layers_weights(biases):
    layer = nn.LSTM(3, 2, 2, bidirectional=True)
    if biases == 2:
        parts = [*itertools.chain(*zip(layer.w_ih_list, layer.w_hh_list, strict=True))]
        parts += itertools.chain(*zip(layer.b_ih_list, layer.b_hh_list, strict=True))
    else:
        parts = [
            *layer.w_ih_list,
            *layer.w_hh_list,
            *map(ops.add, layer.b_ih_list, layer.b_hh_list),
        ]
    w = ops.cat([part.ravel() for part in parts])[:, None, None]
    x, h, c = (Tensor(normal(*shape), ms.float32) for shape in ((5, 4, 3), (4, 4, 2), (4, 4, 2)))
    operator = ops.LSTM(3, 2, 2, True, True, 0.0)
    y, last = layer(x, (h, c))
    for ours, theirs in zip(operator(x, h, c, w), (y, *last), strict=False):
        assert_close(ours, theirs.asnumpy())
    assert_close(
        ms.grad(lambda x: operator(x, h, c, w)[0])(x),
        ms.grad(lambda x: layer(x, (h, c))[0])(x).asnumpy(),
    )
    with pytest.raises(ValueError, match="elements"):
        operator(x, h, c, w[1:])


def test_colours():
    pixels = special.expit(normal(2, 5, 3))
    for operator, convert in (
        (ops.RGBToHSV(), colorsys.rgb_to_hsv),
        (ops.HSVToRGB(), colorsys.hsv_to_rgb),
    ):
        assert_matches(
            operator, lambda x, f=convert: np.apply_along_axis(lambda p: f(*p), -1, x), pixels
        )
    assert_close(ops.AdjustHue()(Tensor(pixels), Tensor(1 / 3, ms.float64)), np.roll(pixels, 1, -1))
    assert_close(
        ops.AdjustSaturation()(Tensor([[[0.0, 0, 0], [1, 2, 3]]]), 0.0), [[[0] * 3, [3] * 3]]
    )


def test_dilation():
    def reference(x, w):
        planes = [
            ndimage.grey_dilation(p, structure=k[::-1, ::-1], mode="constant", cval=-np.inf)
            for p, k in zip(x[0], w, strict=True)
        ]
        return np.stack(planes)[None]

    assert_matches(ops.Dilation2D(1, 1), reference, normal(1, 2, 5, 4), normal(2, 3, 3))


def test_resampling():
    x = normal(1, 4, 6, 2).astype("f")
    assert_close(ops.ResizeArea()(Tensor(x), (2, 2)), x.reshape(1, 2, 2, 2, 3, 2).mean((2, 4)))
    moved = ops.ScaleAndTranslate()(Tensor(x), (4, 6), Tensor([1.0, 1]), Tensor([1.0, 0]))
    assert_close(moved, np.concatenate([0 * x[:, :1], x[:, :-1]], 1))
    window = ops.ExtractGlimpse(False, False, False, "zero")(Tensor(x), (2, 2), Tensor([[0.0, 2]]))
    assert_close(window, np.pad(x, ((0, 0), (1, 0), (0, 0), (0, 0)))[:, :2, 1:3])


def test_a_distorted_box_covers_enough():
    sample = ops.SampleDistortedBoundingBoxV2(seed=1, area_range=(0.2, 0.5))
    for _ in range(5):
        begin, size, box = sample(
            Tensor([60, 40, 3]), Tensor([[[0.4, 0.4, 0.6, 0.6]]]), Tensor([1.0])
        )
        assert (box[0, 0, :2] <= 0.4).all()
        assert (box[0, 0, 2:] >= 0.6).all()
        assert 0.18 < size[0] * size[1] / 2400 < 0.53
        assert_close(begin[:2], box[0, 0, :2].asnumpy() * [60, 40])


def test_suppression_is_greedy():
    corners = np.random.default_rng(0).uniform(size=(30, 2, 2))
    low, high, scores = corners.min(1), corners.max(1), normal(30)
    shared = np.maximum(np.minimum(high[:, None], high) - np.maximum(low[:, None], low), 0).prod(-1)
    areas = (high - low).prod(-1)
    overlaps, kept = shared / (areas[:, None] + areas - shared), []
    for i in np.argsort(-scores):
        if scores[i] > -1 and (overlaps[i, kept] <= 0.2).all():
            kept.append(i)
    boxes, merits = Tensor(corners.reshape(30, 4)), Tensor(scores)
    assert ops.NonMaxSuppressionV3()(boxes, merits, 6, 0.2, -1.0).tolist() == kept[:6]
    assert ops.NonMaxSuppressionV3()(boxes, merits, 6, 0.2, 9.0).tolist() == []
    assert (
        ops.NonMaxSuppressionWithOverlaps()(Tensor(overlaps), merits, 30, 0.2, -1.0).tolist()
        == kept
    )
    combined = ops.CombinedNonMaxSuppression()(
        boxes[None, :, None], merits[None, :, None], 30, 30, 0.2, -1.0
    )
    assert_close(combined[1][0], np.pad(scores[kept], (0, 30 - len(kept))))
    assert combined[3].tolist() == [len(kept)]


def test_edit_distance():
    def sparse(*words):
        places = [(i, j) for i, word in enumerate(words) for j in range(len(word))]
        return Tensor(places), Tensor([ord(c) for c in "".join(words)]), Tensor([len(words), 9])

    pairs = *sparse("kitten", "", "flaw", "", "ab"), *sparse("sitting", "abc", "lawn", "", "")
    assert ops.EditDistance(False)(*pairs).tolist() == [3, 3, 2, 0, 2]
    assert_close(ops.EditDistance()(*pairs), [3 / 7, 1, 0.5, 0, np.inf])


def test_transducer_loss_sums_over_all_paths():
    labels, steps, counts = [[1, 3], [2, 0]], [3, 2], [2, 1]

    def reference(acts):
        def chance(p, b, t, u):
            if t == steps[b]:
                return float(u == counts[b])
            emit = p[t, u, labels[b][u]] * chance(p, b, t, u + 1) if u < counts[b] else 0
            return emit + p[t, u, 0] * chance(p, b, t + 1, u)

        return -np.log([chance(p, b, 0, 0) for b, p in enumerate(special.softmax(acts, -1))])

    rest = [Tensor(x) for x in (labels, steps, counts)]
    assert_matches(lambda x: ops.RNNTLoss()(x, *rest)[0], reference, normal(2, 3, 3, 4))


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda x: ops.SplitV([1, -1], 0, 2)(x)[1], [1, 4, 1, 5]),
        (lambda x: ops.NthElement(True)(x, 1), 4),
        (lambda x: ops.ListDiff()(x, Tensor([1, 5]))[1], [0, 2]),
        (lambda x: ops.Bincount()(x, 5, x), [0, 2, 0, 3, 4]),
        (lambda x: ops.HistogramFixedWidth(2)(x, Tensor([2, 5])), [3, 2]),
        (lambda x: ops.ConfusionMatrix(2)(x % 2, x // 4), [[0, 1], [3, 1]]),
        (lambda x: ops.UnravelIndex()(x[:2], (2, 3)), [[1, 0], [0, 1]]),
        (lambda x: ops.EmbeddingLookup()(x[:, None], x, 2), [[1], [0], [4], [0], [1]]),
        (lambda x: ops.RaggedRange(ms.int32)(x[:2], x[2:4] + 1, Tensor(1))[1], [3, 4, 1]),
        (
            lambda x: ops.NoRepeatNGram(2)(x[None, None, :4], ops.zeros((1, 1, 6)))[0, 0] < 0,
            np.arange(6) == 4,
        ),
        (
            lambda x: ops.BatchToSpaceNDV2()(
                x[:4].reshape(4, 1, 1, 1), Tensor([2, 2]), [[0, 0], [0, 0]]
            ),
            [[[[3, 1], [4, 1]]]],
        ),
        (lambda x: ops.Scan()(lambda a, b: (a + b, a), 0, x)[0], 14),
        (lambda x: ops.WhileLoop()(lambda y: y[0] < 9, lambda y: y * 2, x)[0], 12),
        (lambda x: ops.PyFunc(np.sum, [x.dtype], [(5,)], [ms.float32], [()])(x)[0], 14),
    ],
)
def test_on_a_small_vector(compute, expected):
    assert_close(compute(Tensor([3, 1, 4, 1, 5])), expected)


def test_assert_and_dumps(tmp_path):
    with pytest.raises(RuntimeError, match=r"\[0 1\]"):
        ops.Assert(2)(Tensor(False), [ops.arange(5)])
    ms.grad(lambda x: ops.DumpGradient()(tmp_path / "slope", x, "out") * 3)(Tensor([1.0]))
    assert np.load(tmp_path / "slope.npy") == [3]
    ops.TensorDump()(tmp_path / "x", Tensor([2.0], ms.bfloat16))
    assert [np.load(file) for file in tmp_path.glob("x_bfloat16_*.npy")] == [2]


def test_gradient_classes():
    from sorus.ops.operations import _grad_ops

    x, w, dout = (Tensor(normal(*s)) for s in ((1, 2, 4, 4), (3, 2, 2, 2), (1, 3, 3, 3)))
    expected = ms.grad(lambda w: ops.conv2d(x, w) * dout)(w).asnumpy()
    assert_close(_grad_ops.Conv2DBackpropFilter(3, 2)(dout, x, w.shape), expected)
    assert_close(_grad_ops.TanhGrad()(x.tanh(), x), x.asnumpy() / np.cosh(x.asnumpy()) ** 2)


def last(x):
    return x.movedim(1, -1)


@pytest.mark.parametrize(
    "make",
    [
        lambda f: nn.MaxPool2d(3, 2, "same", data_format=f),
        lambda f: nn.AvgPool2d(2, data_format=f),
        lambda f: nn.BatchNorm2d(3, data_format=f, dtype=ms.float64).set_train(),
        lambda f: ops.MaxPool(2, 2, data_format=f),
    ],
)
def test_channels_last_is_a_transposition(make):
    x = Tensor(normal(2, 3, 5, 4))
    assert_close(make("NHWC")(last(x)), last(make("NCHW")(x)).asnumpy())
    with pytest.raises(ValueError, match="'NCHW' or 'NHWC'"):
        make("HWCN")(x)


def test_channels_last_convolutions_have_such_weights():
    x, layer = (
        Tensor(normal(2, 4, 5, 4), ms.float32),
        nn.Conv2d(4, 6, (3, 2), group=2, data_format="NHWC"),
    )
    assert layer.weight.shape == (6, 3, 2, 2)
    expected = last(ops.conv2d(x, layer.weight.movedim(-1, 1), pad_mode="same", groups=2)).asnumpy()
    assert_close(layer(last(x)), expected)
    operator = ops.Conv2D(6, (3, 2), pad_mode="same", group=2, data_format="NHWC")
    assert_close(operator(last(x), layer.weight), expected)
    maxima, places = ops.MaxPoolWithArgmax(2, 2, data_format="NHWC")(last(x))
    assert_close(last(x)[1].ravel()[places[1]], maxima[1].asnumpy())
