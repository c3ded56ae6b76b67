import copy
import gc
import pickle
import weakref
from pathlib import Path

import pytest
from networks import Net, Scale, names

import sorus
from sorus import Parameter, ParameterTuple, Tensor, nn


def test_attaching_renames_parameters_to_their_paths():
    leaf = Scale(name="custom")
    assert (names(leaf), list(leaf.state_dict())) == (["custom"], ["w"])
    assert names(Net(b=Net(a=leaf), own=Parameter(1.0))) == ["own", "b.a.w"]
    assert names(Net(False, wrapped=leaf)) == ["b.a.w"]
    assert names(Net(top=Net(False, wrapped=leaf))) == ["top.wrapped.w"]
    leaf.update_parameters_name("x_")
    assert list(leaf.parameters_dict()) == ["x_w"]


def test_tuples_of_parameters_are_held_and_lists_are_not():
    net = Net(t=ParameterTuple([Parameter(1.0), Parameter(1.0, "k")]), l=[Parameter(1.0), Scale()])
    assert names(net) == ["Parameter$1", "k"]
    assert names(Net(top=Net(mid=net))) == ["top.mid.Parameter$1", "top.mid.k"]


def test_shared_members_are_listed_once():
    leaf = Scale()
    net = Net(x=leaf, y=leaf, z=Net(tied=leaf.w))
    assert [path for path, _ in net.parameters_and_names()] == ["x.w"]
    assert [path for path, _ in net.cells_and_names()] == ["", "x", "z"]
    assert list(net.name_cells()) == ["x", "z"]
    assert list(net.state_dict()) == ["x.w", "y.w", "z.tied"]


def test_trainable_parameters():
    net = Net(a=Scale(), b=Scale(), own=Parameter(1.0))
    net.a.w.requires_grad = False
    assert [p.name for p in net.trainable_params()] == ["own", "b.w"]
    assert [p.name for p in net.trainable_params(recurse=False)] == ["own"]
    assert [p.name for p in net.untrainable_params()] == ["a.w"]


def test_replacing_and_removing_members():
    net = Net(late=None, a=Scale(), b=Scale(), c=Scale())
    net.late = Scale()
    net.a = Net(v=Parameter(1.0))
    net.b = None
    del net.c
    assert names(net) == ["a.v", "late.w"]
    net._cells["a"] = replacement = Scale()
    net.insert_param_to_cell("extra", Parameter(1.0))
    assert net.a is replacement
    assert names(net) == ["extra", "w", "late.w"]


def test_assigning_a_tensor_updates_the_parameter():
    class Counter(Scale):
        def construct(self):
            self.w += 1

    counter = Counter()
    weight = counter.w
    counter()
    assert counter.w is weight
    assert weight.asnumpy().tolist() == [3, 3]


def test_subclasses_can_use_any_ordinary_name():
    net = Net(_layer=Scale(), cells=Scale(), train=True, parameters=[1], _flags=None)
    assert names(net.set_train()) == ["_layer.w", "cells.w"]
    assert (net.train, net.parameters) == (True, [1])


def test_modes_and_flags_reach_the_whole_tree():
    net = Net(a=Net(b=Scale()))
    assert not net.a.b.training
    assert net.set_train().a.b.training
    assert (net.set_train(False).a.b.training, net.phase) == (False, "predict")
    net.add_flags(top=1).add_flags_recursive(every=2)
    assert net.a.b.get_flags() == {"training": False, "every": 2}
    assert (net.top, net.set_grad().requires_grad) == (1, True)


def test_apply_visits_children_first():
    net, visited = Net(a=Net(b=Scale()), c=Scale()), []
    net.apply(visited.append)
    assert visited == [net.a.b, net.a, net.c, net]


def test_printing():
    assert str(Net(a=Net(b=Scale()), c=Net())) == (
        "Net(\n  (a): Net(\n    (b): Scale(size=2)\n  )\n  (c): Net()\n)"
    )


def test_loading_a_state_dict_is_all_or_nothing():
    net = Net(a=Scale(1.0), b=Scale(1.0))
    with pytest.raises(RuntimeError, match=r"b.w has shape \(1,\).*\(2,\)"):
        net.load_state_dict({"a.w": Tensor([5.0, 5.0]), "b.w": Tensor([5.0])})
    partial = Net(a=Scale(3.0), z=Scale()).state_dict()
    with pytest.raises(RuntimeError, match=r"Missing: b\.w"):
        net.load_state_dict(partial)
    assert net.a.w.asnumpy().tolist() == [1, 1]
    assert net.load_state_dict(partial, strict=False) == (["b.w"], ["z.w"])
    assert net.a.w.asnumpy().tolist() == [3, 3]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_copies_are_independent_and_know_their_paths(duplicate):
    net = Net(body=nn.SequentialCell(Scale()))
    net.tied = net.body[0].w
    twin = duplicate(net)
    net.tied.set_data(0)
    assert twin.tied is twin.body[0].w
    assert twin.body(Tensor(1.0)).asnumpy().tolist() == [2, 2]
    with pytest.raises(ValueError, match=r"'body\.0' \(Scale\)"):
        twin.body(Tensor([1.0, 2.0, 3.0]))


def test_a_network_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        leaf = weakref.ref(Net(body=nn.SequentialCell(Scale())).body[0])
        assert leaf() is None
    finally:
        gc.enable()


def test_to_float_computes_in_half_and_keeps_full_parameters():
    net = nn.SequentialCell(Scale(), Scale(3.0)).to_float(sorus.float16)
    weights = net.trainable_params()
    y, gradients = sorus.value_and_grad(net, None, weights)(Tensor([1.0, 2.0]))
    assert (y.dtype, y.asnumpy().tolist()) == (sorus.float16, [6, 12])
    assert (gradients[0].dtype, gradients[0].asnumpy().tolist()) == (sorus.float32, [3, 6])
    assert net[0].w is weights[0]
    net[1].to_float(sorus.float32)
    assert net(Tensor(1.0)).dtype is sorus.float32
    assert net[0](Tensor(1.0), shift=Tensor(1.0)).dtype is sorus.float16


def test_to_float_keeps_what_is_written_to_state():
    class Tally(Net):
        def construct(self):
            self.rebound += 1
            self.written[0] = 5

    state = {name: Parameter([0.1, 0.1], requires_grad=False) for name in ("rebound", "written")}
    net = Tally(**state).to_float(sorus.float16)
    net()
    assert net.rebound.asnumpy() == pytest.approx([1.1, 1.1], rel=1e-3)
    assert net.written.asnumpy() == pytest.approx([5, 0.1], rel=1e-7)


class Forgetful(nn.Cell):
    def __init__(self, member=None):
        self.member = member


class Torchlike(nn.Cell):
    def forward(self, x):
        return x


@pytest.mark.parametrize(
    ("mistake", "kind", "text"),
    [
        (lambda: Forgetful(Scale()), AttributeError, r"super\(\).__init__\(\)"),
        (lambda: Forgetful()(1), AttributeError, r"super\(\).__init__\(\)"),
        (lambda: Net(child=Forgetful()), AttributeError, "Forgetful.__init__"),
        (lambda: Net()(1), AttributeError, "define construct"),
        (lambda: Torchlike()(1), AttributeError, "rename its method forward"),
        (lambda: Net().parameters(), AttributeError, "trainable_params"),
        (lambda: Net().train(), AttributeError, r"set_train\(True\)"),
        (lambda: setattr(Scale(), "w", "3"), TypeError, "set_data"),
        (lambda: setattr(Net(a=Scale()), "a", abs), TypeError, "is a Cell"),
        (lambda: Net().insert_child_to_cell("a.b", Scale()), KeyError, "dot"),
        (lambda: Scale().insert_child_to_cell("w", Scale()), KeyError, "already"),
        (lambda: Net().insert_param_to_cell("w", 1), TypeError, "Parameter"),
        (lambda: Net().to_float(sorus.int32), ValueError, "Int32"),
    ],
)
def test_mistakes_are_explained(mistake, kind, text):
    with pytest.raises(kind, match=text) as caught:
        mistake()
    assert str(Path(__file__).parent) in str(caught.value)
