"""Optimizers."""

from sorus.nn.optim.adam import Adam, AdamOffload, AdamWeightDecay, LazyAdam
from sorus.nn.optim.adaptive import FTRL, Adadelta, Adagrad, AdaMax, ProximalAdagrad, RMSProp, Rprop
from sorus.nn.optim.asgd import ASGD
from sorus.nn.optim.layerwise import LARS, AdaFactor, Lamb
from sorus.nn.optim.optimizer import Optimizer
from sorus.nn.optim.sgd import SGD, Momentum

__all__ = [
    "ASGD",
    "FTRL",
    "LARS",
    "SGD",
    "AdaFactor",
    "AdaMax",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamOffload",
    "AdamWeightDecay",
    "Lamb",
    "LazyAdam",
    "Momentum",
    "Optimizer",
    "ProximalAdagrad",
    "RMSProp",
    "Rprop",
]
