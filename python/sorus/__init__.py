"""Sorus: MindSpore's API on a C++ engine."""

from importlib import import_module
from typing import Any

from sorus import dtype, errors, ops
from sorus._tensor import Tensor, tensor
from sorus.autodiff import _no_grad, grad, value_and_grad
from sorus.dtype import *

_LAZY = {
    "Parameter": "parameter",
    "ParameterTuple": "parameter",
    "set_seed": "seed",
    "get_seed": "seed",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(f"sorus.{_LAZY[name]}"), name)
    if name in ("nn", "dataset", "initializer"):
        return import_module(f"sorus.{name}")
    raise AttributeError(name)
