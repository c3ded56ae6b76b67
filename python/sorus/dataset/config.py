"""Settings of all data pipelines. An iterator reads them when it is created."""

from __future__ import annotations

import random
from dataclasses import dataclass

import numpy as np

from sorus import _core
from sorus._check import Check
from sorus.seed import get_seed as _global_seed

_UNSET_SEED = 5489


@dataclass
class _Settings:
    seed: int | None = None
    times_seeded: int = 0
    prefetch_size: int = 16
    workers: int = min(8, _core.usable_processors())
    shared_memory: bool = True
    numa: bool = False


_settings = _Settings()


def _chosen_seed() -> int | None:
    return _global_seed() if _settings.seed is None else _settings.seed


def set_seed(seed: int) -> None:
    """Fix the order of every dataset, and seed `random` and `np.random` for mapped functions."""
    _settings.seed = Check("set_seed").integer("seed", seed, 0, 2**32 - 1)
    _settings.times_seeded += 1
    random.seed(_settings.seed)
    np.random.seed(_settings.seed)


def get_seed() -> int:
    """Return the seed of datasets, else the global seed, else 5489, which stands for none."""
    seed = _chosen_seed()
    return _UNSET_SEED if seed is None else seed


def set_prefetch_size(size: int) -> None:
    """Set how many rows, or batches after `batch`, an iterator keeps ready."""
    _settings.prefetch_size = Check("set_prefetch_size").integer("size", size, 1, 2**31 - 1)


def get_prefetch_size() -> int:
    return _settings.prefetch_size


def set_num_parallel_workers(num: int) -> None:
    """Record a number of workers. It has no effect: a pipeline runs on one thread."""
    _settings.workers = Check("set_num_parallel_workers").integer("num", num, least=1)


def get_num_parallel_workers() -> int:
    return _settings.workers


def set_enable_shared_mem(enable: bool) -> None:
    """Record the choice. It has no effect: a pipeline runs in this process."""
    _settings.shared_memory = Check("set_enable_shared_mem").flag("enable", enable)


def get_enable_shared_mem() -> bool:
    return _settings.shared_memory


def set_numa_enable(numa_enable: bool) -> None:
    """Record the choice. It has no effect."""
    _settings.numa = Check("set_numa_enable").flag("numa_enable", numa_enable)


def get_numa_enable() -> bool:
    return _settings.numa
