"""Losses that ask for a margin between scores or distances."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.nn.loss.base import LossBase
from sorus.ops.nn import loss
from sorus.ops.nn import margin as functions
from sorus.ops.nn._precision import root


class SoftMarginLoss(LossBase):
    """Applies `ops.soft_margin_loss`."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return loss.soft_margin_loss(logits, labels, self.reduction)


class _WithMargin(LossBase):
    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = Check(self.cls_name).number("margin", margin)


class MarginRankingLoss(_WithMargin):
    """Applies `ops.margin_ranking_loss`."""

    def construct(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return functions.margin_ranking_loss(input1, input2, target, self.margin, self.reduction)


class CosineEmbeddingLoss(_WithMargin):
    """Applies `ops.cosine_embedding_loss`."""

    def construct(self, logits_x1: Tensor, logits_x2: Tensor, labels: Tensor) -> Tensor:
        return functions.cosine_embedding_loss(
            logits_x1, logits_x2, labels, self.margin, self.reduction
        )


class HingeEmbeddingLoss(_WithMargin):
    """Applies `ops.hinge_embedding_loss`."""

    def __init__(self, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(margin, reduction)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return loss.hinge_embedding_loss(logits, labels, self.margin, self.reduction)


class MultiMarginLoss(_WithMargin):
    """Applies `ops.multi_margin_loss`. A `weight` in the call replaces the layer's own."""

    def __init__(
        self, p: int = 1, margin: float = 1.0, reduction: str = "mean", weight: Tensor | None = None
    ) -> None:
        super().__init__(margin, reduction)
        self.p = Check(self.cls_name).integer("p", p, 1, 2)
        self.weight = weight

    def construct(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
        weight = self.weight if weight is None else weight
        return functions.multi_margin_loss(x, target, self.p, self.margin, weight, self.reduction)


class MultilabelMarginLoss(LossBase):
    """Applies `ops.multilabel_margin_loss`."""

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return functions.multilabel_margin_loss(x, target, self.reduction)


class MultiLabelSoftMarginLoss(LossBase):
    """Applies `ops.multilabel_soft_margin_loss`."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, x: Tensor, target: Tensor) -> Tensor:
        return functions.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class TripletMarginLoss(LossBase):
    """Applies `ops.triplet_margin_loss`. A `margin` in the call replaces the layer's own."""

    def __init__(
        self,
        p: int = 2,
        swap: bool = False,
        eps: float = 1e-6,
        reduction: str = "mean",
        margin: Any = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.p, self.eps, self.margin = p, eps, margin
        self.swap = Check(self.cls_name).flag("swap", swap)

    def construct(
        self, x: Tensor, positive: Tensor, negative: Tensor, margin: Any = None
    ) -> Tensor:
        options = self.margin if margin is None else margin, self.p, self.eps, self.swap
        return functions.triplet_margin_loss(x, positive, negative, *options, self.reduction)


class TripletMarginWithDistanceLoss(LossBase):
    """TripletMarginLoss with any distance. The default is the Euclidean one over the last axis."""

    def __init__(
        self,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        swap: bool = False,
        reduction: str = "mean",
        margin: float = 1.0,
    ) -> None:
        super().__init__(reduction)
        check = Check(self.cls_name)
        self.distance_function = _euclidean if distance_function is None else distance_function
        self.swap, self.margin = check.flag("swap", swap), check.number("margin", margin)

    def construct(self, x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        far = self.distance_function(x, negative)
        if self.swap:
            far = _core.minimum(far, self.distance_function(positive, negative))
        return self.get_loss(_core.relu(self.distance_function(x, positive) - far + self.margin))


def _euclidean(a: Tensor, b: Tensor) -> Tensor:
    return root(_core.sum(_core.square(_core.sub(a, b)), -1), 2)
