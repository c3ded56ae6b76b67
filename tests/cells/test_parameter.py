import copy
import pickle

import numpy as np
import pytest

import sorus
from sorus import Parameter, ParameterTuple, Tensor


def values(tensor):
    return tensor.asnumpy().tolist()


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1.5, sorus.float32),
        (2, sorus.int32),
        ([1, 2], sorus.int64),
        (np.float64(1), sorus.float32),
        (np.ones(2), sorus.float64),
    ],
)
def test_dtype_follows_the_data(data, dtype):
    assert Parameter(data).dtype is dtype


def test_it_owns_contiguous_memory():
    source = Tensor([[1.0, 2.0], [3.0, 4.0]])
    parameter = Parameter(source.T)
    source[0, 0] = 9
    assert parameter.is_contiguous()
    assert values(parameter) == [[1, 3], [2, 4]]


def test_printing_and_arithmetic():
    parameter = Parameter([1.0, 2.0], "p", requires_grad=False)
    text = "Parameter (name=p, shape=(2,), dtype=Float32, requires_grad=False)"
    assert str(parameter) == repr(parameter) == f"{parameter}" == text
    assert type(parameter + 1) is Tensor


def test_it_stays_the_same_variable_when_set():
    weight = Parameter([1.0, 2.0])
    gradients = sorus.grad(lambda: (weight * weight).sum(), None, [weight])
    snapshot, earlier = weight.value(), weight.data
    assert weight.set_data(Tensor([3, 4])) is weight
    assert weight.dtype is sorus.float32
    assert values(gradients()[0]) == [6, 8]
    assert values(snapshot) == values(earlier) == [1, 2]


def test_other_ways_to_set_it():
    weight = Parameter([1.0, 2.0])
    assert values(weight.set_data(7)) == [7, 7]
    assert values(weight.set_data(np.arange(3))) == [0, 1, 2]
    weight.default_input = Tensor([4.0, 5.0, 6.0])
    assert weight.set_dtype(sorus.float16) is weight.dtype is sorus.float16
    assert values(weight.init_data()) == [4, 5, 6]
    assert weight.assign_value(Tensor([1, 2])).dtype is sorus.int64


@pytest.mark.parametrize(
    "duplicate",
    [Parameter.clone, copy.copy, copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))],
)
def test_copies_are_alike_and_independent(duplicate):
    original = Parameter([1.0, 2.0], "w", requires_grad=False)
    original.note = "mine"
    twin = duplicate(original)
    original.set_data(0)
    assert (repr(twin), twin.note, values(twin)) == (repr(original), "mine", [1, 2])


def test_a_tuple_is_cloned_under_a_prefix():
    parameters = ParameterTuple([Parameter([1.0], "a"), Parameter([2, 3], "b")])
    clones = parameters.clone("m", "ones")
    assert [(p.name, p.dtype, values(p)) for p in clones] == [
        ("m.a", sorus.float32, [1]),
        ("m.b", sorus.int64, [1, 1]),
    ]
    assert type(copy.deepcopy(parameters)) is ParameterTuple


@pytest.mark.parametrize(
    ("mistake", "kind", "text"),
    [
        (lambda: Parameter("zeros"), TypeError, "not str"),
        (lambda: Parameter(1.0, 3), ValueError, "name"),
        (lambda: Parameter(1.0, requires_grad="no"), TypeError, "requires_grad"),
        (lambda: Parameter(1.0).set_data(None), TypeError, "NoneType"),
        (lambda: ParameterTuple([Tensor(1.0)]), TypeError, "Item 0"),
        (lambda: ParameterTuple([Parameter(1.0, "a"), Parameter(1.0, "a")]), ValueError, "'a'"),
    ],
)
def test_mistakes_are_explained(mistake, kind, text):
    with pytest.raises(kind, match=text):
        mistake()
