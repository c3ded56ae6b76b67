"""Distributions as Cells. Parameters that the constructor lacks are passed to each method."""

from sorus.nn.probability.distribution import base, continuous, discrete, transformed
from sorus.nn.probability.distribution.base import *  # noqa: F403
from sorus.nn.probability.distribution.continuous import *  # noqa: F403
from sorus.nn.probability.distribution.discrete import *  # noqa: F403
from sorus.nn.probability.distribution.transformed import *  # noqa: F403

__all__: list[str] = []
__all__ += base.__all__
__all__ += continuous.__all__
__all__ += discrete.__all__
__all__ += transformed.__all__
