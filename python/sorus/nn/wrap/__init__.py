"""Cells that turn a network into a loss, an evaluation or a training step."""

from sorus.nn.wrap import cell_wrapper, distributed, loss_scale
from sorus.nn.wrap.cell_wrapper import *  # noqa: F403
from sorus.nn.wrap.distributed import *  # noqa: F403
from sorus.nn.wrap.loss_scale import *  # noqa: F403

__all__: list[str] = []
__all__ += cell_wrapper.__all__
__all__ += distributed.__all__
__all__ += loss_scale.__all__
