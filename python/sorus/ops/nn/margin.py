"""Losses that ask for a margin between scores or distances."""

from __future__ import annotations

from sorus import _core
from sorus._check import Check
from sorus._core import relu, where, widen
from sorus._tensor import Tensor
from sorus.dtype import int64
from sorus.ops.nn._precision import root
from sorus.ops.nn.loss import binary_cross_entropy_with_logits, nll_loss, reduce_loss

__all__ = [
    "cosine_embedding_loss", "margin_ranking_loss", "multi_margin_loss", "multilabel_margin_loss",
    "multilabel_soft_margin_loss", "triplet_margin_loss",
]  # fmt: skip


def _finished(check: Check, loss: Tensor, reduction: str, input: Tensor) -> Tensor:
    check.floats("input", input)
    return _core.cast(reduce_loss(check, loss, reduction), input.dtype)


def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """max(0, margin - target · (input1 - input2)). A target of 1 wants `input1` the larger."""
    check = Check("margin_ranking_loss")
    shape = check.shape("input1", input1)
    check.exact_shape("input2", input2, *shape)
    check.exact_shape("target", target, *shape)
    loss = relu(check.number("margin", margin) - target * (widen(input1) - input2))
    return _finished(check, loss, reduction, input1)


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """1 - cos where the target is 1, and max(0, cos - margin) where it is -1."""
    check = Check("cosine_embedding_loss")
    shape = check.shape("input1", input1)
    check.exact_shape("input2", input2, *shape)
    axis = min(len(shape) - 1, 1)
    a, b = widen(input1), widen(input2)
    lengths = root(_core.sum(a * a, axis), 2) * root(_core.sum(b * b, axis), 2)
    cosine = _core.sum(a * b, axis) / where(lengths == 0, 1, lengths)
    check.exact_shape("target", target, *cosine.shape)
    apart = relu(cosine - check.number("margin", margin, -1, 1))
    loss = where(target == 1, 1 - cosine, where(target == -1, apart, 0))
    return _finished(check, loss, reduction, input1)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float | Tensor = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """max(0, d(anchor, positive) - d(anchor, negative) + margin), with the p-norm of axis 1.

    `swap` measures the negative from the positive, if that is the closer one.
    """
    check = Check("triplet_margin_loss")
    p, eps = check.positive("p", p), check.number("eps", eps)
    if not isinstance(margin, Tensor):
        check.number("margin", margin)

    def distance(a: Tensor, b: Tensor) -> Tensor:
        gaps = abs(widen(a) - widen(b) + eps)
        return root(_core.sum(gaps**p, min(gaps.ndim - 1, 1)), p)

    far = distance(anchor, negative)
    if check.flag("swap", swap):
        far = _core.minimum(far, distance(positive, negative))
    return _finished(check, relu(distance(anchor, positive) - far + margin), reduction, anchor)


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Average max(0, margin - x[target] + x[i])^p over the classes, with 0 for the target."""
    check = Check("multi_margin_loss")
    count, classes = check.shape("input", input, 2)
    check.exact_shape("target", target, count)
    x = widen(input)
    minus_own = nll_loss(x, target, ignore_index=-(2**62), reduction="none")[:, None]
    terms = relu(check.number("margin", margin) + minus_own + x) ** check.integer("p", p, 1, 2)
    loss = _core.mean(where(_core.one_hot(target, classes, -1), 0, terms), 1)
    if weight is not None:
        check.exact_shape("weight", weight, classes)
        loss = loss * _core.take(weight, target, 0)
    return _finished(check, loss, reduction, input)


def target_classes(target: Tensor) -> Tensor:
    """Count how often each class is listed in a row, before its first negative entry."""
    classes = target.shape[-1]
    places = _core.arange(0, classes, 1, int64)
    listed = places < _core.min(where(target < 0, places, classes), -1, True)
    zeros = _core.full(target.shape, 0, int64)
    return _core.put_along_axis(zeros, where(listed, target, 0), zeros + listed, -1, True)


def multilabel_margin_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    """Sum max(0, 1 - x[j] + x[i]) over targets j and others i, and divide by the classes.

    A row of `target` lists its classes, up to the first negative entry.
    """
    check = Check("multilabel_margin_loss")
    shape = check.shape("input", input, 1, 2)
    check.exact_shape("target", target, *shape)
    x, counts = widen(input), target_classes(target)
    terms = where(counts[..., None, :] == 0, relu(1 - x[..., None] + x[..., None, :]), 0)
    return _finished(check, _core.mean(_core.sum(terms, -1) * counts, -1), reduction, input)


def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """`binary_cross_entropy_with_logits`, averaged over the classes in the last axis."""
    check = Check("multilabel_soft_margin_loss")
    check.shape("input", input, 1, 2)
    terms = binary_cross_entropy_with_logits(widen(input), target, weight, reduction="none")
    return _finished(check, _core.mean(terms, -1), reduction, input)
