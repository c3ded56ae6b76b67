"""`sorus doctor`. It examines the engine in a child process, so a crash is only a finding."""

from __future__ import annotations

import os
import platform
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

from sorus import __version__
from sorus._startup import ALIAS_FOLDER, PACKAGE, REINSTALL, shadow_problem
from sorus.aliases import API_LEVEL

_PROBLEM = "Problem: "
_PATIENCE_SECONDS = 120
# In the child, a failure prints as its message alone.
_CHILD = """\
import sys
try:
    from sorus.doctor import examine_engine
    for line in examine_engine():
        print(line, flush=True)
except Exception as failure:
    sys.exit(str(failure))
"""


def report() -> int:
    """Print the facts and then the problems. Return 1 if there are any."""
    lines = [*_versions(), *_who_answers(), *_examine_in_child()]
    problems = [line for line in lines if line.startswith(_PROBLEM)]
    print(*(line for line in lines if line not in problems), sep="\n")
    print("", "\n\n".join(problems) or "No problems found.", sep="\n")
    return 1 if problems else 0


def _fact(label: str, value: object) -> str:
    return f"{label + ':':<19}{value}"


def _problem(cause: str, fix: str) -> str:
    return f"{_PROBLEM}{cause}\n  Fix: {fix}"


def _versions() -> Iterator[str]:
    yield _fact("Sorus", f"{__version__}, with the API of MindSpore {API_LEVEL}, in {PACKAGE}")
    yield _fact("Python", f"{platform.python_version()}, {sys.executable}")
    yield _fact("System", platform.platform())
    for name in ("numpy", "ml_dtypes", "tqdm"):
        try:
            yield _fact(name, metadata.version(name))
        except metadata.PackageNotFoundError:
            yield _problem(f"{name} is missing.", f"run `{sys.executable} -m pip install {name}`.")


def _who_answers() -> Iterator[str]:
    """Follow `import mindspore` for a script in the working directory, without running it."""
    # Our own first entry is the command's folder; a script's is its own.
    specs = (PathFinder.find_spec("mindspore", [entry]) for entry in [".", *sys.path[1:]])
    files = [Path(spec.origin).resolve() for spec in specs if spec and spec.origin]
    places = [file.parent if file.stem == "__init__" else file for file in files]
    others = [place for place in places if place.parent != ALIAS_FOLDER.resolve()]
    if others and others[0].parent == Path.cwd():
        yield _fact("import mindspore", others[0])
        yield _problem(*shadow_problem(others[0]))
    elif others:
        yield _fact("import mindspore", f"{others[0]}; `sorus run script.py` uses Sorus instead")
    elif places:
        yield _fact("import mindspore", "Sorus")
    else:
        yield _fact("import mindspore", "fails")
        yield _problem(
            f"{ALIAS_FOLDER} is not on Python's path; the file sorus.pth should put it there.",
            "start scripts with `sorus run`, or add that folder to PYTHONPATH.",
        )


def _examine_in_child() -> Iterator[str]:
    try:
        child = subprocess.run(
            [sys.executable, "-c", _CHILD],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        yield _problem(f"The engine gave no answer in {_PATIENCE_SECONDS} s.", REINSTALL)
        return
    yield from re.findall(r".+(?:\n  .+)*", child.stdout)  # a finding and its indented lines
    message = "\n".join(line for line in child.stderr.splitlines() if "At: <string>" not in line)
    if child.returncode < 0:
        crash = signal.strsignal(-child.returncode)
        yield _problem(f"The engine crashed ({crash}); a file of it may be damaged.", REINSTALL)
    elif child.returncode:
        yield _PROBLEM + message if "Fix: " in message else _problem(message, REINSTALL)


def examine_engine() -> Iterator[str]:
    from sorus import _core
    from sorus._self_test import check_computation

    yield _fact("CPU kernels", _core.instruction_set())
    if cap := os.environ.get("SORUS_CPU_ISA"):
        yield _fact("SORUS_CPU_ISA", f"{cap}; unset it for the best that this processor has")

    threads, processors = _core.thread_count(), _core.usable_processors()
    yield _fact("Threads", f"{threads}, for {processors} usable processors")
    if threads > processors:
        cause = f"{threads} threads on {processors} processors will wait for each other."
        yield _problem(cause, f"unset OMP_NUM_THREADS, or set it to {processors}.")

    yield _fact("oneDNN", _core.onednn_version() or "none (the portable build)")
    if not _core.onednn_version() and (sys.platform, platform.machine()) == ("linux", "x86_64"):
        cause = "Without oneDNN, matrix products and convolutions are slower than they could be."
        yield _problem(cause, f"with SORUS_ONEDNN unset, {REINSTALL}")

    check_computation()
    yield _fact("Computation", "a matrix product and its gradient are right")
