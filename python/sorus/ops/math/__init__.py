"""Element-wise functions, reductions, products and norms."""

from typing import TYPE_CHECKING

from sorus.ops.math import (
    analysis,
    arithmetic,
    comparison,
    contraction,
    methods,  # noqa: F401
    norms,
    products,
    reduction,
)
from sorus.ops.math.analysis import *  # noqa: F403
from sorus.ops.math.arithmetic import *  # noqa: F403
from sorus.ops.math.comparison import *  # noqa: F403
from sorus.ops.math.contraction import *  # noqa: F403
from sorus.ops.math.norms import *  # noqa: F403
from sorus.ops.math.products import *  # noqa: F403
from sorus.ops.math.reduction import *  # noqa: F403

if not TYPE_CHECKING:  # mypy would read a computed list as an empty one
    __all__: list[str] = []
    __all__ += analysis.__all__
    __all__ += arithmetic.__all__
    __all__ += comparison.__all__
    __all__ += contraction.__all__
    __all__ += norms.__all__
    __all__ += products.__all__
    __all__ += reduction.__all__
