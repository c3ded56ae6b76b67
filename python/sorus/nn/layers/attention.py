"""Attention with several heads."""

from __future__ import annotations

import math

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import Type, float32
from sorus.initializer import XavierNormal, XavierUniform
from sorus.nn.cell import Cell
from sorus.nn.layers._weights import parameter
from sorus.nn.layers.basic import Dense
from sorus.ops.nn import _multihead

_check = Check("MultiheadAttention")


class MultiheadAttention(Cell):
    """Scaled dot-product attention in `num_heads` heads, between learned projections.

    `add_bias_kv` appends a learned key and value to each sequence, and `add_zero_attn` zeros.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        has_bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: Type = float32,
    ) -> None:
        super().__init__()
        self.embed_dim = size = _check.integer("embed_dim", embed_dim, 1)
        self.num_heads = _check.integer("num_heads", num_heads, 1)
        if size % num_heads:
            raise _check.refusal(ValueError, "num_heads", num_heads, f"a divisor of {size}")
        self.head_dim = size // num_heads
        self.kdim = size if kdim is None else _check.integer("kdim", kdim, 1)
        self.vdim = size if vdim is None else _check.integer("vdim", vdim, 1)
        self.dropout = _check.number("dropout", dropout, 0, 1)
        self.add_zero_attn = _check.flag("add_zero_attn", add_zero_attn)
        self.batch_first = _check.flag("batch_first", batch_first)
        self.dtype = dtype
        self.in_proj_weight = self.q_proj_weight = self.k_proj_weight = self.v_proj_weight = None
        self.in_proj_bias = self.bias_k = self.bias_v = None
        rule = XavierUniform()
        if self.kdim == self.vdim == size:
            self.in_proj_weight = parameter("in_proj_weight", rule, (3 * size, size), dtype)
        else:
            self.q_proj_weight = parameter("q_proj_weight", rule, (size, size), dtype)
            self.k_proj_weight = parameter("k_proj_weight", rule, (size, self.kdim), dtype)
            self.v_proj_weight = parameter("v_proj_weight", rule, (size, self.vdim), dtype)
        if _check.flag("has_bias", has_bias):
            self.in_proj_bias = parameter("in_proj_bias", "zeros", (3 * size,), dtype)
        self.out_proj = Dense(size, size, has_bias=has_bias, dtype=dtype)
        if _check.flag("add_bias_kv", add_bias_kv):
            self.bias_k = parameter("bias_k", XavierNormal(), (1, 1, size), dtype)
            self.bias_v = parameter("bias_v", XavierNormal(), (1, 1, size), dtype)

    def construct(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
    ) -> tuple[Tensor, ...]:
        """Return (output, attention weights), or (output,) without `need_weights`.

        Inputs are (length, batch, features), (batch, length, features) with `batch_first`, or
        (length, features). `key_padding_mask` is (batch, keys), and `attn_mask` (queries, keys)
        or (batch * heads, queries, keys). True hides a key; a float is added to its score.
        """
        self._check_inputs(query, key, value)
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        projections = _multihead.projected(
            (query, key, value), self.in_proj_weight, separate, self.in_proj_bias, self.embed_dim
        )
        q, k, v = map(self._batch_major, projections)
        padding_shape = k.shape[:2] if query.ndim == 3 else k.shape[1:2]
        q = _multihead.by_heads(q, self.num_heads)
        k = _multihead.by_heads(k, self.num_heads, self.bias_k)
        v = _multihead.by_heads(v, self.num_heads, self.bias_v)
        if self.add_zero_attn:
            k, v = map(_multihead.with_zeros, (k, v))
        masks = _multihead.masks_as_addends(_check, q, padding_shape, attn_mask, key_padding_mask)
        bias = _multihead.score_bias(masks, k)
        dropped = self.dropout if self.training else 0
        if not need_weights:
            scale = 1 / math.sqrt(self.head_dim)
            return (self._joined(_core.attention(q, k, v, bias, scale, None, dropped), query),)
        weights = _multihead.attention_weights(q, k, bias, dropped)
        output = self._joined(_core.matmul(weights, v), query)
        if average_attn_weights:
            weights = _core.mean(weights, 1)
        return output, weights[0] if query.ndim == 2 else weights

    def _joined(self, heads: Tensor, query: Tensor) -> Tensor:
        mixed = _multihead.joined(heads)
        output: Tensor = self.out_proj(mixed[0] if query.ndim == 2 else self._batch_major(mixed))
        return output

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        rank = len(_check.shape("query", query, 2, 3))
        for name, x, setting in (
            ("query", query, "embed_dim"),
            ("key", key, "kdim"),
            ("value", value, "vdim"),
        ):
            if _check.shape(name, x, rank)[-1] != (features := getattr(self, setting)):
                fix = f"write {setting}={x.shape[-1]}, or change the layers before it."
                raise _check.shape_refusal(name, x, f"{features} features", fix)
        if value.shape[:-1] != key.shape[:-1]:
            wanted = f"the leading axes of key, {key.shape[:-1]}"
            raise _check.shape_refusal("value", value, wanted, "pass one value for each key.")
        axis = 0 if self.batch_first else 1
        if rank == 3 and key.shape[axis] != query.shape[axis]:
            wanted = f"the query's batch size, {query.shape[axis]}, on axis {axis}"
            fix = f"write batch_first={not self.batch_first} if the batch is axis {1 - axis}."
            raise _check.shape_refusal("key", key, wanted, fix)

    def _batch_major(self, x: Tensor) -> Tensor:
        if x.ndim == 2:
            return x[None]
        return x if self.batch_first else _core.swap_axes(x, 0, 1)
