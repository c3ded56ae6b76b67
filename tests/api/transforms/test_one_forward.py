"""`loss = net(x); grads = grad(net, weights)(x)` runs one forward pass where MindSpore does."""

import copy

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, Tensor, nn, ops

from sorus import _core


@pytest.fixture(params=[ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"])
def is_graph(request):
    ms.set_context(mode=request.param)
    yield request.param == ms.GRAPH_MODE
    ms.set_context(mode=ms.PYNATIVE_MODE)


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter(np.ones(64, np.float32))
        self.calls = Parameter(0, requires_grad=False)
        self.drop = nn.Dropout(p=0.5)
        self.set_train()

    def construct(self, x):
        self.calls += 1
        return self.drop(x * self.w)


class Step(nn.Cell):
    def __init__(self):
        super().__init__()
        self.net = Net()
        self.gradient = ops.GradOperation(get_by_list=True, sens_param=True)

    def construct(self, x):
        y = self.net(x)
        return y, self.gradient(self.net, [self.net.w])(x, 1.0)[0]


class InlineStep(Step):
    def __init__(self):
        super().__init__()
        del self.gradient

    def construct(self, x):
        return self.net(x), ms.grad(self.net, None, self.net.w)(x)


class JitStep(Step):
    construct = ms.jit(Step.construct)


def ones():
    return Tensor(np.ones(64, np.float32))


@pytest.mark.parametrize("kind", [Step, InlineStep, JitStep])
@pytest.mark.parametrize("set_grad", [False, True])
def test_forward_passes_of_a_step(is_graph, kind, set_grad):
    step = kind()
    step.net.set_grad(set_grad)
    merges = is_graph or set_grad or kind is JitStep
    for step in (step, step, copy.deepcopy(step)):  # noqa: B020
        before = int(step.net.calls)
        y, gradient = step(ones())
        assert int(step.net.calls) - before == (1 if merges else 2)
        assert (y.tolist() == gradient.tolist()) == merges


def test_a_compiled_function_merges_from_its_first_call():
    net, operation = Net(), ops.GradOperation(get_all=True)
    y, (gradient,) = ms.jit(lambda x: (net(x), operation(net)(x)))(ones())
    assert (y.tolist(), int(net.calls)) == (gradient.tolist(), 1)


def test_calls_at_the_top_are_separate_graphs(is_graph):
    net, x = Net().set_grad(), ones()
    net(x)
    ms.grad(net)(x)
    assert int(net.calls) == (2 if is_graph else 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda net, x: ones(),
        lambda net, x: (net.w.set_data(2 * ones()), x)[1],
        lambda net, x: (ops.assign(net.w, 2.0), x)[1],
        lambda net, x: (net.set_train(False), x)[1],
        lambda net, x: (ms.grad(net)(x), x)[1],
    ],
)
def test_a_tape_that_no_longer_fits_is_not_used(change):
    net, x = Net().set_grad(), ones()
    net(x)
    x = change(net, x)
    ms.grad(net, None, net.w)(x)
    assert int(net.calls) == 2


def test_a_kept_tape_serves_any_request_and_skips_the_rest():
    class Two(nn.Dense):
        def construct(self, x):
            y = super().construct(x)
            return y.sum(), y

    net, x = Two(3, 2), Tensor(np.ones((4, 3), np.float32))
    weights = net.trainable_params()
    net.bias.requires_grad = False
    differentiated = ms.value_and_grad(net, None, weights, has_aux=True)
    expected = differentiated(x)[1]
    net.set_grad()(x)
    names = []
    found = _core.observe(lambda: differentiated(x), lambda call: names.append(call.name))[1]
    assert names.count("matmul") == 1
    assert [g.tolist() for g in found] == [g.tolist() for g in expected]


@pytest.mark.cpu_only
def test_tapes_do_not_pile_up():
    class Wide(nn.Cell):
        def construct(self, x):
            return (x * x.broadcast_to((1 << 18,))).exp().sum()

    def held():
        return _core.host_memory().in_use / 2**20

    x, start = Tensor([1.0]), held()
    nets = [Wide().set_grad() for _ in range(20)]
    for net in nets:
        net(x)
    assert held() - start < 9
    for net in nets[-4:] * 2:  # outside training they soon stop expecting a gradient
        net(x)
    assert held() - start < 1


def test_assigning_to_a_parameter_in_construct(is_graph):
    class Counter(nn.Cell):
        def __init__(self):
            super().__init__()
            self.p = Parameter([1.0, 2.0])

        def construct(self, x):
            first = self.p * x
            self.p += 1
            second = self.p * x
            self.p = self.p + x
            return first + second + self.p * self.p

    net = Counter()
    y, (of_x, of_p) = ms.value_and_grad(net, 0, net.p)(Tensor([3.0, 4.0]))
    assert [t.tolist() for t in (y, of_x, of_p, net.p)] == [[34, 69], [3, 5], [16, 22], [5, 7]]
