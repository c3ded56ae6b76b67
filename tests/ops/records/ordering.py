"""Sorting and cumulative reductions."""

import numpy as np

import sorus as ms
from sorus import ops

from .record import COMPLEX, NUMBERS, ORDERED, Indices, Record, Values, always, values

# For records whose kernel another record runs in every dtype.
FEW = (ms.int32, ms.float32, ms.float64)


def each(*shapes, **limits):
    return [values(shape, **limits) for shape in shapes]


def descending_order(x):
    """Stable: equal values keep their order."""
    return x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1]


def added_slices(x, index, updates):
    result = x.copy()
    np.add.at(result, index, updates)
    return result


def cumulative(name, function, ufunc, dtypes, **limits):
    return Record(
        name,
        function,
        lambda x: ufunc.accumulate(x, 1, x.dtype),
        samples=each((2, 5), (2, 3, 4), (3, 1), **limits),
        empty=each((2, 0), (0, 3)),
        large=each((16, 2100), (1, 70, 300), **limits),
        dtypes=dtypes,
        refused=() if ms.complex128 in dtypes else COMPLEX,
        bad=[(values((3,)), ValueError, "axis 1")],
    )


RECORDS = [
    Record(
        "sort",
        lambda x: ops.sort(x, 0)[0],
        lambda x: np.sort(x, 0),
        samples=each((6,), (4, 2, 3)),
        empty=each((0, 3), (3, 0)),
        large=each((5000,), (300, 20)),
        dtypes=ORDERED,
        refused=COMPLEX,
    ),
    Record(
        "argsort, descending",
        lambda x: ops.argsort(x, descending=True),
        descending_order,
        samples=each((9,), (2, 300)),
        empty=each((2, 0)),
        dtypes=ORDERED,
        result_dtype=always(ms.int32),
        differentiable=False,
    ),
    Record(
        "topk",
        lambda x: ops.topk(x, 2)[0],
        lambda x: np.sort(x)[..., :-3:-1],
        samples=each((2,), (2, 70)),
        empty=each((0, 3)),
        large=each((9, 600)),
        dtypes=FEW,
        bad=[(values((4, 1)), ValueError, "2 of 1 values")],
    ),
    cumulative("cumsum", lambda x: ops.cumsum(x, 1), np.add, NUMBERS),
    cumulative(
        "cumprod", lambda x: ops.CumProd()(x, 1), np.multiply, (*FEW, ms.complex128), low=-1, high=1
    ),
    cumulative("cummax", lambda x: ops.cummax(x, 1)[0], np.maximum, (ms.bool_, *FEW)),
    cumulative("cummin", lambda x: ops.cummin(x, 1)[0], np.minimum, FEW),
    Record(
        "scatter of slices",
        lambda x, index, updates: ops.tensor_scatter_add(x, index[..., None], updates),
        added_slices,
        samples=[(Values((4, 3)), Indices((2, 3), -4, 4), Values((2, 3, 3)))],
        empty=[(Values((4, 3)), Indices((0,), 0, 4), Values((0, 3)))],
        dtypes=FEW,
        bad=[((Values((4, 3)), Indices((2,), 0, 4), Values((2, 2))), ValueError, r"\(2, 3\)")],
    ),
]
