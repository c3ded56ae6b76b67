"""Tables of positions and weights, which depend on shapes alone."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable

from sorus import _core
from sorus._tensor import Array, Tensor


@functools.lru_cache(maxsize=512)
def _kept(make: Callable[..., Array], arguments: tuple[Hashable, ...], _place: Hashable) -> Tensor:
    return Tensor(make(*arguments))


def table_for(x: Tensor, make: Callable[..., Array], *arguments: Hashable) -> Tensor:
    """Return `make(*arguments)` as a tensor to be used with `x`. It must not be written to.

    A table moves to a GPU on its first use and stays there, so each device has its own.
    """
    return _kept(make, arguments, (x._gpu, _core.default_device()))


def in_memory_order(x: Tensor, transform: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Call `transform(images, first spatial axis)`, on channels-last images as they lie.

    Picking positions from those copies whole pixels, and the next convolution needs no reordering.
    """
    if x.ndim < 3 or x.shape[1] == 1 or x._strides[1] != 1:
        return transform(x, 2)
    return _core.move_axis(transform(_core.move_axis(x, 1, -1), 1), -1, 1)
