"""Operators as classes: `ops.Add()(x, y)`. Each is a row over one of the functions."""

from sorus.ops.primitives import array, base, collective, math, nn, sampling
from sorus.ops.primitives.array import *  # noqa: F403
from sorus.ops.primitives.base import *  # noqa: F403
from sorus.ops.primitives.collective import *  # noqa: F403
from sorus.ops.primitives.math import *  # noqa: F403
from sorus.ops.primitives.nn import *  # noqa: F403
from sorus.ops.primitives.sampling import *  # noqa: F403

__all__: list[str] = []
__all__ += array.__all__
__all__ += base.__all__
__all__ += collective.__all__
__all__ += math.__all__
__all__ += nn.__all__
__all__ += sampling.__all__
