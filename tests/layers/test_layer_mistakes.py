"""Each mistake ends in one message with the cause, the user's line and a fix."""

import inspect
import re

import numpy as np
import pytest

from sorus import Tensor, nn, ops


def ones(*shape, dtype=np.float32):
    return Tensor(np.ones(shape, dtype))


def ids(*values):
    return Tensor(np.array(values, np.int32))


def dense_labels():
    return nn.SoftmaxCrossEntropyWithLogits()


def sparse_labels():
    return nn.SoftmaxCrossEntropyWithLogits(sparse=True)


BAD_ARGUMENTS = [
    (TypeError, "in_channels.*2.0.*//", lambda: nn.Dense(4 / 2, 3)),
    (ValueError, "out_channels must be 1 or more", lambda: nn.Dense(2, 0)),
    (TypeError, "has_bias", lambda: nn.Dense(2, 3, has_bias="no")),
    (TypeError, r"nn.ReLU\(\)", lambda: nn.Dense(2, 3, activation=nn.ReLU)),
    (KeyError, "'rleu'.*relu", lambda: nn.Dense(2, 3, activation="rleu")),
    (ValueError, r"\(2, 3\).*\(3, 2\)", lambda: nn.Dense(2, 3, ones(2, 3))),
    (ValueError, "padding=1.*'same'.*pad_mode='pad'", lambda: nn.Conv2d(1, 1, 3, padding=1)),
    (ValueError, "'same', 'valid' or 'pad'.*1", lambda: nn.Conv2d(1, 1, 3, 1, 1)),
    (ValueError, "2 or 4 ints", lambda: nn.Conv2d(1, 1, 3, 1, "pad", (1, 1, 1))),
    (ValueError, "kernel_size", lambda: nn.Conv3d(1, 1, (3, 3))),
    (ValueError, "stride must be 1 or more", lambda: nn.Conv1d(1, 1, 3, 0)),
    (ValueError, r"group.*\(3\).*\(4\).*2", lambda: nn.Conv2d(3, 4, 1, group=2)),
    (ValueError, "NHWC", lambda: nn.Conv2d(1, 1, 1, data_format="HWC")),
    (ValueError, "NHWC", lambda: nn.MaxPool2d(data_format="HWC")),
    (ValueError, "NHWC", lambda: nn.BatchNorm2d(1, data_format="HWC")),
    (ValueError, "pad_mode='pad'", lambda: nn.Conv2dTranspose(1, 1, 3, 2, output_padding=1)),
    (ValueError, r"less than \(2, 2\)", lambda: nn.Conv2dTranspose(1, 1, 3, 2, "pad", 0, 2)),
    (ValueError, "divisor_override", lambda: nn.AvgPool2d(divisor_override=-1)),
    (ValueError, "output_size", lambda: nn.AdaptiveAvgPool2d((1, 2, 3))),
    (ValueError, "momentum.*0 to 1", lambda: nn.BatchNorm2d(3, momentum=9)),
    (ValueError, "normalized_shape", lambda: nn.LayerNorm(())),
    (ValueError, r"Dropout\(p=0\)", lambda: nn.Dropout(0.0)),
    (ValueError, "p must be below 1", lambda: nn.Dropout(p=1)),
    (ValueError, "p must be.*nan", lambda: nn.Dropout2d(float("nan"))),
    (ValueError, "padding_idx.*4", lambda: nn.Embedding(4, 2, padding_idx=4)),
    (ValueError, "list of 3", lambda: nn.PReLU(3, [0.1, 0.2])),
    (ValueError, "max_val", lambda: nn.Hardtanh(1, -1)),
    (TypeError, "axis", lambda: nn.Softmax((0, 1))),
    (ValueError, "reduction.*'avg'", lambda: nn.MSELoss("avg")),
    (ValueError, "label_smoothing", lambda: nn.CrossEntropyLoss(label_smoothing=2)),
    (ValueError, "delta", lambda: nn.HuberLoss(delta=0)),
    (ValueError, "alpha", lambda: ops.celu(ones(1), 0)),
    (ValueError, "approximate", lambda: ops.gelu(ones(1), True)),
]

BAD_INPUTS = [
    (ValueError, r"\(3, 8, 8\)", lambda: nn.Conv2d(3, 4, 3)(ones(3, 8, 8))),
    (ValueError, "3.*channels|channels.*3", lambda: nn.Conv2d(3, 4, 3)(ones(1, 8, 8, 3))),
    (ValueError, "crops", lambda: nn.Conv1dTranspose(1, 1, 1, 1, "pad", 2)(ones(1, 1, 2))),
    (ValueError, r"3 or 4 axes.*\(4, 4\)", lambda: nn.MaxPool2d(2)(ones(4, 4))),
    (ValueError, "window", lambda: nn.AvgPool2d(7)(ones(1, 1, 4, 4))),
    (ValueError, "padding.*window", lambda: nn.MaxPool2d(2, 2, "pad", 2)(ones(1, 1, 4, 4))),
    (ValueError, "empty", lambda: nn.AdaptiveAvgPool2d(2)(ones(1, 1, 0, 4))),
    (ValueError, r"4 axes.*\(2, 3\)", lambda: nn.BatchNorm2d(3)(ones(2, 3))),
    (ValueError, "5", lambda: nn.BatchNorm1d(3)(ones(2, 5))),
    (ValueError, r"LayerNorm\(\(4,\)\)", lambda: nn.LayerNorm((3,))(ones(3, 4))),
    (ValueError, "begin_norm_axis=-2", lambda: nn.LayerNorm((3, 4))(ones(2, 3, 4))),
    (TypeError, "int32.*astype", lambda: nn.LayerNorm((2,))(ids(1, 2))),
    (ValueError, r"last axes \(3,\)", lambda: ops.layer_norm(ones(3, 4), 3)),
    (ValueError, r"PReLU\(channel=4\)", lambda: nn.PReLU(3)(ones(2, 4))),
    (ValueError, "3 channels", lambda: ops.bias_add(ones(2, 3), ones(1))),
    (IndexError, "7", lambda: nn.Embedding(4, 2)(ids(1, 7))),
    (ValueError, r"\(4, 3\).*\(4,\)", lambda: nn.MSELoss()(ones(4, 3), ones(4))),
    (RuntimeError, "got 2.*BCEWithLogitsLoss", lambda: nn.BCELoss()(ones(2) * 2, ones(2))),
    (ValueError, "sparse=True", lambda: dense_labels()(ones(2, 3), ids(0, 1))),
    (TypeError, "float32.*sparse=False", lambda: sparse_labels()(ones(2, 3), ones(2, 3))),
]


def message_of(mistake, kind=Exception):
    with pytest.raises(kind) as caught:
        mistake().asnumpy()  # a GPU raises when a result is read
    message = caught.value.args[0]
    assert f"At: {__file__}:" in message
    assert "Fix: " in message
    return message


@pytest.mark.parametrize(("kind", "facts", "mistake"), BAD_ARGUMENTS + BAD_INPUTS)
def test_mistake(kind, facts, mistake):
    # The quoted line of this file holds the pattern itself, so it is left out.
    lines = [line for line in message_of(mistake, kind).splitlines() if "lambda" not in line]
    assert re.search(facts, " ".join(lines))


@pytest.mark.parametrize("value", [np.ones((1, 1, 2, 2), np.float32), None, (ones(1),)])
@pytest.mark.parametrize(
    "layer",
    [
        nn.Dense(2, 2),
        nn.Conv2d(1, 1, 1),
        nn.Conv2dTranspose(1, 1, 1),
        nn.MaxPool2d(),
        nn.AvgPool2d(),
        nn.AdaptiveAvgPool2d(1),
        nn.BatchNorm2d(1),
        nn.LayerNorm((2,)),
        nn.Dropout().set_train(),
        nn.Flatten(),
        nn.ReLU(),
        nn.GELU(),
        nn.LeakyReLU(),
        nn.Hardtanh(),
        nn.PReLU(),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_an_input_that_is_no_tensor(layer, value):
    assert "Tensor" in message_of(lambda: layer(value), TypeError)


class Classifier(nn.Cell):
    def __init__(self, width):
        super().__init__()
        self.features = nn.SequentialCell(nn.Conv2d(1, 5, 3), nn.MaxPool2d(2, 2), nn.Flatten())
        self.head = nn.Dense(width, 4)

    def construct(self, x):
        return self.head(self.features(x))


def test_a_wrong_width_after_flattening():
    message = message_of(lambda: Classifier(100)(ones(2, 1, 6, 6)), ValueError)
    for fact in ["'head'", "100", "(2, 5, 3, 3)", "Dense(45"]:
        assert fact in message


def test_a_float64_input():
    x = Tensor(np.ones((2, 3)))
    made_at = inspect.currentframe().f_lineno - 1
    message = message_of(lambda: nn.Dense(3, 4)(x), TypeError)
    for fact in ["float64", "float32", "Dense", f"{__file__}:{made_at}", "astype"]:
        assert fact in message


@pytest.mark.parametrize("loss", [nn.CrossEntropyLoss(), nn.NLLLoss(), sparse_labels()])
@pytest.mark.parametrize("label", [4, 77, -3])
def test_a_label_outside_the_classes(loss, label):
    logits = Classifier(45)(ones(3, 1, 6, 6))
    message = message_of(lambda: loss(logits, ids(0, 1, label)))
    for fact in [str(label), "0 to 3", "'head'"]:
        assert fact in message
