"""Shaping, joining, indexing and ordering."""

from typing import TYPE_CHECKING

from sorus.ops.array import (
    _tensor_methods,  # noqa: F401
    cumulative,
    diagonals,
    indexing,
    joining,
    ordering,
    scattering,
    segments,
    shaping,
    slicing,
    values,
)
from sorus.ops.array.cumulative import *  # noqa: F403
from sorus.ops.array.diagonals import *  # noqa: F403
from sorus.ops.array.indexing import *  # noqa: F403
from sorus.ops.array.joining import *  # noqa: F403
from sorus.ops.array.ordering import *  # noqa: F403
from sorus.ops.array.scattering import *  # noqa: F403
from sorus.ops.array.segments import *  # noqa: F403
from sorus.ops.array.shaping import *  # noqa: F403
from sorus.ops.array.slicing import *  # noqa: F403
from sorus.ops.array.values import *  # noqa: F403

if not TYPE_CHECKING:  # mypy would read a computed list as an empty one
    __all__: list[str] = []
    __all__ += cumulative.__all__
    __all__ += diagonals.__all__
    __all__ += indexing.__all__
    __all__ += joining.__all__
    __all__ += ordering.__all__
    __all__ += scattering.__all__
    __all__ += segments.__all__
    __all__ += shaping.__all__
    __all__ += slicing.__all__
    __all__ += values.__all__
