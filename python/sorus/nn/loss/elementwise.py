"""Losses that compare each prediction with one target."""

from __future__ import annotations

import math

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.nn.loss.base import LossBase
from sorus.ops.nn import loss as functions


class MSELoss(LossBase):
    """The squared error."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return functions.mse_loss(logits, labels, self.reduction)


class RMSELoss(LossBase):
    """The root of the mean squared error."""

    def __init__(self) -> None:
        super().__init__()
        self.MSELoss = MSELoss()

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return _core.sqrt(self.MSELoss(logits, label))


class L1Loss(LossBase):
    """The absolute error."""

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return functions.l1_loss(logits, labels, self.reduction)


class MAELoss(LossBase):
    """The absolute error."""

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return functions.l1_loss(logits, label, self.reduction)


class SmoothL1Loss(LossBase):
    """Applies `ops.smooth_l1_loss`, with no reduction by default."""

    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = Check("SmoothL1Loss").number("beta", beta, 0)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return functions.smooth_l1_loss(logits, labels, self.beta, self.reduction)


class HuberLoss(LossBase):
    """Applies `ops.huber_loss`."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = Check("HuberLoss").positive("delta", delta)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return functions.huber_loss(logits, labels, self.reduction, self.delta)


class BCELoss(LossBase):
    """Binary cross entropy of probabilities."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return functions.binary_cross_entropy(logits, labels, self.weight, self.reduction)


class BCEWithLogitsLoss(LossBase):
    """Binary cross entropy of raw scores. `pos_weight` scales the positive labels' term."""

    def __init__(
        self,
        reduction: str = "mean",
        weight: Tensor | None = None,
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(reduction)
        self.weight = weight
        self.pos_weight = pos_weight

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        return functions.binary_cross_entropy_with_logits(
            input, target, self.weight, self.pos_weight, self.reduction
        )


class KLDivLoss(LossBase):
    """Applies `ops.kl_div`."""

    _reductions = functions.KL_REDUCTIONS

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return functions.kl_div(logits, labels, self.reduction)


class GaussianNLLLoss(LossBase):
    """Applies `ops.gaussian_nll_loss`."""

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        check = Check("GaussianNLLLoss")
        self.full, self.eps = check.flag("full", full), check.positive("eps", eps)

    def construct(self, logits: Tensor, labels: Tensor, var: Tensor) -> Tensor:
        return functions.gaussian_nll_loss(logits, labels, var, self.full, self.eps, self.reduction)


class PoissonNLLLoss(LossBase):
    """rate - target · log(rate). The input is log(rate) if `log_input`, and otherwise the rate.

    `full` adds Stirling's approximation of log(target!) for targets above 1.
    """

    def __init__(
        self, log_input: bool = True, full: bool = False, eps: float = 1e-8, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        check = Check("PoissonNLLLoss")
        self.log_input, self.full = check.flag("log_input", log_input), check.flag("full", full)
        self.eps = check.number("eps", eps, 0)

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        Check("PoissonNLLLoss").floats("input", input)
        count = _core.cast(target, input.dtype)
        if self.log_input:
            loss = _core.exp(input) - count * input
        else:
            loss = input - count * _core.log(input + self.eps)
        if self.full:
            n = _core.maximum(count, 1)
            stirling = n * _core.log(n) - n + _core.log(n * math.tau) / 2
            loss = loss + _core.where(count > 1, stirling, 0)
        return self.get_loss(loss)
