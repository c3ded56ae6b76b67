"""The distribution of a function of another's draws."""

from __future__ import annotations

from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.nn.probability.bijector import Bijector
from sorus.nn.probability.distribution.base import Distribution

__all__ = ["TransformedDistribution"]


class TransformedDistribution(Distribution):
    """That of `bijector.forward(x)`, for x from `distribution`, whose seed decides the draws."""

    def __init__(
        self,
        bijector: Bijector,
        distribution: Distribution,
        seed: int | None = None,
        name: str = "transformed_distribution",
    ) -> None:
        for key, value, kind in (
            ("bijector", bijector, Bijector),
            ("distribution", distribution, Distribution),
        ):
            if not isinstance(value, kind):
                raise Check(name).refusal(TypeError, key, value, f"a {kind.__name__}")
        super().__init__(seed, distribution.dtype, name, {"seed": seed, "name": name})
        self.bijector, self.distribution = bijector, distribution
        self.is_linear_transformation = bijector.is_constant_jacobian

    def _log_prob(self, y: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        density = self.distribution.log_prob(self.bijector.inverse(y), *args, **kwargs)
        return density + self.bijector.inverse_log_jacobian(y)

    def _cdf(self, y: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        below = self.distribution.cdf(self.bijector.inverse(y), *args, **kwargs)
        return _core.where(self.bijector._is_rising(), below, 1 - below)

    def _sample(self, *args: Any, **kwargs: Any) -> Tensor:
        return self.bijector.forward(self.distribution.sample(*args, **kwargs))

    def _mean(self, *args: Any, **kwargs: Any) -> Tensor:
        if not self.is_linear_transformation:
            raise Check(self.name).refusal(NotImplementedError, "bijector", self.bijector, "linear")
        return self.bijector.forward(self.distribution.mean(*args, **kwargs))
