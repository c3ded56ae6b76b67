"""Recurrent layers over a (time, batch, features) sequence, whose weights are inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._core import sigmoid, tanh, widen
from sorus._tensor import Tensor
from sorus.dtype import Type
from sorus.ops import nn
from sorus.ops.nn._sequence import time_steps
from sorus.ops.primitives.base import Table

__all__: list[str] = []
define = Table(globals())

# fmt: off
_LSTM_OPTIONS = {
    "cell_type": "LSTM", "direction": "UNIDIRECTIONAL", "cell_depth": 1, "use_peephole": False,
    "keep_prob": 1.0, "cell_clip": -1.0, "num_proj": 0, "time_major": True, "activation": "tanh",
    "forget_bias": 0.0, "is_training": True,
}
_GRU_OPTIONS = {
    "direction": "UNIDIRECTIONAL", "cell_depth": 1, "keep_prob": 1.0, "cell_clip": -1.0,
    "num_proj": 0, "time_major": True, "activation": "tanh", "gate_order": "rzh",
    "reset_after": True, "is_training": True,
}
# fmt: on


def _sequence_shape(check: Check, x: Tensor, seq_length: object, **fixed: Any) -> tuple[int, ...]:
    """Check the input, and the options that have only their default."""
    only = _LSTM_OPTIONS | _GRU_OPTIONS
    for name, value in fixed.items():
        if name != "is_training" and value != only[name]:
            fix = "leave it at that, or use nn.LSTM or nn.GRU."
            raise check.refusal(ValueError, name, value, repr(only[name]), fix)
    if seq_length is not None:
        fix = "pass None, or use nn.LSTM or nn.GRU, which take lengths."
        raise check.refusal(ValueError, "seq_length", seq_length, "None", fix)
    check.floats("x", x)
    if check.shape("x", x, 3)[0] == 0:
        raise check.shape_refusal("x", x, "at least one step", "pass a longer sequence.")
    return x.shape


def _affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = _core.matmul(x, _core.cast(weight, x.dtype))
    return product if bias is None else product + _core.cast(bias, x.dtype)


def _histories(steps: Sequence[Sequence[Tensor]], dtype: Type) -> tuple[Tensor, ...]:
    """Stack each quantity over time. The first comes twice, as the output and as the state."""
    stacks = [_core.cast(_core.stack(values, 0), dtype) for values in zip(*steps, strict=True)]
    return stacks[0], *stacks


def _lstm(
    x: Tensor,
    w: Tensor,
    b: Tensor,
    seq_length: None,
    init_h: Tensor,
    init_c: Tensor,
    forget_bias: float,
    **fixed: Any,
) -> tuple[Tensor, ...]:
    """Return y, h, c, the input, cell, forget and output gates (their order in w), and tanh(c)."""
    check = Check("DynamicRNN")
    _, batch, features = _sequence_shape(check, x, seq_length, **fixed)
    size = check.shape("init_h", init_h, 2, 3)[-1]
    check.exact_shape("init_h", init_h, *(1, batch, size)[-init_h.ndim :])
    check.exact_shape("init_c", init_c, *init_h.shape)
    check.exact_shape("w", w, features + size, 4 * size)
    check.exact_shape("b", b, 4 * size)
    forget_bias = check.number("forget_bias", forget_bias)

    driven = _affine(widen(x), w[:features], b)
    recurrent = _core.cast(w[features:], driven.dtype)
    h, c = (_core.cast(_core.reshape(t, (batch, size)), driven.dtype) for t in (init_h, init_c))
    steps = []
    for step in time_steps(driven):
        i, j, f, o = _core.split(_affine(h, recurrent, step), [size] * 4, 1)
        i, j, f, o = sigmoid(i), tanh(j), sigmoid(f + forget_bias), sigmoid(o)
        c = f * c + i * j
        squashed = tanh(c)
        h = o * squashed
        steps.append((h, c, i, j, f, o, squashed))
    return _histories(steps, b.dtype)


def _gru(
    x: Tensor,
    weight_input: Tensor,
    weight_hidden: Tensor,
    bias_input: Tensor | None,
    bias_hidden: Tensor | None,
    seq_length: None,
    init_h: Tensor,
    gate_order: str,
    **fixed: Any,
) -> tuple[Tensor, ...]:
    """Return y, h, the update, reset and new gates, and the state's share of the new gate."""
    check = Check("DynamicGRUV2")
    _, batch, features = _sequence_shape(check, x, seq_length, **fixed)
    size = check.exact_shape("init_h", init_h, batch, "hidden")[1]
    check.exact_shape("weight_input", weight_input, features, 3 * size)
    check.exact_shape("weight_hidden", weight_hidden, size, 3 * size)
    biases = [bias for bias in (bias_input, bias_hidden) if bias is not None]
    for bias in biases:
        check.exact_shape("each bias", bias, 3 * size)
    r, z = map(check.choice("gate_order", gate_order, ("rzh", "zrh")).index, "rz")

    driven = _affine(widen(x), weight_input, bias_input)
    h, recurrent = (_core.cast(t, driven.dtype) for t in (init_h, weight_hidden))
    steps = []
    for step in time_steps(driven):
        given = _core.split(step, [size] * 3, 1)
        own = _core.split(_affine(h, recurrent, bias_hidden), [size] * 3, 1)
        reset, update = sigmoid(given[r] + own[r]), sigmoid(given[z] + own[z])
        new = tanh(given[2] + reset * own[2])
        h = new + update * (h - new)
        steps.append((h, update, reset, new, own[2]))
    return _histories(steps, [*biases, init_h][0].dtype)


def _unpacked(
    check: Check, w: Tensor, widths: Sequence[int], size: int, out: int, has_bias: bool
) -> list[tuple[Tensor, Tensor, Tensor | None, Tensor | None]]:
    """Cut `w` into each run's input and hidden weights, projection and bias.

    Programs pack it as MindSpore does for their device, and its size tells which that was. For a
    GPU, each run has two biases and its matrices lie together. For a CPU it has one, and the
    weights are listed by kind.
    """
    runs, gates = len(widths), 4 * size
    shapes = [[(gates, n), (gates, out), (out if out != size else 0, size)] for n in widths]
    matrices = sum(rows * columns for run in shapes for rows, columns in run)
    biases = {matrices + n * runs * gates: n for n in ((1, 2) if has_bias else (0,))}
    if w.size not in biases:
        wanted = f"{' or '.join(map(str, biases))} elements"
        raise check.shape_refusal("w", w, wanted, "join all the weights, and then the biases.")
    places = [(run, kind) for run in range(runs) for kind in range(3)]
    if biases[w.size] == 1:
        places.sort(key=lambda place: place[1])
    sizes = [math.prod(shapes[run][kind]) for run, kind in places]
    *pieces, rest = _core.split(w.ravel(), [*sizes, w.size - matrices], 0)
    found = {(r, k): p.reshape(shapes[r][k]) for (r, k), p in zip(places, pieces, strict=True)}
    bias = rest.reshape(runs, biases[w.size], gates).sum(1)
    return [
        (
            found[r, 0],
            found[r, 1],
            found[r, 2] if out != size else None,
            bias[r] if has_bias else None,
        )
        for r in range(runs)
    ]


def _stacked_lstm(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    w: Tensor,
    input_size: int,
    hidden_size: int,
    num_layers: int,
    has_bias: bool,
    bidirectional: bool,
    dropout: float,
    proj_size: int,
) -> tuple[Tensor, ...]:
    """Return the outputs, the last h and c, and two stand-ins for a kernel's workspace."""
    check = Check("LSTM")
    size = check.integer("hidden_size", hidden_size, 1)
    out = check.integer("proj_size", proj_size, 0, size - 1) or size
    directions = 1 + check.flag("bidirectional", bidirectional)
    runs = check.integer("num_layers", num_layers, 1) * directions
    _, batch, _ = _sequence_shape(check, x, None)
    check.exact_shape("input", x, "steps", "batch", check.integer("input_size", input_size, 1))
    check.exact_shape("h", h, runs, batch, out)
    check.exact_shape("c", c, runs, batch, size)
    check.floats("w", w)
    y, widths = widen(x), [input_size] * directions + [out * directions] * (runs - directions)
    weights = _unpacked(
        check, w.astype(y.dtype), widths, size, out, check.flag("has_bias", has_bias)
    )

    def run(number: int, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        w_ih, w_hh, projection, bias = weights[number]
        state, memory = h[number].astype(inputs.dtype), c[number].astype(inputs.dtype)
        reverse = number % directions == 1
        if projection is None:
            y, state, memory = _core.recur(
                _core.CellKind.LSTM, inputs, [state, memory], w_ih, w_hh, bias, None, None, reverse
            )
            return y, state, memory
        order, outputs = -1 if reverse else 1, []
        for step in list(time_steps(_core.dense(inputs, w_ih, bias)))[::order]:
            i, f, g, o = _core.split(step + _core.dense(state, w_hh, None), [size] * 4, 1)
            memory = sigmoid(f) * memory + sigmoid(i) * tanh(g)
            state = _core.dense(sigmoid(o) * tanh(memory), projection, None)
            outputs.append(state)
        return _core.stack(outputs[::order], 0), state, memory

    results: list[tuple[Tensor, Tensor, Tensor]] = []
    for first in range(0, runs, directions):
        y = nn.dropout(y, check.number("dropout", dropout, 0, 1), training=first > 0)
        results += [run(first + direction, y) for direction in range(directions)]
        y = _core.concat([result[0] for result in results[first:]], 2)
    last = [_core.stack(states, 0) for states in list(zip(*results, strict=True))[1:]]
    return *(t.astype(x.dtype) for t in (y, *last)), *[_core.full((1, 1), 0, x.dtype)] * 2


_SIZES = dict.fromkeys(("input_size", "hidden_size", "num_layers"), ...)
define(
    "LSTM", _stacked_lstm, "input h c w",
    **_SIZES, has_bias=..., bidirectional=..., dropout=..., proj_size=0,
)  # fmt: skip
define("DynamicRNN", _lstm, "x w b seq_length init_h init_c", **_LSTM_OPTIONS)
_GRU_INPUTS = "x weight_input weight_hidden bias_input bias_hidden seq_length init_h"
define("DynamicGRUV2", _gru, _GRU_INPUTS, **_GRU_OPTIONS)
