"""The rarer random draws. Each element is the quantile of one uniform number, never a retry.

So a seed gives the same draws on every device, and gradients reach a distribution's parameters.
"""

from __future__ import annotations

import math

import numpy as np

from sorus import _core
from sorus._check import Check
from sorus._tensor import Operand, Tensor, checked
from sorus.dtype import as_dtype, float32, float64, int32, int64, numpy_dtype
from sorus.ops import _draws
from sorus.ops._draws import Source
from sorus.ops._method import method
from sorus.ops.array._axes import along, axis_and_size, counting
from sorus.ops.creation import Shape
from sorus.ops.math._operands import inexact
from sorus.ops.primitives.base import Table
from sorus.ops.primitives.sampling import Seeded
from sorus.ops.sampling import joint_shape
from sorus.seed import generator_for

__all__ = [
    "gamma", "gumbel_softmax", "log_uniform_candidate_sampler", "multinomial_with_replacement",
    "poisson", "random_gamma", "random_poisson", "uniform_candidate_sampler",
]  # fmt: skip

Candidates = tuple[Tensor, Tensor, Tensor]


def _shares(source: Source, shape: Shape) -> Tensor:
    """Uniform, and never 0."""
    return _core.maximum(_core.uniform(shape, float64, source), 2.0**-54)


def _gamma(source: Source, shape: Shape, alpha: Operand, beta: Operand) -> Tensor:
    Check("gamma").within("alpha", alpha, 0)
    Check("gamma").within("beta", beta, 0)
    shares = _shares(source, joint_shape(shape, alpha, beta))
    dtype = inexact(alpha).dtype if isinstance(alpha, Tensor) else float32
    return (_core.gamma_quantile(alpha, shares) * beta).astype(dtype)


def _poisson(source: Source, shape: Shape, mean: Operand, dtype: object = int32) -> Tensor:
    kind = as_dtype(dtype)
    most = 2**53 if kind.is_floating_point else np.iinfo(numpy_dtype(kind)).max // 2
    Check("poisson").within("the mean", mean, 0, most)
    return _core.poisson_quantile(mean, _shares(source, joint_shape(shape, mean))).astype(dtype)


def _gamma_for_each(source: Source, shape: Shape, alpha: Tensor) -> Tensor:
    return _gamma(source, (*_core.as_sizes(shape), *checked(alpha).shape), alpha, 1)


def _poisson_for_each(source: Source, shape: Shape, rate: Tensor, dtype: object) -> Tensor:
    return _poisson(source, (*_core.as_sizes(shape), *checked(rate).shape), rate, dtype)


def gamma(shape: Shape, alpha: Operand, beta: Operand, seed: int | None = None) -> Tensor:
    """Draw from gamma distributions of the shape `alpha` and the scale `beta`, which broadcast."""
    return _gamma(generator_for(seed), shape, alpha, beta)


def poisson(shape: Shape, mean: Operand, seed: int | None = None) -> Tensor:
    """Draw int32 counts from Poisson distributions, whose `mean` broadcasts with `shape`."""
    return _poisson(generator_for(seed), shape, mean)


def random_gamma(shape: Shape, alpha: Tensor, seed: int | None = None) -> Tensor:
    """Draw `shape` values from each gamma distribution. The axes of `alpha` come last."""
    return _gamma_for_each(generator_for(seed), shape, alpha)


def random_poisson(
    shape: Shape, rate: Tensor, seed: int | None = None, dtype: object = float32
) -> Tensor:
    """Draw `shape` counts from each Poisson distribution. The axes of `rate` come last."""
    return _poisson_for_each(generator_for(seed), shape, rate, dtype)


def _cauchy(size: Shape, median: float, sigma: float, dtype: object = float32) -> Tensor:
    check = Check("cauchy")
    slopes = _core.tan((_shares(None, size) - 0.5) * math.pi)
    return (slopes * check.positive("sigma", sigma) + check.number("median", median)).astype(dtype)


@method
def cauchy(self: Tensor, median: float = 0.0, sigma: float = 1.0) -> Tensor:
    """Draw from a Cauchy distribution, in the shape and the dtype of the tensor."""
    return _cauchy(self.shape, median, sigma, inexact(self).dtype)


@method
def log_normal(self: Tensor, mean: float = 1.0, std: float = 2.0) -> Tensor:
    """Draw values whose logarithm is normal, in the shape and the dtype of the tensor."""
    check = Check("log_normal")
    check.floats("input", self)
    logs = _core.normal(self.shape, float64) * check.positive("std", std)
    return (logs + check.number("mean", mean)).exp().astype(self.dtype)


def _tail_depth(z: Tensor) -> Tensor:
    """-log of the normal distribution's share above z, less a constant. For z of 5 and more."""
    return z * z / 2 + (z + 1 / (z + 2 / (z + 3 / (z + 4 / z)))).log()


def _normal_between(low: Tensor, high: Tensor, shares: Tensor) -> Tensor:
    """Quantiles of the standard normal distribution, cut to an interval that leans right."""
    first, last = (_core.erf(bound / math.sqrt(2)) for bound in (low.clamp(max=5), high))
    near = _core.erfinv(first + (last - first) * shares) * math.sqrt(2)
    # Farther out erf rounds to 1, so solve for the logarithm of the tail.
    far = low.clamp(min=5)
    start, stop = _tail_depth(far), _tail_depth(high.clamp(5, 1e100))
    depth = start - (shares * (start - stop).expm1()).log1p()
    for _ in range(4):
        far = (far * far + 2 * (depth - _tail_depth(far))).sqrt()
    return _core.where(low > 5, far, near)


def _truncated_normal(source: Source, shape: Shape, *parameters: Tensor) -> Tensor:
    check = Check("ParameterizedTruncatedNormal")
    sizes = _core.as_sizes(shape)
    if not sizes:
        raise check.refusal(ValueError, "shape", shape, "a shape that starts with the batch")
    for name, x in zip(("mean", "stdevs", "min", "max"), parameters, strict=True):
        check.floats(name, x)
        if x.shape not in ((), (1,)):
            check.exact_shape(name, x, sizes[0])
    mean, deviation, least, most = (along(x.double(), 0, len(sizes)) for x in parameters)
    low, high = (least - mean) / deviation, (most - mean) / deviation
    leans_left = -low > high
    low, high = _core.where(leans_left, -high, low), _core.where(leans_left, -low, high)
    z = _normal_between(low, high, _shares(source, sizes))
    draws = (_core.where(leans_left, -z, z) * deviation + mean).clamp(least, most)
    return _core.where(low < high, draws, math.nan).astype(parameters[0].dtype)


def _any_integers(shape: Shape, dtype: object) -> Tensor:
    limits = np.iinfo(numpy_dtype(as_dtype(dtype)))
    return _core.random_integers(limits.min, min(limits.max + 1, 2**63 - 1), shape, as_dtype(dtype))


def gumbel_softmax(logits: Tensor, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """Draw a soft choice of class. A `hard` one is one-hot, and has the soft one's gradient."""
    check = Check("gumbel_softmax")
    check.floats("logits", logits)
    axis, classes = axis_and_size("gumbel_softmax", logits, dim)
    wide = _core.widen(logits)
    noise = -(-_shares(None, logits.shape).log()).log().astype(wide.dtype)
    soft = _core.softmax((wide + noise) / check.positive("tau", tau), axis)
    if check.flag("hard", hard):
        chosen = _core.argmax(soft, axis, True) == along(counting(classes), axis, logits.ndim)
        soft = chosen + (soft - _core.stop_gradient(soft))
    return soft.astype(logits.dtype)


def multinomial_with_replacement(
    x: Tensor, seed: int | Tensor, offset: int | Tensor, numsamples: int, replacement: bool = False
) -> Tensor:
    """Draw int64 positions from each row of weights. Seed 0 or -1 with offset 0 is no seed."""
    first, second = (n.item() if isinstance(n, Tensor) else n for n in (seed, offset))
    source = generator_for(_draws.joint_seed("multinomial_with_replacement", first, second))
    return _draws.multinomial(source, x, numsamples, replacement).astype(int64)


def _candidates(
    check: Check,
    true_classes: Tensor,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int,
    *,
    is_logarithmic: bool = False,
    avoids_true: bool = False,
) -> Candidates:
    check.exact_shape("true_classes", true_classes, "batch", check.integer("num_true", num_true, 1))
    classes = check.integer("range_max", range_max, 1)
    unique = check.flag("unique", unique)
    count = check.integer("num_sampled", num_sampled, 1, classes if unique else None)
    source = generator_for(_draws.joint_seed(check.owner, seed, 0))

    def chances(of: Tensor) -> Tensor:
        if is_logarithmic:
            return (1 / (of.double() + 1)).log1p() / math.log(classes + 1)
        return _core.full(of.shape, 1 / classes, float64)

    weights = chances(counting(classes))
    if avoids_true:
        weights = _core.put_along_axis(weights, true_classes.ravel(), 0, 0)
    if unique:
        # Drawing until enough classes have come up is a race of exponential clocks.
        times = _draws.exponential(source, classes, float64) / weights
        sampled = _core.sort_order(times, 0, count=count)
        tries = _core.take(times, sampled[-1], 0)
    else:
        sampled = _draws.multinomial(source, weights, count)

    def expected(of: Tensor) -> Tensor:
        return (-(-chances(of) * tries).expm1() if unique else chances(of) * count).float()

    return sampled.astype(true_classes.dtype), expected(true_classes), expected(sampled)


def uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int = 0,
    remove_accidental_hits: bool = False,
) -> Candidates:
    """Draw classes below `range_max`. Also return how often the true and the drawn are expected.

    `remove_accidental_hits` avoids the true classes, as long as enough others are left.
    """
    check = Check("uniform_candidate_sampler")
    avoids = check.flag("remove_accidental_hits", remove_accidental_hits)
    return _candidates(
        check, true_classes, num_true, num_sampled, unique, range_max, seed, avoids_true=avoids
    )


def log_uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int = 1,
    num_sampled: int = 5,
    unique: bool = True,
    range_max: int = 5,
    seed: int = 0,
) -> Candidates:
    """As `uniform_candidate_sampler`, with class k weighed by log(1 + 1 / (k + 1))."""
    check = Check("log_uniform_candidate_sampler")
    return _candidates(
        check, true_classes, num_true, num_sampled, unique, range_max, seed, is_logarithmic=True
    )


seeded, define = Table(globals(), Seeded), Table(globals())
# fmt: off
seeded("Gamma", _gamma, "shape alpha beta", seed=0, seed2=0)
seeded("Poisson", _poisson, "shape mean", seed=0, seed2=0)
seeded("RandomGamma", _gamma_for_each, "shape alpha", seed=0, seed2=0)
seeded("RandomPoisson", _poisson_for_each, "shape rate", seed=0, seed2=0, dtype=int64)
seeded("ParameterizedTruncatedNormal", _truncated_normal, "shape mean stdevs min max",
       seed=0, seed2=0)
define("Cauchy", _cauchy, "", size=..., median=0.0, sigma=1.0)
define("LogNormalReverse", log_normal, "input", mean=1.0, std=2.0)
define("NonDeterministicInts", _any_integers, "shape", dtype=int64)
define("MultinomialWithReplacement", multinomial_with_replacement, "x seed offset",
       numsamples=..., replacement=False)
define("UniformCandidateSampler", uniform_candidate_sampler, "true_classes", num_true=...,
       num_sampled=..., unique=..., range_max=..., seed=0, remove_accidental_hits=False)
define("LogUniformCandidateSampler", log_uniform_candidate_sampler, "true_classes",
       num_true=1, num_sampled=5, unique=True, range_max=5, seed=0)
# fmt: on
