"""Dropout."""

from __future__ import annotations

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.seed import generator_for


def dropout(
    input: Tensor, p: float = 0.5, training: bool = True, seed: int | None = None
) -> Tensor:
    """In training, zero each element with probability `p`, and scale the rest by 1 / (1 - p)."""
    check = Check("dropout")
    shape, p = check.shape("input", input), check.number("p", p, 0, 1)
    if not check.flag("training", training):
        return input
    return _core.dropout(input, p, shape, generator_for(seed))


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """`dropout` of whole channels of a (batch, channels, height, width) tensor."""
    check = Check("dropout2d")
    shape, p = check.shape("input", input, 4), check.number("p", p, 0, 1)
    return (
        _core.dropout(input, p, (*shape[:2], 1, 1)) if check.flag("training", training) else input
    )
