"""Dense products, biases and table look-ups."""

from __future__ import annotations

from sorus import _core
from sorus._check import Check
from sorus._precision_scope import reconciled
from sorus._tensor import Tensor
from sorus.autodiff.custom import passing_gradients
from sorus.dtype import int64

__all__ = ["bias_add", "bidense", "dense", "embedding"]


def dense(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input · weightᵀ + bias. A weight of one axis gives one value, and drops the last axis."""
    input, weight, bias = reconciled(input, weight, bias)
    if len(Check("dense").shape("weight", weight, 1, 2)) == 2:
        return _core.dense(input, weight, bias)
    bias = None if bias is None else _core.reshape(bias, -1)
    return _core.dense(input, weight[None], bias)[..., 0]


def bidense(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input1ᵀ · weight[k] · input2 + bias[k], for each k."""
    check = Check("bidense")
    count, first, second = check.shape("weight", weight, 3)
    leading = check.shape("input1", input1)[:-1]
    check.exact_shape("input1", input1, *leading, first)
    check.exact_shape("input2", input2, *leading, second)
    halfway = _core.dense(input2, _core.flatten(weight, 0, 1), None)
    result = _core.sum(_core.reshape(halfway, (*leading, count, first)) * input1[..., None, :], -1)
    if bias is None:
        return result
    check.exact_shape("bias", bias, count)
    return result + bias


def bias_add(input_x: Tensor, bias: Tensor) -> Tensor:
    """Add one value to each channel (axis 1)."""
    check = Check("bias_add")
    _, channels, *spatial = check.shape("input", input_x, 2, 3, 4, 5)
    if check.shape("bias", bias) != (channels,):
        wanted = f"one value for each of the input's {channels} channels"
        raise check.shape_refusal("bias", bias, wanted, f"make its shape ({channels},).")
    return input_x + _core.reshape(bias, (channels, *[1] * len(spatial)))


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """Look up rows of `weight`.

    The row `padding_idx` gets no gradient. Rows that are read, and are longer than `max_norm`, are
    shortened in `weight` itself. `scale_grad_by_freq` divides a row's gradient by its uses.
    """
    check = Check("embedding")
    count = check.shape("weight", weight, 2)[0]
    rows = _core.take(weight, input, 0)
    ids = _core.cast(input, int64) % count
    if max_norm is not None:
        limit, power = check.positive("max_norm", max_norm), check.positive("norm_type", norm_type)
        _shorten(weight, ids, limit, power)
        rows = _core.take(weight, ids, 0)
    fixed = _core.stop_gradient(rows)
    if check.flag("scale_grad_by_freq", scale_grad_by_freq):
        ones = _core.full(ids.shape, 1, int64)
        uses = _core.put(_core.full(count, 0, int64), ids, ones, 0, True)[ids][..., None]
        rows = passing_gradients(rows, lambda gradients: (gradients[0] / uses,))
    if padding_idx is not None:
        if not -count <= check.integer("padding_idx", padding_idx) < count:
            raise check.refusal(ValueError, "padding_idx", padding_idx, f"one of {count} rows")
        rows = _core.where(ids[..., None] == padding_idx % count, fixed, rows)
    return rows


def _shorten(weight: Tensor, ids: Tensor, limit: float, power: float) -> None:
    table = _core.copy(_core.stop_gradient(weight))
    rows = table[ids]
    length = _core.sum(abs(rows) ** power, -1, True) ** (1 / power)
    table[ids] = _core.where(length > limit, rows * (limit / length), rows)
    _core.assign(weight, table)


def rows_or_zeros(table: Tensor, ids: Tensor) -> Tensor:
    """Look up rows of a matrix. An id outside it gives zeros."""
    known = _core.greater_equal(ids, 0) & _core.less(ids, table.shape[0])
    return _core.where(known[..., None], _core.take(table, _core.where(known, ids, 0), 0), 0)
