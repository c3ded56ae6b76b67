"""The private helpers of MindSpore's `nn_func`, which libraries use in copies of its functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.ops.nn.drop import dropout
from sorus.ops.nn.padding import pad

_check = Check("Attention")

linear = _core.dense
_inner_dropout = dropout


def _inner_pad(x: Tensor, padding: Sequence[int], value: float | None = None) -> Tensor:
    return pad(x, padding, value=value)


def _check_qkv_shape(query_ndim: int, key_ndim: int, value_ndim: int) -> bool:
    """Tell whether there is a batch axis."""
    rank = _check.integer("the rank of query", query_ndim, 2, 3)
    _check.integer("the rank of key", key_ndim, rank, rank)
    _check.integer("the rank of value", value_ndim, rank, rank)
    return rank == 3


def _check_kpm_shape(query_ndim: int, mask_ndim: int) -> None:
    _check.integer("the rank of key_padding_mask", mask_ndim, query_ndim - 1, query_ndim - 1)


def _check_attn_mask_shape(
    query_ndim: int,
    query_shape: Sequence[int],
    key_shape: Sequence[int],
    mask_ndim: int,
    mask_shape: Sequence[int],
    num_heads: int,
) -> None:
    wanted = num_heads, query_shape[0], key_shape[0]
    rank = _check.integer("the rank of attn_mask", mask_ndim, 2, 3)
    if (query_ndim, rank) == (2, 3) and tuple(mask_shape) != wanted:
        raise _check.refusal(ValueError, "the shape of attn_mask", mask_shape, str(wanted))


def _in_projection(q: Tensor, k: Tensor, v: Tensor, *parameters: Any) -> tuple[Tensor, ...]:
    """Take three weights, and then up to three biases."""
    return tuple(map(linear, (q, k, v), parameters[:3], (*parameters[3:], None, None, None)))


def _in_projection_packed(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, b: Tensor | None, k_is_v: bool, q_is_k: bool
) -> tuple[Tensor, ...]:
    thirds = [len(w) // 3] * 3
    biases = () if b is None else _core.split(b, thirds, 0)
    return _in_projection(q, k, v, *_core.split(w, thirds, 0), *biases)


def _interploate_ext_make_tuple(input: Tensor, value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,) * (input.ndim - 2)


def _interpolate_ext_scale_factor_convert_size(
    input: Tensor, scale_factor: Sequence[float]
) -> tuple[int, ...]:
    return tuple(math.floor(n * f) for n, f in zip(input.shape[2:], scale_factor, strict=True))
