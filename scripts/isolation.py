"""Running commands and tests so that a crash, a hang or a spoilt GPU context hides nothing else.

The tests are dealt among several pytest processes, each of which loads this file as a plugin and
keeps a journal. When one dies, another carries on after the test that it died in.
"""

import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

Command = Sequence[str | Path]
_SHARE = "SORUS_TEST_SHARE"  # tells the plugin its number, the number of processes and its journal
_running: set[int] = set()


class Finished(NamedTuple):
    status: int | None  # None if it was stopped
    output: str


def run(
    command: Command,
    environment: Mapping[str, str],
    deadline: float,
    is_stuck: Callable[[], bool] = lambda: False,
) -> Finished:
    """Run a command until `deadline` at most, and end whatever it leaves behind."""
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as problem:
            return Finished(127, f"{command[0]} cannot be run: {problem.strerror}.\n")
        _running.add(process.pid)
        while (status := process.poll()) is None and time.monotonic() < deadline and not is_stuck():
            time.sleep(0.05)
        _end(process.pid)
        with contextlib.suppress(subprocess.TimeoutExpired):  # the driver may hold on to it
            process.wait(5)
        output.seek(0)
        return Finished(status, output.read().decode(errors="replace"))


def _end(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    _running.discard(group)


def exit_with_children(number: int, frame: object) -> None:
    """A signal handler. Each command has a process group of its own, which no signal reached."""
    for group in list(_running):
        _end(group)
    os._exit(128 + number)


@dataclass
class Results:
    # By test: "passed", "skipped", "failed", "crashed", "hung" or "not run".
    outcomes: dict[str, str] = field(default_factory=dict)
    output: str = ""


def run_tests(
    pytest: Command, environment: Mapping[str, str], jobs: int, deadline: float, patience: float
) -> Results:
    """Run a pytest command in `jobs` processes. A test hangs if it takes `patience` seconds."""
    path = os.pathsep.join(
        filter(None, [environment.get("PYTHONPATH"), str(Path(__file__).parent)])
    )
    command = [*pytest, "-p", Path(__file__).stem, "-p", "no:cacheprovider", "-v", "--no-summary"]

    def run_share(number: int, journal: Path) -> Results:
        variables = {"PYTHONPATH": path, _SHARE: json.dumps([number, jobs, str(journal)])}
        return _run_share(command, {**environment, **variables}, journal, deadline, patience)

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        journals = [Path(folder, f"share {number}") for number in range(jobs)]
        shares = list(pool.map(run_share, range(jobs), journals))
    outcomes = {test: outcome for share in shares for test, outcome in share.outcomes.items()}
    return Results(outcomes, "".join(share.output for share in shares))


def _run_share(
    command: Command,
    environment: Mapping[str, str],
    journal: Path,
    deadline: float,
    patience: float,
) -> Results:
    def is_stuck() -> bool:
        return time.time() - journal.stat().st_mtime > patience

    results = Results()
    while True:
        journal.touch()
        status, output = run(command, environment, deadline, is_stuck)
        results.output += output
        is_late = time.monotonic() >= deadline
        ending = "not run" if is_late else "hung" if status is None else "crashed"
        unfinished = [test for test, outcome in _read(journal).items() if outcome == "started"]
        for test in unfinished:
            _write(journal, test, ending)
            results.output += f"\n{test}: {ending}, with status {status}\n"
        before, results.outcomes = results.outcomes, _read(journal)
        is_done = "not run" not in results.outcomes.values()
        # Such as a failure to start or to exit. With status 1, pytest says that a test failed.
        is_odd = status not in (0, 5) and not (status == 1 and results.outcomes != before)
        if is_odd and not unfinished and not (is_late and results.outcomes):
            results.outcomes[f"{journal.name}, outside any test"] = ending
            return results
        if is_done or is_late or results.outcomes == before:
            return results


def _write(journal: Path, test: str, outcome: str) -> None:
    with journal.open("a") as file:
        file.write(json.dumps([test, outcome]) + "\n")


def _read(journal: Path) -> dict[str, str]:
    # The last piece is empty, or else a line that was cut short.
    return dict(json.loads(line) for line in journal.read_text().split("\n")[:-1])


class _Share:
    """The plugin, in one pytest process."""

    def __init__(self, number: int, count: int, journal: str) -> None:
        self._number, self._count, self._journal = number, count, Path(journal)
        self._outcome = "passed"

    def pytest_collection_finish(self, session: Any) -> None:
        self._session = session
        known = _read(self._journal)
        items = list(self._dealt(session.items))
        for item in items:
            if item.nodeid not in known:
                _write(self._journal, item.nodeid, "not run")
        session.items[:] = [it for it in items if known.get(it.nodeid, "not run") == "not run"]

    def _dealt(self, items: list[Any]) -> Iterator[Any]:
        # Neighbours share kernels. Shuffling makes a run that is cut short a fair sample.
        hands = [items[first : first + 8] for first in range(0, len(items), 8)]
        random.Random(0).shuffle(hands)
        return itertools.chain.from_iterable(hands[self._number :: self._count])

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._show(report)
            _write(self._journal, report.nodeid, "failed")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._outcome = "passed"
        _write(self._journal, nodeid, "started")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._show(report)
        if not report.passed and self._outcome != "failed":
            self._outcome = report.outcome

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if self._outcome == "failed" and not _gpu_still_works():
            self._session.shouldfail = "the GPU's context is spoilt"
        _write(self._journal, nodeid, self._outcome)

    @staticmethod
    def _show(report: Any) -> None:
        """At once, since the process may not live to print a summary."""
        texts = [report.longreprtext, *(text for _, text in report.sections)]
        print(f"\n---- {report.nodeid}", *texts, sep="\n", flush=True)


def _gpu_still_works() -> bool:
    try:
        if "sorus" in sys.modules:
            sys.modules["sorus"].runtime.synchronize()
    except Exception:
        return False
    return True


def pytest_configure(config: Any) -> None:
    config.option.continue_on_collection_errors = True
    config.pluginmanager.register(_Share(*json.loads(os.environ.pop(_SHARE))))
