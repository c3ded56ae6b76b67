"""Metrics against their definitions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sorus as ms
from sorus import nn

RNG = np.random.default_rng(0)
SCORES, LABELS = RNG.random((40, 4)), np.arange(40) % 4
SCORES[np.arange(40), LABELS] += 0.2
COUNTS = np.eye(4)[LABELS].T @ np.eye(4)[SCORES.argmax(axis=1)]
PRECISION, RECALL = np.diag(COUNTS) / COUNTS.sum(axis=0), np.diag(COUNTS) / COUNTS.sum(axis=1)
OF_LABEL = SCORES[np.arange(40), LABELS]
A, B = RNG.integers(0, 2, (2, 40, 3))
A[:, 0] = B[:, 0] = 1


@pytest.mark.parametrize(
    ("metric", "inputs", "expected"),
    [
        (nn.Accuracy(), (SCORES, LABELS), np.trace(COUNTS) / 40),
        (nn.Accuracy(), (SCORES, np.eye(4)[LABELS]), np.trace(COUNTS) / 40),
        (nn.Accuracy().set_indexes([1, 0]), (LABELS, SCORES), np.trace(COUNTS) / 40),
        (nn.Accuracy("multilabel"), (A, B), (A == B).all(axis=1).mean()),
        (nn.TopKCategoricalAccuracy(2), (SCORES, LABELS), np.mean(np.median(SCORES, 1) < OF_LABEL)),
        (nn.Precision(), (SCORES, LABELS), PRECISION),
        (nn.Recall(), (SCORES, LABELS), RECALL),
        (nn.Recall("multilabel"), (A, B), (A & B).sum(axis=1) / B.sum(axis=1)),
        (nn.F1(), (SCORES, LABELS), 2 / (1 / PRECISION + 1 / RECALL)),
        (nn.Fbeta(2), (SCORES, LABELS), 5 / (1 / PRECISION + 4 / RECALL)),
        (nn.ConfusionMatrix(4), (SCORES, LABELS), COUNTS),
        (nn.ConfusionMatrix(4, "all"), (SCORES, LABELS), COUNTS / 40),
        (nn.ConfusionMatrixMetric(), (A, B), [(A & B).sum() / B.sum()]),
        (nn.MAE(), (A.astype(np.uint8), B.astype(np.uint8)), np.abs(A - B).sum() / 40),
        (nn.MSE(), (SCORES, SCORES / 2), np.square(SCORES / 2).sum() / 40),
        (nn.Loss(), (OF_LABEL,), OF_LABEL.mean()),
        (nn.Perplexity(0), (SCORES, LABELS), np.exp(-np.log(OF_LABEL[LABELS != 0]).mean())),
    ],
)
def test_batches_add_up(metric, inputs, expected):
    for half in (slice(20), slice(20, None)):
        metric.update(*(ms.Tensor(values[half]) for values in inputs))
    assert_allclose(metric.eval(), expected)
    assert_allclose(metric(*inputs), expected)
    metric.clear()
    with pytest.raises(RuntimeError, match="no samples"):
        metric.eval()


def test_the_area_under_roc_is_the_chance_of_the_right_order():
    scores = SCORES.round(1)
    for index, (false, true, _) in enumerate(zip(*nn.ROC()(scores, LABELS), strict=True)):
        gaps = np.subtract.outer(scores[index == LABELS, index], scores[index != LABELS, index])
        assert nn.auc(false, true) == pytest.approx((np.sign(gaps).mean() + 1) / 2)


def test_worked_examples():
    near, far = np.zeros((2, 6, 6), int)
    near[0, 0] = far[3, 4] = far[0, 1] = 1
    assert nn.HausdorffDistance()(near, far, 1) == 5
    assert nn.HausdorffDistance(directed=True)(near, far, 1) == 1
    assert nn.MeanSurfaceDistance(True, "taxicab")(near, far, 1) == (1 + 4) / 2
    assert nn.RootMeanSquareDistance()(far, near, 1) == pytest.approx(13**0.5)
    assert nn.Dice()([[1, 1, 0]], [[1, 0, 0]]) == pytest.approx(2 / 3, abs=1e-5)
    assert_allclose(nn.CosineSimilarity()([[3, 4], [1, 0]]), [[0, 0.6], [0.6, 0]])
    bleu = nn.BleuScore(2)([list("abcc")], [[list("abcde")]])
    assert bleu == pytest.approx(np.exp(1 - 5 / 4) * (3 / 4 * 2 / 3) ** 0.5)


@pytest.mark.parametrize(
    ("metric", "inputs", "text"),
    [
        (nn.Accuracy(), (SCORES, LABELS, LABELS), "eval_indexes"),
        (nn.Accuracy(), (SCORES, LABELS[1:]), r"\(40, 4\) do not go with .* \(39,\)"),
        (nn.Accuracy("multilabel"), (SCORES, SCORES), "threshold"),
        (nn.F1(), (SCORES, LABELS + 1), "4 is none of the 4 classes"),
    ],
)
def test_bad_inputs(metric, inputs, text):
    with pytest.raises(ValueError, match=text):
        metric.update(*inputs)


def test_a_score_is_numpys_float_and_prints_plainly():
    metric = nn.Accuracy()
    metric.update(np.eye(2), np.array([0, 0]))
    assert metric.eval().round(2).item() == 0.5
    assert str({"acc": metric.eval()}) == "{'acc': 0.5}"
    assert pickle.loads(pickle.dumps(metric.eval())) == 0.5
