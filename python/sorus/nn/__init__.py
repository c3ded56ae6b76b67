"""Cells, layers, losses and optimizers."""

from typing import TYPE_CHECKING

from sorus.nn.cell import *  # noqa: F403
from sorus.nn.container import *  # noqa: F403
from sorus.nn.dynamic_lr import *  # noqa: F403
from sorus.nn.grad import *  # noqa: F403
from sorus.nn.layers import *  # noqa: F403
from sorus.nn.learning_rate_schedule import *  # noqa: F403
from sorus.nn.loss import *  # noqa: F403
from sorus.nn.optim import *  # noqa: F403
from sorus.nn.wrap import *  # noqa: F403

if TYPE_CHECKING:
    from sorus.nn.extended import *  # noqa: F403
    from sorus.nn.graph_cell import *  # noqa: F403
    from sorus.nn.layers.rare import *  # noqa: F403
    from sorus.nn.metrics import *  # noqa: F403
    from sorus.nn.optim.second_order import *  # noqa: F403
    from sorus.sparse.layers import *  # noqa: F403
