"""What both sides of the comparison share: the data, and how a case is timed."""

import json
import statistics
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

BATCH_SHAPES = {"mlp": (64, 784), "lenet": (32, 1, 32, 32)}
RATE = 0.01
MOMENTUM = {"mlp": 0.0, "lenet": 0.9}


def batches(network: str) -> list[tuple[Array, Array]]:
    """Enough random batches that the network cannot learn them by heart while it is timed."""
    shape = BATCH_SHAPES[network]
    rng = np.random.default_rng(1)
    return [(rng.random(shape, np.float32), rng.integers(10, size=shape[0])) for _ in range(50)]


def median_seconds(function: Callable[[], object], calls_per_sample: int = 1) -> float:
    """Warm up for a fifth of a second, then sample for a second."""
    timer = timeit.Timer(function)
    for duration in (0.2, 1.0):
        deadline = time.perf_counter() + duration
        samples = [timer.timeit(calls_per_sample)]
        while time.perf_counter() < deadline:
            samples.append(timer.timeit(calls_per_sample))
    return statistics.median(samples) / calls_per_sample


def report(steps: dict[str, Callable[[], object]], small_tensor: Any) -> None:
    """Print the seconds for each case. A name may end in "/mode"; the best mode counts."""
    seconds = {name: median_seconds(step) for name, step in steps.items()}
    seconds["add 16 elements"] = median_seconds(lambda: small_tensor + small_tensor, 1000)
    print(json.dumps(seconds))
