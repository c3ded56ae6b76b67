"""Time the three float32 products of dense layers of many shapes, in GFLOP/s.

`peak.cpp` measures what the processor could do. OMP_NUM_THREADS sets the threads.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable
from functools import partial
from operator import matmul

import numpy as np

# Rows of the batch, inputs, outputs.
LAYERS = {
    "square": [(64, 64, 64), (256, 256, 256), (1000, 1000, 1000), (2048, 2048, 2048)],
    "transformer": [(2048, 256, 256), (2048, 256, 1024), (2048, 1024, 256), (2048, 256, 8192)],
    "one image's patches": [(197, 768, 768), (197, 768, 3072)],
    "small batch": [(64, 784, 512), (64, 512, 512), (32, 400, 120), (16, 2048, 2048)],
    "few outputs": [(64, 512, 10), (4096, 512, 10), (4096, 512, 1)],
    "few inputs": [(16384, 3, 64), (16384, 27, 32)],
    "few samples": [(1, 512, 512), (1, 4096, 4096), (4, 1024, 1024), (8, 1024, 1024)],
}


def median_seconds(work: Callable[[], object], duration: float) -> float:
    work()
    samples: list[float] = []
    deadline = time.perf_counter() + duration
    while len(samples) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--framework", choices=["sorus", "torch"], default="sorus")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each figure")
    options = parser.parse_args()
    framework = importlib.import_module(options.framework)
    if options.framework == "sorus":
        framework.set_device("CPU")

    rng = np.random.default_rng(0)
    row = "{:<20} {:>6} {:>6} {:>7} {:>8} {:>14} {:>15}".format
    print(row("kind", "rows", "inputs", "outputs", "forward", "input gradient", "weight gradient"))
    for kind, layers in LAYERS.items():
        for rows, inputs, outputs in layers:
            x, w, g = (
                framework.tensor(rng.standard_normal(shape, np.float32))
                for shape in [(rows, inputs), (outputs, inputs), (rows, outputs)]
            )
            seconds = [
                median_seconds(partial(matmul, *factors), options.seconds)
                for factors in [(x, w.T), (g, w), (g.T, x)]
            ]
            rates = (f"{2e-9 * rows * inputs * outputs / each:.1f}" for each in seconds)
            print(row(kind, rows, inputs, outputs, *rates), flush=True)


if __name__ == "__main__":
    main()
