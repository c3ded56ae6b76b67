"""Optimizers against their formulas in NumPy, the lists of rates, and users' own optimizers."""

import numpy as np
import pytest
from layer_checks import assert_close, normal, tensor
from numpy.linalg import norm

from sorus import Parameter, nn, ops
from sorus.nn.optim.optimizer import opt_init_args_register

# Each takes the weight, the gradient, the step's number and a dict for its state.


def running(state, name, value, keep, start=0):
    state[name] = keep * state.get(name, start) + (1 - keep) * value
    return state[name]


def total(state, name, value, start=0):
    state[name] = state.get(name, start) + value
    return state[name]


def rmsprop(w, g, t, s):
    g = g / 2 + 0.1 * w
    spread = running(s, "squares", g * g, 0.9, 1) - running(s, "mean", g, 0.9) ** 2
    s["v"] = 0.5 * s.get("v", 0) + 0.1 * g / np.sqrt(spread + 1e-3)
    return w - s["v"]


def proximal(w, g, t, s):
    rate = 0.1 / np.sqrt(total(s, "squares", g * g, 0.1))
    w = w - rate * g
    return np.sign(w) * np.maximum(abs(w) - rate * 0.5, 0) / (1 + rate * 0.2)


def ftrl(w, g, t, s):
    n = total(s, "squares", g * g, 0.1)
    z = total(s, "linear", g - (np.sqrt(n) - np.sqrt(n - g * g)) / 0.1 * w)
    return np.where(abs(z) > 0.5, (np.sign(z) * 0.5 - z) / (np.sqrt(n) / 0.1 + 0.4), 0)


def adadelta(w, g, t, s):
    step = g * np.sqrt((s.get("steps", 0) + 0.01) / (running(s, "squares", g * g, 0.9) + 0.01))
    running(s, "steps", step**2, 0.9)
    return w - step


def adamax(w, g, t, s):
    s["peak"] = np.maximum(0.999 * s.get("peak", 0), abs(g))
    return w - 0.1 / (1 - 0.9**t) * running(s, "mean", g, 0.9) / s["peak"]


def rprop(w, g, t, s):
    turn = np.sign(g * s.get("last", 0))
    s["size"] = np.clip(
        s.get("size", 0.1) * np.choose(turn.astype(int) + 1, [0.5, 1, 1.2]), 0.04, 0.13
    )
    s["last"] = g * (turn >= 0)
    return w - np.sign(s["last"]) * s["size"]


def asgd(w, g, t, s):
    eta = 0.1 / (1 + 0.05 * (t - 1)) ** 0.75
    return w * (1 - 0.5 * eta) - eta * g


def lamb(w, g, t, s):
    mean = running(s, "mean", g, 0.9) / (1 - 0.9**t)
    move = mean / np.sqrt(running(s, "squares", g * g, 0.99) / (1 - 0.99**t)) + 0.2 * w
    return w - 0.1 * norm(w) / norm(move) * move


def lars(w, g, t, s):
    g = g / 2
    s["v"] = 0.9 * s.get("v", 0) + 0.5 * norm(w) / (norm(g) + 0.2 * norm(w)) * (g + 0.2 * w)
    return w - 0.1 * t * s["v"]


def adafactor(w, g, t, s):
    squares = running(s, "squares", g * g, 1 - t**-0.8)
    move = g / np.sqrt(np.outer(squares.sum(1), squares.sum(0)) / squares.sum())
    move = move / max(np.sqrt((move**2).mean()), 1) * 0.01 * np.sqrt((w**2).mean())
    return w - running(s, "mean", move, 0.9)


RISING = [0.1 * t for t in range(1, 7)]
OPTIMIZERS = [
    (lambda p: nn.RMSProp(p, 0.1, 0.9, 0.5, 1e-3, False, True, 2.0, 0.1), rmsprop),
    (
        lambda p: nn.Adagrad(p, 1.0, 0.1),
        lambda w, g, t, s: w - 0.1 * g / total(s, 0, g * g, 1) ** 0.5,
    ),
    (lambda p: nn.Adagrad(p, 4.0, 0.1, update_slots=False), lambda w, g, t, s: w - 0.05 * g),
    (lambda p: nn.ProximalAdagrad(p, 0.1, 0.1, 0.5, 0.2), proximal),
    (lambda p: nn.FTRL(p, 0.1, 0.1, l1=0.5, l2=0.2), ftrl),
    (lambda p: nn.Adadelta(p, epsilon=0.01), adadelta),
    (lambda p: nn.AdaMax(p, 0.1), adamax),
    (lambda p: nn.Rprop(p, step_sizes=(0.04, 0.13)), rprop),
    (lambda p: nn.ASGD(p, lambd=0.5), asgd),
    (lambda p: nn.Lamb(p, 0.1, 0.9, 0.99, 1e-12, 0.2), lamb),
    (lambda p: nn.LARS(nn.Momentum(p, RISING, 0.9, 0.2, 2.0), 0.0, 0.5), lars),
    (nn.AdaFactor, adafactor),
]


@pytest.mark.parametrize(("make", "reference"), OPTIMIZERS)
def test_steps_follow_the_formula(make, reference):
    expected, state = normal(3, 4), {}
    weight = Parameter(tensor(expected), "w")
    optimizer = make([weight])
    for step in range(1, 7):
        gradient = normal(3, 4, seed=step)
        optimizer((tensor(gradient),))
        expected = reference(expected, gradient, step, state)
        assert_close(weight, expected)
    assert optimizer.global_step.item() == 6


@pytest.mark.parametrize("make", [make for make, _ in OPTIMIZERS[:-1]] + [nn.LazyAdam])
def test_zero_gradients_of_any_shape_and_precision_stay_finite(make):
    values = [np.float16(0), np.ones(2, np.float16), np.ones((0, 2)), np.ones(2)]
    weights = [Parameter(np.asarray(value), f"w{i}") for i, value in enumerate(values)]
    make(weights)(tuple(ops.zeros_like(weight) for weight in weights))
    for weight, value in zip(weights, values, strict=True):
        assert weight.asnumpy().dtype == value.dtype
        assert np.isfinite(weight.asnumpy()).all()


@pytest.mark.parametrize("make", [nn.SGD, lambda groups, rate: nn.ASGD(groups, rate, 0.0)])
@pytest.mark.parametrize("columns", [16, 3])
def test_centralization_follows_the_decay(make, columns):
    start, gradient = normal(2, columns), normal(2, columns, seed=1)
    weight = Parameter(tensor(start), "w")
    groups = [{"params": [weight], "weight_decay": 0.5, "grad_centralization": True}]
    make(groups, 1.0)((tensor(gradient),))
    step = gradient + 0.5 * start
    assert_close(weight, start - step + (columns == 16) * step.mean(1, keepdims=True))


@pytest.mark.parametrize("counts_itself", [False, True])
def test_a_subclass_follows_its_schedule_whoever_counts(counts_itself):
    class Plain(nn.Optimizer):
        @opt_init_args_register
        def __init__(self, params, learning_rate, loss_scale=1.0):
            super().__init__(learning_rate, params, loss_scale=loss_scale)

        def construct(self, gradients):
            rate = self.get_lr()
            if counts_itself:
                self.assignadd(self.global_step, self.global_step_increase_tensor)
            return self.hyper_map(
                lambda w, g: ops.assign(w, w - rate * g), self.parameters, gradients
            )

    weight = Parameter(0.0, "w")
    optimizer = Plain([weight], [1.0, 10.0, 100.0])
    for _ in range(3):
        optimizer.get_lr()  # as a program that logs it
        optimizer((tensor(1),))
    assert weight.item() == -111
    assert optimizer.init_args == {"loss_scale": 1.0}


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        (nn.piecewise_constant_lr([2, 3], [0.1, 0.2]), [0.1, 0.1, 0.2]),
        (nn.exponential_decay_lr(1.0, 0.25, 5, 2, 2), [1, 1, 0.5, 0.5, 0.25]),
        (nn.inverse_decay_lr(1.0, 1.0, 5, 1, 2, True), [1, 1, 1 / 2, 1 / 2, 1 / 3]),
        (nn.natural_exp_decay_lr(1.0, 0.5, 3, 1, 2, True), np.exp([0, 0, -1])),
        (nn.cosine_decay_lr(1.0, 3.0, 4, 1, 2), [3, 2, 1, 1]),
        (nn.polynomial_decay_lr(5.0, 1.0, 4, 1, 2, 2.0), [5, 2, 1, 1]),
        (nn.polynomial_decay_lr(5.0, 1.0, 5, 1, 2, 1.0, True), [5, 3, 1, 2, 1]),
        (nn.warmup_lr(1.0, 4, 1, 2), [0, 0.5, 1, 1]),
    ],
)
def test_lists_of_rates(rates, expected):
    np.testing.assert_allclose(rates, expected)


W = [Parameter([1.0, 2.0], "w")]


@pytest.mark.parametrize(
    ("mistake", "kind", "text"),
    [
        (lambda: nn.RMSProp(W)((tensor([1]),)), ValueError, r"gradient of 'w'.*\(2,\)"),
        (lambda: nn.RMSProp(W)(()), ValueError, "0 gradients"),
        (lambda: nn.Rprop(W, etas=(1.2, 0.5)), ValueError, "etas"),
        (lambda: nn.FTRL(W, lr_power=0.5), ValueError, "lr_power"),
        (lambda: nn.AdaFactor(W, 0.1), ValueError, "relative_step=False"),
        (lambda: nn.LARS(W), TypeError, "optimizer"),
        (lambda: nn.piecewise_constant_lr([3, 2], [0.1, 0.2]), ValueError, "rising"),
        (lambda: nn.warmup_lr(0.1, 2.5, 1, 1), TypeError, "total_step"),
    ],
)
def test_mistakes(mistake, kind, text):
    with pytest.raises(kind, match=text):
        mistake()
