"""Hooks on state dicts and parameters, and the reach of `to_float`."""

import pytest

import sorus as ms
from sorus import Tensor, nn, ops


class Counted(nn.Dense):
    count = 0

    def get_extra_state(self):
        return self.count

    def set_extra_state(self, count):
        self.count = count


def test_hooks_rename_entries_on_the_way_out_and_in():
    source, target = (nn.SequentialCell(Counted(2, 2)) for _ in range(2))
    source[0].count = 3
    source[0].register_state_dict_post_hook(
        lambda _, state, prefix, __: state.update(w=state.pop(f"{prefix}weight"))
    )
    state = source.state_dict()
    with pytest.raises(RuntimeError, match=r"Missing: 0\.weight"):
        target.load_state_dict(state)
    assert target[0].count == 0
    handle = target[0].register_load_state_dict_pre_hook(
        lambda _, state, prefix, *__: state.update({f"{prefix}weight": state.pop("w")})
    )
    assert target.load_state_dict(state) == ([], [])
    assert (target[0].weight == source[0].weight).all()
    assert target[0].count == 3
    assert "w" in state
    handle.remove()
    target.register_load_state_dict_post_hook(lambda _, keys: keys.missing_keys.clear())
    with pytest.raises(RuntimeError, match="Not in the network: w"):
        target.load_state_dict(state)


def test_a_parameter_hook_stands_in_during_the_call():
    net = nn.SequentialCell(nn.Dense(1, 1, "ones", "ones"))
    net.register_parameter_forward_hook([{"params": [net[0].weight], "hook": lambda w: w * 10}])
    y, slopes = ms.value_and_grad(net, None, net.trainable_params())(Tensor([[2.0]]))
    assert [y.item(), *(slope.item() for slope in slopes)] == [21, 20, 1]
    assert isinstance(net[0].weight, ms.Parameter)


@pytest.mark.parametrize(
    "operator", [ops.Add(), ops.BatchMatMul(), ops.matmul, ops.dense, Tensor.__matmul__]
)
def test_to_float_reaches_operators_on_constants(operator):
    class Net(nn.Cell):
        def construct(self, x):
            return operator(x, ops.eye(2))

    assert Net().to_float(ms.float16)(ops.eye(2)).dtype is ms.float16
    assert operator(ops.eye(2), ops.eye(2)).dtype is ms.float32
