"""Attention in the forms that libraries take from deep within MindSpore's `ops`."""

from __future__ import annotations

import math
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor, checked
from sorus.ops.array.diagonals import triu
from sorus.ops.nn import _multihead
from sorus.ops.nn.attention import flash_attention_score
from sorus.ops.primitives.base import Table

__all__ = ["multi_head_attention_forward"]
define = Table(globals())


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    k_is_v: bool = False,
    q_is_k: bool = False,
    dtype: object = None,
) -> tuple[Tensor, Tensor]:
    """Compute as `nn.MultiheadAttention` does with these weights, on (length, batch, features)."""
    check = Check("multi_head_attention_forward")
    size = check.integer("embed_dim_to_check", embed_dim_to_check, 1)
    queries, batch, _ = check.exact_shape("query", query, "length", "batch", size)
    keys = check.exact_shape("key", key, "length", batch, "features")[0]
    check.exact_shape("value", value, keys, batch, "features")
    if size % check.integer("num_heads", num_heads, 1):
        raise check.refusal(ValueError, "num_heads", num_heads, f"a divisor of {size}")
    depth = size // num_heads
    if static_k is not None:
        keys = check.exact_shape("static_k", static_k, batch * num_heads, "length", depth)[1]
    dropped = check.number("dropout_p", dropout_p, 0, 1) if training else 0
    separate = q_proj_weight, k_proj_weight, v_proj_weight
    packed = None if use_separate_proj_weight else in_proj_weight
    if packed is None and not use_separate_proj_weight:
        raise check.refusal(TypeError, "in_proj_weight", None, "a Tensor")
    q, k, v = _multihead.projected((query, key, value), packed, separate, in_proj_bias, size)

    def by_heads(x: Tensor, learned: Tensor | None = None, static: Tensor | None = None) -> Tensor:
        if static is not None:
            return checked(static).reshape(batch, num_heads, keys, depth)
        return _multihead.by_heads(_core.swap_axes(x, 0, 1), num_heads, learned)

    q, k, v = by_heads(q), by_heads(k, bias_k, static_k), by_heads(v, bias_v, static_v)
    if add_zero_attn:
        k, v = map(_multihead.with_zeros, (k, v))
    masks = _multihead.masks_as_addends(check, q, (batch, keys), attn_mask, key_padding_mask)
    if is_causal:
        masks.append(triu(_core.full((1, 1, queries, keys), -math.inf, q.dtype), 1))
    shares = _multihead.attention_weights(q, k, _multihead.score_bias(masks, k), dropped)
    mixed = _core.swap_axes(_multihead.joined(shares @ v), 0, 1)
    output = _core.dense(mixed, out_proj_weight, out_proj_bias)
    return output, shares.mean(1) if average_attn_weights else shares


def _flash(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    real_shift: Tensor | None = None,
    drop_mask: None = None,
    padding_mask: None = None,
    attn_mask: Tensor | None = None,
    prefix: None = None,
    actual_seq_qlen: Any = None,
    actual_seq_kvlen: Any = None,
    *,
    head_num: int,
    scale_value: float,
    **options: Any,
) -> tuple[None, None, None, Tensor]:
    """The first three results are what Ascend's backward kernel reads, and are not computed."""
    return None, None, None, flash_attention_score(
        query, key, value, head_num, real_shift, drop_mask, padding_mask, attn_mask, prefix,
        actual_seq_qlen, actual_seq_kvlen, scalar_value=scale_value, **options,
    )  # fmt: skip


define(
    "FlashAttentionScore",
    _flash,
    "query key value real_shift? drop_mask? padding_mask? attn_mask? prefix? actual_seq_qlen? "
    "actual_seq_kvlen?",
    head_num=...,
    keep_prob=1.0,
    scale_value=1.0,
    pre_tokens=2**31 - 1,
    next_tokens=2**31 - 1,
    inner_precise=0,
    input_layout="BSH",
    sparse_mode=0,
)
