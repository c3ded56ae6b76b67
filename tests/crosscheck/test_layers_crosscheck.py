"""Layers, activations and losses give what MindSpore gives: values, gradients, names and text."""

import itertools
import json
import pickle
import re

import numpy as np
import pytest

pytestmark = pytest.mark.crosscheck

# A case is the source of a layer or a function, and the source of its inputs.
PROGRAM = r"""
import json, pickle, re, sys
import numpy as np
import mindspore as ms
from mindspore import Tensor, nn, ops

def real(*shape):
    return Tensor((2 * random.standard_normal(shape)).astype(np.float32))

def unit(*shape):
    return Tensor(random.uniform(0.05, 0.95, shape).astype(np.float32))

def label(*shape):
    return Tensor(random.integers(0, 3, shape).astype(np.int32))

def distribution(*shape):
    return Tensor(random.dirichlet(np.ones(shape[-1]), shape[:-1]).astype(np.float32))

def arrays(value):
    if isinstance(value, (tuple, list)):
        return [array for item in value for array in arrays(item)]
    return [value.asnumpy().copy()]

def observe(function, inputs):
    facts, parameters = {}, []
    if isinstance(function, nn.Cell):
        parameters = list(function.get_parameters())
        facts["text"] = re.sub(r"<[\w.]*\.(\w+) object at \w+>", r"\1", repr(function))
        facts["parameters"] = [
            (path, p.name, p.shape, p.requires_grad) for path, p in function.parameters_and_names()
        ]
    for parameter in parameters:
        parameter.set_data((unit if "var" in parameter.name else real)(*parameter.shape))
    facts["outputs"] = arrays(function(*inputs))
    facts["state"] = arrays(parameters)
    seed = real(*facts["outputs"][0].shape)

    def seeded(*inputs):
        result = function(*inputs)
        return (result[0] if isinstance(result, tuple) else result) * seed

    dtypes = [getattr(x, "dtype", None) for x in inputs]
    positions = tuple(i for i, dtype in enumerate(dtypes) if dtype == ms.float32) or None
    weights = [p for p in parameters if p.requires_grad] or None
    facts["gradients"] = arrays(ms.grad(seeded, positions, weights)(*inputs))
    return facts

results = []
for function, inputs in json.load(open("cases.json")):
    random = np.random.default_rng(0)
    try:
        results.append(observe(eval(function), eval(f"[{inputs}]")))
    except Exception as error:
        results.append({"error": f"{type(error).__name__}: {error}"[:300]})
pickle.dump(results, open(sys.argv[1], "wb"))
"""

IMAGES = {1: "real(2, 4, 9)", 2: "real(2, 4, 9, 8)", 3: "real(2, 4, 7, 6, 5)"}
PADDINGS = ["pad_mode='same'", "pad_mode='valid'", "pad_mode='pad', padding=1"]
REDUCTIONS = ["reduction='none'", "reduction='mean'", "reduction='sum'"]

# The facts in which we differ on purpose, and the cases in which we do.
DELIBERATE = {
    # MindSpore's text for LayerNorm lacks an "=", and that for 1-D pooling varies with the options.
    # Its recurrent layers and FocalLoss show a private child.
    "text": r"LayerNorm|Transformer|(LSTM|GRU|RNN)\(|Focal"
    r"|Pool1d.*('pad'|ceil_mode|count_include_pad)",
    # The gradient of MindSpore's SELU is wrong below zero, and that of its tanh is off by 1e-4.
    # That of its CTCLoss is right only after it has passed through a log_softmax.
    "gradients": r"SeLU|selu|nn\.Tanh|CTCLoss",
}
# The cases in which errors add up: those of MindSpore's tanh, and of a softmax that saturates.
IMPRECISE = r"LSTM|GRU|RNN|Attention|Transformer"


def convolutions():
    settings = [(3, 1, 1, 1), (2, 2, 1, 1), (3, 2, 1, 2), (2, 3, 1, 1), (3, 1, 2, 2), (2, 2, 2, 1)]
    for rank, suffix, padding, (kernel, stride, dilation, group) in itertools.product(
        IMAGES, ["", "Transpose"], PADDINGS, settings
    ):
        options = f"{padding}, dilation={dilation}, group={group}, has_bias=True"
        yield f"nn.Conv{rank}d{suffix}(4, 6, {kernel}, {stride}, {options})", IMAGES[rank]
    for rank in (2, 3):
        options = "'pad', 1, output_padding=1, has_bias=True"
        yield f"nn.Conv{rank}dTranspose(4, 6, 3, 2, {options})", IMAGES[rank]
    for suffix in ("", "Transpose"):
        yield f"nn.Conv2d{suffix}(4, 6, (2, 3), (2, 1), 'pad', (0, 1, 2, 1))", IMAGES[2]
        yield f"nn.Conv3d{suffix}(4, 6, 3, (1, 2, 1), 'pad', (0, 1, 2, 1, 1, 0))", IMAGES[3]
    yield "nn.Conv2d(4, 4, 3, group=4, weight_init='normal')", IMAGES[2]
    for rank, padding in itertools.product(IMAGES, PADDINGS):
        function = f"lambda x, w, b: ops.conv{rank}d(x, w, b, 2, {padding})"
        yield function, f"{IMAGES[rank]}, real(6, 4, *[3] * {rank}), real(6)"


def poolings():
    for rank, kind, padding, (kernel, stride) in itertools.product(
        IMAGES, ["Max", "Avg"], PADDINGS, [(2, 1), (2, 2), (3, 2)]
    ):
        yield f"nn.{kind}Pool{rank}d({kernel}, {stride}, {padding})", IMAGES[rank]
    for rank, image in IMAGES.items():
        for option in ["ceil_mode=True", "dilation=2", "return_indices=True"]:
            yield f"nn.MaxPool{rank}d(3, 2, 'pad', 1, {option})", image
        options = ["ceil_mode=True", "count_include_pad=False", "divisor_override=5"]
        for option, padding in itertools.product(options[: rank + 1], PADDINGS):
            yield f"nn.AvgPool{rank}d(3, 2, {padding}, {option})", image
    yield "lambda x: ops.max_pool2d(x, (3, 2), padding=(1, 0), ceil_mode=True)", IMAGES[2]
    yield "lambda x: ops.avg_pool2d(x, 3, 2, (1, 1, 0, 0), True, False)", IMAGES[2]
    for size in ["1", "4", "(3, 5)", "(None, 11)"]:
        yield f"nn.AdaptiveAvgPool2d({size})", IMAGES[2]
    yield "nn.AdaptiveAvgPool1d(3)", IMAGES[1]


def normalisations():
    options = ["", "eps=0.1, momentum=0.5", "affine=False"]
    options += ["use_batch_statistics=True", "use_batch_statistics=False"]
    for rank, option, training in itertools.product(IMAGES, options, [False, True]):
        yield f"nn.BatchNorm{rank}d(4, {option}).set_train({training})", IMAGES[rank]
    yield "nn.BatchNorm1d(4).set_train()", "real(6, 4)"
    for arguments in ["(8,)", "[9, 8], 2, 2", "(8,), 1, -1, epsilon=0.1"]:
        yield f"nn.LayerNorm({arguments})", IMAGES[2]
    yield "lambda x, w, b: ops.layer_norm(x, (8,), w, b)", "real(3, 8), real(8), real(8)"


def activations():
    layers = """ReLU() ReLU6() LeakyReLU() LeakyReLU(1.5) PReLU() PReLU(4) ELU() SeLU() CELU(2.0)
        GELU() GELU(False) FastGelu() SiLU() Mish() Sigmoid() Tanh() HSigmoid() HSwish() Hardtanh()
        Softsign() LogSigmoid() Softmax() Softmax(1) LogSoftmax() LogSoftmax(0)"""
    functions = """relu6 leaky_relu elu selu celu gelu fast_gelu silu mish hardsigmoid hardswish
        hardtanh softplus softsign logsigmoid softmax log_softmax"""
    yield from ((f"nn.{layer}", IMAGES[1]) for layer in layers.split())
    yield from ((f"ops.{function}", IMAGES[1]) for function in functions.split())


def losses():
    pair, classes = "real(5, 3), real(5, 3)", "real(8, 3), label(8)"
    rows = [
        ("MSELoss", "", pair),
        ("MSELoss", "", "real(5, 3), real(3)"),
        ("L1Loss", "", pair),
        ("MAELoss", "", pair),
        ("SmoothL1Loss", "beta=2.0", pair),
        ("HuberLoss", "delta=2.0", pair),
        ("BCELoss", "", "unit(5, 3), unit(5, 3)"),
        ("BCELoss", "weight=unit(5, 3)", "unit(5, 3), unit(5, 3)"),
        ("BCEWithLogitsLoss", "", "real(5, 3), unit(5, 3)"),
        ("BCEWithLogitsLoss", "weight=unit(3), pos_weight=unit(3)", "real(5, 3), unit(5, 3)"),
        ("KLDivLoss", "", "real(5, 3), unit(5, 3)"),
        ("SoftmaxCrossEntropyWithLogits", "sparse=True", classes),
        ("SoftmaxCrossEntropyWithLogits", "", "real(5, 3), distribution(5, 3)"),
        ("NLLLoss", "", classes),
        ("NLLLoss", "weight=unit(3), ignore_index=1", classes),
        ("CrossEntropyLoss", "", classes),
        ("CrossEntropyLoss", "", "real(2, 3, 4, 5), label(2, 4, 5)"),
        ("CrossEntropyLoss", "weight=unit(3), ignore_index=1", classes),
        ("CrossEntropyLoss", "label_smoothing=0.1", classes),
        ("CrossEntropyLoss", "weight=unit(3), ignore_index=1, label_smoothing=0.1", classes),
        ("CrossEntropyLoss", "", "real(5, 3), distribution(5, 3)"),
        ("CrossEntropyLoss", "weight=unit(3), label_smoothing=0.1", "real(5, 3), unit(5, 3)"),
    ]
    for (name, options, inputs), reduction in itertools.product(rows, REDUCTIONS):
        yield f"nn.{name}({reduction}, {options})", inputs
    yield "nn.KLDivLoss('batchmean')", "real(5, 3), unit(5, 3)"
    yield "nn.RMSELoss()", pair
    for name in ["mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"]:
        yield f"ops.{name}", pair


def others():
    for options in ["", "has_bias=False", "activation='relu'", "activation='prelu'"]:
        yield f"nn.Dense(9, 5, {options})", IMAGES[1]
    for layer in ["Flatten()", "Flatten(0, 1)", "Identity()", "Dropout(p=0.3)", "Dropout2d()"]:
        yield f"nn.{layer}", IMAGES[2]
    for options in ["", "True", "padding_idx=1"]:
        yield f"nn.Embedding(3, 4, {options})", "label(2, 5)"
    yield "ops.dense", "real(2, 3), real(4, 3), real(4)"
    yield "ops.bias_add", f"{IMAGES[2]}, real(4)"


def sequences():
    for kind, options in itertools.product(
        ["LSTM", "GRU", "RNN"], ["", "2, False", "2, bidirectional=True", "batch_first=True"]
    ):
        yield f"nn.{kind}(4, 3, {options})", "unit(6, 2, 4) / 4"
    lengths = "Tensor([6, 3], ms.int32)"
    for kind in ["GRU", "RNN"]:
        yield f"nn.{kind}(4, 3, bidirectional=True)", f"unit(6, 2, 4), real(2, 2, 3), {lengths}"
        yield f"nn.{kind}Cell(4, 3)", "real(2, 4), real(2, 3)"
    yield "nn.RNN(4, 3, nonlinearity='relu')", "real(3, 2, 4)"
    state = "(real(2, 2, 3), real(2, 2, 3))"
    yield "nn.LSTM(4, 3, bidirectional=True)", f"unit(6, 2, 4), {state}, {lengths}"
    yield "nn.LSTMCell(4, 3)", "real(2, 4), (real(2, 3), real(2, 3))"

    inputs = "unit(3, 2, 4), unit(5, 2, 4), unit(5, 2, 4)"
    padding = "Tensor(np.arange(5) >= np.array([[5], [3]]))"
    for options, rest in itertools.product(
        ["", "has_bias=False", "add_bias_kv=True, add_zero_attn=True"],
        ["", f"{padding}, False", "None, True, Tensor(np.eye(3, 5) > 0), False"],
    ):
        yield f"nn.MultiheadAttention(4, 2, {options})", f"{inputs}, {rest}"
    yield "nn.MultiheadAttention(4, 2)", f"{inputs}, None, True, real(4, 3, 5)"
    yield "nn.MultiheadAttention(4, 2)", "unit(3, 4), unit(5, 4), unit(5, 4)"
    layer = "nn.MultiheadAttention(4, 2, kdim=3, vdim=6, batch_first=True)"
    yield layer, "unit(2, 3, 4), unit(2, 5, 3), unit(2, 5, 6)"
    for options in ["", "activation='gelu'", "norm_first=True, batch_first=True"]:
        yield f"nn.TransformerEncoderLayer(4, 2, 6, {options})", "unit(3, 3, 4)"
        yield f"nn.TransformerDecoderLayer(4, 2, 6, {options})", "unit(3, 3, 4), unit(3, 3, 4)"
    masks = f"None, Tensor(np.triu(np.ones((3, 3)), 1) > 0), None, {padding}, None, {padding}"
    yield "nn.Transformer(4, 2, 2, 1, 6)", f"unit(5, 2, 4), unit(3, 2, 4), {masks}"


def breadth():
    for rank, image in IMAGES.items():
        amounts = (1, 2, 0, 3, 2, 1)[: 2 * rank]
        for padding in (1, amounts):
            yield f"nn.ConstantPad{rank}d({padding}, 1.5)", image
            yield f"nn.ReflectionPad{rank}d({padding})", image
            yield f"nn.ReplicationPad{rank}d({padding})", image
        yield f"nn.AdaptiveMaxPool{rank}d(3)", image
        yield "nn.GroupNorm(2, 4, 1e-3)", image
    for mode in ["CONSTANT", "REFLECT", "SYMMETRIC"]:
        yield f"nn.Pad(((0, 0), (0, 0), (1, 2), (3, 0)), {mode!r})", IMAGES[2]
    for layer in [
        "ZeroPad2d((1, 0, -1, 2))", "Upsample((5, 11))", "Upsample((5, 11), mode='bilinear')",
        "PixelShuffle(2)", "ChannelShuffle(2)", "CentralCrop(0.6)", "ImageGradients()",
        "Conv2dBnAct(4, 3, 3, has_bn=True, activation='leakyrelu', alpha=0.1)",
        "AdaptiveMaxPool2d((2, 3), True)", "LPPool2d(2, 2)", "LRN(1)", "Softmin(1)", "GLU(1)",
        "Softmax2d()", "HShrink()", "SoftShrink(0.7)", "Threshold(0.1, 2.0)", "Norm((1, 2), True)",
        "Moments(1, True)", "ReduceLogSumExp(1)", "L1Regularizer(0.5)", "Unflatten(1, (2, 2))",
        "Tril()", "Triu()",
    ]:  # fmt: skip
        yield f"nn.{layer}", IMAGES[2]
    yield "nn.AdaptiveAvgPool3d((2, None, 3))", IMAGES[3]
    yield "nn.EmbeddingLookup(3, 4, sparse=False, target='DEVICE', max_norm=99.0)", "label(2, 5)"
    for axes in ["1", "1, 0", "0, 2", "2, 0"]:
        yield f"nn.TimeDistributed(nn.Dense(8, 3), {axes})", IMAGES[2]
    yield "nn.TripletMarginWithDistanceLoss(swap=True)", "real(5, 3), real(5, 3), real(5, 3)"
    yield "nn.PixelUnshuffle(2)", "real(1, 2, 4, 6)"
    yield "nn.DenseBnAct(3, 2, has_bn=True, activation='relu')", "real(5, 3)"
    yield "nn.BiDense(3, 4, 2)", "real(5, 3), real(5, 4)"
    yield "nn.MatMul(True, True)", "real(2, 3, 4), real(5, 3)"
    yield "nn.ClipByNorm()", "real(5, 3), Tensor([2.0])"
    signs, pair = "Tensor(np.float32([1, -1, 1, 1, -1]))", "real(5, 3), real(5, 3)"
    for reduction in REDUCTIONS:
        for name, options, inputs in [
            ("SoftMarginLoss", "", pair),
            ("MarginRankingLoss", "margin=0.3", f"real(5), real(5), {signs}"),
            ("CosineEmbeddingLoss", "margin=0.1", f"{pair}, {signs}"),
            ("HingeEmbeddingLoss", "", f"real(5), {signs}"),
            ("MultiMarginLoss", "p=2, weight=unit(3)", "real(5, 3), label(5).astype(ms.int64)"),
            ("MultiLabelSoftMarginLoss", "weight=unit(3)", "real(5, 3), unit(5, 3)"),
            ("TripletMarginLoss", "swap=True, margin=2.0", f"{pair}, real(5, 3)"),
            ("GaussianNLLLoss", "full=True", f"{pair}, unit(5, 3)"),
            ("PoissonNLLLoss", "full=True", "real(5, 3), unit(5, 3) * 4"),
            ("PoissonNLLLoss", "log_input=False", "unit(5, 3), unit(5, 3)"),
            ("FocalLoss", "weight=unit(3)", "real(5, 3, 2), label(5, 1, 2)"),
            ("FocalLoss", "gamma=1.5", "real(5, 3), unit(5, 3)"),
        ]:
            yield f"nn.{name}({reduction}, {options})", inputs
        labels = "Tensor([[1, 2], [2, 1]]), (5, 4), (2, 1)"
        yield f"nn.CTCLoss({reduction})", f"ops.log_softmax(real(5, 2, 3)), {labels}"
    for layer in ["DiceLoss()", "MultiClassDiceLoss()", "MultiClassDiceLoss(unit(3, 2), 1, None)"]:
        yield f"nn.{layer}", "unit(5, 3, 2), unit(5, 3, 2)"


def differences(function, expected, actual):
    """Name the facts that differ. If MindSpore refuses a case, there is nothing to compare."""
    if "error" in actual:
        yield actual["error"]
    if "error" in actual or "error" in expected:
        return
    for name, value in expected.items():
        if name in ("text", "parameters"):
            is_same = value == actual[name]
        else:
            pairs = zip(value, actual[name], strict=False)
            slack = 200 if re.search(IMPRECISE, function) else 1
            is_same = len(value) == len(actual[name]) and all(are_close(*p, slack) for p in pairs)
        if not is_same:
            yield name


def are_close(expected, actual, slack):
    if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        return False
    tolerance = 1e-5 * slack * max(1, np.abs(expected).max())
    return np.allclose(actual, expected, rtol=1e-4, atol=tolerance)


def test_layers_agree(in_mindspore, in_sorus, tmp_path):
    families = [
        convolutions,
        poolings,
        normalisations,
        activations,
        losses,
        others,
        sequences,
        breadth,
    ]
    cases = [case for family in families for case in family()]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    in_mindspore(PROGRAM, "expected")
    in_sorus(PROGRAM, "actual")
    expected, actual = (pickle.loads((tmp_path / n).read_bytes()) for n in ("expected", "actual"))

    found = [
        f"{function} of {inputs}: {difference}"
        for (function, inputs), *results in zip(cases, expected, actual, strict=True)
        for difference in differences(function, *results)
        if not (difference in DELIBERATE and re.search(DELIBERATE[difference], function))
    ]
    assert found == []
    assert sum("error" in result for result in expected) < len(cases) / 5
