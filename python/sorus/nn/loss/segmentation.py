"""Losses for unbalanced classes, as in segmentation. The classes are on axis 1."""

from __future__ import annotations

import math
from collections.abc import Callable

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import int64
from sorus.nn.layers.activation import as_activation
from sorus.nn.loss.base import LossBase
from sorus.ops.nn.loss import REDUCTIONS


class DiceLoss(LossBase):
    """1 - 2 · Σxy / (Σx² + Σy² + smooth)."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = Check(self.cls_name).positive("smooth", smooth)

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        check = Check(self.cls_name)
        check.floats("logits", logits)
        check.exact_shape("label", label, *logits.shape)
        x = _core.widen(logits)
        y = _core.cast(label, x.dtype)
        overlap = 2 * _core.sum(x * y) / (_core.sum(x * x + y * y) + self.smooth)
        return _core.cast(1 - overlap, logits.dtype)


class MultiClassDiceLoss(LossBase):
    """The mean of each class's DiceLoss times its row of `weights`, after `activation`.

    The class `ignore_indiex`, spelt as in MindSpore, counts as 0. "softmax" is over the last axis.
    """

    def __init__(
        self,
        weights: Tensor | None = None,
        ignore_indiex: int | None = None,
        activation: str | Callable[[Tensor], Tensor] | None = "softmax",
    ) -> None:
        super().__init__()
        check = Check(self.cls_name)
        self.binarydiceloss = DiceLoss()
        self.weights = weights
        self.ignore_indiex = (
            None if ignore_indiex is None else check.integer("ignore_indiex", ignore_indiex)
        )
        self.activation = as_activation(check, activation)

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        check = Check(self.cls_name)
        classes = _class_count(check, logits)
        check.exact_shape("label", label, *logits.shape)
        if self.weights is not None and check.shape("weights", self.weights)[:1] != (classes,):
            wanted = f"one row for each of the {classes} classes"
            raise check.shape_refusal("weights", self.weights, wanted, f"give it {wanted}.")
        if self.activation is not None:
            logits = self.activation(logits)
        total = _core.full((), 0, logits.dtype)
        for i, scores in enumerate(_core.split(logits, [1] * classes, 1)):
            if i != self.ignore_indiex:
                loss = self.binarydiceloss(scores, label[:, i : i + 1])
                total = total + (loss if self.weights is None else loss * self.weights[i])
        return total / classes


class FocalLoss(LossBase):
    """-weight · (1 - p) ** gamma · log p, averaged over the axes after the class.

    Axis 1 of the labels holds one class number, or else one value for each class.
    """

    def __init__(
        self, weight: Tensor | None = None, gamma: float = 2.0, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.weight = weight
        self.gamma = Check(self.cls_name).number("gamma", gamma)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        check = Check(self.cls_name)
        classes = _class_count(check, logits)
        batch, _, *rest = logits.shape
        are_numbers = check.shape("labels", labels)[1:2] == (1,)
        check.exact_shape("labels", labels, batch, 1 if are_numbers else classes, *rest)
        logits, labels = (
            _core.reshape(x, (*x.shape[:2], math.prod(rest))) for x in (logits, labels)
        )
        log_p = _core.log_softmax(logits, 1)
        weight = _core.full((classes,), 1, log_p.dtype) if self.weight is None else self.weight
        check.exact_shape("weight", weight, classes)
        if are_numbers:
            numbers = _core.cast(labels[:, 0], int64)
            log_p = -_core.nll_loss(log_p, numbers, None, None, 0.0, REDUCTIONS["none"])
            weight = _core.take(weight, numbers, 0)
        else:
            weight = weight[:, None] * labels
        return self.get_loss(_core.mean((-_core.expm1(log_p)) ** self.gamma * -log_p * weight, -1))


def _class_count(check: Check, logits: Tensor) -> int:
    check.floats("logits", logits)
    if logits.ndim < 2:
        wanted, fix = "the axes (batch, classes, ...)", "add the batch axis with expand_dims(0)."
        raise check.shape_refusal("logits", logits, wanted, fix)
    return logits.shape[1]
