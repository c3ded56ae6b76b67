"""Time Sorus beside PyTorch and JAX. Run it with Sorus's Python, on an otherwise idle machine.

They take turns, each turn in a new process, so that a noisy machine slows all alike. A peer that
is absent, or cannot use the device, gets no column.
"""

import argparse
import json
import math
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import timing

HERE = Path(__file__).parent
IMPORT = "import, beyond NumPy"


@dataclass
class Framework:
    title: str
    module: str
    python: str
    samples: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failed: list[str] = field(default_factory=list)

    def seconds(self, case: str) -> float | None:
        """Return the median in the case's best mode."""
        modes = [times for name, times in self.samples.items() if name.partition("/")[0] == case]
        return min(map(statistics.median, modes), default=None)


def import_seconds(python: str, module: str) -> float:
    start = time.perf_counter()
    subprocess.run([python, "-c", f"import {module}"], check=True)
    return time.perf_counter() - start


def run_cases(
    framework: Framework, skipped: list[str], options: argparse.Namespace
) -> dict[str, float | None]:
    """Return the seconds of each case that started, or None for the one that did not end."""
    command = [framework.python, str(HERE / f"with_{framework.module}.py")]
    command += ["--device", options.device, *["--tiny"] * options.tiny, "--skip", *skipped]
    patience = min(options.patience, options.deadline - time.monotonic())
    try:
        ended = subprocess.run(command, capture_output=True, timeout=patience)
        output, complaints = ended.stdout, ended.stderr.decode(errors="replace")
    except subprocess.TimeoutExpired as expired:
        output, complaints = expired.stdout or b"", f"TimeoutError: stopped after {patience:.0f} s."
    reports = [json.loads(line) for line in output.splitlines() if line.startswith(b'{"')]
    results = {name: seconds for report in reports for name, seconds in report.items()}
    if not (results or skipped) and framework.title != "Sorus":
        print(f"{framework.title} is left out:", *complaints.strip().splitlines()[-1:])
    elif complaints:
        print(complaints, file=sys.stderr)
    return results


def take_turn(framework: Framework, options: argparse.Namespace) -> None:
    """A failing kernel spoils its process, so the cases after it get a new one."""
    done: list[str] = []
    while time.monotonic() < options.deadline:
        results = run_cases(framework, done + framework.failed, options)
        for name, seconds in results.items():
            if seconds is None:
                framework.failed.append(name)
            else:
                framework.samples[name].append(seconds)
                done.append(name)
        if None not in results.values():
            break
    if done and time.monotonic() < options.deadline:
        whole, numpy = (import_seconds(framework.python, m) for m in (framework.module, "numpy"))
        framework.samples[IMPORT].append(whole - numpy)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "failed"
    return f"{seconds * 1e6:.2f} µs" if seconds < 1e-4 else f"{seconds * 1e3:.2f} ms"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in ([], header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |" if row else "")


def print_times(ours: Framework, peers: list[Framework]) -> None:
    def row(case: str) -> list[str]:
        own = ours.seconds(case)
        cells = [case, duration(own)]
        for seconds in (peer.seconds(case) for peer in peers):
            cells += [duration(seconds), f"{seconds / own:.1f}" if seconds and own else ""]
        return cells

    names = [name for side in (ours, *peers) for name in (*side.samples, *side.failed)]
    cases = dict.fromkeys(name.partition("/")[0] for name in names)
    header = ["Case", ours.title, *(cell for peer in peers for cell in (peer.title, "Ratio"))]
    print_table(header, [row(case) for case in cases if case not in timing.TRAFFIC])


def print_bandwidths(frameworks: list[Framework], options: argparse.Namespace) -> None:
    """Each kernel's bytes per second, as a share of those of the fastest copy by any side."""
    matrix_bytes = 4 * math.prod(timing.matrix_shape(options))

    def rate(framework: Framework, case: str) -> float:
        return timing.TRAFFIC[case] * matrix_bytes / (framework.seconds(case) or math.inf)

    ceiling = max(rate(framework, "copy") for framework in frameworks)

    def cell(framework: Framework, case: str) -> str:
        if not (ceiling and rate(framework, case)):
            return duration(framework.seconds(case))
        return f"{rate(framework, case) / ceiling:.0%}"

    title = f"{matrix_bytes / 2**20:.3g} MiB, against a copy at {ceiling / 1e9:,.1f} GB/s"
    rows = [[case, *(cell(side, case) for side in frameworks)] for case in timing.TRAFFIC]
    print_table([title, *(framework.title for framework in frameworks)], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, parents=[timing.common_options()])
    parser.add_argument("--torch", default=sys.executable, metavar="PYTHON", help="PyTorch's")
    parser.add_argument("--jax", default=sys.executable, metavar="PYTHON", help="JAX's")
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--patience", type=float, default=120, help="seconds for one process")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop early to end by then")
    options = parser.parse_args()
    for python in (options.torch, options.jax):
        if shutil.which(python) is None:
            parser.error(f"{python} is not a program")

    ours = Framework("Sorus", "mindspore", sys.executable)
    peers = [Framework("PyTorch", "torch", options.torch), Framework("JAX", "jax", options.jax)]
    start = time.monotonic()
    options.deadline = start + options.seconds
    for turn in range(1, options.turns + 1):
        for framework in (ours, *peers):
            take_turn(framework, options)
        peers = [peer for peer in peers if peer.samples or peer.failed]
        if (time.monotonic() - start) * (turn + 1) / turn > options.seconds:
            break

    print_times(ours, peers)
    print_bandwidths([ours, *peers], options)
    return 0 if ours.samples and not ours.failed else 1


if __name__ == "__main__":
    sys.exit(main())
