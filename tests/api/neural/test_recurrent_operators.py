import numpy as np
import pytest
from neural_checks import assert_matches, normal
from scipy.special import expit

import sorus as ms
from sorus import Tensor, ops

X, H = normal(5, 2, 3), normal(2, 4)
LSTM = X, normal(7, 16), normal(16), H[None], normal(1, 2, 4)


def test_lstm():
    def reference(x, w, b, h, c):
        h, c, steps = h[0], c[0], []
        for step in x:
            i, j, f, o = np.split(np.hstack([step, h]) @ w + b, 4, 1)
            gates = expit(i), np.tanh(j), expit(f + 0.5), expit(o)
            c = gates[2] * c + gates[0] * gates[1]
            h = gates[3] * np.tanh(c)
            steps.append([h, h, c, *gates, np.tanh(c)])
        return np.array(steps)

    lstm = ops.DynamicRNN(forget_bias=0.5)
    assert_matches(lambda x, w, b, h, c: ops.stack(lstm(x, w, b, None, h, c), 1), reference, *LSTM)


@pytest.mark.parametrize("order", ["rzh", "zrh"])
def test_gru(order):
    def reference(x, w, u, b, h):
        steps = []
        for step in x:
            given, own = step @ w, h @ u + b
            gates = dict(zip(order, np.split(expit(given + own), 3, 1), strict=True))
            new = np.tanh(given[:, 8:] + gates["r"] * own[:, 8:])
            h = (1 - gates["z"]) * new + gates["z"] * h
            steps.append([h, h, gates["z"], gates["r"], new, own[:, 8:]])
        return np.array(steps)

    def gru(x, w, u, b, h):
        return ops.stack(ops.DynamicGRUV2(gate_order=order)(x, w, u, None, b, None, h), 1)

    assert_matches(gru, reference, X, normal(3, 12), normal(4, 12), normal(12), H)


def test_halves_stay_halves_and_other_cells_are_refused():
    x, w, b, h, c = (Tensor(array, ms.float16) for array in LSTM)
    assert ops.DynamicRNN()(x, w, b, None, h, c)[0].dtype is ms.float16
    with pytest.raises(ValueError, match="use_peephole must be False"):
        ops.DynamicRNN(use_peephole=True)(x, w, b, None, h, c)
