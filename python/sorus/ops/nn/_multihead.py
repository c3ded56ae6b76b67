"""The steps of attention with several heads, for the layer and for its form as a function."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import Type, bool_
from sorus.ops.nn.drop import dropout


def projected(
    inputs: tuple[Tensor, Tensor, Tensor],
    packed: Tensor | None,
    separate: Sequence[Tensor | None],
    bias: Tensor | None,
    size: int,
) -> tuple[Tensor, ...]:
    """Project the query, key and value by the thirds of `packed`, or else by `separate`."""
    query, key, value = inputs
    thirds = [size] * 3
    if packed is not None and query is key is value:
        return _core.split(_core.dense(query, packed, bias), thirds, -1)
    weights = separate if packed is None else _core.split(packed, thirds, 0)
    biases = [None] * 3 if bias is None else _core.split(bias, thirds, 0)
    return tuple(map(_core.dense, inputs, weights, biases))


def by_heads(x: Tensor, count: int, learned: Tensor | None = None) -> Tensor:
    """Turn (batch, length, features), and `learned` after it, into (batch, heads, length, ...)."""
    batch, _, size = x.shape
    if learned is not None:
        x = _core.concat([x, _core.broadcast_to(learned, (batch, 1, size))], 1)
    return _core.swap_axes(_core.reshape(x, (*x.shape[:2], count, size // count)), 1, 2)


def with_zeros(heads: Tensor) -> Tensor:
    return _core.pad(heads, (0, 0, 0, 0), (0, 0, 1, 0), 0)


def joined(heads: Tensor) -> Tensor:
    return _core.flatten(_core.swap_axes(heads, 1, 2), 2, 3)


def _as_addend(
    check: Check, name: str, mask: Tensor, dtype: Type, *shapes: tuple[int, ...]
) -> Tensor:
    """Return what a mask adds to the scores."""
    if check.shape(name, mask) not in shapes:
        wanted = f"the shape {' or '.join(map(str, shapes))}"
        fix = "reshape it, or check which axis is the batch (in a layer, batch_first)."
        raise check.shape_refusal(name, mask, wanted, fix)
    if mask.dtype.is_floating_point:
        return _core.cast(mask, dtype)
    return _core.where(_core.cast(mask, bool_), -math.inf, _core.full((), 0, dtype))


def masks_as_addends(
    check: Check,
    q: Tensor,
    padding_shape: tuple[int, ...],
    attn_mask: Tensor | None,
    key_padding_mask: Tensor | None,
) -> list[Tensor]:
    """Return each mask with the four axes of the scores. `padding_shape` ends with the keys."""
    (batch, heads, queries, _), keys = q.shape, padding_shape[-1]
    addends = []
    if attn_mask is not None:
        shapes = (queries, keys), (batch * heads, queries, keys)
        mask = _as_addend(check, "attn_mask", attn_mask, q.dtype, *shapes)
        leading = (batch, heads) if mask.ndim == 3 else (1, 1)
        addends.append(_core.reshape(mask, (*leading, queries, keys)))
    if key_padding_mask is not None:
        mask = _as_addend(check, "key_padding_mask", key_padding_mask, q.dtype, padding_shape)
        addends.append(_core.reshape(mask, (batch, 1, 1, keys)))
    return addends


def score_bias(addends: Sequence[Tensor], k: Tensor) -> Tensor | None:
    """Add up the masks. They hide none of the keys that were appended."""
    if not addends:
        return None
    bias = sum(addends[1:], addends[0])
    appended = k.shape[2] - bias.shape[3]
    return _core.pad(bias, (0, 0, 0, 0), (0, 0, 0, appended), 0) if appended else bias


def attention_weights(q: Tensor, k: Tensor, bias: Tensor | None, dropped: float) -> Tensor:
    scores = _core.matmul(q * (1 / math.sqrt(q.shape[3])), k, False, True)
    weights = _core.softmax(scores if bias is None else scores + bias, -1)
    return dropout(weights, dropped) if dropped else weights
