"""Where a transform that is written in Python, or called on one array, gets its random numbers."""

from __future__ import annotations

import random
import threading

from sorus.dataset import config


class _Row(threading.local):
    seed: int | None = None  # of the row that `map` is transforming on this thread
    generator: random.Random | None = None  # made on first use, as few rows need one


_row = _Row()
_outside_map: dict[object, random.Random] = {}
_iterators: dict[object, int] = {}


def next_variation() -> int:
    """Count the iterators since the last `set_seed`."""
    key = config._seeding()
    count = _iterators.pop(key, 0)
    _iterators.clear()
    _iterators[key] = count + 1
    return count


def enter_row(seed: int | None) -> None:
    """Make `generator` follow this seed on this thread. None leaves the row."""
    _row.seed, _row.generator = seed, None


def generator() -> random.Random:
    """Return the current row's generator, or outside `map` one that `set_seed` starts afresh."""
    if _row.seed is None:
        seed = config._chosen_seed()
        key = config._seeding()
        if key not in _outside_map:
            _outside_map.clear()
            _outside_map[key] = random.Random(seed)
        return _outside_map[key]
    if _row.generator is None:
        _row.generator = random.Random(_row.seed)
    return _row.generator


def next_seed() -> int:
    """Draw a seed for the engine, or for `np.random.default_rng`."""
    return generator().getrandbits(64)
