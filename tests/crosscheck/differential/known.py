# ruff: noqa: E501
"""The differences that docs/compatibility.md lists, as patterns over "case -> difference"."""

NAN_HERE = r".*special.* -> values: elements \[nan"
EMPTY = r".*t\(\((\d+, )*0[,)].* -> "

KNOWN = {
    "NaN passes through": r"^(\w+\.(ReLU6?|relu|Softplus|HSwish|Sign|[Mm]..imum|clip_by_value|Reduce(Max|Min)))\("
    + NAN_HERE,
    "NaN passes through methods": r"^t\(.*special.*\)\.(clip|clamp)\(.* -> values: elements \[nan",
    "NaN as an integer": r"^t\(.*special.*\)\.int\(\) -> values: elements",
    "Methods of nothing": rf"(?={EMPTY}).*\.(any\(.* -> values: elements|std\(.* -> values: shape)",
    "argmin of a 0-d tensor": r"^t\(\(\), .*argmin\(.* -> values: dtype int32 for int64",
    "NaN is the extreme": r"^ops\.(Argmax|argmax|ArgM..WithValue|max)\(.*special.* -> values: elem",
    "A softmax with NaN or +inf is NaN": r"^\w+\.(Log|log_)?[Ss]oftmax\(" + NAN_HERE,
    "A cross entropy of an infinite logit": r"^ops\.SigmoidCross.*special.* -> values: elements",
    "ReLU refuses bools": r"^\w+\.(ReLU|relu)\(.*'bool'.* -> error TypeError",
    "Smooth activations of integers": r"^nn\.(HSwish|LeakyReLU).* -> values: dtype float32 for u?int",
    "MindSpore reuses an earlier shape": r"^\w+\.([Ss]oftmax\(.*t\(\((\d+, ){3}.*"
    r"|binary_cross_entropy_with_logits\(.*'unit'\), \)) -> gradients: elements",
    "The true slope of L2Normalize": r"^ops\.L2Normalize.* -> gradients: elements \[0\.0",
    "The true slope of AvgPool2d": r"^nn\.AvgPool2d.*pad=False, divisor_override=\d.* -> gradients: el",
    "StridedSlice with masks": r"^ops\.StridedSlice\((\w+_mask.* -> gradients|ellipsis.* -> values): el",
    "Negative strides": r"^(ops\.StridedSlice\(\).*-[12],?\)\) -> |numpy\.flip.* -> gradients: el)",
    "Sums of nothing": EMPTY + r"(values|gradients): elements \[(0|nan)[.,\]]",
    "Products of nothing": rf"^ops\.dot\({EMPTY}values: shape",
    "An index into nothing": EMPTY + "error IndexError",
    "Nothing has no extreme": r"^ops\.Reduce(Min|Max)\(" + EMPTY + "error ValueError",
    "ReduceSum counts bools": r"^ops\.(ReduceSum|reduce_sum)\(.* -> values: dtype int64 for bool",
    "ReduceSum skips": r"^ops\.ReduceSum\(.*skip_mode=True.*, (\(\)|\[\])\) -> values: elements",
    "No wrapping in uint8": r"^ops\.(ReduceMean|topk)\(.*'uint8'.* -> values: elements",
    "The cross entropy of one element": r"^\w+\.(BCELoss|BinaryCrossEntropy)\(.*t\(\((1,? ?)*\).* -> values",
    "BatchNorm moves float16 statistics": r"^nn\.BatchNorm.d.*dtype=ms.float16.* -> state: elements",
    "Clipping keeps 0-d": r"^ops\.clip_by_global_norm.* -> values: shape \(\) for \(1,\)",
    "A gradient has its input's dtype": r"^nn\.Conv3dTranspose.* -> gradients: dtype float16 for",
    "numpy keeps the dtype": rf"^numpy\.((full\(.*dtype=|norm\(.*float16).* -> |stack\({EMPTY})values: dtype",
}  # fmt: skip
