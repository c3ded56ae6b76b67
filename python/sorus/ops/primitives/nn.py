"""Classes for the operators of neural networks."""

from __future__ import annotations

from sorus.ops import nn
from sorus.ops.primitives.base import Table

__all__: list[str] = []
define = Table(globals())


define("BiasAdd", nn.bias_add, "x bias")
define("LogSoftmax", nn.log_softmax, "logits", axis=-1)
define("Softmax", nn.softmax, "logits", axis=-1)
