"""Special functions, quantiles, bands, series and the small spellings, against NumPy and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import signal, special

import sorus as ms
from sorus import Tensor, ops


def assert_close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual.asnumpy(), expected, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(
    "name", ["j0", "j1", "y0", "y1", "i0", "i1", "i0e", "i1e", "k0", "k1", "k0e", "k1e"]
)
def test_bessel_functions(name):
    function, reference = getattr(ops, f"bessel_{name}"), getattr(special, name)
    x = np.array([1e-3, 0.5, 3, 11, 40, 600, *([] if name[0] in "yk" else [-2.5, 0])])
    assert_close(function(Tensor(x)), reference(x))
    x = x[1:4]
    assert_close(ms.grad(function)(Tensor(x)), (reference(x + 1e-5) - reference(x - 1e-5)) / 2e-5)
    assert getattr(ops, f"Bessel{name.capitalize()}")()(Tensor(x, ms.float16)).dtype is ms.float16


def test_growing_bessel_functions_at_their_extremes():
    x = Tensor(np.array([np.inf, -np.inf, np.nan]))
    assert_close(x.i0(), [np.inf, np.inf, np.nan])
    assert_close(ops.bessel_i1(x), [np.inf, -np.inf, np.nan])
    assert_close(ms.grad(ms.grad(ops.i0))(Tensor(0, ms.float64)), 0.5)


def test_incomplete_gamma_functions_broadcast():
    a, x = np.array([[0.5], [7.0]]), np.array([0, 0.3, 20])
    assert_close(Tensor(a).igamma(Tensor(x)), special.gammainc(a, x))
    assert_close(ops.igammac(Tensor(a), Tensor(x)), special.gammaincc(a, x))


@pytest.mark.parametrize(("length", "periodic"), [(0, True), (1, True), (6, True), (7, False)])
def test_kaiser_window(length, periodic):
    expected = signal.windows.kaiser(length, 5, sym=not periodic)
    assert_close(ops.kaiser_window(length, periodic, 5), expected)


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("q", [0.3, [0, 0.5, 1]])
@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
def test_quantiles(name, q, axis):
    x = np.random.default_rng(0).standard_normal((3, 2, 4))
    x[0, 1, 2] = np.nan
    levels = Tensor(np.array(q)) if isinstance(q, list) else q
    for keep in (False, True):
        expected = getattr(np, name)(x, q, axis, keepdims=keep)
        assert_close(getattr(Tensor(x), name)(levels, axis, keep), expected)


def test_the_gradient_of_a_quantile_goes_to_its_two_neighbours():
    x = Tensor(np.array([4.0, 1, np.nan, 2]))
    for_x, for_q = ms.grad(ops.nanquantile, (0, 1))(x, Tensor(0.625, ms.float64))
    assert_close(for_x, [0.25, 0, 0, 0.75])
    assert_close(for_q, 4)
    assert_close(ops.quantile(Tensor([1, np.inf, 2]), Tensor([0.5, 1])), [2, np.inf])


@pytest.mark.parametrize("align", ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"])
@pytest.mark.parametrize(("low", "high"), [(-2, 3), (1, 2), (-2, -1)])
def test_bands(low, high, align):
    x = np.arange(1.0, 25).reshape(2, 3, 4)
    diagonals = {k: x.diagonal(k, 1, 2) for k in range(high, low - 1, -1)}
    length = max(row.shape[1] for row in diagonals.values())
    packed = np.full((2, len(diagonals), length), -1.0)
    for i, (k, row) in enumerate(diagonals.items()):
        start = (length - row.shape[1]) * (align.split("_")[k < 0] == "RIGHT")
        packed[:, i, start : start + row.shape[1]] = row
    band, k = np.triu(np.tril(x, high), low), Tensor([low, high])
    assert_close(ops.matrix_diag_part(Tensor(x), k, -1, align), packed)
    assert_close(ops.matrix_diag(Tensor(packed), k, 3, 4, 0, align), band)
    assert_close(ops.matrix_set_diag(Tensor(x), Tensor(2 * packed), k, align), x + band)
    assert_close(ms.grad(lambda t: ops.matrix_diag_part(t, k, 0, align))(Tensor(x)), band > 0)


def test_a_single_diagonal_makes_a_square():
    assert_close(ops.matrix_diag(Tensor([1, 2]), -1), np.diag([1, 2], -1))
    assert ops.matrix_diag(ops.zeros((2, 0))).shape == (2, 0, 0)


def test_series():
    x = np.array([0.3, 1.0])
    value, third = ops.derivative(ops.sin, Tensor(x), 3)
    assert_close(value, np.sin(x))
    assert_close(third, -np.cos(x))
    _, series = ops.jet(ops.exp, Tensor(x), Tensor(np.array([[2.0, 2], [3, 3]])))
    assert_close(series, [2 * np.exp(x), 7 * np.exp(x)])
    _, push = ops.linearize(ops.mul, (Tensor(x), Tensor(2 * x)))
    assert_close(push((Tensor(x), Tensor(x))), 3 * x * x)


def test_combinations():
    x = Tensor([3.0, 1, 2])
    assert_close(ops.combinations(x), list(itertools.combinations([3, 1, 2], 2)))
    assert ops.combinations(x, 4, True).shape == (15, 4)
    assert ops.combinations(x, 4).shape == ops.combinations(x[:0], 2, True).shape == (0,)
    assert_close(ms.grad(ops.combinations)(x), [2, 2, 2])


def test_spellings():
    x = Tensor([[3.0, 1], [2, 4]])
    assert_close(ops.msort(x), [[2, 1], [3, 4]])
    assert_close(ops.take(x.T, Tensor([[1, -1]])), [[2, 4]])
    assert_close(ops.fills(x, 7), np.full((2, 2), 7))
    assert_close(ops.clamp_(x, 2, 3), [[3, 2], [2, 3]])
    assert ops.is_nonzero(x[:1, 0]) is True
    assert ops.reduced_shape((2, 3, 4), -1) == (2, 3, 1)
    assert ops.tuple_setitem(ops.tuple_div((4, 6), (2, 2)), 0, ops.shape_mul((2, 5))) == (10, 3)

    def square_of_a_constant(t):
        factor = t * 1
        ops.stop_gradient_(factor)
        return t * factor

    assert_close(ms.grad(square_of_a_constant)(x), x.asnumpy())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.quantile(x, 1.5), "from 0 to 1"),
        (lambda x: ops.quantile(x, Tensor([-0.5])), "from 0 to 1"),
        (lambda x: ops.quantile(x[:0], 0.5), "at least one element"),
        (lambda x: ops.matrix_diag_part(x, 3), "within a matrix"),
        (lambda x: ops.matrix_diag(x, (1, 0)), "the lower one first"),
        (lambda x: ops.matrix_set_diag(x, x), r"the shape \(2,\)"),
        (lambda x: ops.derivative(ops.sin, x, 0), "1 or more"),
        (lambda x: ops.jet(ops.sin, x, x), r"\(order, 2, 3\)"),
        (lambda x: ops.is_nonzero(x), "one element"),
        (lambda x: ops.combinations(ops.ones(99), 30), "size of the result"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call(ops.ones((2, 3)))
