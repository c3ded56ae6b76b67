"""Shapes, joining, indexing and assignment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sorus import _core
from sorus._methods import Axes
from sorus._tensor import Operand, Tensor, checked
from sorus.dtype import Type
from sorus.errors import error
from sorus.parameter import Parameter

__all__ = [
    "assign", "assign_add", "assign_sub", "broadcast_to", "cast", "cat", "chunk", "concat",
    "depend", "dtype", "expand_dims", "flatten", "flip", "gather", "gather_d", "gather_elements",
    "masked_fill", "nonzero", "one_hot", "permute", "rank", "reshape", "scatter", "shape",
    "size", "split", "squeeze", "stack", "stop_gradient", "swapaxes", "tensor_scatter_elements",
    "tile", "transpose", "unsqueeze", "unstack",
]  # fmt: skip

nonzero = _core.nonzero


def shape(input_x: Tensor) -> tuple[int, ...]:
    return checked(input_x).shape


def rank(input_x: Tensor) -> int:
    return checked(input_x).ndim


def size(input_x: Tensor) -> int:
    return checked(input_x).size


def dtype(input_x: Tensor) -> Type:
    return checked(input_x).dtype


def cast(input_x: Operand, dtype: object) -> Tensor:
    """Convert a tensor or a number to `dtype`."""
    return input_x.astype(dtype) if isinstance(input_x, Tensor) else Tensor(input_x, dtype)


def stop_gradient(value: Any) -> Any:
    """Return the same values, also of tensors in a tuple or list, as constants."""
    if isinstance(value, tuple | list):
        constants = [stop_gradient(item) for item in value]
        return constants if isinstance(value, list) else tuple(constants)
    if not isinstance(value, Tensor):
        return value
    constant = _core.stop_gradient(value)
    # A write through shared memory would change `value` behind the tape's back.
    return constant.copy() if _core.is_differentiating() else constant


def depend(value: Any, expr: Any) -> Any:
    """Return `value`. Effects always happen in program order, so `expr` is already done."""
    return value


def reshape(input: Tensor, shape: Sequence[int]) -> Tensor:
    return _core.reshape(input, shape)


def flatten(input: Tensor, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Merge axes; by default all but the first. Order 'F' reads the tensor transposed."""
    if order not in ("C", "F"):
        raise error(ValueError, f"flatten got the order {order!r}.", fix="use 'C' or 'F'.")
    if checked(input).ndim <= 1 and start_dim == 1:
        start_dim = 0
    return _core.flatten(input.T if order == "F" else input, start_dim, end_dim)


def transpose(input: Tensor, dims: Sequence[int]) -> Tensor:
    return _core.permute(input, dims)


def permute(input: Tensor, axis: Sequence[int]) -> Tensor:
    return _core.permute(input, axis)


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    return _core.swap_axes(input, axis0, axis1)


def squeeze(input: Tensor, axis: Axes = None) -> Tensor:
    return checked(input).squeeze(axis)


def expand_dims(input_x: Tensor, axis: int) -> Tensor:
    return _core.expand_dims(input_x, axis)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    return _core.expand_dims(input, dim)


def broadcast_to(input: Tensor, shape: Sequence[int]) -> Tensor:
    return checked(input).broadcast_to(shape)


def tile(input: Tensor, dims: Sequence[int]) -> Tensor:
    return _core.tile(input, dims)


def flip(input: Tensor, dims: Sequence[int]) -> Tensor:
    return _core.flip(input, dims)


def cat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    return _core.concat(tensors, axis)


concat = cat


def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    return _core.stack(tensors, axis)


def unstack(input_x: Tensor, axis: int = 0) -> tuple[Tensor, ...]:
    return tuple(_core.move_axis(input_x, axis, 0))


def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], axis: int = 0
) -> tuple[Tensor, ...]:
    return checked(tensor).split(split_size_or_sections, axis)


def chunk(input: Tensor, chunks: int, axis: int = 0) -> tuple[Tensor, ...]:
    return checked(input).chunk(chunks, axis)


def gather(input_params: Tensor, input_indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
    """Pick whole slices along `axis`; the axes of the indices take its place.

    The first `batch_dims` axes of the two correspond: each batch has indices of its own.
    """
    return _core.take(input_params, input_indices, axis, batch_dims)


def gather_elements(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Pick one element along `dim` for each index."""
    return _core.take_along_axis(input, index, dim)


def gather_d(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return gather_elements(x, dim, index)


def scatter(input: Tensor, axis: int, index: Tensor, src: Operand) -> Tensor:
    """Return a copy with `src` where `gather_elements` would read. Of repeats, the last wins."""
    return _core.put_along_axis(input, index, src, axis)


def tensor_scatter_elements(
    input_x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "none"
) -> Tensor:
    """Like `scatter`; the reduction 'add' adds all the updates to what is there."""
    if reduction not in ("none", "add"):
        cause = f"tensor_scatter_elements got the reduction {reduction!r}."
        raise error(ValueError, cause, fix="use 'none' or 'add'.")
    return _core.put_along_axis(input_x, indices, updates, axis, reduction == "add")


def masked_fill(input_x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return checked(input_x).masked_fill(mask, value)


def one_hot(
    indices: Tensor, depth: int, on_value: Operand = 1, off_value: Operand = 0, axis: int = -1
) -> Tensor:
    """An index outside 0 to depth - 1 gives only `off_value`."""
    return _core.where(_core.one_hot(indices, depth, axis), on_value, off_value)


def assign(variable: Tensor, value: Operand) -> Tensor:
    """Write `value` into `variable`, and return that."""
    (_core.assign if isinstance(variable, Parameter) else _core.write)(variable, value)
    return variable


def assign_add(variable: Tensor, value: Operand) -> Tensor:
    return assign(variable, _core.add(variable, value))


def assign_sub(variable: Tensor, value: Operand) -> Tensor:
    return assign(variable, _core.sub(variable, value))
