"""What all sides of the comparison share: the cases, their data, and how one is timed."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Work = Callable[[], Any]

BATCH_SHAPES = {"mlp": (64, 784), "lenet": (32, 1, 32, 32)}
WIDTHS = {"mlp": (784, 512, 512, 10), "lenet": (400, 120, 84, 10)}
CHANNELS = (1, 6, 16)  # of lenet's 5 x 5 convolutions
RATE = 0.01
MOMENTUM = {"mlp": 0.0, "lenet": 0.9}
# MindSpore's defaults, on every side.
MATMUL_ALLOWS_TF32, CONV_ALLOWS_TF32 = False, True

# The least that each kernel must read and write, in matrices of float32.
TRAFFIC = {
    "copy": 2,
    "relu": 2,
    "tanh": 2,
    "add": 3,
    "add a row": 2,
    "add in bfloat16": 1.5,
    "sum": 1,
    "sum each row": 1,
    "sum each column": 1,
    "softmax": 2,
}


def common_options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    parser.add_argument("--tiny", action="store_true", help="only prove that each case runs")
    return parser


def matrix_shape(options: argparse.Namespace) -> tuple[int, int]:
    """Several times as large as the device's cache."""
    return (16, 64) if options.tiny else (32768 if options.device == "GPU" else 8192, 4096)


@cache
def options() -> argparse.Namespace:
    """The command line of one framework's turn."""
    parser = argparse.ArgumentParser(parents=[common_options()])
    parser.add_argument("--skip", nargs="*", default=[], metavar="CASE")
    return parser.parse_args()


@cache
def matrix() -> Array:
    return np.random.default_rng(2).standard_normal(matrix_shape(options()), np.float32)


def batches(network: str) -> list[tuple[Array, Array]]:
    """Enough random batches that the network cannot learn them by heart while it is timed."""
    size, *sample = BATCH_SHAPES[network]
    shape = (2 if options().tiny else size, *sample)
    rng = np.random.default_rng(1)
    return [(rng.random(shape, np.float32), rng.integers(10, size=shape[0])) for _ in range(50)]


def median_seconds(work: Work, finish: Callable[[Any], object]) -> float:
    """Time runs of calls, each to the end of the device's work. `finish` waits for a result."""

    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls - 1):
            work()
        finish(work())
        return (time.perf_counter() - start) / calls

    first = sample(1)  # compiles, plans and allocates
    if options().tiny:
        return first
    calls = 1
    while sample(calls) * calls < 0.01:  # until the wait at the end no longer counts
        calls *= 2
    for duration in (0.2, 0.8):  # the first round warms up
        deadline = time.perf_counter() + duration
        samples = [sample(calls)]
        while time.perf_counter() < deadline:
            samples.append(sample(calls))
    return statistics.median(samples)


def report(cases: dict[str, Callable[[], Work]], finish: Callable[[Any], object]) -> None:
    """Print each case's name, then its seconds. A name may end in "/mode"; the best mode counts."""
    for name, prepare in cases.items():
        if name not in options().skip:
            print(json.dumps({name: None}), flush=True)
            print(json.dumps({name: median_seconds(prepare(), finish)}), flush=True)
