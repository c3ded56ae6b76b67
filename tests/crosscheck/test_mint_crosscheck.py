"""mint against PyTorch, whose rules it follows, and experimental.optim against MindSpore."""

# ruff: noqa: E501

import pickle
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.crosscheck

START = f"""
import pickle, sys, warnings
import numpy as np
sys.path.insert(0, {str(Path(__file__).parents[1] / "api" / "mint_package")!r})
from mint_calls import *
warnings.simplefilter("ignore")
results = {{}}
def note(key, compute):
    try:
        results[key] = [np.array(host(leaf)) for leaf in leaves(compute())]
    except Exception as failure:
        results[key] = repr(failure)
"""
END = """
pickle.dump({k: v if isinstance(v, str) else [(a.dtype.name, a.shape, a.tolist()) for a in v]
             for k, v in results.items()}, open("results", "wb"))
"""
PYTORCH = """
import torch as M, torch.nn as N, torch.nn.functional as F, torch.optim as optim
M64, tensor = M.float64, M.tensor
host = lambda x: x.detach().numpy() if M.is_tensor(x) else x
def gradients(function, inputs, parameters=()):
    inputs = [x.requires_grad_() for x in inputs]
    total, wanted = function(*inputs), [*inputs, *parameters]
    if not total.requires_grad:
        return [x * 0 for x in map(M.nan_to_num, wanted)]
    return M.autograd.grad(total, wanted, materialize_grads=True)
trained = lambda layer: [p for p in layer.parameters() if p.requires_grad]
set_train, parameter = N.Module.train, lambda x, name: N.Parameter(tensor(x))
def update(optimizer, parameters, gradients):
    for p, g in zip(parameters, gradients):
        p.grad = g
    optimizer.step()
"""
MINDSPORE = """
import mindspore as ms
from mindspore import mint as M, Tensor as tensor
from mindspore.experimental import optim
N, F, M64 = M.nn, M.nn.functional, ms.float64
host = lambda x: x.asnumpy() if isinstance(x, tensor) else x
def gradients(function, inputs, parameters=()):
    return ms.grad(function, tuple(range(len(inputs))) or None, parameters or None)(*inputs)
trained, set_train = N.Cell.trainable_params, N.Cell.set_train
parameter = lambda x, name: ms.Parameter(tensor(x), name)
update = lambda optimizer, parameters, gradients: optimizer(tuple(gradients))
"""

FUNCTIONS = """
def total(result):
    floats = [y for y in leaves(result) if hasattr(y, "dtype") and y.is_floating_point()]
    return sum((y * tensor(weights(y.shape))).sum() for y in floats) + tensor(0.0)

for dtype in ("float32", "float64"):
    given = arrays(dtype)
    for call in CALLS:
        names = variables(call, given)
        def run(*inputs):
            return eval(call, globals() | {k: tensor(v) for k, v in given.items()} | dict(zip(names, inputs)))
        note((call, dtype), run)
        if names:
            note((call, dtype, "gradient"), lambda: gradients(lambda *xs: total(run(*xs)), [tensor(given[k]) for k in names]))

def exercise(layer, x):
    state = layer.state_dict()
    layer.load_state_dict({k: tensor((weights(v.shape) + 2).astype(host(v).dtype)) for k, v in state.items()})
    set_train(layer, True)
    first = layer(tensor(x))
    if x.dtype.kind == "f":
        slopes = gradients(lambda x: total(layer(x)), [tensor(x * 2)], trained(layer))
    else:
        slopes = gradients(lambda: total(layer(tensor(x))), [], trained(layer))
    set_train(layer, False)
    return first, slopes, layer(tensor(x)), [layer.state_dict()[k] for k in sorted(state)], "/".join(sorted(state))

for row in LAYERS:
    layer, _, name = row.rpartition(" ")
    note(row, lambda: exercise(eval("N." + layer), arrays("float32")[name]))
"""

TRAINING = """
def optimizer_of(call, scope):
    a, b = parameter(weights((2, 3)).astype("f"), "a"), parameter(weights(2).astype("f"), "b")
    return eval(call, vars(scope) | {"P": [{"params": [a]}, {"params": [b], "lr": 0.03}]}), [a, b]

def descend(call, scope):
    optimizer, parameters = optimizer_of(call, scope)
    scheduler, random = optim.lr_scheduler.StepLR(optimizer, 3, 0.5), np.random.default_rng(1)
    for _ in range(9):
        update(optimizer, parameters, [tensor(random.normal(size=p.shape).astype("f")) for p in parameters])
        scheduler.step()
    return parameters

def follow(call):
    o, _ = optimizer_of("SGD(P, 0.1)", optim)
    scheduler, rates = eval(call, vars(optim.lr_scheduler) | {"o": o}), []
    for epoch in range(14):
        rates.append([float(group["lr"]) for group in o.param_groups])
        scheduler.step(*[[3, 2, 2, 2.5, 1.9, 4, 4][epoch % 7]] * ("Plateau" in call))
    return np.array(rates, "f")

for call in listed(OPTIMIZERS):
    note(call, lambda: descend(call, SCOPE))
for call in listed(SCHEDULERS):
    note(call, lambda: follow(call))
"""
COMMON_OPTIMIZERS = """
SGD(P, 0.1); SGD(P, 0.1, 0.9, 0.2, 0.1); SGD(P, 0.1, 0.8, nesterov=True, maximize=True); SGD(P, 0.1, 0, 0.5)
Adam(P); Adam(P, 0.1, (0.8, 0.7), 0.1, 0.2, maximize=True)
AdamW(P); AdamW(P, 0.1, (0.8, 0.5), 0.1, 0.2, True, maximize=True)
"""
OTHER_OPTIMIZERS = """
Adadelta(P); Adadelta(P, 0.5, 0.7, 0.1, 0.2, maximize=True); Adagrad(P); Adagrad(P, 0.1, 0.2, 0.1, 0.5, 0.1, maximize=True)
Adamax(P); Adamax(P, 0.1, (0.8, 0.7), 0.1, 0.2, maximize=True); NAdam(P); NAdam(P, 0.1, (0.8, 0.7), 0.1, 0.2, 0.5)
RAdam(P); RAdam(P, 0.1, (0.8, 0.9), 0.1, 0.2); RMSprop(P); RMSprop(P, 0.1, 0.8, 0.1, 0.2, 0.5, True, maximize=True)
Rprop(P); Rprop(P, 0.1, (0.3, 1.5), (0.02, 0.2), maximize=True); ASGD(P); ASGD(P, 0.1, 0.3, 0.6, 2.0, 0.1, maximize=True)
"""
SCHEDULERS = """
StepLR(o, 3); MultiStepLR(o, [2, 2, 7], 0.5); ExponentialLR(o, 0.8); ConstantLR(o); LinearLR(o); LinearLR(o, 1.0, 0.0, 9)
PolynomialLR(o, 9, 2.0); CosineAnnealingLR(o, 4, 0.01); CosineAnnealingWarmRestarts(o, 3); CosineAnnealingWarmRestarts(o, 2, 2, 0.01)
LambdaLR(o, [lambda e: 0.9**e, lambda e: e // 3]); MultiplicativeLR(o, lambda e: 0.9); CyclicLR(o, 0.01, [0.1, 0.2], 2, 3)
CyclicLR(o, 0.01, 0.1, 2, mode='triangular2'); CyclicLR(o, 0.01, 0.1, 2, mode='exp_range', gamma=0.9); CyclicLR(o, 0.01, 0.1, 2, scale_fn=lambda n: 1 / n)
SequentialLR(o, [LinearLR(o, total_iters=3), CosineAnnealingLR(o, 5), StepLR(o, 2)], [3, 9])
ReduceLROnPlateau(o, patience=1, cooldown=1, min_lr=0.002); ReduceLROnPlateau(o, 'max', 0.5, 0, 0.6, 'abs')
"""


@pytest.fixture
def results(tmp_path):
    def of(run, framework, program):
        run(START + framework + program + END)
        return pickle.loads((tmp_path / "results").read_bytes())

    return of


def difference(ours, theirs):
    if isinstance(ours, str) or isinstance(theirs, str):
        return f"{str(ours)[:300]}, against {str(theirs)[:300]}"
    if [a[:2] for a in ours] != [b[:2] for b in theirs]:
        return f"{[a[:2] for a in ours]}, against {[b[:2] for b in theirs]}"
    for (dtype, _, a), (_, _, b) in zip(ours, theirs, strict=True):
        tolerance = {"float32": 1e-4, "float64": 1e-6}.get(dtype)
        if not (np.allclose(a, b, tolerance, tolerance / 5, True) if tolerance else a == b):
            return f"{str(a)[:300]}, against {str(b)[:300]}"
    return None


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    found = [f"{key}: {text}" for key in ours if (text := difference(ours[key], theirs[key]))]
    assert not found, "\n".join(found)


def training(scope, optimizers, schedulers=""):
    return f"SCOPE, OPTIMIZERS, SCHEDULERS = {scope}, {optimizers!r}, {schedulers!r}\n{TRAINING}"


def test_values_and_gradients_are_pytorchs(results, in_sorus, in_pytorch):
    assert_same(results(in_sorus, MINDSPORE, FUNCTIONS), results(in_pytorch, PYTORCH, FUNCTIONS))


def test_mints_optimizers_and_the_schedulers_are_pytorchs(results, in_sorus, in_pytorch):
    optimizers = COMMON_OPTIMIZERS + "Adam(P, 0.1, (0.8, 0.5), 0.1, amsgrad=True)"
    assert_same(
        results(in_sorus, MINDSPORE, training("M.optim", optimizers, SCHEDULERS)),
        results(in_pytorch, PYTORCH, training("optim", optimizers, SCHEDULERS)),
    )


def test_experimental_optimizers_and_schedulers_are_mindspores(results, in_sorus, in_mindspore):
    program = training("optim", COMMON_OPTIMIZERS + OTHER_OPTIMIZERS, SCHEDULERS)
    assert_same(results(in_sorus, MINDSPORE, program), results(in_mindspore, MINDSPORE, program))
