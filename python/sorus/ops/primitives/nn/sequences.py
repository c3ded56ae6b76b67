"""Classes that compare, score and constrain sequences of tokens."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.autodiff import value_and_grad
from sorus.dtype import int64
from sorus.ops import array, nn
from sorus.ops.array._axes import counting
from sorus.ops.array.segments import finite_limits
from sorus.ops.nn._sequence import time_steps
from sorus.ops.primitives.base import Table

__all__: list[str] = []
define = Table(globals())


def _no_repeats(tokens: Tensor, log_probs: Tensor, ngram_size: int) -> Tensor:
    """Give the lowest score to each token that would complete an n-gram for a second time."""
    check = Check("NoRepeatNGram")
    *beams, length = check.shape("state_seq", tokens, 3)
    words = check.exact_shape("log_probs", log_probs, *beams, "vocabulary")[2]
    context = check.integer("ngram_size", ngram_size, 1) - 1
    starts = length - context
    if starts <= 0:
        return log_probs.copy()
    earlier = _core.take(tokens, counting(starts)[:, None] + counting(context), 2)
    repeats = (earlier == tokens[..., None, starts:]).all(-1)
    # The n-grams that differ ban one more word, which is then dropped.
    banned = _core.where(repeats, _core.checked_index(tokens[..., context:], 2, words), words)
    scores = _core.pad(log_probs, (0, 0, 0), (0, 0, 1), 0)
    return _core.put_along_axis(scores, banned, finite_limits(log_probs)[0], 2)[..., :words]


def _padded(check: Check, indices: Tensor, values: Tensor, sizes: Sequence[int]) -> list[Tensor]:
    """Turn a sparse tensor into rows of its values in their order, and the rows' lengths."""
    count = check.exact_shape(
        "the indices", indices, *check.shape("the values", values, 1), len(sizes) + 1
    )[0]
    rows = _core.full(count, 0, int64)
    for axis, size in enumerate(sizes):
        rows = rows * size + _core.checked_index(indices[:, axis], axis, size)
    order = _core.sort_order(indices[:, -1], 0)
    order = order[_core.sort_order(rows[order], 0)]
    rows = rows[order]
    lengths = array.unsorted_segment_sum(_core.full(count, 1, int64), rows, math.prod(sizes))
    places = _core.stack([rows, counting(count) - array.searchsorted(rows, rows)], 1)
    longest = int(lengths.max()) if count else 0
    return [array.scatter_nd(places, values[order], (len(lengths), longest)), lengths]


def _edit_distance(*sparse: Any, normalize: bool) -> Tensor:
    """Levenshtein's distance between the sequences along the last axes of two sparse tensors."""
    check = Check("EditDistance")
    first = check.sizes("hypothesis_shape", _core.as_sizes(sparse[2]))
    second = check.integers("truth_shape", _core.as_sizes(sparse[5]), len(first))
    sizes = tuple(map(max, first, second))[:-1]
    guesses, guess_lengths = _padded(check, sparse[0], sparse[1], sizes)
    truths, lengths = _padded(check, sparse[3], sparse[4], sizes)
    steps = counting(truths.shape[1] + 1)
    costs = steps.broadcast_to((len(truths), len(steps)))
    for i in range(guesses.shape[1]):
        replaced = costs[:, :-1] + (guesses[:, i, None] != truths)
        best = _core.pad(_core.minimum(replaced, costs[:, 1:] + 1), (0, 1), (0, 0), i + 1)
        # Insertions cost one per step, so all of a row's are a running minimum.
        costs = _core.where(
            guess_lengths[:, None] > i, _core.cummin(best - steps, 1) + steps, costs
        )
    distances = _core.take_along_axis(costs, lengths[:, None], 1)[:, 0].float()
    if check.flag("normalize", normalize):
        distances = _core.where(distances == 0, 0, distances / lengths)
    return distances.reshape(sizes)


def _transducer_loss(
    acts: Tensor, labels: Tensor, input_lengths: Tensor, label_lengths: Tensor, blank_label: int
) -> tuple[Tensor, Tensor]:
    """Return each cost and its gradient, for logits (batch, steps, labels + 1, words)."""
    check = Check("RNNTLoss")
    check.floats("acts", acts)
    batch, steps, states, words = check.shape("acts", acts, 4)
    check.exact_shape("labels", labels, batch, states - 1)
    for name, counts, most in (
        ("input_lengths", input_lengths, steps),
        ("label_lengths", label_lengths, states - 1),
    ):
        check.exact_shape(name, counts, batch)
        check.counts(name, counts, most)
    blank = check.integer("blank_label", blank_label, 0, words - 1)
    wanted = _core.where(counting(states - 1) < label_lengths[:, None], labels, blank)
    wanted = wanted[None, :, :, None].broadcast_to((steps, batch, states - 1, 1))

    def costs(logits: Tensor) -> Tensor:
        scores = _core.swap_axes(nn.log_softmax(logits.double()), 0, 1)
        emitted = _core.take_along_axis(scores[:, :, :-1], wanted, 3)[..., 0]
        climbs = _core.pad(_core.cumsum(emitted, 2), (0, 0, 1), (0, 0, 0), 0)
        reached = [
            _core.pad(_core.full((batch, 1), 0, scores.dtype), (0, 0), (0, states - 1), -1e30)
        ]
        for climb, stay in zip(time_steps(climbs), time_steps(scores[..., blank]), strict=True):
            reached.append(array.logcumsumexp(reached[-1] - climb, 1) + climb + stay)
        ends = _core.stack(reached, 0)[input_lengths, counting(batch), label_lengths]
        return -ends.astype(acts.dtype)

    loss, gradient = value_and_grad(costs)(acts)
    return loss, _core.stop_gradient(gradient)


# fmt: off
define("EditDistance", _edit_distance,
       "hypothesis_indices hypothesis_values hypothesis_shape "
       "truth_indices truth_values truth_shape",
       normalize=True)
define("NoRepeatNGram", _no_repeats, "state_seq log_probs", ngram_size=1)
define("RNNTLoss", _transducer_loss, "acts labels input_lengths label_lengths", blank_label=0)
# fmt: on
