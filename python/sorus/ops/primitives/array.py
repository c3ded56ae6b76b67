"""Classes that make, shape and index tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from sorus import _core
from sorus._check import Check
from sorus._tensor import Operand, Tensor
from sorus.dtype import int64
from sorus.ops import array, creation
from sorus.ops.array import cumulative, diagonals, indexing, joining, segments
from sorus.ops.primitives.base import Computation, Table

__all__: list[str] = []
define, computation = Table(globals()), Table(globals(), Computation)


def _as_rows(x: Tensor) -> Tensor:
    return x.expand_dims(1) if array.rank(x) == 1 else array.flatten(x)


def _filled(shape: Sequence[int], value: Operand) -> Tensor:
    return creation.fill(Tensor(value).dtype, shape, value)


def _unstack(input_x: Tensor, axis: int, num: int | None) -> tuple[Tensor, ...]:
    parts = array.unstack(input_x, axis)
    if num not in (None, len(parts)):
        raise Check("Unstack").refusal(ValueError, "num", num, f"{len(parts)}, the axis's size")
    return parts


def _median(
    x: Tensor, global_median: bool, axis: int, keep_dims: bool, ignore_nan: bool
) -> tuple[Tensor, Tensor]:
    median = array.nanmedian if ignore_nan else array.median
    if global_median:
        return median(array.ravel(x))[0], _core.scalar(0, int64)
    return median(x, axis, keep_dims)


def _running_product(x: Tensor, axis: int) -> Tensor:
    return array.cumprod(x, axis, x.dtype)


def _search(
    sorted_sequence: Tensor,
    values: Tensor,
    sorter: Tensor | None = None,
    *,
    dtype: object,
    right: bool,
) -> Tensor:
    return array.searchsorted(sorted_sequence, values, right=right, sorter=sorter).astype(dtype)


# Making tensors
define("Eye", creation.eye, "n m? t?")
define("Fill", creation.fill, "dtype shape value")
define("FillV2", _filled, "shape value")
define("LinSpace", creation.linspace, "start stop num")
define("Ones", creation.ones, "size type?")
define("OnesLike", creation.ones_like, "x")
define("Range", creation.range, "start limit delta", maxlen=1000000)
define("Zeros", creation.zeros, "size type?")
define("ZerosLike", creation.zeros_like, "x")

# Facts and conversions
define("Cast", array.cast, "x dtype")
define("DType", array.dtype, "x")
define("Identity", array.deepcopy, "x")
define("Rank", array.rank, "x")
define("ScalarCast", array.scalar_cast, "input_x input_y")
define("ScalarToArray", array.scalar_to_array, "input_x")
define("ScalarToTensor", array.scalar_to_tensor, "input_x dtype?")
define("Shape", array.shape, "x")
define("Size", array.size, "x")
define("TensorShape", array.dyn_shape, "x")
define("TupleToArray", array.tuple_to_array, "input_x")

# Shapes
define("BatchToSpaceND", array.batch_to_space_nd, "input_x", block_shape=..., crops=...)
define("BroadcastTo", array.broadcast_to, "x", shape=...)
computation("Concat", array.cat, "tensors", axis=0)
define("ExpandDims", array.expand_dims, "x axis")
define("Flatten", _as_rows, "x")
define("Meshgrid", array.meshgrid, "inputs", indexing="xy")
computation("Pack", array.stack, "tensors", axis=0)
define("Padding", array.padding, "x", pad_dim_size=8)
define("Reshape", array.reshape, "x shape")
define("ReverseSequence", array.reverse_sequence, "x seq_lengths", seq_dim=..., batch_dim=0)
define("ReverseV2", array.reverse, "x", axis=...)
define("Roll", array.roll, "input", shifts=..., dims=None)
define(
    "SpaceToBatchND",
    lambda x, block_shape, paddings: array.space_to_batch_nd(x, block_shape, paddings),
    "input_x",
    block_shape=...,
    paddings=...,
)
define("Split", joining.split_evenly, "input_x", axis=0, output_num=1)
define("Squeeze", array.squeeze, "x", axis=())
computation("Stack", array.stack, "tensors", axis=0)
define("Tile", array.tile, "x repeats")
define("Transpose", array.transpose, "x order")
define("Unpack", array.unstack, "input_x", axis=0)
define("Unstack", _unstack, "input_x", axis=0, num=None)

# Reading
define("Diag", array.diag, "input")
define("DiagPart", diagonals.diag_part, "input")
define("Gather", array.gather, "x indices axis", batch_dims=0)
define("GatherD", array.gather_d, "x dim index")
define("GatherNd", array.gather_nd, "input_x indices")
define("GatherV2", array.gather, "x indices axis")
define("InvertPermutation", indexing.invert_permutation, "input_x")
define("MaskedSelect", array.masked_select, "x mask")
define("MatrixBandPart", array.matrix_band_part, "x lower upper")
define("NonZero", array.argwhere, "x")
computation("OneHot", array.one_hot, "indices depth on_value off_value", axis=-1)
computation("Select", _core.where, "condition x y")
define("Slice", array.slice, "input_x begin size")
define(
    "StridedSlice",
    array.strided_slice,
    "input_x begin end strides",
    begin_mask=0,
    end_mask=0,
    ellipsis_mask=0,
    new_axis_mask=0,
    shrink_axis_mask=0,
)
define("Tril", array.tril, "x", diagonal=0)
define("Triu", array.triu, "x", diagonal=0)

# Writing
define("IndexAdd", array.index_add, "x indices y", axis=..., use_lock=True, check_index_bound=True)
define("IndexFill", array.index_fill, "x dim index value")
define("InplaceAdd", array.inplace_add, "x input_v", indices=...)
define("InplaceSub", array.inplace_sub, "x input_v", indices=...)
define("InplaceUpdate", array.inplace_update, "x v", indices=...)
define("MaskedFill", array.masked_fill, "input mask value")
define("MaskedScatter", indexing.masked_scatter, "x mask updates")
define("ScatterNd", array.scatter_nd, "indices updates shape")
define(
    "TensorScatterElements",
    array.tensor_scatter_elements,
    "x indices updates",
    axis=0,
    reduction="none",
)
for _way in ("update", "add", "sub", "mul", "div", "max", "min"):
    for _class, _function, _options in (
        ("Scatter", "scatter", {"use_locking": _way == "update"}),
        ("ScatterNd", "scatter_nd", {"use_locking": _way == "update"}),
        ("TensorScatter", "tensor_scatter", {}),
    ):
        _scatter = getattr(array, f"{_function}_{_way}")
        define(_class + _way.title(), _scatter, "input_x indices updates", **_options)
for _class, _way in {
    "Max": "max",
    "Mean": "mean",
    "Min": "min",
    "Prod": "mul",
    "Sum": "add",
}.items():
    _reduce = functools.partial(segments.sorted_segments, _way)
    define(f"Segment{_class}", _reduce, "input_x segment_ids")
define("UnsortedSegmentMax", array.unsorted_segment_max, "input_x segment_ids num_segments")
define("UnsortedSegmentMin", array.unsorted_segment_min, "input_x segment_ids num_segments")
define("UnsortedSegmentProd", array.unsorted_segment_prod, "input_x segment_ids num_segments")
define("UnsortedSegmentSum", array.unsorted_segment_sum, "input_x segment_ids num_segments")

# Orders and running results
define("Bucketize", functools.partial(array.bucketize, right=True), "input", boundaries=...)
for _class, _running, _start in (("CumProd", _running_product, 1), ("CumSum", array.cumsum, 0)):
    _accumulate = functools.partial(cumulative.accumulate, _running, _start)
    define(_class, _accumulate, "input axis", exclusive=False, reverse=False)
define("Cummax", array.cummax, "input", axis=...)
define("Cummin", array.cummin, "input", axis=...)
define("Median", _median, "x", global_median=False, axis=0, keep_dims=False, ignore_nan=False)
define("SearchSorted", _search, "sorted_sequence values sorter?", dtype=int64, right=False)
define("Sort", array.sort, "x", axis=-1, descending=False)
define("TopK", array.top_k, "input_x k", sorted=True)
define("Unique", array.unique, "input_x")
define(
    "UniqueConsecutive",
    array.unique_consecutive,
    "x",
    return_inverse=False,
    return_counts=False,
    dim=None,
)
define("UniqueWithPad", array.unique_with_pad, "x pad_num")
