"""Rows per second from a GeneratorDataset of small arrays, and the peak memory of reading them.

Run it with each framework's Python: it imports `mindspore`.

    python benchmarks/generator_rows.py [--rows N] [--memory]
"""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from mindspore import dataset as ds

BATCH_SIZE = 32
COLUMNS = ["features", "label"]
TABLE = np.random.default_rng(0).random((1024, 64), np.float32)


class Indexed:
    def __init__(self, rows: int) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return TABLE[index % len(TABLE)], np.int32(index % 10)


def stream(rows: int) -> Callable[[], Iterator[tuple[Any, ...]]]:
    source = Indexed(rows)
    return lambda: (source[index] for index in range(rows))


def indexed(rows: int, workers: int = 1) -> Any:
    return ds.GeneratorDataset(Indexed(rows), COLUMNS, num_parallel_workers=workers)


CASES: dict[str, Callable[[int], Any]] = {
    "by index": lambda rows: indexed(rows).batch(BATCH_SIZE),
    "by index, no batches": indexed,
    "by index, 2 processes": lambda rows: indexed(rows, 2).batch(BATCH_SIZE),
    "by index, then map": lambda rows: indexed(rows).map(np.negative).batch(BATCH_SIZE),
    "stream": lambda rows: ds.GeneratorDataset(stream(rows), COLUMNS).batch(BATCH_SIZE),
}


def seconds_to_read(dataset: Any) -> float:
    """Time the second epoch, so that starting workers is left out."""
    iterator = dataset.create_tuple_iterator(num_epochs=2)
    for _ in range(2):
        start = time.perf_counter()
        for _ in iterator:
            pass
    return time.perf_counter() - start


def peak_mebibytes(case: str, rows: int) -> str:
    command = [sys.executable, __file__, "--rows", str(rows), "--peak-of", case]
    return subprocess.check_output(command, text=True).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--memory", action="store_true", help="compare with ten times the rows")
    parser.add_argument("--peak-of", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peak_of:
        seconds_to_read(CASES[options.peak_of](options.rows))
        unit = 2**20 if sys.platform == "darwin" else 2**10
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // unit)
        return
    for case, make in CASES.items():
        if options.memory:
            few, many = (peak_mebibytes(case, options.rows * times) for times in (1, 10))
            print(f"{case:24}{few:>6} MiB, and {many} MiB for ten times the rows")
        else:
            print(f"{case:24}{options.rows / seconds_to_read(make(options.rows)):12,.0f} rows/s")


if __name__ == "__main__":
    main()
