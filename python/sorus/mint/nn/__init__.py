"""Layers with PyTorch's options and parameter names. Like every Cell, they start in evaluation."""

from sorus.mint.nn import functional as functional
from sorus.mint.nn._applied import *  # noqa: F403
from sorus.mint.nn._norm_layers import *  # noqa: F403
from sorus.mint.nn._weighted import *  # noqa: F403
from sorus.nn.cell import Cell as Cell
