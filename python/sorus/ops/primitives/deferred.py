"""The classes that load on first use."""

from sorus.ops.primitives import control, rearranging
from sorus.ops.primitives.control import *  # noqa: F403
from sorus.ops.primitives.nn import pictures, recurrent, sequences, suppression, updates
from sorus.ops.primitives.nn.pictures import *  # noqa: F403
from sorus.ops.primitives.nn.recurrent import *  # noqa: F403
from sorus.ops.primitives.nn.sequences import *  # noqa: F403
from sorus.ops.primitives.nn.suppression import *  # noqa: F403
from sorus.ops.primitives.nn.updates import *  # noqa: F403
from sorus.ops.primitives.rearranging import *  # noqa: F403

__all__: list[str] = []
__all__ += control.__all__
__all__ += rearranging.__all__
__all__ += pictures.__all__
__all__ += recurrent.__all__
__all__ += sequences.__all__
__all__ += suppression.__all__
__all__ += updates.__all__
