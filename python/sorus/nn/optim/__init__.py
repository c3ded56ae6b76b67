"""Optimizers."""

from sorus.nn.optim.adam import Adam, AdamWeightDecay
from sorus.nn.optim.optimizer import Optimizer
from sorus.nn.optim.sgd import SGD, Momentum

__all__ = ["SGD", "Adam", "AdamWeightDecay", "Momentum", "Optimizer"]
