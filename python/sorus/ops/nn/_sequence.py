"""Stepping through the first axis of a tensor."""

from __future__ import annotations

from collections.abc import Iterator

from sorus._tensor import Tensor


def time_steps(x: Tensor) -> Iterator[Tensor]:
    """Yield x[0], x[1], ... by halving, so that no step's gradient is as large as all of `x`."""
    if len(x) <= 2:
        yield from x
        return
    yield from time_steps(x[: len(x) // 2])
    yield from time_steps(x[len(x) // 2 :])
