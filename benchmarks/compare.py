"""Time Sorus beside PyTorch. Run it with Sorus's Python, on an otherwise idle machine.

The two take turns, each turn in a new process, so that a noisy machine slows both alike.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).parent


def import_seconds(python: str, module: str) -> float:
    start = time.perf_counter()
    subprocess.run([python, "-c", f"import {module}"], check=True)
    return time.perf_counter() - start


def take_turn(python: str, framework: str) -> dict[str, float]:
    script = HERE / f"with_{framework}.py"
    output = subprocess.run([python, script], check=True, stdout=subprocess.PIPE).stdout
    beyond_numpy = import_seconds(python, framework) - import_seconds(python, "numpy")
    return {**json.loads(output), "import, beyond NumPy": beyond_numpy}


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} µs" if seconds < 1e-4 else f"{seconds * 1e3:.2f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", required=True, metavar="PYTHON", help="a Python with PyTorch")
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()

    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(options.turns):
        for framework, python in (("mindspore", sys.executable), ("torch", options.torch)):
            for variant, seconds in take_turn(python, framework).items():
                case, _, mode = variant.partition("/")
                times[case][f"{framework} {mode}"].append(seconds)

    print("| Case | Sorus | PyTorch's best | Ratio |\n|---|---|---|---|")
    for case, variants in times.items():
        medians = {name: statistics.median(values) for name, values in variants.items()}
        ours = medians.pop("mindspore ")
        best = min(medians.values())
        print(f"| {case} | {duration(ours)} | {duration(best)} | {best / ours:.1f} |")


if __name__ == "__main__":
    main()
