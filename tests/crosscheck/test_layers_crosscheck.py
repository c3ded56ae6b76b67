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

    positions = tuple(i for i, x in enumerate(inputs) if x.dtype == ms.float32) or None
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
    "text": r"LayerNorm|Pool1d.*('pad'|ceil_mode|count_include_pad)",
    # The gradient of MindSpore's SELU is wrong below zero, and that of its tanh is off by 1e-4.
    "gradients": r"SeLU|selu|nn\.Tanh",
}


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


def differences(expected, actual):
    """Name the facts that differ. If MindSpore refuses a case, there is nothing to compare."""
    if "error" in actual:
        yield actual["error"]
    if "error" in actual or "error" in expected:
        return
    for name, value in expected.items():
        if name in ("text", "parameters"):
            is_same = value == actual[name]
        else:
            is_same = len(value) == len(actual[name]) and all(map(are_close, value, actual[name]))
        if not is_same:
            yield name


def are_close(expected, actual):
    if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        return False
    return np.allclose(actual, expected, rtol=1e-4, atol=1e-5 * max(1, np.abs(expected).max()))


def test_layers_agree(in_mindspore, in_sorus, tmp_path):
    families = [convolutions, poolings, normalisations, activations, losses, others]
    cases = [case for family in families for case in family()]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    in_mindspore(PROGRAM, "expected")
    in_sorus(PROGRAM, "actual")
    expected, actual = (pickle.loads((tmp_path / n).read_bytes()) for n in ("expected", "actual"))

    found = [
        f"{function} of {inputs}: {difference}"
        for (function, inputs), *results in zip(cases, expected, actual, strict=True)
        for difference in differences(*results)
        if not (difference in DELIBERATE and re.search(DELIBERATE[difference], function))
    ]
    assert found == []
    assert sum("error" in result for result in expected) < len(cases) / 5
