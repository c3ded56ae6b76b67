"""The operators that a MindIR file may name.

They are listed, and not looked up, since `ops` also has some that run code or write files.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from sorus import _core, mint, ops
from sorus import dtype as dtypes
from sorus._formats.mindir_schema import DATA_FORMATS, PAD_MODES, TYPE_IDS
from sorus._tensor import Tensor

# Classes of `ops`, each with the number of its inputs. Any further ones are the class's options.
_CLASSES_BY_INPUTS = {
    1: """Abs ACos Acosh AdaptiveAvgPool2D ArgMaxWithValue ArgMinWithValue Argmax Argmin Asin Asinh
        Atan Atanh AddN AvgPool BroadcastTo Ceil CeLU Concat Cos Cosh DepthToSpace Elu Erf Erfc Exp
        Expm1 FastGeLU Flatten Floor GeLU HSigmoid HSwish Identity IsFinite IsInf IsNan L2Normalize
        Log Log1p LogicalNot LogSoftmax LRN MaxPool MaxPool3DWithArgmax MaxPoolWithArgmaxV2 Mish Neg
        OnesLike Pad Reciprocal ReLU ReLU6 ResizeNearestNeighbor ReverseV2 Rsqrt SeLU Shape Sigmoid
        Sign Sin Sinh Softmax Softplus Softsign Sort SpaceToDepth Split Sqrt Square Squeeze Stack
        Tan Tanh TensorShape Tril Triu Unstack ZerosLike""",
    2: """Add Atan2 BatchMatMul BiasAdd CumProd CumSum Div DivNoNan Equal ExpandDims FloorDiv
        FloorMod GatherNd Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr LogicalXor MatMul
        Maximum Minimum MirrorPad Mod Mul NotEqual Pow PReLU RealDiv ReduceAll ReduceAny ReduceMax
        ReduceMean ReduceMin ReduceProd ReduceSum Reshape ResizeBilinearV2 ResizeNearestNeighborV2
        SquaredDifference Sub Tile TopK Transpose""",
    3: """Gather GatherD LayerNorm MaskedFill PadV3 Select Slice TensorScatterAdd
        TensorScatterUpdate""",
    4: "LSTM OneHot StridedSlice",
    5: "BatchNorm",
}
_CLASSES = {name: count for count, names in _CLASSES_BY_INPUTS.items() for name in names.split()}
_DTYPES = {number: getattr(dtypes, name) for name, number in TYPE_IDS.items()}


def _dtype(given: Any) -> Any:
    return _DTYPES[given] if isinstance(given, int) else given


def _option(name: str, value: Any) -> Any:
    """Spell an option as the class takes it. The file may hold the number of an enumeration."""
    if name == "pad_mode":
        return PAD_MODES[value] if isinstance(value, int) else value.lower()
    if name == "data_format" and isinstance(value, int):
        return DATA_FORMATS[value]
    if name in ("kernel_size", "strides") and isinstance(value, tuple) and len(value) == 4:
        return value[2:]
    if name == "argmax_type" and isinstance(value, str):
        return dtypes.int32 if value == "int32" else dtypes.int64
    return _dtype(value) if name.endswith("_type") else value


def _run_class(kind: Any, names: list[str], attributes: dict[str, Any], *inputs: Any) -> Any:
    count = _CLASSES[kind.__name__]
    options = {name: attributes[name] for name in names if name in attributes}
    options.update(zip(names[: len(inputs[count:])], inputs[count:], strict=True))
    return kind(**{name: _option(name, value) for name, value in options.items()})(*inputs[:count])


def _convolve(options: dict[str, Any], x: Tensor, weight: Tensor, size: Any = None) -> Tensor:
    if _option("data_format", options.get("format", 0)) != "NCHW":
        raise ValueError("Only the format NCHW is read")
    is_same = _option("pad_mode", options["pad_mode"]) == "same"
    pads = (0,) * 4 if is_same else options.get("pad_list") or options["pad"]
    fit = _core.Fit.SAME if is_same else _core.Fit.FLOOR
    steps = options["stride"][-2:], options["dilation"][-2:]
    window = _core.Window(weight.shape[2:], *steps, pads[::2], pads[1::2], fit)
    if size is None:
        return _core.conv(x, weight, None, window, options["group"])
    return _core.conv_transpose(x, weight, None, window, size[2:], options["group"])


def _reduce_by(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, axes, keep, dtype: function(x, axes, keep, dtype=_dtype(dtype))


def _first(value: Any, *_: Any) -> Any:
    return value


def _tuple(*items: Any) -> tuple[Any, ...]:
    return items


def _group_norm(x: Tensor, groups: int, gamma: Any, beta: Any, epsilon: float) -> tuple[Any, ...]:
    return (mint.nn.functional.group_norm(x, groups, gamma, beta, epsilon),)


def _copy_slices(x: Tensor, value: Tensor, *bounds: tuple[int, ...]) -> Tensor:
    result, key = _core.copy(x), tuple(map(slice, *bounds))
    result[key] = value.reshape(result[key].shape)
    return result


# Functions of `mint`, each with the operators that take the same arguments.
_MINT = {
    "acos": "AcosExt", "addmm": "Addmm", "argmax": "ArgMaxExt", "argmin": "ArgMinExt",
    "asin": "AsinExt", "asinh": "AsinhExt", "atan": "AtanExt", "atan2": "Atan2Ext",
    "bitwise_and": "BitwiseAnd BitwiseAndTensor BitwiseAndScalar",
    "bitwise_or": "BitwiseOr BitwiseOrTensor BitwiseOrScalar",
    "bitwise_xor": "BitwiseXor BitwiseXorTensor BitwiseXorScalar",
    "broadcast_to": "BroadcastToView", "chunk": "Chunk ChunkView",
    "clamp": "ClampScalar ClampTensor", "clone": "Clone Copy", "eq": "EqScalar", "exp2": "Exp2",
    "floor_divide": "FloorDivScalar", "fmod": "FmodScalar FmodTensor",
    "greater_equal": "GreaterEqualScalar", "index_select": "IndexSelect", "less": "LessScalar",
    "log10": "Log10", "log2": "Log2", "logsumexp": "LogSumExp", "max": "Max MaxDim",
    "min": "Min MinDim", "mm": "Mm", "narrow": "Narrow NarrowView", "outer": "Outer",
    "pow": "PowTensorScalar PowScalarTensor",
    "remainder": "RemainderTensorScalar RemainderTensorTensor RemainderScalarTensor",
    "roll": "Roll", "select": "SelectExtView", "split": "SplitTensor SplitWithSize",
    "stack": "StackExt", "topk": "TopkExt", "tril": "TrilExt", "trunc": "Trunc",
    "unbind": "UnstackExtView", "unsqueeze": "ExpandDimsView", "where": "SelectV2",
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(mint, ours) for ours, names in _MINT.items() for name in names.split()},
    **dict.fromkeys(("Load", "Depend", "UpdateState", "TensorMove", "Contiguous"), _first),
    **dict.fromkeys(("MakeTuple", "MakeList", "make_list"), _tuple),
    **dict.fromkeys(("TupleGetItem", "ListGetItem", "list_getitem"), operator.getitem),
    "AddExt": lambda x, y, alpha: mint.add(x, y, alpha=alpha),
    "AddScalar": lambda x, y, alpha: mint.add(x, y, alpha=alpha),
    "BatchMatMulExt": _core.matmul,
    "Cast": lambda x, dtype: ops.cast(x, _dtype(dtype)),
    "Dense": _core.dense,
    "Divs": _core.div,
    "EluExt": ops.elu,
    "FillV2": lambda shape, value: _core.broadcast_to(value, shape),
    "FlattenExt": _core.flatten,
    "GroupNorm": _group_norm,
    "Hardtanh": ops.hardtanh,
    "LeakyReLUExt": ops.leaky_relu,
    "LogSigmoid": lambda x: (ops.logsigmoid(x),),
    "MatMulExt": _core.matmul,
    "MeanExt": _reduce_by(mint.mean),
    "Muls": _core.mul,
    "Ones": lambda shape, dtype: ops.ones(shape, _dtype(dtype)),
    "ProdExt": _reduce_by(mint.prod),
    "Range": lambda start, stop, step, _=None: ops.range(start, stop, step),
    "RmsNorm": ops.rms_norm,
    "Round": lambda x, decimals=0: ops.round(x, decimals=decimals),
    "ScalarToTensor": lambda x, dtype: Tensor(x, _dtype(dtype)),
    "SiLU": ops.silu,
    "SoftplusExt": ops.softplus,
    "StopGradient": _core.stop_gradient,
    "SubExt": lambda x, y, alpha: mint.sub(x, y, alpha=alpha),
    "SubScalar": lambda x, y, alpha: mint.sub(x, y, alpha=alpha),
    "SumExt": _reduce_by(mint.sum),
    "TensorCopySlices": _copy_slices,
    "TransposeExtView": _core.swap_axes,
    "TransposeView": _core.permute,
    "View": _core.reshape,
    "Zeros": lambda shape, dtype: ops.zeros(shape, _dtype(dtype)),
}


def function_of(name: str, attributes: dict[str, Any]) -> Callable[..., Any] | None:
    """Return the function of a node's inputs, or None for an operator that is not listed."""
    if name in ("Conv2D", "Conv2DTranspose", "Conv2DBackpropInput"):
        return partial(_convolve, attributes)
    if name not in _CLASSES:
        return _FUNCTIONS.get(name)
    kind = getattr(ops, name)
    if "format" in attributes:
        attributes = attributes | {"data_format": attributes["format"]}
    return partial(_run_class, kind, list(inspect.signature(kind).parameters), attributes)
