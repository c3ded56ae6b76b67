"""Operators, as functions and as classes."""

from sorus.autodiff import (
    GradOperation,
    get_grad,
    grad,
    jacfwd,
    jacrev,
    jvp,
    value_and_grad,
    vjp,
    vmap,
)
from sorus.ops import (
    array,
    clipping,
    creation,
    dispatch,
    graph,
    hooks,
    math,
    nn,
    overflow,
    primitives,
    sampling,
    tapers,
)
from sorus.ops.array import *  # noqa: F403
from sorus.ops.clipping import *  # noqa: F403
from sorus.ops.creation import *  # noqa: F403
from sorus.ops.dispatch import *  # noqa: F403
from sorus.ops.graph import *  # noqa: F403
from sorus.ops.hooks import *  # noqa: F403
from sorus.ops.math import *  # noqa: F403
from sorus.ops.nn import *  # noqa: F403
from sorus.ops.overflow import *  # noqa: F403
from sorus.ops.primitives import *  # noqa: F403
from sorus.ops.sampling import *  # noqa: F403
from sorus.ops.tapers import *  # noqa: F403

__all__ = [
    "GradOperation",
    "get_grad",
    "grad",
    "jacfwd",
    "jacrev",
    "jvp",
    "value_and_grad",
    "vjp",
    "vmap",
]
__all__ += array.__all__
__all__ += creation.__all__
__all__ += math.__all__
__all__ += nn.__all__
__all__ += overflow.__all__
__all__ += primitives.__all__
__all__ += clipping.__all__
__all__ += dispatch.__all__
__all__ += graph.__all__
__all__ += hooks.__all__
__all__ += sampling.__all__
__all__ += tapers.__all__
