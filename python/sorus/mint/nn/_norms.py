"""Normalisation, and the steps of a batch normalisation that several devices share."""

from __future__ import annotations

from sorus import _core, ops
from sorus._check import Check
from sorus._methods import Axes
from sorus._tensor import Tensor


def normalize(input: Tensor, p: float = 2.0, dim: Axes = 1, eps: float = 1e-12) -> Tensor:
    """Divide the vectors along `dim` by their norms, or by `eps` where that is larger."""
    x = _core.widen(input)
    lengths = ops.vector_norm(x, p, dim, True).clamp(min=Check("normalize").number("eps", eps, 0))
    return (x / lengths).astype(input.dtype) if input.is_floating_point() else x / lengths


def _channels(check: Check, x: Tensor) -> int:
    if len(check.shape("input", x)) < 2:
        raise check.shape_refusal("input", x, "a batch axis and channels", "add the batch axis.")
    return x.shape[1]


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel (axis 1). Training uses the batch's statistics.

    It then updates the running ones, if there are any; `momentum` weighs the batch's.
    """
    check = Check("batch_norm")
    if running_mean is None or running_var is None:
        if not training:
            raise check.refusal(ValueError, "each running statistic", None, "a tensor to evaluate")
        shape, dtype = _channels(check, input), _core.widen(input[:0]).dtype
        running_mean, running_var = _core.full(shape, 0, dtype), _core.full(shape, 1, dtype)
    return ops.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


def _inverse_deviation(variance: Tensor, eps: float) -> Tensor:
    return _core.where(variance + eps == 0, 0, _core.rsqrt(variance + eps))


def batch_norm_stats(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """Return each channel's mean, and 1 / √(variance + eps)."""
    check = Check("batch_norm_stats")
    _channels(check, input)
    variance, mean = ops.var_mean(_core.widen(input), (0, *range(2, input.ndim)))
    return mean, _inverse_deviation(variance, check.number("eps", eps, 0))


def batch_norm_gather_stats_with_counts(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    momentum: float = 0.1,
    eps: float = 1e-5,
    counts: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Merge rows of `batch_norm_stats`, each of `counts` values, and update the running ones."""
    check = Check("batch_norm_gather_stats_with_counts")
    rows, channels = check.exact_shape("mean", mean, "parts", _channels(check, input))
    check.exact_shape("invstd", invstd, rows, channels)
    if counts is None:
        counts = _core.full(rows, input.size // max(channels, 1), mean.dtype)
    check.exact_shape("counts", counts, rows)
    total = counts.sum().astype(mean.dtype)
    shares = counts.astype(mean.dtype)[:, None] / total
    centre = (mean * shares).sum(0)
    variance = ((invstd**-2 - eps + (mean - centre).square()) * shares).sum(0)
    for running, new in ((running_mean, centre), (running_var, variance * total / (total - 1))):
        if running is not None:
            ops.assign(running, ops.lerp(running, new, momentum))
    return centre, _inverse_deviation(variance, eps)


def batch_norm_elemt(
    input: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    mean: Tensor | None = None,
    invstd: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Return (x - mean) · invstd · weight + bias, by channel. `invstd` holds the `eps` already."""
    check = Check("batch_norm_elemt")
    channels, result = _channels(check, input), _core.widen(input)
    steps = {
        "mean": (_core.sub, mean),
        "invstd": (_core.mul, invstd),
        "weight": (_core.mul, weight),
        "bias": (_core.add, bias),
    }
    for name, (apply, values) in steps.items():
        if values is not None:
            check.exact_shape(name, values, channels)
            result = apply(result, values.reshape(channels, *[1] * (input.ndim - 2)))
    return result.astype(input.dtype)
