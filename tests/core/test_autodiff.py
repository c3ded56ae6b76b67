import numpy as np
import pytest

import sorus as ms
from sorus import Parameter, Tensor, _core, ops


def test_the_forms_of_the_result():
    x, y, w = Tensor(2.0), Tensor(3.0), Parameter(Tensor(5.0), "w")

    def product(x, y):
        return x * y * w

    assert ms.grad(product)(x, y) == 15
    assert ms.grad(product, (0, 1))(x, y) == (15, 10)
    assert ms.grad(product, None, w)(x, y) == 6
    assert ms.grad(product, None, [w])(x, y) == (6,)
    assert ms.grad(product, weights=[w])(x, y) == (15, (6,))
    assert ms.grad(product, 1, [w], return_ids=True)(x, y) == ((1, 10), (("w", 6),))
    assert ms.value_and_grad(product)(x, y=y) == (30, 15)


def test_outputs_are_summed_unless_they_are_auxiliary():
    def both(x):
        return x * 2, x * 3

    x = Tensor(1.0)
    assert ms.grad(both)(x) == 5
    assert ms.grad(both, has_aux=True)(x) == (2, (3,))
    assert ms.value_and_grad(both, has_aux=True)(x) == ((2, 3), 2)


def test_unused_and_frozen_weights_get_zeros():
    unused, frozen = Parameter([1.0], "unused"), Parameter([1.0], "frozen", requires_grad=False)
    gradients = ms.grad(lambda: frozen * 2, None, [unused, frozen])()
    assert [gradient.tolist() for gradient in gradients] == [[0], [0]]


def test_one_tensor_in_two_positions_is_two_variables():
    x = Tensor(3.0)
    assert ms.grad(lambda a, b: a * b * x)(x, x) == 9


def test_stop_gradient_and_no_grad():
    def function(x):
        with ms._no_grad():
            constant = x * x
        return x * constant * ops.stop_gradient(x)

    assert ms.grad(function)(Tensor(2.0)) == 8


def test_third_derivative():
    third = ms.grad(ms.grad(ms.grad(lambda x: x**4 + ops.sin(x))))
    assert third(Tensor(0.5)).item() == pytest.approx(12 - np.cos(0.5))


def test_nested_gradients_do_not_confuse_their_variables():
    def outer(x):
        return x * ms.grad(lambda y: x + y)(x)

    assert ms.grad(outer)(Tensor(3.0)) == 1


def test_a_write_to_a_saved_tensor_keeps_the_saved_value():
    def function(x):
        a = ops.exp(x)
        a[0] = 0
        return a.sum()

    np.testing.assert_allclose(
        ms.grad(function)(Tensor([1.0, 2.0])).asnumpy(), [0, np.exp(2)], 1e-6
    )


def test_a_write_through_numpy_keeps_the_saved_value():
    factor = Tensor([3.0])

    def function(x):
        y = x * factor
        factor.asnumpy()[0] = 100
        return y

    assert ms.grad(function)(Tensor([1.0])).tolist() == [3]


def test_a_view_sees_later_writes_even_if_first_read_without_gradients():
    def function(x):
        buffer = ops.zeros(3)
        view = buffer[1:]
        buffer[2] = x * 4
        with ms._no_grad():
            assert view.sum() == 8
        return view

    assert ms.grad(function)(Tensor(2.0)) == 4


@pytest.mark.parametrize(
    "update", [ops.assign, Parameter.set_data, lambda w, value: w.__setitem__(..., value)]
)
def test_a_parameter_stays_one_variable_when_it_is_updated(update):
    w = Parameter(Tensor(2.0), "w")

    def function():
        before = w * w
        update(w, 5)
        return before + w * w

    assert ms.grad(function, None, w)() == 14


@pytest.mark.parametrize(
    ("second_name", "expected"), [(ops.stop_gradient, [3, 5]), (Tensor, [0, 5])]
)
def test_a_write_under_a_second_name_is_seen_or_stays_there(second_name, expected):
    def function(x):
        y = x * 1
        second_name(y)[0] = 0
        return y * y + y

    assert ms.grad(function)(Tensor([1.0, 2.0])).tolist() == expected


def test_a_write_without_gradients_leaves_the_variable_in_place():
    def function(x):
        y = x * 1
        with ms._no_grad():
            y[0] = 5
        return y * y

    assert ms.grad(function)(Tensor([1.0, 2.0])).tolist() == [10, 4]


def test_a_result_that_is_no_tensor_gets_a_warning():
    with pytest.warns(ms.errors.SorusWarning, match="returned float.*zero"):
        assert ms.grad(float)(Tensor(1.0)) == 0


def test_gradients_share_no_memory():
    first, second = ms.grad(lambda a, b: (a + b).sum(), (0, 1))(ops.ones(3), ops.ones(3))
    first[0] = 7
    assert (first.tolist(), second.tolist()) == ([7, 1, 1], [1, 1, 1])


def test_ties_and_zeros():
    assert ms.grad(lambda x: x.max())(Tensor([2.0, 2.0, 1.0])).tolist() == [0.5, 0.5, 0]
    assert ms.grad(lambda x: ops.maximum(x, 2))(Tensor([1.0, 2.0, 3.0])).tolist() == [0, 0.5, 1]
    assert ms.grad(lambda x: x.clamp(1, 2))(Tensor([0.0, 1.0, 2.0, 3.0])).tolist() == [0, 1, 1, 0]
    assert ms.grad(lambda x: x.prod())(Tensor([0.0, 2.0, 3.0])).tolist() == [6, 0, 0]
    assert ms.grad(lambda x: x**0 + x**3)(Tensor(0.0)) == 0


def test_a_failed_function_leaves_no_tape_behind():
    with pytest.raises(ZeroDivisionError):
        ms.grad(lambda x: x * (1 / 0))(Tensor(1.0))
    assert not _core.is_differentiating()
    assert ms.grad(lambda x: x * 3)(Tensor(1.0)) == 3


def test_memory_returns_after_a_step():
    x = ops.ones((100, 100))
    step = ms.grad(lambda x: ops.tanh(x @ x).sum())
    step(x)
    before = _core.host_memory().in_use
    step(x)
    assert _core.host_memory().in_use == before


@pytest.mark.parametrize(
    ("call", "exception"),
    [
        (lambda x: ms.grad(x), TypeError),
        (lambda x: ms.grad(abs, None), ValueError),
        (lambda x: ms.grad(abs, [Parameter(x)]), TypeError),
        (lambda x: ms.grad(abs, None, [x]), TypeError),
        (lambda x: ms.grad(abs, 1)(x), RuntimeError),
        (lambda x: ms.grad(abs, has_aux=True)(x), ValueError),
        (lambda x: ms.grad(lambda x: None)(x), TypeError),
    ],
)
def test_misuse_is_explained(call, exception):
    with pytest.raises(exception, match="Fix: "):
        call(Tensor(1.0))
