"""Classes for arithmetic, reductions and products."""

from __future__ import annotations

from collections.abc import Callable

from sorus import _core
from sorus._methods import Axes, batched_product, chosen_axes
from sorus._tensor import Tensor
from sorus.ops import math
from sorus.ops.primitives.base import Table

__all__: list[str] = []
define = Table(globals())


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def function(x: Tensor, axis: Axes = (), *, keep_dims: bool) -> Tensor:
        return reduce(x, chosen_axes(axis), keep_dims)

    return function


_UNARY = """Abs Ceil Cos Erf Exp Expm1 Floor Log Log1p Neg Reciprocal ReLU Round Rsqrt Sigmoid Sign
    Sin Sqrt Square Tanh"""
for _name in _UNARY.split():
    define(_name, getattr(math, _name.lower()), "x")
for _name in ("Add", "Sub", "Mul", "Div", "Pow", "Maximum", "Minimum", "Equal", "Less", "Greater"):
    define(_name, getattr(math, _name.lower()), "x y")
for _name in ("Sum", "Mean", "Max", "Min", "Prod", "Any", "All"):
    define(f"Reduce{_name}", _reduction(getattr(_core, _name.lower())), "x axis?", keep_dims=False)

define("BatchMatMul", batched_product, "a b", transpose_a=False, transpose_b=False)
define("MatMul", _core.matmul, "a b", transpose_a=False, transpose_b=False)
