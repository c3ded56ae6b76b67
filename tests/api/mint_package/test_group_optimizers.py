import numpy as np
import pytest

import sorus as ms
from sorus import Parameter, Tensor, mint, nn
from sorus.experimental import optim
from sorus.experimental.optim import lr_scheduler

GRADIENTS = np.random.default_rng(0).normal(size=(8, 3))


def adam(epsilon_is_corrected, decoupled, amsgrad=False):
    def step(w, g, t, s):
        g = g if decoupled else g + 0.2 * w
        s["m"], s["v"] = 0.8 * s["m"] + 0.2 * g, 0.7 * s["v"] + 0.3 * g * g
        s["u"] = np.maximum(s["u"] * amsgrad, s["v"])
        eps = 0.1 if epsilon_is_corrected else 0.1 / np.sqrt(1 - 0.7**t)
        move = s["m"] / (1 - 0.8**t) / (np.sqrt(s["u"] / (1 - 0.7**t)) + eps)
        return w - 0.1 * (move + decoupled * 0.2 * w)

    return step


def sgd(w, g, t, s):
    g = 0.2 * w - g
    s["m"] = g if t == 1 else 0.9 * s["m"] + 0.7 * g
    return w - 0.1 * s["m"]


def adadelta(w, g, t, s):
    s["v"] = 0.7 * s["v"] + 0.3 * g * g
    move = g * np.sqrt((s["u"] + 0.1) / (s["v"] + 0.1))
    s["u"] = 0.7 * s["u"] + 0.3 * move**2
    return w - 0.1 * move


def adagrad(w, g, t, s):
    s["v"] += (g + 0.2 * w) ** 2
    return w - 0.1 / (1 + 0.5 * (t - 1)) * (g + 0.2 * w) / (np.sqrt(s["v"] + 2) + 0.1)


def adamax(w, g, t, s):
    s["m"], s["u"] = 0.8 * s["m"] + 0.2 * g, np.maximum(0.7 * s["u"], abs(g) + 0.1)
    return w - 0.1 / (1 - 0.8**t) * s["m"] / s["u"]


def nadam(w, g, t, s):
    s["m"], s["v"] = 0.8 * s["m"] + 0.2 * g, 0.7 * s["v"] + 0.3 * g * g
    mu = 0.8 * (1 - 0.5 * 0.96 ** (np.arange(1, t + 2) * 0.5))
    mean = mu[-1] * s["m"] / (1 - mu.prod()) + (1 - mu[-2]) * g / (1 - mu[:-1].prod())
    return w - 0.1 * mean / (np.sqrt(s["v"] / (1 - 0.7**t)) + 0.1)


def radam(w, g, t, s):
    s["m"], s["v"] = 0.8 * s["m"] + 0.2 * g, 0.9 * s["v"] + 0.1 * g * g
    rho, move = 19 - 2 * t * 0.9**t / (1 - 0.9**t), s["m"] / (1 - 0.8**t)
    if rho > 5:
        move *= np.sqrt((rho - 4) * (rho - 2) * 19 / (15 * 17 * rho) * (1 - 0.9**t))
        move /= np.sqrt(s["v"]) + 0.1
    return w - 0.1 * move


def rmsprop(w, g, t, s):
    s["m"], s["v"] = 0.7 * s["m"] + 0.3 * g, 0.7 * s["v"] + 0.3 * g * g
    s["u"] = 0.5 * s["u"] + g / (np.sqrt(s["v"] - s["m"] ** 2) + 0.1)
    return w - 0.1 * s["u"]


def rprop(w, g, t, s):
    turn = np.sign(g * s["m"]).astype(int)
    s["u"] = np.clip((s["u"] if t > 1 else 0.1) * np.array([1, 1.5, 0.3])[turn], 0.02, 0.2)
    s["m"] = g * (turn >= 0)
    return w - np.sign(s["m"]) * s["u"]


def asgd(w, g, t, s):
    return w - 0.1 / (1 + 0.03 * (t - 1)) ** 0.6 * (0.3 * w + g)


BETAS = (0.8, 0.7), 0.1
RULES = [
    (lambda p: optim.SGD(p, 0.1, 0.9, 0.3, 0.2, maximize=True), sgd),
    (lambda p: mint.optim.SGD(p, 0.1, 0.9, 0.3, 0.2, maximize=True), sgd),
    (lambda p: optim.Adam(p, 0.1, *BETAS, 0.2, True), adam(False, False, True)),
    (lambda p: optim.AdamW(p, 0.1, *BETAS, 0.2), adam(True, True)),
    (lambda p: mint.optim.Adam(p, 0.1, *BETAS, 0.2), adam(True, False)),
    (lambda p: mint.optim.FusedAdamW(p, 0.1, *BETAS, 0.2, True), adam(True, True, True)),
    (lambda p: optim.Adadelta(p, 0.1, 0.7, 0.1), adadelta),
    (lambda p: optim.Adagrad(p, 0.1, 0.5, 0.2, 2.0, 0.1), adagrad),
    (lambda p: optim.Adamax(p, 0.1, *BETAS), adamax),
    (lambda p: optim.NAdam(p, 0.1, *BETAS, momentum_decay=0.5), nadam),
    (lambda p: optim.RAdam(p, 0.1, (0.8, 0.9), 0.1), radam),
    (lambda p: optim.RMSprop(p, 0.1, 0.7, 0.1, 0, 0.5, True), rmsprop),
    (lambda p: optim.Rprop(p, 0.1, (0.3, 1.5), (0.02, 0.2)), rprop),
    (lambda p: optim.ASGD(p, 0.1, 0.3, 0.6), asgd),
]


@pytest.mark.parametrize("dtype", [ms.float32, ms.float64])
@pytest.mark.parametrize(("make", "rule"), RULES)
def test_rules_hold_in_an_added_group_and_across_a_restart(make, rule, dtype):
    def fresh():
        optimizer = make([Parameter(Tensor([1.0], dtype), "first")])
        optimizer.add_param_group({"params": Parameter(Tensor([1, -2, 3], dtype), "second")})
        return optimizer

    optimizer, w, state = fresh(), np.array([1.0, -2, 3]), dict.fromkeys("muv", 0)
    for t, g in enumerate(GRADIENTS, 1):
        if t == 4:
            saved, optimizer = optimizer.parameters_dict(), fresh()
            assert ms.load_param_into_net(optimizer, saved) == ([], [])
        optimizer((Tensor([5.0], dtype), Tensor(g, dtype)))
        w = rule(w, g, t, state)
        assert optimizer.parameters[1].tolist() == pytest.approx(w, abs=1e-5)


def descent(rate=1.0):
    return optim.SGD([Parameter([0.0], "w")], rate)


def cosine(share):
    return (1 + np.cos(np.pi * share)) / 2


SCHEDULES = {
    "StepLR(o, 3, 0.5)": lambda e: 0.5 ** (e // 3),
    "MultiStepLR(o, [5, 2, 2], 0.5)": lambda e: 0.5 ** (2 * (e >= 2) + (e >= 5)),
    "ExponentialLR(o, 0.8)": lambda e: 0.8**e,
    "ConstantLR(o, 0.0, 2)": lambda e: float(e >= 2),
    "LinearLR(o, 0.2, 0.6, 4)": lambda e: min(0.2 + e / 10, 0.6),
    "PolynomialLR(o, 4, 2.0)": lambda e: max(1 - e / 4, 0) ** 2,
    "CosineAnnealingLR(o, 3, 0.5)": lambda e: 0.5 + cosine(e / 3) / 2,
    "CosineAnnealingWarmRestarts(o, 2, 3)": lambda e: cosine(e / 2 if e < 2 else (e - 2) / 6),
    "LambdaLR(o, lambda e: 1 / (e + 2))": lambda e: 1 / (e + 2),
    "MultiplicativeLR(o, lambda e: e / (e + 1))": lambda e: 1 / (e + 1),
    "CyclicLR(o, 2, 4, 1, 2, 'triangular2')": lambda e: 2 + [0, 2, 1][e % 3] / 2 ** (e // 3),
    "SequentialLR(o, [ConstantLR(o, 0.1), ExponentialLR(o, 0.5)], [2])": (
        lambda e: 0.1 if e < 2 else 0.5 ** (e - 2)
    ),
}


@pytest.mark.parametrize("call", SCHEDULES)
def test_the_optimizer_follows_its_schedule(call):
    optimizer = descent()
    scheduler = eval(call, {**vars(lr_scheduler), "o": optimizer})
    expected, rates = [SCHEDULES[call](epoch) for epoch in range(8)], []
    for _ in expected:
        rates += scheduler.get_last_lr()
        optimizer((Tensor([-1.0]),))
        scheduler.step()
    assert [rate.item() for rate in rates] == pytest.approx(expected, abs=1e-6)
    assert optimizer.parameters[0].item() == pytest.approx(sum(expected), abs=1e-5)


def test_schedulers_combine_with_a_rate_set_by_hand_and_can_jump():
    optimizer = descent()
    halving, plateau = lr_scheduler.StepLR(optimizer, 1, 0.5), lr_scheduler.ReduceLROnPlateau
    watcher = plateau(optimizer, factor=0.1, patience=1, cooldown=1, min_lr=0.03)
    optimizer.param_groups[0]["lr"] = 4.0
    halving.step()
    rates = []
    for loss in (3, 2, 2, Tensor(2.5), 9, 9, float("nan")):
        watcher.step(loss)
        rates.append(watcher.get_last_lr()[0].item())
    assert rates == pytest.approx([2, 2, 2, 0.2, 0.2, 0.2, 0.03])
    halving.step(3)
    assert halving.get_last_lr() == [0.125]


def test_a_mint_network_trains_in_a_training_cell():
    ms.set_seed(0)
    net = nn.Sequential(mint.nn.Linear(2, 8), mint.nn.GELU(), mint.nn.Linear(8, 1))
    optimizer = mint.optim.AdamW(net.trainable_params(), 0.05)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, mint.nn.MSELoss()), optimizer)
    x = mint.randn(32, 2)
    losses = [step(x, x[:, :1] - x[:, 1:]).item() for _ in range(40)]
    assert losses[-1] < losses[0] / 20


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        ("optim.Adam([])", ValueError, "is empty"),
        ("optim.Adam([w], -1.0)", ValueError, "lr must be"),
        ("optim.Adam([{'params': [w], 'betas': (1, 0.9)}])", ValueError, "each of betas"),
        ("optim.Adam([{'params': [w]}, {'params': [w]}])", ValueError, "twice"),
        ("optim.SGD([w], 0.1, nesterov=True)", ValueError, "nesterov"),
        ("optim.Rprop([w], etas=(0.5, 0.9))", ValueError, "etas"),
        ("optim.RAdam([w])((w, w))", ValueError, "2 gradients for 1"),
        ("StepLR(nn.SGD([w]), 1)", TypeError, "experimental.optim"),
        ("StepLR(descent(), 1, last_epoch=3)", KeyError, "initial_lr"),
        ("LambdaLR(descent(), [abs, abs])", ValueError, "each of the 1 groups"),
    ],
)
def test_mistakes(call, kind, text):
    with pytest.raises(kind, match=text):
        eval(call, {**vars(lr_scheduler), **globals(), "w": Parameter([1.0], "w")})
