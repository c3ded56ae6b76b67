"""The global random seed."""

from __future__ import annotations

import functools

import numpy as np

from sorus import _core
from sorus.errors import error

__all__ = ["get_seed", "set_seed"]

_seed: int | None = None


def set_seed(seed: int) -> None:
    """Fix every later draw: initializers, dropout, random operators, shuffling and `np.random`."""
    global _seed
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer):
        raise error(TypeError, f"A seed is an int, not {seed!r}.", fix="call set_seed(42).")
    if not 0 <= seed < 2**32:
        raise error(ValueError, f"The seed {seed} is out of range.", fix="use 0 to 2**32 - 1.")
    _seed = int(seed)
    _core.seed(_seed)
    generator_for.cache_clear()
    np.random.seed(_seed)


@functools.cache
def generator_for(seed: int | None) -> _core.Generator | None:
    """Serve an operator's `seed` argument; None is the default generator.

    Calls with one seed continue one sequence, so each step of a loop draws anew.
    """
    return None if seed is None else _core.Generator(seed)


def get_seed() -> int | None:
    """Return the seed given to `set_seed`, or None if there was none."""
    return _seed
