"""Primitives in terms of simpler ones, for the formats that lack them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from sorus import _core
from sorus._tensor import Array, Tensor
from sorus.dtype import bool_, int32

Composition = Callable[..., Any]
Layout = tuple[tuple[int, ...], tuple[int, ...], int]
Place = tuple[int, int, int, int]


def _floored(x: Tensor, y: Tensor) -> Tensor:
    return _core.floor(x / y)


def _tanh_gelu(x: Tensor) -> Tensor:
    return x * 0.5 * (_core.tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1)


def _scale_channels(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    shape = (-1, *[1] * (x.ndim - 2))
    return x * scale.reshape(shape) + shift.reshape(shape)


_ELEMENTWISE: dict[str, Composition] = {
    "erfc": lambda x: 1 - _core.erf(x),
    "expm1": lambda x: _core.exp(x) - 1,
    "floor_div": _floored,
    "gelu": lambda x: x * 0.5 * (_core.erf(x * math.sqrt(0.5)) + 1),
    "hypot": lambda x, y: _core.sqrt(x * x + y * y),
    "keep_where_positive": lambda x, gate: _core.where(gate > 0, x, 0),
    "log10": lambda x: _core.log(x) / math.log(10),
    "log1p": lambda x: _core.log(x + 1),
    "log2": lambda x: _core.log(x) / math.log(2),
    "mod": lambda x, y: x - _floored(x, y) * y,
    "scale_channels": _scale_channels,
    "tanh_gelu": _tanh_gelu,
}
# Other runtimes do no arithmetic on bools.
_ON_NUMBERS = {
    *("add", "sub", "mul", "floor_div", "mod", "pow", "abs", "sign"),
    *("maximum", "minimum", "less", "less_equal"),
}


def _positions(root: Layout, view: Layout) -> Array:
    """Return the row-major number, within its root, of each element of a view."""

    def addresses(shape: tuple[int, ...], strides: tuple[int, ...], offset: int) -> Array:
        axes = [np.arange(size) * stride for size, stride in zip(shape, strides, strict=True)]
        return np.ravel(reduce(np.add.outer, axes, np.array(offset)))

    of_root = addresses(*root)
    order = np.argsort(of_root)
    return np.asarray(order[np.searchsorted(of_root, addresses(*view), sorter=order)])


def _read_region(x: Tensor, *, root: Layout, view: Layout) -> Tensor:
    return _core.take(x.reshape(-1), Tensor(_positions(root, view)), 0).reshape(view[0])


def _write_region(x: Tensor, value: Tensor, *, root: Layout, view: Layout) -> Tensor:
    if root == view:
        return value
    sources = np.arange(x.size)
    sources[_positions(root, view)] = x.size + np.arange(value.size)
    both = _core.concat([x.reshape(-1), value.reshape(-1)], 0)
    return _core.take(both, Tensor(sources), 0).reshape(x.shape)


def _placed(shape: tuple[int, ...], places: list[Place], *parts: Tensor) -> Tensor:
    """Return zeros of `shape`, with each part in its slice of one axis."""
    axis, start, step, count = places[0]

    def zeros(size: int) -> Tensor:
        return _core.full((*shape[:axis], size, *shape[axis + 1 :]), 0, parts[0].dtype)

    if len(parts) == 1 and step == 1:
        row = [zeros(start), parts[0], zeros(shape[axis] - start - count)]
        return _core.concat([part for part in row if part.shape[axis]], axis)
    sources, taken = np.zeros(shape[axis], np.int64), 1
    for _, start, step, count in places:
        sources[start + step * np.arange(count)] = taken + np.arange(count)
        taken += count
    return _core.take(_core.concat([zeros(1), *parts], axis), Tensor(sources), axis)


def _on_bools(call: _core.PendingCall) -> Composition | None:
    def numbers(*bools: Tensor) -> list[Tensor]:
        return [_core.cast(x, int32) for x in bools]

    if call.name in _ON_NUMBERS:
        function = getattr(_core, call.name)
        return lambda *inputs: _core.cast(function(*numbers(*inputs)), bool_)
    if call.name == "where":
        return lambda mask, x, y: _core.cast(_core.where(mask, *numbers(x, y)), bool_)
    if call.name in ("max", "min", "sum", "prod"):
        reduction = getattr(_core, call.name)
        axes, keep = call.attributes().values()
        return lambda x: _core.cast(reduction(*numbers(x), axes, keep), bool_)
    if call.name in ("argmax", "argmin"):
        (axis,), keep = call.attributes().values()
        return lambda x: getattr(_core, call.name)(*numbers(x), axis, keep)
    if call.name == "sort":
        descending, count = call.attributes()["descending"], call.shape[-1]
        return lambda x: _core.sort_order(_core.cast(x, int32), -1, descending, count)
    return None


def composition_of(call: _core.PendingCall, is_accepted: bool) -> Composition | None:
    """Return a function of the call's inputs to record in its place, if it needs and has one."""
    name, attributes = call.name, call.attributes()
    if call.inputs[-1].dtype is bool_ and (on_numbers := _on_bools(call)):
        return on_numbers
    # That gradient reads the cell states of all steps, which no format's LSTM gives.
    if is_accepted or name == "recurrence_grad":
        return None
    if name in _ELEMENTWISE and call.inputs[0].dtype.is_floating_point:
        return _ELEMENTWISE[name]
    if name == "checked_index":
        return lambda index: _core.where(index < 0, index + attributes["size"], index)
    if name == "fill":
        return lambda value: _core.broadcast_to(value, call.shape)
    if name in ("pad", "assemble"):
        return partial(_placed, call.shape, attributes.get("places") or [attributes["place"]])
    if name in ("read_region", "write_region"):
        return partial(_read_region if name == "read_region" else _write_region, **attributes)
    return (lambda *_: call.decompose()) if call.has_decomposition else None
