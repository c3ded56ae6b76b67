"""Generators, their state, and the methods that fill a tensor with draws."""

import copy
import pickle

import numpy as np
import pytest

import sorus as ms
from sorus import ops


def draw(generator=None):
    return ops.zeros(8).uniform_(generator=generator).tolist()


def test_a_generator_has_its_own_sequence():
    generator = ms.Generator().manual_seed(5)
    state = ms.get_rng_state()
    first, second = draw(generator), draw(generator)
    assert first != second
    assert ms.get_rng_state().tolist() == state.tolist()
    assert draw(generator.manual_seed(5)) == first
    assert ms.manual_seed(5) is ms.default_generator
    assert ops.rand(8).tolist() == first


def test_a_state_resumes_the_sequence():
    ms.set_seed(3)
    draw()
    state = ms.get_rng_state()
    assert (state.shape, state.dtype, ms.initial_seed()) == ((16,), ms.uint8, 3)
    copies = copy.deepcopy(ms.default_generator), pickle.loads(pickle.dumps(ms.default_generator))
    expected = draw()
    assert [draw(twin) for twin in copies] == [expected] * 2
    ms.set_rng_state(state)
    assert draw() == expected


def test_seeds():
    generator = ms.Generator()
    assert generator.initial_seed() == 0
    assert generator.manual_seed(-1).initial_seed() == -1
    assert generator.seed() == generator.initial_seed()
    assert ms.seed() == ms.initial_seed()


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda: ms.manual_seed(1.5), TypeError),
        (lambda: ms.manual_seed(2**64), ValueError),
        (lambda: ms.set_rng_state(ops.zeros(16)), TypeError),
        (lambda: ms.set_rng_state(ops.zeros(3, ms.uint8)), ValueError),
        (lambda: draw(3), TypeError),
        (lambda: ops.zeros(2).uniform_(2, 1), ValueError),
        (lambda: ops.zeros(2).exponential_(0), ValueError),
        (lambda: ops.zeros(2, ms.int8).random_(0, 300), ValueError),
    ],
)
def test_mistakes(call, kind):
    with pytest.raises(kind):
        call()


@pytest.mark.parametrize(
    ("name", "arguments", "mean", "deviation"),
    [
        ("uniform_", (1, ms.Tensor([4.0])), 2.5, 0.75**0.5),
        ("normal_", (2, 3), 2, 3),
        ("bernoulli_", (0.2,), 0.2, 0.4),
        ("exponential_", (4,), 0.25, 0.25),
        ("random_", (1, 4), 2, (2 / 3) ** 0.5),
        ("random_", (), 2**23, 2**24 / 12**0.5),
    ],
)
def test_filling(name, arguments, mean, deviation):
    x, y = ops.zeros(20000), ops.zeros(20000)
    for target in (x, y):
        assert getattr(target, name)(*arguments, generator=ms.Generator()) is target
    np.testing.assert_array_equal(x, y)
    np.testing.assert_allclose([x.asnumpy().mean(), x.asnumpy().std()], [mean, deviation], 0.04)


def test_random_integers_span_their_dtype():
    assert set(ops.zeros(5000, ms.uint8).random_().tolist()) == set(range(256))
    assert set(ops.zeros(50, ms.bool_).random_().tolist()) == {False, True}
