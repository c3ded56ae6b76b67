"""Classes for the operators of neural networks."""

from sorus.ops.primitives.nn import images, losses, pointwise, windows
from sorus.ops.primitives.nn.images import *  # noqa: F403
from sorus.ops.primitives.nn.losses import *  # noqa: F403
from sorus.ops.primitives.nn.pointwise import *  # noqa: F403
from sorus.ops.primitives.nn.windows import *  # noqa: F403

__all__: list[str] = []
__all__ += images.__all__
__all__ += losses.__all__
__all__ += pointwise.__all__
__all__ += windows.__all__
