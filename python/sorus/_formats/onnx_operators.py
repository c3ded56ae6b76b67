"""ONNX's operators on arrays. Each takes a node's inputs in order, and its attributes by name.

What one opset has as an attribute and a later one as an input is thus the same argument.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from math import prod
from typing import Any

from sorus import _core, ops
from sorus._formats.graph import Outputs, dtype_numbered
from sorus._tensor import Tensor
from sorus.dtype import bool_, float32, int64

Operator = Callable[..., Any]


class Listed(Tensor):
    """Sizes or axes that are known without reading memory, which would keep `jit` from a graph."""

    def __init__(self, source: Any) -> None:
        super().__init__(source, int64)
        self.items = source.reshape(-1).tolist() if isinstance(source, Tensor) else list(source)


def numbers(given: Any) -> list[Any]:
    """Return the items of a tensor or an attribute, or none if it is absent."""
    if isinstance(given, Listed):
        return list(given.items)
    if isinstance(given, Tensor):
        return [item.item() for item in given.reshape(-1)]
    return list(given or ())


def as_matrix(function: Operator, x: Tensor, axis: int = 1) -> Tensor:
    """Before opset 13, a softmax ran over all the axes from `axis` on."""
    return _core.reshape(function(_core.flatten(x, axis, -1), axis=-1), x.shape)


def _divide(x: Tensor, y: Tensor) -> Tensor:
    return _core.div(x, y) if x.dtype.is_floating_point else _core.trunc_div(x, y)


def _clip(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    x = x if min is None else _core.maximum(x, min)
    return x if max is None else _core.minimum(x, max)


def _is_inf(x: Tensor, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    signs = ((x < 0) & bool(detect_negative)) | ((x > 0) & bool(detect_positive))
    return _core.logical_and(_core.isinf(x), signs)


def _selu(x: Tensor, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Any:
    return _elu(x, alpha) * gamma


def _elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    return _core.where(x > 0, x, _core.expm1(_core.minimum(x, 0)) * alpha)


def _softplus(x: Tensor) -> Any:
    return _core.relu(x) + _core.log1p(_core.exp(-abs(x)))


def _reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    sizes = enumerate(numbers(shape))
    return _core.reshape(x, [size if size or allowzero else x.shape[axis] for axis, size in sizes])


def _squeeze(x: Tensor, axes: Any = None) -> Tensor:
    return _core.squeeze(x, list(range(x.ndim)) if axes is None else numbers(axes))


def _unsqueeze(x: Tensor, axes: Any) -> Tensor:
    places = numbers(axes)
    rank = x.ndim + len(places)
    return reduce(
        _core.expand_dims, sorted(_core.wrap_axis("Unsqueeze", a, rank) for a in places), x
    )


def _expand(x: Tensor, shape: Tensor) -> Tensor:
    sizes = numbers(shape)
    rank = max(x.ndim, len(sizes))
    pairs = zip(([1] * rank + list(x.shape))[::-1], ([1] * rank + sizes)[::-1], strict=False)
    return _core.broadcast_to(x, [own if size == 1 else size for own, size in pairs][:rank][::-1])


def _slice(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Tensor:
    first = numbers(starts)
    key = [slice(None)] * x.ndim
    strides = numbers(steps) or [1] * len(first)
    rows = zip(numbers(axes) or range(len(first)), first, numbers(ends), strides, strict=True)
    for axis, *bounds in rows:
        start, stop, step = slice(*bounds).indices(x.shape[axis])
        key[axis] = slice(max(start, 0), None if stop < 0 else stop, step)
    return x[tuple(key)]


def _split(x: Tensor, split: Any = None, *, axis: int = 0, num_outputs: int) -> Outputs:
    each = -(-x.shape[axis] // num_outputs)
    even = [min(each, x.shape[axis] - each * part) for part in range(num_outputs)]
    return Outputs(_core.split(x, numbers(split) or even, axis))


def _pad(
    x: Tensor, pads: Any, value: Any = None, axes: Any = None, *, mode: str = "constant"
) -> Tensor:
    amounts = numbers(pads)
    half = len(amounts) // 2
    before, after = [0] * x.ndim, [0] * x.ndim
    for place, axis in enumerate(numbers(axes) or range(x.ndim)):
        before[axis], after[axis] = amounts[place], amounts[half + place]
    if mode == "constant":
        filler = value if isinstance(value, float) else (numbers(value) or [0])[0]
        return _core.pad(x, before, after, filler)
    if min(amounts, default=0) < 0:
        raise ValueError(f"Cropping in the mode {mode} is not implemented")
    for axis, size in enumerate(x.shape):
        if before[axis] or after[axis]:
            index = _core.arange(-before[axis], size + after[axis], 1, int64)
            period = max(2 * size - 2, 1)
            mirrored = _core.minimum(index % period, period - index % period) * int(size > 1)
            ways = {"edge": _clip(index, 0, size - 1), "wrap": index % size, "reflect": mirrored}
            x = _core.take(x, ways[mode], axis)
    return x


def _row_numbers(index: Tensor, shape: tuple[int, ...]) -> Any:
    """Turn the coordinates along the last axis of `index` into one number each."""
    flat: Any = 0
    for axis in range(index.shape[-1]):
        position = _core.checked_index(_core.select(index, -1, axis), axis, shape[axis])
        flat = flat * shape[axis] + position
    return flat


def _gather_nd(x: Tensor, index: Tensor, batch_dims: int = 0) -> Tensor:
    flat = _row_numbers(index, x.shape[batch_dims:])
    rows = _core.flatten(x, batch_dims, batch_dims + index.shape[-1] - 1)
    return _core.take(rows, flat, batch_dims, batch_dims)


def _adds(reduction: str) -> bool:
    if reduction not in ("none", "add"):
        raise ValueError(f"The reduction {reduction} is not implemented")
    return reduction == "add"


def _scatter_nd(x: Tensor, index: Tensor, values: Tensor, reduction: str = "none") -> Tensor:
    rows, flat = _core.flatten(x, 0, index.shape[-1] - 1), _row_numbers(index, x.shape)
    return _core.put(rows, flat, values, 0, _adds(reduction)).reshape(x.shape)


def _scatter(
    x: Tensor, index: Tensor, values: Tensor, axis: int = 0, reduction: str = "none"
) -> Any:
    return _core.put_along_axis(x, index, values, axis, _adds(reduction))


def _reduction(function: Operator) -> Operator:
    def apply(x: Tensor, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
        return function(x, numbers(axes) or (() if noop_with_empty_axes else None), bool(keepdims))

    return apply


def _position(function: Operator) -> Operator:
    def apply(x: Tensor, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
        if select_last_index:
            return x.shape[axis] - 1 - function(_core.flip(x, axis), axis, bool(keepdims))
        return function(x, axis, bool(keepdims))

    return apply


def _cumsum(x: Tensor, axis: Tensor, exclusive: int = 0, reverse: int = 0) -> Any:
    along = _core.wrap_axis("CumSum", numbers(axis)[0], x.ndim)
    x = _core.flip(x, along) if reverse else x
    if exclusive:
        shift = [int(other == along) for other in range(x.ndim)]
        x = _core.pad(x, shift, [-amount for amount in shift], 0)
    sums = _core.cumsum(x, along)
    return _core.flip(sums, along) if reverse else sums


def _top_k(x: Tensor, k: Any, axis: int = -1, largest: int = 1, sorted: int = 1) -> Outputs:
    order = _core.sort_order(x, axis, bool(largest), k if isinstance(k, int) else numbers(k)[0])
    return Outputs([_core.take_along_axis(x, order, axis), order])


def _one_hot(index: Tensor, depth: Tensor, values: Tensor, axis: int = -1) -> Tensor:
    size, index = int(numbers(depth)[0]), _core.cast(index, int64)
    marks = _core.one_hot(_core.where(index < 0, index + size, index), size, axis)
    return _core.where(marks, values[1], values[0])


def _filled(shape: Tensor, value: Tensor | None = None) -> Tensor:
    filler = Tensor(0, float32) if value is None else value.reshape(())
    return _core.broadcast_to(filler, numbers(shape))


def _range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    return _core.arange(numbers(start)[0], numbers(limit)[0], numbers(delta)[0], start.dtype)


def _triangle(x: Tensor, k: Any = None, upper: int = 1) -> Tensor:
    return (ops.triu if upper else ops.tril)(x, *numbers(k))


def _fold(function: Operator) -> Operator:
    return lambda first, *rest: reduce(function, rest, first)


def _of_one(function: Operator) -> Operator:
    return lambda x: function(x)


def _of_two(function: Operator) -> Operator:
    return lambda x, y: function(x, y)


_UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Reciprocal Relu
    Expm1 Log1p Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh"""
_BINARY = {
    **{name: name.lower() for name in ("Add", "Sub", "Mul", "Equal", "Less", "Greater", "MatMul")},
    **{name: f"logical_{name.lower()}" for name in ("And", "Or", "Xor")},
    **{f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("And", "Or", "Xor")},
    **{"LessOrEqual": "less_equal", "GreaterOrEqual": "greater_equal"},
}
_REDUCTIONS: dict[str, Operator] = {
    **{name: getattr(_core, name.lower()) for name in ("Sum", "Mean", "Max", "Min", "Prod")},
    "LogSum": lambda x, *axes: _core.log(_core.sum(x, *axes)),
    "LogSumExp": _core.logsumexp,
    "L1": lambda x, *axes: _core.sum(abs(x), *axes),
    "L2": lambda x, *axes: _core.sqrt(_core.sum(x * x, *axes)),
    "SumSquare": lambda x, *axes: _core.sum(x * x, *axes),
}

OPERATORS: dict[str, Operator] = {
    **{name: _of_one(getattr(_core, name.lower())) for name in _UNARY.split()},
    **{name: _of_two(getattr(_core, ours)) for name, ours in _BINARY.items()},
    **{f"Reduce{name}": _reduction(function) for name, function in _REDUCTIONS.items()},
    "ArgMax": _position(_core.argmax),
    "ArgMin": _position(_core.argmin),
    "BitwiseNot": lambda x: _core.bitwise_xor(x, _core.cast(Tensor(-1), x.dtype)),
    "Cast": lambda x, to, saturate=1: _core.cast(x, dtype_numbered(to, "Its result")),
    "CastLike": lambda x, other, saturate=1: _core.cast(x, other.dtype),
    "Celu": lambda x, alpha=1.0: _elu(x / alpha) * alpha,
    "Clip": _clip,
    "Concat": lambda *parts, axis: _core.concat(parts, axis),
    "ConstantOfShape": _filled,
    "CumSum": _cumsum,
    "Div": _divide,
    "Einsum": lambda *operands, equation: ops.einsum(equation, *operands),
    "Elu": _elu,
    "Expand": _expand,
    "Flatten": lambda x, axis=1: x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:])),
    "Gather": lambda x, index, axis=0: _core.take(x, index, axis),
    "GatherElements": lambda x, index, axis=0: _core.take_along_axis(x, index, axis),
    "GatherND": _gather_nd,
    "Gelu": lambda x, approximate="none": ops.gelu(x, approximate),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: _clip(x * alpha + beta, 0, 1),
    "HardSwish": lambda x: x * _clip(x / 6 + 0.5, 0, 1),
    "Identity": lambda x: x,
    "IsInf": _is_inf,
    "IsNaN": _of_one(_core.isnan),
    "LeakyRelu": lambda x, alpha=0.01: _core.where(x < 0, x * alpha, x),
    "LogSoftmax": lambda x, axis=-1: _core.log_softmax(x, axis),
    "Max": _fold(_core.maximum),
    "Mean": lambda *terms: reduce(_core.add, terms) / len(terms),
    "Min": _fold(_core.minimum),
    "Mish": lambda x: x * _core.tanh(_softplus(x)),
    "Mod": lambda x, y, fmod=0: (_core.fmod if fmod else _core.mod)(x, y),
    "NonZero": lambda x: _core.nonzero(x).T,
    "Not": lambda x: _core.logical_not(_core.cast(x, bool_)),
    "OneHot": _one_hot,
    "Pad": _pad,
    "Pow": lambda x, y: _core.cast(_core.pow(x, y), x.dtype),
    "PRelu": lambda x, slope: _core.where(x < 0, x * slope, x),
    "Range": _range,
    "Reshape": _reshape,
    "ScatterElements": _scatter,
    "ScatterND": _scatter_nd,
    "Selu": _selu,
    "Shape": lambda x, start=0, end=None: Listed(x.shape[start:end]),
    "Size": lambda x: Tensor(x.size),
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: _core.softmax(x, axis),
    "Softplus": _softplus,
    "Softsign": lambda x: x / (abs(x) + 1),
    "Split": _split,
    "Squeeze": _squeeze,
    "Sum": _fold(_core.add),
    "Swish": lambda x, alpha=1.0: x * _core.sigmoid(x * alpha),
    "Tile": lambda x, repeats: _core.tile(x, numbers(repeats)),
    "TopK": _top_k,
    "Transpose": lambda x, perm=None: _core.permute(x, perm or list(range(x.ndim))[::-1]),
    "Trilu": _triangle,
    "Unsqueeze": _unsqueeze,
    "Where": lambda mask, x, y: _core.where(mask, x, y),
}
