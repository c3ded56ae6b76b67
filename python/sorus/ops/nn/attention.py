"""The attention functions of language models.

A layout names the axes: Batch, Sequence, Number of heads, and a head's Depth; H is N and D in one
axis, and T is the sequences of a batch end to end. A mask hides a key where it is not 0.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Tensor
from sorus.dtype import float32, int64
from sorus.ops.array._axes import counting
from sorus.ops.nn.sampling import grid_sample

__all__ = [
    "flash_attention_score", "incre_flash_attention", "multi_scale_deformable_attn_function",
    "prompt_flash_attention", "rotary_position_embedding",
]  # fmt: skip

Lengths = Ints | Tensor | None

_UNLIMITED = 2**31 - 1
# The order that makes each layout BNSD, once H is split.
_ORDERS = {"bnsd": (0, 1, 2, 3), "bsnd": (0, 2, 1, 3), "bsh": (0, 2, 1, 3), "sbh": (1, 2, 0, 3)}


def _by_heads(
    check: Check, layout: str, heads: int, query: Tensor, key: Tensor, value: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the three as BNSD, with a key and a value for each head."""
    named = {"query": query, "key": key, "value": value}
    for name, x in named.items():
        check.floats(name, x)
        check.shape(name, x, len(layout))
    check.integer("the number of heads", heads, 1)
    if layout.endswith("h"):
        depth = max(query.shape[-1] // heads, 1)
        for name, x in named.items():
            if x.shape[-1] % depth:
                wanted = f"a last axis that holds heads of depth {depth}"
                raise check.shape_refusal(name, x, wanted, "check the number of heads.")
            named[name] = x.reshape(*x.shape[:-1], x.shape[-1] // depth, depth)
    q, k, v = (x.astype(query.dtype).permute(_ORDERS[layout]) for x in named.values())
    check.exact_shape("query, as BNSD,", q, "batch", heads, "queries", "depth")
    shared = check.exact_shape("key, as BNSD,", k, len(q), "heads", "keys", q.shape[3])[1]
    check.exact_shape("value, as BNSD,", v, *k.shape[:3], "depth")
    if shared == 0 or heads % shared:
        raise check.refusal(ValueError, "the key's heads", shared, f"a divisor of {heads}")
    if shared < heads:
        k, v = (_core.take(x, counting(heads) // (heads // shared), 1) for x in (k, v))
    return q, k, v


def _in_layout(layout: str, x: Tensor) -> Tensor:
    x = x.permute([_ORDERS[layout].index(axis) for axis in range(4)])
    return x.flatten(-2) if layout.endswith("h") else x


def _fitted(check: Check, name: str, x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Check that `x` broadcasts to the scores. Of three axes, the first is the batch."""
    x = x[:, None] if len(check.shape(name, x, 2, 3, 4)) == 3 else x
    if any(size not in (1, full) for size, full in zip(x.shape[::-1], shape[::-1], strict=False)):
        raise check.shape_refusal(name, x, f"a shape that broadcasts to {shape}", "reshape it.")
    return x


class _Sight:
    """Which keys each query sees, and what is added to their scores."""

    def __init__(self, check: Check, q: Tensor, k: Tensor) -> None:
        self._check = check
        self._shape = (*q.shape[:3], k.shape[2])
        self._lookahead: int | None = None
        self._hidden: Tensor | None = None
        self._shift: Tensor | None = None

    def shift(self, name: str, amounts: Tensor) -> None:
        amounts = _fitted(self._check, name, amounts, self._shape)
        self._shift = amounts if amounts.dtype.is_floating_point else amounts.astype(float32)

    def hide(self, flags: Tensor) -> None:
        self._hidden = flags if self._hidden is None else self._hidden | flags

    def limit(
        self, mask: Tensor | None, mode: int, before: int, after: int, surplus: int | Tensor
    ) -> None:
        """Apply `sparse_mode`: 0 is the mask within a band, and 1 the mask alone.

        2 and 3 are causal, and 4 is a band; their mask is a fixed triangle, which is not read. 3
        and 4 set the last query against the last key, of which there are `surplus` more; the others
        set the first against the first.
        """
        check = self._check
        mode = check.integer("sparse_mode", mode, 0, 4)
        if mode in (2, 3):
            before, after = _UNLIMITED, 0
        before, after = check.integer("pre_tokens", before), check.integer("next_tokens", after)
        if mode < 2 and mask is not None:
            self.hide(_fitted(check, "attn_mask", mask, self._shape) != 0)
        if mode > 1 or (mode == 0 and mask is not None):
            self._keep_band(before, after, surplus if mode >= 3 else 0)

    def _keep_band(self, before: int, after: int, centre: int | Tensor) -> None:
        queries, keys = self._shape[2:]
        if isinstance(centre, int):
            self._lookahead = centre + after
            if centre - before <= 1 - queries:
                return
        ahead = counting(keys) - counting(queries)[:, None] - centre
        self.hide((ahead > after) | (-ahead > before))

    def attend(self, q: Tensor, k: Tensor, v: Tensor, scale: float, dropped: float = 0) -> Tensor:
        """A query from which every key is hidden gets zeros."""
        bias = self._shift
        if self._hidden is not None:
            shown = _core.full((), 0, float32) if bias is None else bias
            bias = _core.where(self._hidden, -math.inf, shown)
        return _core.attention(q, k, v, bias, scale, self._lookahead, dropped, True)


def _absent(check: Check, **arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise check.refusal(ValueError, name, value, "None", "leave it out; it is not offered.")


def _spans(check: Check, name: str, ends: Any, total: int) -> list[slice]:
    borders = [0, *(() if ends is None else _core.as_sizes(ends))]
    if len(borders) < 2 or borders != sorted(borders) or borders[-1] != total:
        raise check.refusal(ValueError, name, ends, f"the sequences' ends, rising to {total}")
    return [slice(*pair) for pair in itertools.pairwise(borders)]


def flash_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    real_shift: Tensor | None = None,
    drop_mask: Tensor | None = None,
    padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    prefix: Lengths = None,
    actual_seq_qlen: Lengths = None,
    actual_seq_kvlen: Lengths = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = _UNLIMITED,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Tensor:
    """Return dropout(softmax(scalar_value · query keyᵀ + real_shift)) value, for each head.

    The layout is "BSH", "SBH", "BNSD", "BSND", or "TND" with the ends of the sequences.
    """
    check = Check("flash_attention_score")
    _absent(check, drop_mask=drop_mask, padding_mask=padding_mask, prefix=prefix)
    layout = check.choice("input_layout", input_layout, [*_ORDERS, "tnd"])
    dropped = 1 - check.number("keep_prob", keep_prob, 0, 1)

    def attend(layout: str, *inputs: Tensor) -> Tensor:
        q, k, v = _by_heads(check, layout, head_num, *inputs)
        sight = _Sight(check, q, k)
        if real_shift is not None:
            sight.shift("real_shift", real_shift)
        sight.limit(attn_mask, sparse_mode, pre_tokens, next_tokens, k.shape[2] - q.shape[2])
        scale = check.number("scalar_value", scalar_value)
        return _in_layout(layout, sight.attend(q, k, v, scale, dropped))

    if layout != "tnd":
        _absent(check, actual_seq_qlen=actual_seq_qlen, actual_seq_kvlen=actual_seq_kvlen)
        return attend(layout, query, key, value)
    check.exact_shape("value", value, check.shape("key", key, 3)[0], "heads", "depth")
    asking = _spans(check, "actual_seq_qlen", actual_seq_qlen, check.shape("query", query, 3)[0])
    asked = _spans(check, "actual_seq_kvlen", actual_seq_kvlen, len(key))
    check.integer("the length of actual_seq_kvlen", len(asked), len(asking), len(asking))
    pairs = zip(asking, asked, strict=True)
    parts = [attend("bsnd", query[None, i], key[None, j], value[None, j])[0] for i, j in pairs]
    return _core.concat(parts, 0)


def _lengths(check: Check, name: str, lengths: Ints | Tensor, batch: int, size: int) -> Tensor:
    """Return them as (batch, 1, 1, 1)."""
    if not isinstance(lengths, Tensor):
        lengths = Tensor(check.integers(name, lengths, batch, least=0), int64)
    check.exact_shape(name, lengths, batch)
    check.counts(name, lengths, size)
    return lengths.astype(int64)[:, None, None, None]


def prompt_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    actual_seq_lengths: Lengths = None,
    actual_seq_lengths_kv: Lengths = None,
    pse_shift: Tensor | None = None,
    deq_scale1: None = None,
    quant_scale1: None = None,
    deq_scale2: None = None,
    quant_scale2: None = None,
    quant_offset2: None = None,
    num_heads: int = 1,
    scale_value: float = 1.0,
    pre_tokens: int = _UNLIMITED,
    next_tokens: int = 0,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 1,
) -> Tensor:
    """Attend within padded sequences. A query past its sequence's length gets zeros."""
    check = Check("prompt_flash_attention")
    for scale in (deq_scale1, quant_scale1, deq_scale2, quant_scale2, quant_offset2):
        _absent(check, **{"each argument for quantization": scale})
    layout = check.choice("input_layout", input_layout, _ORDERS)
    q, k, v = _by_heads(check, layout, num_heads, query, key, value)
    shared = key.shape[-1] // q.shape[3] if layout.endswith("h") else key.shape[layout.index("n")]
    if (num_key_value_heads or num_heads) != shared:
        raise check.refusal(ValueError, "num_key_value_heads", num_key_value_heads, str(shared))
    batch, _, queries, keys = *q.shape[:3], k.shape[2]
    sight = _Sight(check, q, k)
    if pse_shift is not None:
        check.shape("pse_shift", pse_shift, 4)
        sight.shift("pse_shift", pse_shift[..., :queries, :keys])
    asking: int | Tensor = queries
    asked: int | Tensor = keys
    if actual_seq_lengths is not None:
        asking = _lengths(check, "actual_seq_lengths", actual_seq_lengths, batch, queries)
        sight.hide(counting(queries)[:, None] >= asking)
    if actual_seq_lengths_kv is not None:
        asked = _lengths(check, "the keys' lengths", actual_seq_lengths_kv, batch, keys)
        sight.hide(counting(keys) >= asked)
    sight.limit(attn_mask, sparse_mode, pre_tokens, next_tokens, asked - asking)
    return _in_layout(layout, sight.attend(q, k, v, check.number("scale_value", scale_value)))


def incre_flash_attention(
    query: Tensor,
    key: Tensor | Sequence[Tensor],
    value: Tensor | Sequence[Tensor],
    attn_mask: Tensor | None = None,
    actual_seq_lengths: Lengths = None,
    pse_shift: Tensor | None = None,
    dequant_scale1: None = None,
    quant_scale1: None = None,
    dequant_scale2: None = None,
    quant_scale2: None = None,
    quant_offset2: None = None,
    antiquant_scale: None = None,
    antiquant_offset: None = None,
    block_table: None = None,
    num_heads: int = 1,
    input_layout: str = "BSH",
    scale_value: float = 1.0,
    num_key_value_heads: int = 0,
    block_size: int = 0,
    inner_precise: int = 1,
    kv_padding_size: None = None,
) -> Tensor:
    """Let one new query per sequence attend to the keys so far. Lists join along the batch."""
    check = Check("incre_flash_attention")
    _absent(check, antiquant_scale=antiquant_scale, antiquant_offset=antiquant_offset)
    _absent(check, block_table=block_table, kv_padding_size=kv_padding_size)
    keys, values = (x if isinstance(x, Tensor) else _core.concat(list(x), 0) for x in (key, value))
    if attn_mask is not None and len(check.shape("attn_mask", attn_mask)) == 2:
        attn_mask = attn_mask[:, None]
    return prompt_flash_attention(
        query, keys, values, attn_mask, None, actual_seq_lengths, pse_shift,
        dequant_scale1, quant_scale1, dequant_scale2, quant_scale2, quant_offset2,
        num_heads, scale_value,
        input_layout=input_layout, num_key_value_heads=num_key_value_heads, sparse_mode=1,
    )  # fmt: skip


def rotary_position_embedding(x: Tensor, cos: Tensor, sin: Tensor, mode: int = 0) -> Tensor:
    """Rotate pairs of the last axis: one from each half, or with `mode=1` neighbours."""
    check = Check("rotary_position_embedding")
    check.floats("x", x)
    if x.ndim == 0 or x.shape[-1] % 2:
        raise check.shape_refusal("x", x, "an even last axis", "pad it, or rotate a part.")
    half, wide = x.shape[-1] // 2, _core.widen(x)
    if check.integer("mode", mode, 0, 1):
        turned = _core.stack([-wide[..., 1::2], wide[..., ::2]], -1).reshape(x.shape)
    else:
        turned = _core.concat([-wide[..., half:], wide[..., :half]], -1)
    return (wide * cos + turned * sin).astype(x.dtype)


def multi_scale_deformable_attn_function(
    value: Tensor, shape: Tensor, offset: Tensor, locations: Tensor, weight: Tensor
) -> Tensor:
    """Sum weighted samples of feature maps, at (x, y) from 0 to 1 (Zhu et al., 2021).

    `value` is (batch, pixels, heads, depth). Each level's map has a (height, width) in `shape`, and
    starts at its `offset`. `weight` is (batch, queries, heads, levels, points).
    """
    check = Check("multi_scale_deformable_attn_function")
    batch, pixels, heads, depth = check.shape("value", value, 4)
    levels = check.integer("the levels", check.exact_shape("shape", shape, "levels", 2)[0], 1)
    check.exact_shape("offset", offset, levels)
    sizes = check.exact_shape("weight", weight, batch, "queries", heads, levels, "points")
    check.exact_shape("locations", locations, *sizes, 2)
    maps = _core.widen(value).permute(0, 2, 3, 1).reshape(batch * heads, depth, pixels)
    grids, weights = (_core.widen(x).swapaxes(1, 2).flatten(0, 1) for x in (locations, weight))
    total = _core.full((), 0, maps.dtype)
    for i, ((rows, columns), first) in enumerate(zip(shape.tolist(), offset.tolist(), strict=True)):
        check.integer(f"the offset of level {i}", first, 0, pixels - rows * columns)
        level = maps[..., first : first + rows * columns].reshape(len(maps), depth, rows, columns)
        samples = grid_sample(level, grids[:, :, i] * 2 - 1)
        total = total + _core.sum(samples * weights[:, None, :, i], -1)
    return total.reshape(batch, heads * depth, sizes[1]).swapaxes(1, 2).astype(value.dtype)
