"""Transforms give MindSpore's values in MindSpore's structures, and steps its number of passes."""

import json

import pytest

pytestmark = pytest.mark.crosscheck

# MindSpore compiles from source, so the program runs from a file.
PROGRAM = """
import itertools, json
import numpy as np
import mindspore as ms
from mindspore import Parameter, ParameterTuple, Tensor, nn, ops

rng = np.random.default_rng(0)
def normal(*shape): return Tensor(rng.normal(size=shape).astype(np.float32))
def plain(value):
    if isinstance(value, Tensor):
        return {"shape": list(value.shape), "values": value.asnumpy().ravel().tolist()}
    return [plain(item) for item in value]

a, b, s = normal(2, 3), normal(3), normal(2, 3)
w = Parameter(normal(3), name="w")
weights = ParameterTuple([w])
def one(x, y): return ops.tanh(x * y) * w
def two(x, y): return ops.sin(x * y), (x * x).sum()

found = {}
for flags in itertools.product([False, True], repeat=3):
    found[f"GradOperation{flags}"] = ops.GradOperation(*flags)(one, weights)(a, b, *[s] * flags[2])
for name, positions, aux in itertools.product(["jacrev", "jacfwd"], [1, (0, 1)], [False, True]):
    found[f"{name} {positions} {aux}"] = getattr(ms, name)(two, positions, aux)(a, b)
found["sens"] = ms.value_and_grad(two, 1, has_aux=True, sens_param=True)(a, b, s)
found["vjp"] = ms.vjp(one, a, b, weights=weights)[1](s)
found["jvp"] = ms.jvp(two, (a, b), (s, b), has_aux=True)
found["Vjp"], found["Jvp"] = nn.Vjp(one)(a, b, s), nn.Jvp(one)(a, b, (s, b))
found["vmap"] = ms.vmap(two, (1, 0), (1, 0))(a, b)
found["vmap of grad"] = ms.vmap(ms.grad(two, (0, 1)), (0, None))(a, b)
found["global norm"] = ops.clip_by_global_norm([a, b], 0.7)
found["norm"] = ops.clip_by_norm([a.abs(), b.abs()], 0.7, 3.0)

class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        weight = Tensor(np.arange(9, dtype=np.float32).reshape(3, 3) / 9)
        self.dense = nn.Dense(3, 3, weight, "ones")
        self.norm = nn.BatchNorm1d(3)
    def construct(self, x):
        return (self.norm(self.dense(x)) ** 3).sum()

class Step(nn.Cell):
    def __init__(self, set_grad):
        super().__init__()
        self.net = Net().set_train().set_grad(set_grad)
        self.weights = ParameterTuple(self.net.trainable_params())
        self.optimizer = nn.SGD(self.weights, 0.01)
        self.grad = ops.GradOperation(get_by_list=True)
    def construct(self, x):
        loss = self.net(x)
        return ops.depend(loss, self.optimizer(self.grad(self.net, self.weights)(x)))

class JitStep(Step):
    @ms.jit
    def construct(self, x):
        loss = self.net(x)
        return ops.depend(loss, self.optimizer(self.grad(self.net, self.weights)(x)))

for mode, kind, set_grad in itertools.product([1, 0], [Step, JitStep], [False, True]):
    ms.set_context(mode=mode)
    step = kind(set_grad)
    losses = [step(normal(5, 3)) for _ in range(3)]
    found[f"{kind.__name__} {mode} {set_grad}"] = [*losses, *step.net.get_parameters()]
json.dump({name: plain(value) for name, value in found.items()}, open("results.json", "w"))
"""


def approximately(value):
    if isinstance(value, list):
        return [approximately(item) for item in value]
    return {"shape": value["shape"], "values": pytest.approx(value["values"], rel=1e-3, abs=1e-4)}


def test_transforms_follow_mindspore(in_mindspore, in_sorus, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def results(run):
        run("import program")
        return json.loads((tmp_path / "results.json").read_text())

    ours, theirs = results(in_sorus), results(in_mindspore)
    assert [name for name in theirs if ours[name] != approximately(theirs[name])] == []
