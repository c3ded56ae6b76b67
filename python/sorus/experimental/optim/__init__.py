"""Optimizers whose settings are in `param_groups`, and schedulers that change their rates."""

from sorus.experimental.optim import lr_scheduler
from sorus.experimental.optim._formulas import (
    ASGD,
    Adadelta,
    Adagrad,
    Adamax,
    NAdam,
    RAdam,
    RMSprop,
    Rprop,
)
from sorus.experimental.optim._native import SGD, Adam, AdamW
from sorus.experimental.optim.optimizer import Optimizer

__all__ = [
    "ASGD", "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "NAdam", "Optimizer", "RAdam",
    "RMSprop", "Rprop", "lr_scheduler",
]  # fmt: skip
