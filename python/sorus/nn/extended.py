"""The layers of `mint.nn` that `nn` offers too, and PyTorch's name for a sequence of layers."""

from sorus.mint import nn as _mint
from sorus.nn.container import SequentialCell

__all__ = [
    "AvgPool1dExt", "AvgPool2dExt", "AvgPool3dExt", "Dropout2dExt", "DropoutExt", "EmbeddingExt",
    "Fold", "L1LossExt", "LayerNormExt", "Linear", "LogSoftmaxExt", "MaxPool2dExt", "PReLUExt",
    "Sequential", "SoftmaxExt", "UnfoldExt", "UpsampleExt",
]  # fmt: skip

AvgPool1dExt = _mint.AvgPool1d
AvgPool2dExt = _mint.AvgPool2d
AvgPool3dExt = _mint.AvgPool3d
Dropout2dExt = _mint.Dropout2d
DropoutExt = _mint.Dropout
EmbeddingExt = _mint.Embedding
Fold = _mint.Fold
L1LossExt = _mint.L1Loss
LayerNormExt = _mint.LayerNorm
Linear = _mint.Linear
LogSoftmaxExt = _mint.LogSoftmax
MaxPool2dExt = _mint.MaxPool2d
PReLUExt = _mint.PReLU
Sequential = SequentialCell
SoftmaxExt = _mint.Softmax
UnfoldExt = _mint.Unfold
UpsampleExt = _mint.Upsample
