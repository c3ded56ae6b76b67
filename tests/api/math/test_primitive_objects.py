import copy
import inspect
import pickle

import pytest

from sorus import Tensor, ops
from sorus.ops.primitives.base import Table

X = Tensor([[1.0, 2.0], [3.0, 4.0]])


def scale(x, offset=0, power=1, *, factor, sign):
    return (x**power * factor + offset) * sign


__all__ = []
Table(globals())("Scale", scale, "x offset? power?", factor=..., sign=1)
Scale = globals()["Scale"]


def test_options_and_inputs_go_by_position_or_keyword():
    assert Scale(2)(3) == Scale(sign=1, factor=2)(x=3) == 6
    assert Scale(2, -1)(3, power=2) == -18


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Scale(sign=1), r"without factor(.|\n)*Scale\(factor, sign=1\)\(x, offset"),
        (lambda: Scale(1, factor=1), "not its options"),
        (lambda: Scale(1)(1, x=1), "the input 'x'"),
        (lambda: Scale(1)(offset=1), "3 inputs, but got 1"),
        (lambda: Scale(1)(1, 2, 3, 4), "3 inputs, but got 4"),
        (lambda: Scale(1).shard(2), "in_strategy must be a tuple"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_signatures():
    assert str(inspect.signature(Scale)) == "(factor, sign=1)"
    assert str(inspect.signature(Scale(1))) == "(x, offset=0, power=1)"


def test_hints_are_kept_and_change_no_result():
    add = ops.Add().shard(((2, 1), (2, 1))).set_device("CPU").recompute().add_prim_attr("k", 3)
    assert add(X, X).tolist() == (X * 2).tolist()
    assert (add.k, add.attrs["in_strategy"]) == (3, ((2, 1), (2, 1)))
    assert "k" not in add.del_prim_attr("k").attrs
    assert ops.Add().attrs == {}


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda op: pickle.loads(pickle.dumps(op))]
)
def test_a_copy_has_options_of_its_own(duplicate):
    total = ops.ReduceSum(keep_dims=True)
    twin = duplicate(total)
    assert twin(X).shape == (1, 1)
    assert twin.add_prim_attr("keep_dims", False)(X).shape == ()
    assert (total(X).shape, total.attrs["keep_dims"]) == ((1, 1), True)


def test_a_users_primitive_runs_by_its_value_or_its_name():
    class Twice(ops.PrimitiveWithInfer):
        def infer_value(self, n):
            return 2 * n

    class ReduceMax(ops.PrimitiveWithInfer):
        @ops.prim_attr_register
        def __init__(self, keep_dims=True):
            self.init_prim_io_names(["x"], ["y"])

    assert Twice()(4) == 8
    assert ReduceMax()(X, 0).tolist() == [[3, 4]]
    assert ops.Primitive("Neg")(X).tolist() == (-X).tolist()
    with pytest.raises(NotImplementedError, match="'Unheard'"):
        ops.Primitive("Unheard")(X)
