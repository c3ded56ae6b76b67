"""The classes of MindSpore's `_grad_ops` that hand-written `bprop`s call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sorus import _core, ops
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.autodiff import vjp
from sorus.ops.primitives.base import Table

__all__: list[str] = []
define = Table(globals())


def _pulled_back(function: Callable[[Tensor], Tensor], x: Tensor, dout: Tensor) -> Any:
    return vjp(function, x)[1](dout)[0]


def _bias_gradient(dout: Tensor, data_format: str) -> Tensor:
    rank = len(Check("BiasAddGrad").shape("dout", dout, 2, 3, 4, 5))
    channels = rank - 1 if Check("BiasAddGrad").channels_last(data_format) else 1
    return _core.sum(dout, [axis for axis in range(rank) if axis != channels])


def _filter_gradient(dout: Tensor, x: Tensor, shape: Any, pad_list: Any, **options: Any) -> Any:
    if any(pad_list):
        options |= {"pad_mode": "pad", "pad": pad_list}
    convolve = vars(ops)["Conv2D"](**options)
    return _pulled_back(lambda w: convolve(x, w), _core.full(shape, 0, x.dtype), dout)


def _of_pooling(name: str) -> Callable[..., Any]:
    return lambda x, out, dout, **options: _pulled_back(getattr(ops, name)(**options), x, dout)


def _of_input(name: str) -> Callable[..., Any]:
    return lambda dout, x, out=None: _pulled_back(getattr(ops, name)(), x, dout)


for _name in ("GeLU", "FastGeLU", "HSigmoid", "HSwish", "ReLU6", "SiLU", "Softplus"):
    define(f"{_name}Grad", _of_input(_name), "dout x out?")

# fmt: off
define("ReluGrad", lambda dout, x: _core.where(x > 0, dout, 0), "dout x")
define("EluGrad", lambda dout, y: _core.where(y > 0, dout, dout * (y + 1)), "dout y")
define("AbsGrad", lambda x, dout: _core.sign(x) * dout, "x dout")
define("SigmoidGrad", lambda y, dout: dout * y * (1 - y), "y dout")
define("TanhGrad", lambda y, dout: dout * (1 - y * y), "y dout")
define("SqrtGrad", lambda y, dout: dout / (2 * y), "y dout")
define("RsqrtGrad", lambda y, dout: dout * y**3 / -2, "y dout")
define("ReciprocalGrad", lambda y, dout: -dout * y * y, "y dout")
define("LogSoftmaxGrad", lambda y, dout, axis: dout - y.exp() * _core.sum(dout, axis, True),
       "y dout", axis=-1)
define("BiasAddGrad", _bias_gradient, "dout", data_format="NCHW")
define("Conv2DBackpropFilter", _filter_gradient, "dout input filter_sizes", out_channel=...,
       kernel_size=..., pad_mode="valid", pad=0, pad_list=(0, 0, 0, 0), mode=1, stride=1,
       dilation=1, group=1, data_format="NCHW")
for _name in ("AvgPool", "MaxPool"):
    define(f"{_name}Grad", _of_pooling(_name), "x out dout",
           kernel_size=1, strides=1, pad_mode="VALID", data_format="NCHW")
# fmt: on
