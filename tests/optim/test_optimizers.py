import copy
import pickle

import numpy as np
import pytest

import sorus
from sorus import Parameter, Tensor, nn

SHAPES = {"fc.weight": (5, 7), "fc.bias": (5,), "bn.gamma": (3,), "scale": ()}
STEPS = 20


def make_parameters(dtype=np.float32):
    random = np.random.default_rng(0)
    return [
        Parameter(Tensor(np.asarray(random.normal(size=shape), dtype)), name)
        for name, shape in SHAPES.items()
    ]


def gradients_at(step, dtype=np.float32):
    random = np.random.default_rng(step + 1)
    return tuple(Tensor(np.asarray(random.normal(size=s), dtype)) for s in SHAPES.values())


def train(optimizer, steps=range(STEPS), dtype=np.float32):
    for step in steps:
        optimizer(gradients_at(step, dtype))
    return [parameter.asnumpy().copy() for parameter in optimizer.parameters]


def sgd(momentum=0.0, dampening=0.0, nesterov=False):
    def move(state, t, w, g, decay):
        g = g + decay * w
        state["v"] = g if t == 1 else momentum * state["v"] + (1 - dampening) * g
        return g + momentum * state["v"] if nesterov else state["v"]

    return move


def adam(beta1=0.9, beta2=0.999, eps=1e-8, nesterov=False, amsgrad=False, decoupled=False):
    def move(state, t, w, g, decay):
        g = g if decoupled else g + decay * w
        m = state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * g
        v = state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * g * g
        if amsgrad:
            v = state["top"] = np.maximum(state.get("top", 0), v)
        if nesterov:
            m = beta1 * m + (1 - beta1) * g
        if decoupled:
            return m / (np.sqrt(v) + eps) + decay * w
        return np.sqrt(1 - beta2**t) / (1 - beta1**t) * m / (np.sqrt(v) + eps)

    return move


def reference(move, rate, decay=0.0, loss_scale=1.0):
    """In float64. `rate` and `decay` are numbers, or functions of the name and the step."""
    rate_of = rate if callable(rate) else lambda name, step: rate
    decay_of = decay if callable(decay) else lambda name, step: 0 if "gamma" in name else decay
    results = []
    for i, parameter in enumerate(make_parameters()):
        w, state = parameter.asnumpy().astype(np.float64), {}
        for step in range(STEPS):
            g = gradients_at(step)[i].asnumpy().astype(np.float64) / loss_scale
            direction = move(state, step + 1, w, g, decay_of(parameter.name, step))
            w = w - rate_of(parameter.name, step) * direction
        results.append(w)
    return results


def assert_all_close(actual, expected, tolerance=2e-5):
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance, rtol=tolerance)


CASES = {
    "sgd": (nn.SGD, (sgd(), 0.1)),
    "sgd-dampened": (lambda p: nn.SGD(p, 0.05, 0.9, 0.3, 0.1), (sgd(0.9, 0.3), 0.05, 0.1)),
    "sgd-nesterov": (
        lambda p: nn.SGD(p, 0.05, 0.8, nesterov=True, weight_decay=0.1, loss_scale=4),
        (sgd(0.8, nesterov=True), 0.05, 0.1, 4),
    ),
    "momentum": (lambda p: nn.Momentum(p, 0.05, 0.9, 0.1, 8), (sgd(0.9), 0.05, 0.1, 8)),
    "momentum-nesterov": (
        lambda p: nn.Momentum(p, 0.05, 0.9, use_nesterov=True),
        (sgd(0.9, nesterov=True), 0.05),
    ),
    "adam": (nn.Adam, (adam(), 1e-3)),
    "adam-decayed": (
        lambda p: nn.Adam(p, 0.01, 0.0, 0.9, 0.01, weight_decay=0.1, loss_scale=2),
        (adam(0.0, 0.9, 0.01), 0.01, 0.1, 2),
    ),
    "adam-nesterov": (lambda p: nn.Adam(p, 0.01, use_nesterov=True), (adam(nesterov=True), 0.01)),
    "amsgrad": (
        lambda p: nn.Adam(p, 0.01, beta2=0.5, use_amsgrad=True),
        (adam(beta2=0.5, amsgrad=True), 0.01),
    ),
    "adamw": (
        lambda p: nn.AdamWeightDecay(p, 0.01, weight_decay=0.1),
        (adam(eps=1e-6, decoupled=True), 0.01, 0.1),
    ),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES)
def test_updates_match_the_formulas(case, dtype):
    make, rule = CASES[case]
    optimizer = make(make_parameters(dtype))
    assert_all_close(train(optimizer, dtype=dtype), reference(*rule))
    assert optimizer.global_step.asnumpy().tolist() == [STEPS]


@pytest.mark.parametrize("case", CASES)
def test_saved_state_resumes_exactly(case):
    make, _ = CASES[case]
    first, second = make(make_parameters()), make(make_parameters())
    train(first, range(5))
    second.load_state_dict(first.state_dict())
    resumed = [second, copy.deepcopy(first), pickle.loads(pickle.dumps(first))]
    expected = train(first, range(5, 10))
    for optimizer in resumed:
        assert_all_close(train(optimizer, range(5, 10)), expected, 0)


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (nn.SGD, "momentum accum.w stat.w"),
        (lambda p: nn.Momentum(p, 0.1, 0.9), "momentum moments.w"),
        (nn.Adam, "beta1_power beta2_power moment1.w moment2.w"),
        (nn.AdamWeightDecay, "adam_m.w adam_v.w"),
    ],
)
def test_state_names(make, names):
    optimizer = make([Parameter([1.0], "w")])
    assert " ".join(optimizer.parameters_dict()) == f"global_step learning_rate w {names}"


RATES = [0.1 / (1 + step) for step in range(STEPS)]


class Harmonic(nn.LearningRateSchedule):
    def construct(self, global_step):
        return 0.1 / (1 + global_step)


@pytest.mark.parametrize("form", [list, iter, np.array, Tensor, lambda _: Harmonic()])
def test_a_rate_for_each_step(form):
    actual = train(nn.SGD(make_parameters(), form(RATES)))
    assert_all_close(actual, reference(sgd(), lambda name, step: RATES[step]))


@pytest.mark.parametrize("own_rate", [0.3, [0.3] * STEPS])
def test_groups_have_their_own_rate_and_decay(own_rate):
    weight, bias, gamma, scale = parameters = make_parameters()
    groups = [
        {"params": [gamma, weight], "lr": own_rate, "weight_decay": 0.2},
        {"params": iter([scale, bias])},
        {"order_params": parameters},
    ]
    optimizer = nn.SGD(groups, 0.05, weight_decay=0.01)
    first = (gamma.name, weight.name)
    expected = reference(
        sgd(),
        lambda name, step: 0.3 if name in first else 0.05,
        lambda name, step: 0.2 if name in first else 0.01,
    )
    assert [float(rate) for rate in optimizer.get_lr()] == pytest.approx([0.3, 0.05, 0.3, 0.05])
    assert optimizer.get_lr_parameter(gamma) is optimizer.get_lr_parameter([weight])[0]
    assert "learning_rate_group_0" in optimizer.parameters_dict()
    assert_all_close(train(optimizer), expected)


def test_weight_decay_follows_a_schedule():
    optimizer = nn.SGD(make_parameters(), weight_decay=Harmonic(), loss_scale=2)
    expected = reference(sgd(), 0.1, lambda name, step: 0 if "gamma" in name else RATES[step], 2)
    assert_all_close(train(optimizer), expected)


@pytest.mark.parametrize("kind", [Tensor, Parameter])
def test_the_rate_can_be_changed_between_steps(kind):
    weight = Parameter([1.0], "w")
    optimizer = nn.SGD([weight], 0.1)
    optimizer.learning_rate = kind(0.5)
    optimizer((Tensor([1.0]),))
    assert weight.asnumpy().tolist() == [0.5]


def test_a_users_optimizer_builds_on_the_base():
    class Descent(nn.Optimizer):
        def construct(self, gradients):
            gradients = self.scale_grad(self.decay_weight(gradients))
            rate = self.get_lr()
            for parameter, gradient in zip(self.parameters, gradients, strict=True):
                parameter.set_data(parameter - rate * gradient)
            self.assignadd(self.global_step, self.global_step_increase_tensor)

    actual = train(Descent(RATES, make_parameters(), 0.1, 4.0))
    assert_all_close(actual, reference(sgd(), lambda name, step: RATES[step], 0.1, 4))


def test_training_reaches_the_minimum():
    weight = Parameter([0.0, 0.0], "w")
    optimizer = nn.Momentum([weight], 0.1, 0.5)
    gradients = sorus.grad(lambda y: ((weight - y) ** 2).sum(), None, optimizer.parameters)
    for _ in range(50):
        optimizer(gradients(Tensor([1.0, -2.0])))
    np.testing.assert_allclose(weight.asnumpy(), [1, -2], atol=1e-5)


@pytest.mark.parametrize(
    ("mistake", "kind", "text"),
    [
        (lambda p: nn.SGD([]), ValueError, "empty"),
        (lambda p: nn.SGD(p[0]), TypeError, "must be a list"),
        (lambda p: nn.SGD(nn.Cell().trainable_params), TypeError, r"trainable_params\(\)"),
        (lambda p: nn.SGD([Tensor(1.0)]), TypeError, "not a Parameter"),
        (lambda p: nn.SGD(p + p), ValueError, "'fc.weight' twice"),
        (lambda p: nn.SGD(p + make_parameters()), ValueError, "both named 'fc.weight'"),
        (lambda p: nn.SGD([{"params": p}, {"params": p}]), RuntimeError, "twice"),
        (lambda p: nn.SGD([{"params": p, "rate": 1}]), KeyError, "unknown key"),
        (lambda p: nn.SGD([{"lr": 1}]), ValueError, "no 'params'"),
        (lambda p: nn.SGD([{"params": p}, {"order_params": p[1:]}]), ValueError, "fc.weight"),
        (
            lambda p: nn.SGD([{"params": p, "grad_centralization": "yes"}]),
            TypeError,
            "grad_centralization",
        ),
        (lambda p: nn.SGD(p, -0.1), ValueError, "learning_rate .* is -0.1"),
        (lambda p: nn.SGD(p, float("nan")), ValueError, "learning_rate .* is nan"),
        (lambda p: nn.SGD(p, "1e-3"), TypeError, "must be a number"),
        (lambda p: nn.SGD(p, [[0.1]]), ValueError, r"\(1, 1\)"),
        (lambda p: nn.SGD(p, nesterov=True), ValueError, "momentum above 0"),
        (lambda p: nn.SGD(p, loss_scale=0), ValueError, "loss_scale .* is 0"),
        (lambda p: nn.Adam(p, beta1=1.0), ValueError, "below 1"),
        (lambda p: nn.Adam(p, lr=0.1), KeyError, "learning_rate"),
        (lambda p: nn.Adam(p).step(), AttributeError, r"optimizer\(grads\)"),
        (lambda p: nn.Adam(p)(gradients_at(0)[1:]), ValueError, "4 parameters, but got 3"),
        (lambda p: nn.Adam(p)(Tensor(1.0)), TypeError, "tuple of tensors"),
        (lambda p: nn.Adam(p)(gradients_at(0)[::-1]), ValueError, r"\(5, 7\)"),
        (lambda p: train(nn.SGD(p, [0.1, 0.1])), RuntimeError, "step 3.*only 2"),
    ],
)
def test_mistakes_are_explained(mistake, kind, text):
    with pytest.raises(kind, match=text) as caught:
        mistake(make_parameters())
    assert "Fix:" in str(caught.value)


def test_a_refused_step_changes_nothing():
    optimizer = nn.Adam(make_parameters())
    before = [parameter.asnumpy().copy() for parameter in optimizer.get_parameters()]
    with pytest.raises(ValueError):
        optimizer((*gradients_at(0)[:3], Tensor([1.0, 2.0])))
    assert_all_close([parameter.asnumpy() for parameter in optimizer.get_parameters()], before, 0)
