"""Losses."""

from sorus.nn.loss.base import LossBase
from sorus.nn.loss.classification import CrossEntropyLoss, NLLLoss, SoftmaxCrossEntropyWithLogits
from sorus.nn.loss.elementwise import (
    BCELoss,
    BCEWithLogitsLoss,
    HuberLoss,
    KLDivLoss,
    L1Loss,
    MAELoss,
    MSELoss,
    RMSELoss,
    SmoothL1Loss,
)

__all__ = [
    "BCELoss",
    "BCEWithLogitsLoss",
    "CrossEntropyLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "LossBase",
    "MAELoss",
    "MSELoss",
    "NLLLoss",
    "RMSELoss",
    "SmoothL1Loss",
    "SoftmaxCrossEntropyWithLogits",
]

_Loss = LossBase  # its name before MindSpore 1.3
