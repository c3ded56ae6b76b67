"""ONNX's operators for layers, in the form of those in `onnx_operators`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sorus import _core
from sorus._core import CellKind, Fit
from sorus._formats.graph import Outputs
from sorus._formats.onnx_operators import Operator, numbers
from sorus._formats.onnx_writer import CELLS
from sorus._tensor import Tensor
from sorus.dtype import int32

Ints = Sequence[int]
Sizes = Ints | None


def _require(is_met: object, what: str) -> None:
    if not is_met:
        raise ValueError(f"{what} is not implemented")


def _window(
    x: Tensor, size: Sequence[int], strides: Sizes, dilations: Sizes, pads: Sizes, auto_pad: str
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """Return the first five arguments of a `Window`."""
    rank = len(size)
    strides, dilations, pads = (
        strides or [1] * rank,
        dilations or [1] * rank,
        pads or [0] * 2 * rank,
    )
    if auto_pad.startswith("SAME"):
        rows = zip(x.shape[2:], size, strides, dilations, strict=True)
        totals = [max((n - 1) // s * s + (k - 1) * d + 1 - n, 0) for n, k, s, d in rows]
        less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
        pads = less + more if auto_pad == "SAME_UPPER" else more + less
    return size, strides, dilations, pads[:rank], pads[rank:]


def _conv(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, group: int = 1,
    kernel_shape: Sizes = None, strides: Sizes = None, dilations: Sizes = None, pads: Sizes = None,
    auto_pad: str = "NOTSET",
) -> Tensor:  # fmt: skip
    window = _window(x, weight.shape[2:], strides, dilations, pads, auto_pad)
    return _core.conv(x, weight, bias, _core.Window(*window, fit=Fit.FLOOR), group)


def _conv_transpose(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, group: int = 1,
    kernel_shape: Sizes = None, strides: Sizes = None, dilations: Sizes = None, pads: Sizes = None,
    auto_pad: str = "NOTSET", output_padding: Sizes = None,
) -> Tensor:  # fmt: skip
    _require(not auto_pad.startswith("SAME"), f"auto_pad={auto_pad}")
    window = _window(x, weight.shape[2:], strides, dilations, pads, auto_pad)
    rows = zip(x.shape[2:], *window, output_padding or [0] * (x.ndim - 2), strict=True)
    size = [(n - 1) * s + (k - 1) * d + 1 - a - b + extra for n, k, s, d, a, b, extra in rows]
    return _core.conv_transpose(x, weight, bias, _core.Window(*window, fit=Fit.FLOOR), size, group)


def _pool(
    averages: bool, x: Tensor, *, kernel_shape: Sequence[int], strides: Sizes = None,
    dilations: Sizes = None, pads: Sizes = None, auto_pad: str = "NOTSET", ceil_mode: int = 0,
    count_include_pad: int = 0, storage_order: int = 0,
) -> Tensor:  # fmt: skip
    sizes = _window(x, kernel_shape, strides, dilations, pads, auto_pad)
    window = _core.Window(*sizes, fit=Fit.CEIL if ceil_mode else Fit.FLOOR)
    if averages:
        return _core.avg_pool(x, window, bool(count_include_pad))
    return _core.max_pool(x, window)


def _gemm(
    a: Tensor, b: Tensor, c: Tensor | None = None, *, alpha: float = 1, beta: float = 1,
    transA: int = 0, transB: int = 0,
) -> Any:  # fmt: skip
    if (alpha, beta, transA, transB) == (1, 1, 0, 1) and (c is None or c.shape == b.shape[:1]):
        return _core.dense(a, b, c)
    product = _core.matmul(a, b, bool(transA), bool(transB))
    product = product if alpha == 1 else product * alpha
    return product if c is None else product + (c if beta == 1 else c * beta)


def _batch_norm(
    x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor, *,
    epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0,
) -> Tensor:  # fmt: skip
    _require(not training_mode, "training_mode")
    return _core.batch_norm(x, gamma, beta, mean, variance, False, momentum, epsilon)


def _instance_norm(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float = 1e-5) -> Any:
    shape = (-1, *[1] * (x.ndim - 2))
    return _core.layer_norm(x, 2, gamma.reshape(shape), beta.reshape(shape), epsilon)[0]


def _layer_norm(
    centres: bool, x: Tensor, gamma: Tensor, beta: Tensor | None = None, *, axis: int = -1,
    epsilon: float = 1e-5, stash_type: int = 1,
) -> Outputs:  # fmt: skip
    y, mean, variance = _core.layer_norm(x, axis, gamma, beta, epsilon, centres)
    return Outputs([y, mean, _core.rsqrt(variance + epsilon)])


def _dropout(x: Tensor, ratio: Any = None, training_mode: Any = None, seed: int = 0) -> Outputs:
    _require(not any(numbers(training_mode)), "training_mode")
    return Outputs([x, _core.broadcast_to(Tensor(True), x.shape)])


def _depth_to_space(x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, _, height, width = x.shape
    if mode == "DCR":
        y = x.reshape(batch, blocksize, blocksize, -1, height, width).permute(0, 3, 4, 1, 5, 2)
    else:
        y = x.reshape(batch, -1, blocksize, blocksize, height, width).permute(0, 1, 4, 2, 5, 3)
    return _core.reshape(y, (batch, -1, height * blocksize, width * blocksize))


def _space_to_depth(x: Tensor, blocksize: int) -> Tensor:
    batch, channels, height, width = x.shape
    size = height // blocksize, width // blocksize
    y = x.reshape(batch, channels, size[0], blocksize, size[1], blocksize)
    return _core.reshape(y.permute(0, 3, 5, 1, 2, 4), (batch, -1, *size))


def _local_norm(
    x: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Any:
    window = _core.Window(
        [size, 1], [1, 1], [1, 1], [(size - 1) // 2, 0], [size // 2, 0], Fit.FLOOR
    )
    sums = _core.sum_pool(
        _core.square(_core.widen(x)).reshape(x.shape[0], 1, x.shape[1], -1), window
    )
    return _core.cast(x / (sums.reshape(x.shape) * (alpha / size) + bias) ** beta, x.dtype)


def _resize(
    x: Tensor, roi: Any = None, scales: Any = None, sizes: Any = None, *, mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel", nearest_mode: str = "round_prefer_floor",
    antialias: int = 0, keep_aspect_ratio_policy: str = "stretch", cubic_coeff_a: float = 0,
    exclude_outside: int = 0, extrapolation_value: float = 0,
) -> Any:  # fmt: skip
    way = coordinate_transformation_mode
    _require(mode in ("nearest", "linear") and not antialias, "Cubic or antialiased resizing")
    _require(keep_aspect_ratio_policy == "stretch", "Keeping the aspect ratio")
    _require(way in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"), way)
    lengths = numbers(sizes)
    factors = [new / old for new, old in zip(lengths, x.shape, strict=False)] or numbers(scales)
    for axis, (old, factor) in enumerate(zip(x.shape, factors, strict=True)):
        if factor == 1:
            continue
        new = lengths[axis] if lengths else int(old * factor)
        places = np.arange(new, dtype=np.float32)
        if way == "align_corners":
            places = places * (old - 1) / max(new - 1, 1)
        elif way == "asymmetric" or (way, new) == ("pytorch_half_pixel", 1):
            places = places / np.float32(factor)
        else:
            places = (places + 0.5) / np.float32(factor) - 0.5
        places = places.clip(0, old - 1)
        ends = {"floor": np.floor(places), "ceil": np.ceil(places)}
        ends["round_prefer_floor"] = np.ceil(places - 0.5)
        ends["round_prefer_ceil"] = np.floor(places + 0.5)
        low = _core.take(
            x, Tensor(ends[nearest_mode if mode == "nearest" else "floor"], int32), axis
        )
        if mode == "linear":
            share = Tensor(places - ends["floor"], x.dtype).reshape(-1, *[1] * (x.ndim - 1 - axis))
            low = low + (_core.take(x, Tensor(ends["ceil"], int32), axis) - low) * share
        x = low
    return x


def _upsample(x: Tensor, scales: Any, mode: str = "nearest") -> Any:
    options: Any = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return _resize(x, None, scales, mode=mode, **options)


def _recur(
    cell: CellKind, x: Tensor, driven: Tensor, own: Tensor, biases: Tensor | None = None,
    lengths: Tensor | None = None, h: Tensor | None = None, c: Tensor | None = None, *,
    hidden_size: int = 0, direction: str = "forward", activations: Sequence[str] = (),
    linear_before_reset: int = 0, layout: int = 0, input_forget: int = 0,
) -> Outputs:  # fmt: skip
    usual = {CellKind.LSTM: ["Sigmoid", "Tanh", "Tanh"], CellKind.GRU: ["Sigmoid", "Tanh"]}
    if cell is CellKind.TANH and set(activations) == {"Relu"}:
        cell, activations = CellKind.RELU, ()
    reversals = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    expected = usual.get(cell, ["Tanh"]) * len(reversals)
    _require(list(activations) in ([], expected), f"activations={activations}")
    _require(not layout and not input_forget, "layout or input_forget")
    _require(linear_before_reset or cell is not CellKind.GRU, "linear_before_reset=0")

    steps, batch, size = x.shape[0], x.shape[1], own.shape[2]
    gates = CELLS[cell][1]

    def ours(weight: Tensor) -> Tensor:
        blocks = _core.split(weight, [size] * len(gates), 0)
        return _core.concat([blocks[gates.index(gate)] for gate in range(len(gates))], 0)

    is_real = None if lengths is None else _core.arange(0, steps, 1, int32)[:, None] < lengths
    zeros = _core.full((batch, size), 0, x.dtype)
    results = []
    for side, reverse in enumerate(reversals):
        given = (h, c) if cell is CellKind.LSTM else (h,)
        states = [zeros if state is None else state[side] for state in given]
        bias = [None, None] if biases is None else list(map(ours, biases[side].reshape(2, -1)))
        weights = ours(driven[side]), ours(own[side]), bias[0], bias[1]
        results.append(_core.recur(cell, x, states, *weights, is_real, reverse))
    outputs, *last = zip(*results, strict=True)
    y = _core.stack(outputs, 1)
    y = y if is_real is None else _core.where(is_real[:, None, :, None], y, 0)
    return Outputs([y, *(_core.stack(state, 0) for state in last)])


LAYERS: dict[str, Operator] = {
    "AveragePool": partial(_pool, True),
    "BatchNormalization": _batch_norm,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "DepthToSpace": _depth_to_space,
    "Dropout": _dropout,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: _core.mean(x, list(range(2, x.ndim)), True),
    "GlobalMaxPool": lambda x: _core.max(x, list(range(2, x.ndim)), True),
    "GRU": partial(_recur, CellKind.GRU),
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": partial(_layer_norm, True),
    "LRN": _local_norm,
    "LSTM": partial(_recur, CellKind.LSTM),
    "MaxPool": partial(_pool, False),
    "Resize": _resize,
    "RMSNormalization": partial(_layer_norm, False),
    "RNN": partial(_recur, CellKind.TANH),
    "SpaceToDepth": _space_to_depth,
    "Upsample": _upsample,
}
