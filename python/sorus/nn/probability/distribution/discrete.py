"""Distributions of whole numbers."""

from __future__ import annotations

import math
from typing import ClassVar

from sorus import _core
from sorus._check import Check
from sorus._core import floor, log, log1p, where
from sorus._tensor import Tensor
from sorus.dtype import int32
from sorus.nn.probability.distribution.base import Parametric, within
from sorus.ops.array._axes import counting

__all__ = ["Bernoulli", "Categorical", "Geometric", "Poisson"]


def _log(probs: Tensor) -> Tensor:
    """Finite, and so is its slope, for the 0 that a saturated softmax gives."""
    return log(_core.maximum(_core.widen(probs), 2.0**-23)).astype(probs.dtype)


class _OfChances(Parametric):
    _ranges: ClassVar = {"probs": "from 0 to 1"}
    _default_dtype = int32


class Bernoulli(_OfChances):
    """Bernoulli(probs, seed, dtype, name): 1 with the chance `probs`, and otherwise 0."""

    def _log_prob(self, x: Tensor, p: Tensor) -> Tensor:
        return x * _log(p) + (1 - x) * _log(1 - p)

    def _cdf(self, x: Tensor, p: Tensor) -> Tensor:
        return where(x < 0, 0, where(x < 1, 1 - p, 1))

    def _quantile(self, share: Tensor, p: Tensor) -> Tensor:
        return share > 1 - p

    _mean = staticmethod(_core.copy)

    def _mode(self, p: Tensor) -> Tensor:
        return (p > 0.5).astype(self.dtype)

    def _var(self, p: Tensor) -> Tensor:
        return p * (1 - p)

    def _entropy(self, p: Tensor) -> Tensor:
        return -self._log_prob(p, p)

    def _divergence(self, p: Tensor, q: Tensor) -> Tensor:
        return self._log_prob(p, p) - self._log_prob(p, q)


class Geometric(_OfChances):
    """Geometric(probs, ...): the number of failures before the first success."""

    def _log_prob(self, x: Tensor, p: Tensor) -> Tensor:
        return where(x < 0, -math.inf, floor(x) * _log(1 - p) + _log(p))

    def _log_survival(self, x: Tensor, p: Tensor) -> Tensor:
        return _core.relu(floor(x) + 1) * _log(1 - p)

    def _cdf(self, x: Tensor, p: Tensor) -> Tensor:
        return -_core.expm1(self._log_survival(x, p))

    def _quantile(self, share: Tensor, p: Tensor) -> Tensor:
        return floor(log1p(-share) / log1p(-p))

    def _mean(self, p: Tensor) -> Tensor:
        return (1 - p) / p

    def _mode(self, p: Tensor) -> Tensor:
        return _core.full(p.shape, 0, self.dtype)

    def _var(self, p: Tensor) -> Tensor:
        return (1 - p) / (p * p)

    def _entropy(self, p: Tensor) -> Tensor:
        return -self._mean(p) * _log(1 - p) - _log(p)

    def _divergence(self, p: Tensor, q: Tensor) -> Tensor:
        return -self._mean(p) * _log(1 - q) - _log(q) - self._entropy(p)


class Poisson(Parametric):
    """Poisson(rate, ...)."""

    _ranges: ClassVar = {"rate": "above 0"}

    def _log_prob(self, x: Tensor, rate: Tensor) -> Tensor:
        return within(x >= 0, lambda x: x * log(rate) - rate - _core.lgamma(x + 1), x, -math.inf)

    def _cdf(self, x: Tensor, rate: Tensor) -> Tensor:
        return within(x >= 0, lambda x: _core.igammac(floor(x) + 1, rate), x, 0)

    def _quantile(self, share: Tensor, rate: Tensor) -> Tensor:
        return _core.poisson_quantile(rate, share)

    _mean = _var = staticmethod(_core.copy)
    _mode = staticmethod(floor)


class Categorical(_OfChances):
    """Categorical(probs, ...): a position along the last axis of `probs`."""

    def _classes(self, p: Tensor) -> Tensor:
        if not p.shape or not p.shape[-1]:
            fix = "list the chance of each class."
            raise Check(self.name).shape_refusal("probs", p, "a last axis of classes", fix)
        return counting(p.shape[-1])

    def _log_prob(self, x: Tensor, p: Tensor) -> Tensor:
        chosen = floor(x)[..., None] == self._classes(p)
        return where(chosen.any(-1), _core.sum(where(chosen, _log(p), 0), -1), math.nan)

    def _cdf(self, x: Tensor, p: Tensor) -> Tensor:
        return _core.sum(where(self._classes(p) <= x[..., None], p, 0), -1)

    def _sample(self, shape: tuple[int, ...], *parameters: Tensor) -> Tensor:
        (p,) = parameters
        self._classes(p)
        totals = _core.cumsum(p.double(), -1)
        marks = self._shares((*shape, *p.shape[:-1], 1)) * totals[..., -1:]
        return (totals[..., :-1] <= marks).sum(-1).astype(self.dtype)

    def _mean(self, p: Tensor) -> Tensor:
        return _core.sum(p * self._classes(p), -1, True)

    def _mode(self, p: Tensor) -> Tensor:
        return _core.argmax(p, -1).astype(self.dtype)

    def _var(self, p: Tensor) -> Tensor:
        return _core.sum(p * (self._classes(p) - self._mean(p)) ** 2, -1, True)

    def _entropy(self, p: Tensor) -> Tensor:
        return -_core.sum(p * _log(p), -1)

    def _divergence(self, p: Tensor, q: Tensor) -> Tensor:
        return _core.sum(p * (_log(p) - _log(q)), -1)
