"""Classes that make, shape and index tensors."""

from __future__ import annotations

from sorus import _core
from sorus._tensor import Tensor
from sorus.ops import array, creation
from sorus.ops.primitives.base import Table

__all__: list[str] = []
define = Table(globals())


def _as_rows(x: Tensor) -> Tensor:
    return x.expand_dims(1) if array.rank(x) == 1 else array.flatten(x)


define("Cast", array.cast, "x dtype")
define("Concat", array.cat, "tensors", axis=0)
define("DType", array.dtype, "x")
define("ExpandDims", array.expand_dims, "x axis")
define("Fill", creation.fill, "dtype shape value")
define("Flatten", _as_rows, "x")
define("Gather", array.gather, "x indices axis", batch_dims=0)
define("GatherD", array.gather_d, "x dim index")
define("GatherV2", array.gather, "x indices axis")
define("OneHot", array.one_hot, "indices depth on_value off_value", axis=-1)
define("Reshape", array.reshape, "x shape")
define("Select", _core.where, "condition x y")
define("Shape", array.shape, "x")
define("Squeeze", array.squeeze, "x", axis=())
define("Stack", array.stack, "tensors", axis=0)
define(
    "TensorScatterElements",
    array.tensor_scatter_elements,
    "x indices updates",
    axis=0,
    reduction="none",
)
define("Tile", array.tile, "x repeats")
define("Transpose", array.transpose, "x order")
