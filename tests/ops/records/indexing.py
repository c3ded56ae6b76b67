"""Gathering and scattering."""

import numpy as np

from sorus import ops

from .record import Indices, Record, Values


def in_batches(x, index):
    slices = [np.take(part, own, 1) for part, own in zip(x, index, strict=True)]
    return np.reshape(slices, x.shape[:2] + index.shape[1:] + x.shape[3:])


def scattered(combine):
    def reference(x, index, values=2):
        result, values = x.copy(), np.broadcast_to(values, index.shape).astype(x.dtype)
        for place in np.ndindex(index.shape):
            target = (place[0], index[place], *place[2:])
            result[target] = combine(result[target], values[place])
        return result

    return reference


def replace(_, new):
    return new


def scatter_sample(shape, index_shape):
    return Values(shape), Indices(index_shape, -shape[1], shape[1]), Values(index_shape)


SCATTERING = {
    "samples": [scatter_sample((3, 4), (3, 6)), scatter_sample((3, 2, 4), (2, 3, 1))],
    "empty": [scatter_sample((3, 4), (3, 0)), scatter_sample((0, 4), (0, 2))],
    "large": [scatter_sample((70, 50), (70, 90))],
    "bad": [
        (
            (Values((1, 5)), Indices((1, 2), 9, 10), Values((1, 2))),
            IndexError,
            r"9, at position \(0, 0\).*axis 1.*size 5",
        ),
        (scatter_sample((3, 4), (4, 2)), ValueError, r"\(4, 2\) do not fit"),
        ((*scatter_sample((3, 4), (3, 2))[:2], Values((3, 4))), ValueError, "one value for each"),
        ((*scatter_sample((3, 4), (3, 2))[:2], Indices((3, 2), 0, 1)), TypeError, "int32 values"),
    ],
}

RECORDS = [
    Record(
        "gather",
        lambda x, index: ops.gather(x, index, 1),
        lambda x, index: np.take(x, index, 1),
        samples=[(Values((2, 4, 3)), Indices(shape, -4, 4)) for shape in [(), (6,), (2, 3)]],
        empty=[(Values((2, 4)), Indices((0,), 0, 4)), (Values((0, 4)), Indices((2,), 0, 4))],
        large=[(Values((3, 500, 40)), Indices((700,), 0, 500))],
        bad=[((Values((2, 5)), Indices((3,), 5, 6)), IndexError, r"5, at position \(0,\).*size 5")],
    ),
    Record(
        "gather in batches",
        lambda x, index: ops.gather(x, index, 2, batch_dims=1),
        in_batches,
        samples=[(Values((2, 3, 4, 2)), Indices(shape, -4, 4)) for shape in [(2,), (2, 3, 2)]],
        empty=[
            (Values((0, 3, 4)), Indices((0, 2), 0, 4)),
            (Values((2, 3, 4)), Indices((2, 0), 0, 4)),
        ],
        bad=[
            ((Values((2, 3, 4)), Indices((2, 1), 4, 5)), IndexError, r"\(0, 0\).*axis 2.*size 4"),
            ((Values((2, 3, 4)), Indices((3, 1), 0, 4)), ValueError, "batch_dims=1 does not fit"),
            ((Values((2, 3, 4)), Indices((), 0, 4)), ValueError, "batch_dims=1 does not fit"),
        ],
    ),
    Record(
        "gather_elements",
        lambda x, index: ops.gather_elements(x, 0, index),
        lambda x, index: np.take_along_axis(x, index, 0),
        samples=[(Values((4, 3)), Indices((5, 3), -4, 4))],
        empty=[(Values((4, 3)), Indices((0, 3), 0, 4))],
        bad=[((Values((4, 3)), Indices((2, 4), 0, 4)), ValueError, "do not fit")],
    ),
    Record(
        "scatter",
        lambda x, index, values: ops.scatter(x, 1, index, values),
        scattered(replace),
        **SCATTERING,
    ),
    Record(
        "scatter of a number",
        lambda x, index: ops.scatter(x, 1, index, 2),
        scattered(replace),
        samples=[sample[:2] for sample in SCATTERING["samples"]],
        empty=[sample[:2] for sample in SCATTERING["empty"]],
    ),
    Record(
        "scatter that adds",
        lambda x, index, values: ops.tensor_scatter_elements(x, index, values, 1, "add"),
        scattered(np.add),
        **SCATTERING,
    ),
]
