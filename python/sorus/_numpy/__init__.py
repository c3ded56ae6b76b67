"""NumPy's interface on tensors, with 32-bit defaults.

The alias table offers this package as `sorus.numpy`. A folder of that name would hide NumPy itself
from any process that has our package's folder on its path.
"""

from math import inf, nan, pi

from sorus._numpy import (
    calculus,
    creation,
    elementwise,
    histograms,
    padding,
    products,
    reduction,
    selection,
    shaping,
)
from sorus._numpy.calculus import *  # noqa: F403
from sorus._numpy.creation import *  # noqa: F403
from sorus._numpy.elementwise import *  # noqa: F403
from sorus._numpy.histograms import *  # noqa: F403
from sorus._numpy.padding import *  # noqa: F403
from sorus._numpy.products import *  # noqa: F403
from sorus._numpy.reduction import *  # noqa: F403
from sorus._numpy.selection import *  # noqa: F403
from sorus._numpy.shaping import *  # noqa: F403
from sorus.dtype import (
    bool_,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

int_, uint, float_ = int32, uint32, float32
PINF, NINF = inf, -inf

__all__ = [
    "NINF", "PINF", "bool_", "float16", "float32", "float64", "float_", "inf", "int8", "int16",
    "int32", "int64", "int_", "nan", "pi", "uint", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip
__all__ += calculus.__all__
__all__ += creation.__all__
__all__ += elementwise.__all__
__all__ += histograms.__all__
__all__ += padding.__all__
__all__ += products.__all__
__all__ += reduction.__all__
__all__ += selection.__all__
__all__ += shaping.__all__
