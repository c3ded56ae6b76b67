"""A convolution or a dense layer, together with its BatchNorm and activation."""

from __future__ import annotations

from collections.abc import Callable

from sorus._check import Check, Ints
from sorus._tensor import Tensor
from sorus.initializer import Init
from sorus.nn.cell import Cell
from sorus.nn.layers.activation import LeakyReLU, as_activation
from sorus.nn.layers.basic import Dense
from sorus.nn.layers.conv import Conv2d
from sorus.nn.layers.norm import BatchNorm1d, BatchNorm2d

Activation = str | Callable[[Tensor], Tensor] | None


class _WithBnAct(Cell):
    def _add_tail(self, batchnorm: Cell | None, activation: Activation, alpha: float) -> None:
        self.has_bn, self.has_act = batchnorm is not None, activation is not None
        self.batchnorm = batchnorm
        if activation == "leakyrelu":
            activation = LeakyReLU(alpha)
        self.activation = as_activation(Check(self.cls_name), activation)

    def _tail(self, x: Tensor) -> Tensor:
        x = x if self.batchnorm is None else self.batchnorm(x)
        return x if self.activation is None else self.activation(x)


class Conv2dBnAct(_WithBnAct):
    """Conv2d, then BatchNorm2d if `has_bn`, then `activation`. `alpha` is for "leakyrelu"."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bn: bool = False,
        momentum: float = 0.997,
        eps: float = 1e-5,
        activation: Activation = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        window = kernel_size, stride, pad_mode, padding, dilation
        self.conv = Conv2d(
            in_channels, out_channels, *window, group, has_bias, weight_init, bias_init
        )
        has_bn = Check(self.cls_name).flag("has_bn", has_bn)
        self._add_tail(
            BatchNorm2d(out_channels, eps, momentum) if has_bn else None, activation, alpha
        )

    def construct(self, x: Tensor) -> Tensor:
        return self._tail(self.conv(x))


class DenseBnAct(_WithBnAct):
    """Dense, then BatchNorm1d if `has_bn`, then `activation`. `alpha` is for "leakyrelu"."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bias: bool = True,
        has_bn: bool = False,
        momentum: float = 0.9,
        eps: float = 1e-5,
        activation: Activation = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        self.dense = Dense(in_channels, out_channels, weight_init, bias_init, has_bias)
        has_bn = Check(self.cls_name).flag("has_bn", has_bn)
        self._add_tail(
            BatchNorm1d(out_channels, eps, momentum) if has_bn else None, activation, alpha
        )

    def construct(self, x: Tensor) -> Tensor:
        return self._tail(self.dense(x))
