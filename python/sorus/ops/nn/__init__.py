"""The functions behind layers and losses."""

from typing import TYPE_CHECKING

from sorus.ops.nn import (
    activation,
    adaptive,
    boxes,
    conv,
    ctc,
    drop,
    linear,
    loss,
    margin,
    norm,
    padding,
    patches,
    pool,
    resize,
    sampling,
)
from sorus.ops.nn.activation import *  # noqa: F403
from sorus.ops.nn.adaptive import *  # noqa: F403
from sorus.ops.nn.boxes import *  # noqa: F403
from sorus.ops.nn.conv import *  # noqa: F403
from sorus.ops.nn.ctc import *  # noqa: F403
from sorus.ops.nn.drop import *  # noqa: F403
from sorus.ops.nn.linear import *  # noqa: F403
from sorus.ops.nn.loss import *  # noqa: F403
from sorus.ops.nn.margin import *  # noqa: F403
from sorus.ops.nn.norm import *  # noqa: F403
from sorus.ops.nn.padding import *  # noqa: F403
from sorus.ops.nn.patches import *  # noqa: F403
from sorus.ops.nn.pool import *  # noqa: F403
from sorus.ops.nn.resize import *  # noqa: F403
from sorus.ops.nn.sampling import *  # noqa: F403

if not TYPE_CHECKING:  # mypy would read a computed list as an empty one
    __all__: list[str] = []
    __all__ += activation.__all__
    __all__ += adaptive.__all__
    __all__ += boxes.__all__
    __all__ += conv.__all__
    __all__ += ctc.__all__
    __all__ += drop.__all__
    __all__ += linear.__all__
    __all__ += loss.__all__
    __all__ += margin.__all__
    __all__ += norm.__all__
    __all__ += padding.__all__
    __all__ += patches.__all__
    __all__ += pool.__all__
    __all__ += resize.__all__
    __all__ += sampling.__all__
