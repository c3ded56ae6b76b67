"""Cells, layers, losses and optimizers."""

from sorus.nn.cell import *  # noqa: F403
from sorus.nn.container import *  # noqa: F403
from sorus.nn.grad import *  # noqa: F403
from sorus.nn.layers import *  # noqa: F403
from sorus.nn.learning_rate_schedule import *  # noqa: F403
from sorus.nn.loss import *  # noqa: F403
from sorus.nn.optim import *  # noqa: F403
