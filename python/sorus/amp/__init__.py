"""Mixed precision: computing in 16 bits, and scaling the loss so that gradients survive it."""

from sorus.amp import casting, managers, scalers
from sorus.amp.casting import *  # noqa: F403
from sorus.amp.managers import *  # noqa: F403
from sorus.amp.scalers import *  # noqa: F403
from sorus.amp.scalers import _grad_scale_map as _grad_scale_map
from sorus.amp.scalers import _grad_unscale_map as _grad_unscale_map
from sorus.ops.overflow import all_finite

__all__ = ["all_finite"]
__all__ += casting.__all__
__all__ += managers.__all__
__all__ += scalers.__all__
