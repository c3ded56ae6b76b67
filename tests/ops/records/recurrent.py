"""Recurrent layers over a whole sequence."""

import numpy as np
from scipy.special import expit

from sorus import _core, ops

from .record import FLOATS, Mask, Record, besides, values

Kind = _core.CellKind


def lstm_step(driven, own, _, c):
    i, f, g, o = np.split(driven + own, 4, 1)
    c = expit(f) * c + expit(i) * np.tanh(g)
    return expit(o) * np.tanh(c), c


def gru_step(driven, own, h):
    (xr, xz, xn), (hr, hz, hn) = np.split(driven, 3, 1), np.split(own, 3, 1)
    z = expit(xz + hz)
    return ((1 - z) * np.tanh(xn + expit(xr + hr) * hn) + z * h,)


def recurrence(cell, gates, step, reverse):
    def sample(steps, batch, features, size):
        rows, states = gates * size, [(batch, size)] * (2 if cell is Kind.LSTM else 1)
        shapes = (steps, batch, features), (rows, features), (rows, size), (rows,), (rows,)
        return Mask((steps, batch)), *values(*shapes, *states, low=-1, high=1)

    def calmed(weight):
        """Larger weights would blow rounding errors up from step to step."""
        return weight / 2 ** (weight.shape[1].bit_length() // 2)

    def function(is_real, x, w_ih, w_hh, b_ih, b_hh, *states):
        weights = calmed(w_ih), calmed(w_hh), b_ih, b_hh
        outputs, *last = _core.recur(cell, x, states, *weights, is_real, reverse)
        return ops.cat([outputs, ops.stack(last)])

    def reference(is_real, x, w_ih, w_hh, b_ih, b_hh, *states):
        outputs = np.empty((len(x), *states[0].shape))
        for t in range(len(x))[:: -1 if reverse else 1]:
            shares = x[t] @ calmed(w_ih).T + b_ih, states[0] @ calmed(w_hh).T + b_hh
            states = np.where(is_real[t, :, None], step(*shares, *states), states)
            outputs[t] = states[0]
        return np.concatenate([outputs, states])

    mask, x, w_ih, *rest = sample(2, 3, 4, 2)
    return Record(
        f"recurrence, {cell.name}",
        function,
        reference,
        samples=[sample(3, 4, 3, 2)],
        empty=[sample(2, 0, 3, 2)],
        # The threads take samples in the first, and units in the second.
        large=[sample(3, 50, 7, 83), sample(3, 9, 5, 261)],
        dtypes=FLOATS,
        refused=besides(FLOATS),
        bad=[
            (sample(0, 3, 4, 2), ValueError, "at least one step"),
            ((mask, x, *values((gates * 2, 5)), *rest), ValueError, "input weight"),
            ((Mask((3, 2)), x, w_ih, *rest), ValueError, "mask"),
        ],
    )


RECORDS = [
    recurrence(Kind.LSTM, 4, lstm_step, False),
    recurrence(Kind.GRU, 3, gru_step, True),
    recurrence(Kind.TANH, 1, lambda driven, own, _: (np.tanh(driven + own),), True),
    recurrence(Kind.RELU, 1, lambda driven, own, _: (np.maximum(driven + own, 0),), False),
]
