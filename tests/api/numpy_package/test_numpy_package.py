"""`sorus.numpy` against NumPy: values, default dtypes, gradients and bad input."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sorus.numpy as snp
from numpy_calls import CALLS, OPERANDS, RENAMED

import sorus
from sorus import Tensor


def scope(module, make):
    names = {"np": module, "make": make}
    exec(OPERANDS, names)
    return names


OURS, NUMPYS = scope(snp, Tensor), scope(np, np.asarray)


def assert_same(ours, expected):
    if isinstance(ours, tuple | list):
        for part, expected_part in zip(ours, expected, strict=True):
            assert_same(part, expected_part)
    else:
        assert np.shape(ours) == np.shape(expected)
        np.testing.assert_allclose(np.asarray(ours), expected, rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize("call", [*CALLS, *RENAMED])
def test_values_are_numpys(call):
    assert_same(eval(f"np.{call}", OURS), eval(f"np.{RENAMED.get(call, call)}", NUMPYS))


DTYPES = {
    "int32": "array([1]); arange(3); full(2, 1); zeros(1, int); add(1, 2); where(b, 1, 0); "
    "argmin(v); cumsum(b); clip(i, 0.5, 2); multiply(i, 2); searchsorted(t, v); randint(3)",
    "int64": "array([2**40]); array(numpy.ones(1, 'i8')); sum(i); argmax(v); stack([i, i.long()])",
    "float32": "array([1.0]); array([]); zeros(1, float); empty(2); arange(2.0); linspace(0, 1); "
    "sqrt(i); ceil(i); add(i, 0.5); hanning(3); concatenate([i, p]); rand(2); randn((2, 3))",
    "float16": "maximum(v.half(), 0.0); log(v, 'f2'); empty_like(v.half())",
    "bool": "array([True]); full(2, False); logical_or(i, 0); array_equal(v, w)",
    "float64": "array(numpy.ones(1)); add(v.double(), v); eye(2, dtype='float64')",
}


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes(dtype):
    for call in DTYPES[dtype].split("; "):
        assert eval(f"np.{call}", OURS).dtype.name == dtype, call


def test_promotion():
    assert snp.where([True, False], snp.ones(2, snp.float16), -1e9)[1] == -1e9
    assert snp.promote_types(snp.uint8, "int8") is snp.int16
    assert snp.result_type(snp.int64, snp.ones(1, snp.float16), 2.0) is snp.float16


@pytest.mark.parametrize(
    "call",
    [
        "array([[x[0, 0, 0], 1.0], x[1, 1, :2]])",
        "full((2, 2, 3, 4), x)",
        "linspace(x, 2 * x, 3, dtype=x.dtype)",
        "pad(x, 2, 'linear_ramp')",
        "pad(x, 3, 'reflect', reflect_type='odd')",
        "nanvar(np.where(x > 1, np.nan, x), 1)",
        "average(x, 0, x * x)",
        "gradient(x, t, axis=2, edge_order=2)",
        "interp(x, t, x[0, 0])",
        "convolve(x[0, 0], x[1, 1])",
        "cbrt(x)",
        "norm(x, axis=1)",
    ],
)
def test_gradients_match_finite_differences(call):
    def total(x):
        return eval(f"np.{call}", {**OURS, "x": x}).sin().sum()

    x = OURS["x"].double()
    step = Tensor(np.random.default_rng(1).normal(size=x.shape) * 1e-6)
    slope = (sorus.grad(total)(x) * step).sum()
    assert float(slope) == pytest.approx(float(total(x + step) - total(x - step)) / 2, rel=1e-5)


@pytest.mark.parametrize("call", ["array(v)", "copy(v)", "full(4, v)", "pad(v, 0)", "positive(v)"])
def test_a_copy_has_its_own_memory(call):
    v = snp.ones(4)
    eval(f"np.{call}", {"np": snp, "v": v})[0] = 5
    assert v[0] == 1


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        ("where(b)", TypeError, "both x and y"),
        ("zeros(2, 'text')", TypeError, "not a dtype"),
        ("array([[1], [1, 2]])", TypeError, "unequal length"),
        ("split(v, 3)", ValueError, "no 3 equal parts"),
        ("stack(3)", TypeError, "a list or tuple of arrays"),
        ("diag(x)", ValueError, "1 or 2 axes"),
        ("linspace(0, 1, -1)", ValueError, "num must be 0 or more"),
        ("pad(v, -1)", ValueError, "pad_width must be 0 or more"),
        ("pad(m, [1, 2, 3])", ValueError, "a pair or 2 pairs"),
        ("pad(v, 1, 'mirror')", ValueError, "mode must be"),
        ("pad(v[:0], 1, 'edge')", ValueError, "values along axis 0"),
        ("broadcast_arrays(v, w)", ValueError, "shapes that broadcast"),
        ("take_along_axis(m, j, 1)", ValueError, "axes that broadcast"),
        ("select([b], [])", ValueError, "1 conditions for 0 choices"),
        ("average(x, 1, v)", ValueError, "a weight for each"),
        ("cross(v, v)", ValueError, "2 or 3 components"),
        ("gradient(v, w)", ValueError, "coordinates along axis 0"),
        ("histogram(v, 0)", ValueError, "bins must be 1 or more"),
        ("savez", AttributeError, "numpy has no 'savez'"),
    ],
)
def test_bad_input(call, kind, message):
    with pytest.raises(kind, match=message):
        eval(f"np.{call}", OURS)


def test_it_loads_on_first_use_and_never_hides_numpy():
    program = """
import sys, numpy, mindspore
assert numpy.ndarray and "sorus._numpy" not in sys.modules
from mindspore.numpy import *
assert mindspore.numpy.ones is ones and ones(2).dtype is float_
"""
    subprocess.run([sys.executable, "-c", program], cwd=Path(sorus.__file__).parent, check=True)
