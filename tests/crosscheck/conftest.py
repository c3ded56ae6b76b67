"""Fixtures for the comparisons with MindSpore itself and with files that it wrote."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


def setting(name):
    if name not in os.environ:
        pytest.fail(f"Cross-checks need {name}; see docs/development.md.")
    return os.environ[name]


def runner(python, environment, folder):
    def run(source, *arguments):
        """Run a program in the test's folder, and return what it printed."""
        result = subprocess.run(
            [python, "-c", source, *map(str, arguments)],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture
def in_mindspore(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return runner(setting("SORUS_MINDSPORE_PYTHON"), environment, tmp_path)


@pytest.fixture
def in_pytorch(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return runner(setting("SORUS_PYTORCH_PYTHON"), environment, tmp_path)


@pytest.fixture
def in_sorus(tmp_path):
    return runner(sys.executable, dict(os.environ), tmp_path)


@pytest.fixture
def samples():
    return Path(setting("SORUS_SAMPLES"))
