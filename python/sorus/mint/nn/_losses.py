"""Losses. `reduction` is "mean", "sum" or "none"."""

from __future__ import annotations

import math

from sorus import _core, ops
from sorus._check import Check
from sorus._tensor import Tensor, checked
from sorus.ops import cosine_embedding_loss, cross_entropy, l1_loss, mse_loss, soft_margin_loss
from sorus.ops.nn.loss import KL_REDUCTIONS, reduce_loss

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cosine_embedding_loss",
    "cross_entropy", "kl_div", "l1_loss", "mse_loss", "nll_loss", "smooth_l1_loss",
    "soft_margin_loss",
]  # fmt: skip


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each target class."""
    return ops.nll_loss(input, target, weight, ignore_index, reduction)


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Compare probabilities with labels from 0 to 1."""
    return ops.binary_cross_entropy(input, target, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(input). `pos_weight` scales the positive labels' term."""
    return ops.binary_cross_entropy_with_logits(input, target, weight, pos_weight, reduction)


def smooth_l1_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """Half the squared difference over `beta` up to `beta`, and a slope of 1 from there."""
    return ops.smooth_l1_loss(input, target, beta, reduction)


def kl_div(
    input: Tensor, target: Tensor, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """target · (log(target) - input), for log-probabilities `input`.

    With `log_target`, the target holds logarithms too. "batchmean" divides the sum by the batch.
    """
    check = Check("kl_div")
    x, y = _core.widen(input), _core.widen(target)
    loss = y.exp() * (y - x) if check.flag("log_target", log_target) else ops.xlogy(y, y) - y * x
    if check.choice("reduction", reduction, KL_REDUCTIONS) == "batchmean":
        loss = _core.sum(loss) / math.prod(x.shape[:1])
    else:
        loss = reduce_loss(check, loss, reduction)
    return loss.astype(input.dtype) if checked(input).dtype is target.dtype else loss
