"""Cells, layers, losses and optimizers."""

from sorus.nn.cell import Cell as Cell
from sorus.nn.container import *  # noqa: F403
from sorus.nn.layers import *  # noqa: F403
from sorus.nn.loss import *  # noqa: F403
