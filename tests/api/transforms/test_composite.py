"""GradOperation, the maps, dispatch on types, clipping and the helpers of graph mode."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, Tensor, ops
from mindspore._checkparam import Rel, Validator
from mindspore._extends import cell_attr_register
from mindspore.ops import composite, functional

X, Y = Tensor([1.0, 2.0]), Tensor([3.0, 4.0])
W = Parameter(Tensor([5.0, 6.0]), name="w")
DX, DY, DW = [15, 24], [5, 12], [3, 8]


def plain(value):
    return value.tolist() if isinstance(value, Tensor) else tuple(map(plain, value))


def product(a, b):
    return a * b * W


@pytest.mark.parametrize(
    ("operation", "weights", "extra", "expected"),
    [
        (ops.GradOperation(), None, (), DX),
        (ops.GradOperation(get_all=True), None, (), (DX, DY)),
        (ops.GradOperation(get_by_list=True), [W], (), (DW,)),
        (ops.GradOperation(get_by_list=True), W, (), DW),
        (ops.GradOperation(True, True), [W], (), ((DX, DY), (DW,))),
        (composite.GradOperation("grad", True), None, (), (DX, DY)),
        (composite.GradOperation(name="grad", get_all=True), None, (), (DX, DY)),
        (ops.GradOperation(sens_param=True), None, (Y,), [45, 96]),
        (ops.GradOperation(sens_param=True), None, (2.0,), [30, 48]),
    ],
)
def test_grad_operation(operation, weights, extra, expected):
    assert plain(operation(product, weights)(X, Y, *extra)) == expected


def test_grad_operation_takes_keywords_and_skips_constants():
    every = ops.GradOperation(get_all=True, sens_param=True)
    found = every(lambda a, k, b: (a * b * k, a))(X, 2, b=Y, sens=(X, Y))
    assert plain(found) == ([9, 20], [2, 8])
    with pytest.raises(RuntimeError, match="returns 2 tensors, but got 1"):
        every(lambda a: (a, a))(X, Y)


def test_only_a_mutable_container_has_gradients():
    gradient = ms.grad(lambda pair: pair[0] * pair[1])
    assert gradient((X, Y)) == ()
    assert plain(gradient(ms.mutable((X, Y)))) == ([3, 4], [1, 2])


def test_grad_takes_the_gradient_of_the_result():
    assert ms.grad(product, sens_param=True)(X, Y, Y).tolist() == [45, 96]
    assert ms.value_and_grad(product, sens_param=True)(X, Y, sens=Y)[1].tolist() == [45, 96]


def test_get_grad():
    found = ms.grad(product, (0, 1), [W], return_ids=True)(X, Y)
    assert [ms.get_grad(found, key).tolist() for key in (0, 1, W)] == [DX, DY, DW]
    with pytest.raises(RuntimeError, match="none for 2"):
        ms.get_grad(found, 2)


def test_maps():
    assert ops.HyperMap()(ops.partial(pow, 2), [1, (2, 3)]) == (2, (4, 8))
    assert ops.HyperMap(max)((1, 5), (4, 2)) == (4, 5)
    assert ops.Map()(len, [(1,), (2, 3)]) == (1, 2)
    order = []
    assert ops.Map(reverse=True)(lambda n: order.append(n) or n, (1, 2)) == (1, 2)
    assert order == [2, 1]
    with pytest.raises(TypeError, match=r"ops\.partial"):
        ops.HyperMap()(max, (1, 2), 3)


def test_dispatch_on_types():
    describe = ops.MultitypeFuncGraph("describe")
    cases = {"Bool": True, ms.int64: 1, "Number": 1.5, "Tensor": W, "Function": len, "None": None}
    for kind in ("RowTensor", *cases):
        describe.register(kind)(lambda _, kind=kind: kind)
    assert [describe(value) for value in cases.values()] == list(cases)
    with pytest.raises(ValueError, match=r"no body for \(str\)"):
        describe("text")
    with pytest.raises(TypeError, match="not the name of a type"):
        describe.register("Tensr")


@pytest.mark.parametrize(
    ("clip", "factor"),
    [
        (lambda x: ops.clip_by_global_norm(x, 2.0), 2 / 30**0.5),
        (lambda x: ops.clip_by_global_norm(x, 9), 1),
        (lambda x: ops.clip_by_global_norm(x, 2.0, use_norm=8.0), 1 / 4),
        (lambda x: ops.clip_by_norm(x, 2), 2 / 30**0.5),
        (lambda x: ops.clip_by_norm(x, 2, 1), 2 / 10),
        (lambda x: ops.clip_by_norm(x, 2, float("inf")), 2 / 4),
    ],
)
def test_clipping(clip, factor):
    single, half = clip([X, Y.astype(ms.float16)])
    assert half.dtype is ms.float16
    np.testing.assert_allclose(
        [single.asnumpy(), half.asnumpy()], factor * np.array([[1, 2], [3, 4]]), 1e-3
    )


def test_helpers_of_graph_mode(capsys):
    assert ops.Depend()(X, Y) is functional.identity(X) is X
    assert functional.make_range(1, 3) == (1, 2)
    cast = functional.mixed_precision_cast(ms.float16, (X, Tensor(1)))
    assert [tensor.dtype for tensor in cast] == [ms.float16, ms.int64]
    for mark in (ops.constexpr, composite.add_flags(has_effect=True), cell_attr_register):
        assert mark(abs)(-1) == 1
    ops.Print()("a", W)
    assert capsys.readouterr().out.startswith("a\nTensor(shape=[2], dtype=Float32")


@pytest.mark.parametrize(
    ("check", "good", "bad", "kind"),
    [
        (lambda v: Validator.check_value_type("n", v, [int], "Net"), 1, True, TypeError),
        (lambda v: Validator.check_positive_float(v, "n"), 0.5, 0.0, ValueError),
        (lambda v: Validator.check_float_range(v, 0, 1, Rel.INC_LEFT), 0.0, 1.0, ValueError),
        (lambda v: Validator.check_integer("n", v, 2, Rel.GE, None), 2, 1, ValueError),
        (lambda v: Validator.check_float_legal_value("n", v, None), 1.0, np.inf, ValueError),
        (lambda v: Validator.check_string(v, ["a"], "n"), "a", "b", ValueError),
        (lambda v: Validator.check_string("n", v, ["a"]), "a", "b", ValueError),
    ],
)
def test_validator(check, good, bad, kind):
    assert check(good) == good
    with pytest.raises(kind, match="must be"):
        check(bad)
