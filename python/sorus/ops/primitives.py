"""Operators as classes: `ops.Add()(x, y)`. Each is a row over one of the functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from sorus import _core
from sorus._methods import Axes, batched_product, chosen_axes
from sorus._tensor import Tensor
from sorus.errors import error
from sorus.ops import array, creation, math, nn

__all__ = ["Primitive"]


class Primitive:
    """An operator whose options are given once, and whose inputs on each call."""

    _function: ClassVar[Callable[..., Any]]
    _inputs: ClassVar[list[str]]
    _required: ClassVar[int]
    _defaults: ClassVar[dict[str, Any]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.name = type(self).__name__
        given = dict(zip(self._defaults, args, strict=False), **kwargs)
        if len(given) != len(args) + len(kwargs) or not given.keys() <= self._defaults.keys():
            options = ", ".join(f"{name}={value!r}" for name, value in self._defaults.items())
            raise error(
                TypeError,
                f"{self.name} was made with arguments that are not its options.",
                fix=f"write ops.{self.name}({options})({', '.join(self._inputs)}).",
            )
        self._options = self._defaults | given
        vars(self).update(self._options)

    def __call__(self, *inputs: Any) -> Any:
        if not self._required <= len(inputs) <= len(self._inputs):
            raise error(
                TypeError,
                f"{self.name} takes {len(self._inputs)} inputs, but got {len(inputs)}.",
                fix=f"call it with ({', '.join(self._inputs)}).",
            )
        return type(self)._function(*inputs, **self._options)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self._options.items())
        return f"Prim[{self.name}]" + (f"<{options}>" if options else "")


def _define(name: str, function: Callable[..., Any], inputs: str, **defaults: Any) -> None:
    """Add a class. An input whose name ends in "?" may be left out."""
    members = {
        "__doc__": f"Call an instance with ({inputs.replace(' ', ', ')}).",
        "_function": function,
        "_inputs": inputs.replace("?", "").split(),
        "_required": len(inputs.split()) - inputs.count("?"),
        "_defaults": defaults,
    }
    globals()[name] = type(name, (Primitive,), members | {"__module__": __name__})
    __all__.append(name)


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def function(x: Tensor, axis: Axes = (), *, keep_dims: bool) -> Tensor:
        return reduce(x, chosen_axes(axis), keep_dims)

    return function


def _as_rows(x: Tensor) -> Tensor:
    return x.expand_dims(1) if array.rank(x) == 1 else array.flatten(x)


_UNARY = """Abs Ceil Cos Erf Exp Expm1 Floor Log Log1p Neg Reciprocal ReLU Round Rsqrt Sigmoid Sign
    Sin Sqrt Square Tanh"""
for _name in _UNARY.split():
    _define(_name, getattr(math, _name.lower()), "x")
for _name in ("Add", "Sub", "Mul", "Div", "Pow", "Maximum", "Minimum", "Equal", "Less", "Greater"):
    _define(_name, getattr(math, _name.lower()), "x y")
for _name in ("Sum", "Mean", "Max", "Min", "Prod", "Any", "All"):
    _define(f"Reduce{_name}", _reduction(getattr(_core, _name.lower())), "x axis?", keep_dims=False)

_define("BatchMatMul", batched_product, "a b", transpose_a=False, transpose_b=False)
_define("BiasAdd", nn.bias_add, "x bias")
_define("Cast", array.cast, "x dtype")
_define("Concat", array.cat, "tensors", axis=0)
_define("DType", array.dtype, "x")
_define("ExpandDims", array.expand_dims, "x axis")
_define("Fill", creation.fill, "dtype shape value")
_define("Flatten", _as_rows, "x")
_define("Gather", array.gather, "x indices axis", batch_dims=0)
_define("GatherD", array.gather_d, "x dim index")
_define("GatherV2", array.gather, "x indices axis")
_define("LogSoftmax", nn.log_softmax, "logits", axis=-1)
_define("MatMul", _core.matmul, "a b", transpose_a=False, transpose_b=False)
_define("OneHot", array.one_hot, "indices depth on_value off_value", axis=-1)
_define("Reshape", array.reshape, "x shape")
_define("Select", _core.where, "condition x y")
_define("Shape", array.shape, "x")
_define("Softmax", nn.softmax, "logits", axis=-1)
_define("Squeeze", array.squeeze, "x", axis=())
_define("Stack", array.stack, "tensors", axis=0)
_define(
    "TensorScatterElements",
    array.tensor_scatter_elements,
    "x indices updates",
    axis=0,
    reduction="none",
)
_define("Tile", array.tile, "x repeats")
_define("Transpose", array.transpose, "x order")
