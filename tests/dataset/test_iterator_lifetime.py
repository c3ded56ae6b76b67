"""However a program leaves an iterator, it neither hangs nor crashes."""

import gc
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import pytest

PRELUDE = """
import os, signal, sys, threading, time
from sorus.dataset import MnistDataset
endless = MnistDataset(sys.argv[1]).repeat()
"""

PROGRAMS = {
    "exit with live iterators": """
iterators = [iter(endless), iter(endless.map(lambda x: time.sleep(0.01) or x))]
[next(iterator) for iterator in iterators]
""",
    "exit while a daemon thread reads": """
def read():
    while True:
        list(endless.take(1000).batch(500))
threading.Thread(target=read, daemon=True).start()
time.sleep(0.1)
""",
    "interrupt a stuck function": """
def stuck(x):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    list(endless.map(stuck))
except KeyboardInterrupt:
    pass
""",
    "exit while a function spins": """
def spin(x):
    os.kill(os.getpid(), signal.SIGINT)
    while True:
        time.sleep(0.0001)
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    list(endless.map(spin))
except KeyboardInterrupt:
    pass
""",
    "fork": """
iterator = iter(endless.map(lambda x: x))
next(iterator)
if os.fork() == 0:
    try:
        next(iterator)
    except RuntimeError as error:
        del iterator
        sys.exit(0 if "forked" in str(error) and len(list(endless.take(50))) == 50 else 1)
    sys.exit(1)
assert os.wait()[1] == 0
assert len([next(iterator) for _ in range(100)]) == 100
""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_ends_cleanly(name, folder):
    command = [sys.executable, "-Wignore", "-c", PRELUDE + PROGRAMS[name], folder]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_break_ends_the_thread(ordered):
    before = len(list(Path("/proc/self/task").iterdir()))
    for _ in range(20):
        for _ in ordered.repeat().map(lambda x: x):
            break
    # The system may still list the last thread just after it has been joined.
    assert len(list(Path("/proc/self/task").iterdir())) <= before + 1


def test_it_runs_ahead_of_the_loop(ordered):
    reached = threading.Event()

    def watch(label):
        if label == 60:
            reached.set()
        return label

    iterator = iter(ordered.map(watch, "label").batch(10))
    next(iterator)
    assert reached.wait(30)


def test_a_cycle_through_a_mapped_method_is_collected(ordered):
    class Loader:
        def __init__(self):
            self.iterator = iter(ordered.take(2).map(self.same))

        def same(self, x):
            return x

    loader = Loader()
    next(loader.iterator)
    reference = weakref.ref(loader)
    del loader
    gc.collect()
    assert reference() is None
