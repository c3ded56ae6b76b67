"""The weight and bias that dense and convolutional layers share."""

from __future__ import annotations

import math

from sorus.dtype import Type
from sorus.initializer import HeUniform, Init, Uniform, initializer
from sorus.nn.cell import Cell
from sorus.parameter import Parameter


def parameter(
    name: str, init: Init, shape: tuple[int, ...], dtype: Type, requires_grad: bool = True
) -> Parameter:
    return Parameter(initializer(init, shape, dtype), name=name, requires_grad=requires_grad)


class Weighted(Cell):
    """A layer whose weight and bias are by default uniform within ±1 / √fan_in."""

    weight: Parameter
    bias: Parameter | None

    def _add_parameters(
        self,
        shape: tuple[int, ...],
        bias_size: int | None,
        weight_init: Init | None,
        bias_init: Init | None,
        dtype: Type,
    ) -> None:
        self.weight_init = HeUniform(math.sqrt(5)) if weight_init is None else weight_init
        self.bias_init = bias_init
        self.weight = parameter("weight", self.weight_init, shape, dtype)
        if bias_size is None:
            self.bias = None
            return
        if self.bias_init is None:
            self.bias_init = Uniform(1 / math.sqrt(math.prod(shape[1:])))
        self.bias = parameter("bias", self.bias_init, (bias_size,), dtype)
