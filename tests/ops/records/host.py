"""Functions that run on the host. tests/api/linalg has the rest of them."""

import numpy as np

import sorus as ms
from sorus import ops

from .record import Record, values

RECORDS = [
    Record(
        "matrix_solve",
        lambda a, b: ops.matrix_solve(a + 12 * ops.eye(3, 3, a.dtype), b),
        lambda a, b: np.linalg.inv(a + 12 * np.eye(3)) @ b,
        samples=[values((2, 3, 3), (3, 2))],
        empty=[values((0, 3, 3), (3, 2)), values((3, 3), (3, 0))],
        large=[values((3, 3), (3, 22000))],  # without the GIL
        dtypes=(ms.float16, ms.float32, ms.float64, ms.complex128),
        bad=[(values((3, 3), (2, 2)), ValueError, "as many rows")],
    ),
]
