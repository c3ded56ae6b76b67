"""Sorting tokens by their experts, and back, for a mixture of experts."""

from __future__ import annotations

from sorus import _core
from sorus._check import Check, Ints
from sorus._tensor import Tensor

__all__ = ["moe_token_permute", "moe_token_unpermute"]


def _unpadded(check: Check, padded_mode: bool) -> None:
    if check.flag("padded_mode", padded_mode):
        raise check.refusal(ValueError, "padded_mode", padded_mode, "False")


def moe_token_permute(
    tokens: Tensor, indices: Tensor, num_out_tokens: int | None = None, padded_mode: bool = False
) -> tuple[Tensor, Tensor]:
    """Copy each token for the experts in its row of `indices`, and sort the copies by expert.

    Also return the row that each copy went to. A `num_out_tokens` above 0 keeps the first rows.
    """
    check = Check("moe_token_permute")
    _unpadded(check, padded_mode)
    count = check.shape("tokens", tokens, 2)[0]
    choices = indices[:, None] if len(check.shape("indices", indices, 1, 2)) == 1 else indices
    per_token = check.exact_shape("indices", choices, count, "choices")[1]
    order = _core.sort_order(choices.ravel(), 0)
    kept = order[: check.integer("num_out_tokens", num_out_tokens or 0, 0) or None]
    return _core.take(tokens, kept // per_token, 0), _core.sort_order(order, 0).int()


def moe_token_unpermute(
    permuted_tokens: Tensor,
    sorted_indices: Tensor,
    probs: Tensor | None = None,
    padded_mode: bool = False,
    restore_shape: Ints | None = None,
) -> Tensor:
    """Undo `moe_token_permute`, and with `probs` weigh and add each token's copies.

    A copy that was dropped counts as zeros.
    """
    check = Check("moe_token_unpermute")
    _unpadded(check, padded_mode)
    kept, width = check.shape("permuted_tokens", permuted_tokens, 2)
    (count,) = check.shape("sorted_indices", sorted_indices, 1)
    rows = (
        _core.pad(permuted_tokens, (0, 0), (count - kept, 0), 0)
        if count > kept
        else permuted_tokens
    )
    copies = _core.take(rows, sorted_indices, 0)
    if probs is None:
        return copies
    tokens, per_token = check.shape("probs", probs, 2)
    check.exact_shape("sorted_indices", sorted_indices, tokens * per_token)
    weighted = _core.widen(copies).reshape(tokens, per_token, width) * probs[..., None]
    return _core.sum(weighted, 1).astype(copies.dtype)
