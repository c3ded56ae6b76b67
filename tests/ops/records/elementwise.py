from functools import partial

import numpy as np
import scipy.special

import sorus as ms
from sorus import _core, ops

from .record import (
    ALL,
    BOOL,
    COMPLEX,
    INTEGERS,
    NUMBERS,
    ORDERED,
    REAL,
    Mask,
    Record,
    Values,
    always,
    at_least_float,
    besides,
    real_part,
    values,
)


def unary(name, reference, dtypes=ALL, low=-3, **options):
    return Record(
        name,
        getattr(ops, name),
        reference,
        samples=[values(shape, low=low) for shape in [(), (19,), (2, 3, 4)]],
        empty=[values((0, 3))],
        large=[values((130, 301), low=low)],
        dtypes=dtypes,
        refused=besides(dtypes),
        **options,
    )


def analytic(name, reference, dtypes=ALL, low=-3):
    def on_floats(x):
        return reference(x + 0.0) if x.dtype.kind in "fc" else reference(x.astype(float))

    return unary(name, on_floats, dtypes, low, result_dtype=at_least_float)


def rounding(name, reference):
    return unary(name, lambda x: reference(x) if x.dtype.kind == "f" else x, ORDERED)


def binary(name, reference, dtypes=ALL, low=(-3, -3), function=None, **options):
    def pair(a, b):
        return Values(a, low[0]), Values(b, low[1])

    return Record(
        name,
        function or getattr(ops, name),
        reference,
        samples=[pair((), ()), pair((19,), (19,)), pair((2, 1, 4), (3, 1)), pair((), (3, 2))],
        empty=[pair((0, 3), (3,)), pair((1,), (2, 0))],
        large=[pair((130, 301), (301,)), pair((7000, 1), (7000, 6)), pair((40, 1, 1100), (2, 1))],
        dtypes=dtypes,
        refused=besides(dtypes) if dtypes is not NUMBERS else (),
        bad=[(pair((2, 3), (4,)), ValueError, r"\(2, 3\).*broadcast")],
        **options,
    )


def predicate(name, reference, dtypes=ALL):
    return binary(name, reference, dtypes, result_dtype=always(ms.bool_), differentiable=False)


def on_bytes(reference):
    """NumPy refuses some arithmetic on bools."""
    return lambda *xs: reference(*(x.astype(np.int8) if x.dtype == bool else x for x in xs))


def truncated_quotient(a, b):
    return np.trunc(a.astype(float) / b)


def special(name, reference, low=-3, high=3, function=None, refused=COMPLEX):
    """A rarer function, in a few dtypes: the loops that feed it are those of the others."""
    return Record(
        name,
        function or getattr(ops, name),
        lambda x: reference(x.astype(float)),
        samples=[values((2, 9), low=low, high=high)],
        empty=[values((0, 3))],
        dtypes=(ms.float32, ms.float64),
        refused=refused,
    )


def special_pair(name, reference, dtypes=(ms.float32, ms.float64), low=(-3, -3), **options):
    return Record(
        name,
        getattr(_core, name),
        reference,
        samples=[(Values((2, 1, 4), low[0]), Values((3, 1), low[1]))],
        empty=[values((0, 3), (3,))],
        dtypes=dtypes,
        refused=COMPLEX,
        **options,
    )


def on_shares(name, reference, parameters, **options):
    """Of a distribution's parameters, and a number between 0 and 1."""
    return Record(
        name,
        getattr(_core, name),
        reference,
        samples=[(*[Values((2, 1, 4), 1)] * parameters, Values((3, 1), 0, 1))],
        empty=[values(*[(0, 3)] * parameters, (3,))],
        dtypes=(ms.float32, ms.float64),
        refused=COMPLEX,
        **options,
    )


def poisson_quantile(rate, p):
    return (scipy.special.pdtr(np.arange(40), rate[..., None]) < p[..., None]).sum(-1)


def complex_of(dtype):
    return ms.complex128 if dtype is ms.float64 else ms.complex64


def cast(dtype):
    def reference(x):
        return x if dtype in COMPLEX or dtype is ms.bool_ else x.real

    return Record(
        f"cast to {dtype.name}",
        lambda x: x.astype(dtype),
        reference,
        samples=[values((3, 7), low=0)],
        empty=[values((0,))],
        large=[values((200, 200), low=0)],
        result_dtype=always(dtype),
        differentiable=dtype in (ms.float64, ms.complex128),
    )


RECORDS = [
    unary("neg", np.negative, NUMBERS),
    unary("abs", np.abs, result_dtype=real_part),
    unary("sign", on_bytes(lambda x: x / abs(x) if x.dtype.kind == "c" else np.sign(x))),
    unary("square", on_bytes(np.square)),
    unary("relu", lambda x: np.maximum(x, 0), REAL),
    Record(
        "relu6",
        ops.relu6,
        lambda x: np.clip(x, 0, 6),
        samples=[(Values((3, 19), high=9),)],
        empty=[values((0, 3))],
        large=[(Values((130, 301), high=9),)],
        dtypes=REAL,
        refused=besides(REAL),
    ),
    unary("real", np.real, result_dtype=real_part),
    unary("imag", np.imag, result_dtype=real_part),
    unary("conj", on_bytes(np.conj)),
    *(
        unary(name, getattr(np, name), result_dtype=always(ms.bool_), differentiable=False)
        for name in ("logical_not", "isnan", "isinf", "isfinite")
    ),
    *(rounding(name, getattr(np, name)) for name in ("floor", "ceil", "trunc", "round")),
    *(analytic(name, getattr(np, name)) for name in ("exp", "sin", "cos")),
    analytic("tanh", np.tanh, low=1),
    analytic("expm1", np.expm1, ORDERED),
    analytic("log", np.log, low=1),
    analytic("log1p", np.log1p, ORDERED, low=0),
    analytic("sqrt", np.sqrt, low=1),
    analytic("rsqrt", lambda x: x**-0.5, low=1),
    analytic("reciprocal", np.reciprocal, low=1),
    analytic("erf", scipy.special.erf, ORDERED),
    analytic("sigmoid", scipy.special.expit, ORDERED),
    *(special(name, getattr(np, name), refused=()) for name in ("sinh", "cosh")),
    *(special(name, getattr(np, name), 0, 1, refused=()) for name in ("tan", "log2", "log10")),
    *(special(name, getattr(np, name)) for name in ("arctan", "arcsinh")),
    *(special(name, getattr(np, name), -1, 1) for name in ("arcsin", "arccos", "arctanh")),
    special("arccosh", np.arccosh, low=1),
    special("erfc", scipy.special.erfc),
    special("erfinv", scipy.special.erfinv, -1, 1),
    special("lgamma", scipy.special.gammaln),
    special("digamma", scipy.special.digamma),
    special("zeta", lambda q: scipy.special.zeta(3, q), function=lambda q: ops.zeta(3, q)),
    *(
        special(name, partial(reference, 1), low, function=partial(getattr(_core, name), 1))
        for name, reference, low in [
            ("bessel_j", scipy.special.jv, -3),
            ("bessel_y", scipy.special.yv, 1),
            ("bessel_ie", scipy.special.ive, -3),
            ("bessel_ke", scipy.special.kve, 1),
        ]
    ),
    special_pair("igamma", scipy.special.gammainc, low=(1, 1)),
    special_pair("igammac", scipy.special.gammaincc, low=(1, 1)),
    on_shares("betainc", scipy.special.betainc, 2),
    on_shares("gamma_quantile", scipy.special.gammaincinv, 1),
    on_shares("poisson_quantile", poisson_quantile, 1, differentiable=False),
    special_pair("atan2", np.arctan2),
    special_pair("hypot", np.hypot),
    special_pair("copysign", np.copysign),
    special_pair("nextafter", np.nextafter),
    special_pair("fmod", np.fmod, (ms.int8, ms.uint64, ms.float32, ms.float64), low=(-3, 1)),
    special_pair("make_complex", lambda a, b: a + 1j * b, result_dtype=complex_of),
    *(
        special_pair(name, reference, (ms.int32, ms.uint64), (-3, low), differentiable=False)
        for name, reference, low in [
            ("gcd", np.gcd, -3),
            ("shift_left", np.left_shift, 0),
            ("shift_right", np.right_shift, 0),
        ]
    ),
    binary("add", np.add),
    binary("sub", on_bytes(np.subtract)),
    binary("mul", np.multiply),
    binary("div", lambda a, b: a / (b + 0.0), low=(-3, 1), result_dtype=at_least_float),
    binary("floor_div", np.floor_divide, ORDERED, low=(-3, 1)),
    binary("trunc_div", truncated_quotient, ORDERED, low=(-3, 1), function=_core.trunc_div),
    binary("floor_mod", np.mod, ORDERED, low=(-3, 1)),
    binary("pow", np.power, low=(1, 0)),
    binary("maximum", np.maximum, ORDERED),
    binary("minimum", np.minimum, ORDERED),
    *(
        binary(name, getattr(np, name), BOOL + INTEGERS, differentiable=False)
        for name in ("bitwise_and", "bitwise_or", "bitwise_xor")
    ),
    *(
        predicate(name, getattr(np, name))
        for name in ("equal", "not_equal", "logical_and", "logical_or", "logical_xor")
    ),
    *(
        predicate(name, getattr(np, name), ORDERED)
        for name in ("less", "less_equal", "greater", "greater_equal")
    ),
    Record(
        "where",
        ops.where,
        np.where,
        samples=[(Mask((3, 19)), *values((3, 19), (3, 19))), (Mask((2, 1)), *values((3,), ()))],
        empty=[(Mask((0, 1)), *values((3,), ()))],
        large=[(Mask((130, 301)), *values((130, 301), (301,)))],
    ),
    *(cast(dtype) for dtype in ALL),
]
