"""`load_param_into_net`."""

import re

import numpy as np
import pytest

import sorus as ms
from sorus import nn
from sorus.errors import SorusWarning

NAMES = ["body.weight", "body.bias", "head.weight", "head.bias"]


class Net(nn.Cell):
    def __init__(self, classes=3):
        super().__init__()
        self.body = nn.Dense(4, 16)
        self.head = nn.Dense(16, classes)


def values_of(net):
    return {p.name: p.asnumpy().tolist() for p in net.get_parameters()}


def prefixed(prefix, net):
    return {prefix + p.name: p for p in net.get_parameters()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "coco.ckpt"


def test_values_are_copied_into_the_same_parameters(path):
    trained, net = Net(), Net()
    weight = net.head.weight
    ms.save_checkpoint(trained, path, append_dict={"epoch": 2, "note": "best"})
    loaded = ms.load_checkpoint(path)
    assert ms.load_param_into_net(net, loaded) == ([], ["epoch", "note"])
    loaded["head.weight"].set_data(0)
    assert net.head.weight is weight
    assert values_of(net) == values_of(trained)


def test_a_prefix_is_stripped_unless_strict():
    trained, net = Net(), Net()
    saved = prefixed("network.", trained)
    with pytest.warns(SorusWarning, match=r"network\.body\.weight to body\.weight"):
        assert ms.load_param_into_net(net, saved, strict_load=True) == (NAMES, list(saved))
    assert ms.load_param_into_net(net, saved) == ([], list(saved))
    assert values_of(net) == values_of(trained)


def test_the_prefix_that_explains_most_wins():
    trained, net = Net(), Net()
    ms.load_param_into_net(net, {"aux.body.bias": Net().body.bias} | prefixed("net.", trained))
    assert values_of(net) == values_of(trained)


def test_optimizer_state_never_stands_in_for_a_weight():
    with pytest.warns(SorusWarning, match="4 of the network's 4 parameters"):
        assert ms.load_param_into_net(Net(), prefixed("moments.", Net()))[0] == NAMES


def test_widths_are_cast_unless_strict():
    net = Net()
    saved = prefixed("", net) | {"head.bias": ms.Tensor([1, 2, 3], ms.float16)}
    with pytest.raises(RuntimeError, match="Float16 in the checkpoint, Float32 in the network"):
        ms.load_param_into_net(net, saved, strict_load=True)
    ms.load_param_into_net(net, saved)
    np.testing.assert_array_equal(net.head.bias.asnumpy(), np.float32([1, 2, 3]), strict=True)
    with pytest.raises(RuntimeError, match="Int64 in the checkpoint"):
        ms.load_param_into_net(net, saved | {"head.bias": ms.Tensor([1, 2, 3])})


def test_a_scalar_and_a_one_element_vector_are_interchangeable():
    net = nn.Cell()
    net.step, net.rate = ms.Parameter([0], "step"), ms.Parameter(0.0, "rate")
    ms.load_param_into_net(net, {"step": ms.Tensor(7), "rate": ms.Tensor([0.5])})
    assert values_of(net) == {"step": [7], "rate": 0.5}


def test_another_head_loads_nothing_and_the_fix_works(path):
    trained, net = Net(80), Net(3)
    before = values_of(net)
    ms.save_checkpoint(trained, path)
    with pytest.raises(RuntimeError) as raised:
        ms.load_param_into_net(net, dict(ms.load_checkpoint(path)))
    message = str(raised.value)
    assert str(path) in message
    assert "head.weight: (80, 16) in the checkpoint, (3, 16) in the network" in message
    assert "head.bias: (80,) in the checkpoint, (3,) in the network" in message
    assert values_of(net) == before

    choice = eval(re.search(r"choice_func=(.*)\); or", message)[1])
    ms.load_checkpoint(path, net, choice_func=choice)  # and with no warning
    assert values_of(net) == values_of(trained) | {name: before[name] for name in NAMES[2:]}


def test_renamed_statistics_warn(path):
    net = nn.SequentialCell(nn.BatchNorm2d(2))
    names = ["0.gamma", "0.beta", "0.running_mean", "0.running_var"]
    ms.save_checkpoint({name: np.float32([7, 7]) for name in names}, path)
    with pytest.warns(SorusWarning, match=r"2 of the network's 4 .*coco\.ckpt") as caught:
        result = ms.load_param_into_net(net, ms.load_checkpoint(path))
    assert result == (["0.moving_mean", "0.moving_variance"], names[2:])
    assert "0.running_var to 0.moving_variance" in str(caught[0].message)
    assert values_of(net)["0.gamma"] == [7, 7]


def test_a_misspelt_rename_warns(path):
    ms.save_checkpoint(Net(), path)
    loaded = ms.load_checkpoint(path)
    loaded["haed.bias"] = loaded.pop("head.bias")
    with pytest.warns(SorusWarning, match=r"(?s)head\.bias.*match no parameter: haed\.bias"):
        ms.load_param_into_net(Net(), loaded)


def test_a_file_cut_between_entries_warns(path):
    ms.save_checkpoint(Net(), path, choice_func=lambda name: name != "head.bias")
    with pytest.warns(SorusWarning, match=r"(?s)head\.bias.*the file is whole"):
        ms.load_checkpoint(path, Net())


@pytest.mark.parametrize(
    ("net", "values", "message"),
    [
        ({}, {}, "must be a Cell"),
        (Net(), "coco.ckpt", "must be a dict"),
        (Net(), {0: ms.Tensor(1)}, "not a name"),
        (Net(), {"head.bias": "zeros"}, "is a str"),
    ],
)
def test_bad_arguments(net, values, message):
    with pytest.raises(TypeError, match=message):
        ms.load_param_into_net(net, values)
