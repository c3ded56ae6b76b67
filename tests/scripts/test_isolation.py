"""The runner behind scripts/gpu_check.py, on tests that misbehave as a bad kernel would."""

import importlib
import os
import sys
import textwrap
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.cpu_only

PLANTED = """
    import os, sys, time, types
    import pytest

    def spoilt():
        raise RuntimeError("an illegal memory access")

    def test_first(): pass
    def test_crash(): os.abort()
    def test_wrong(): assert "these" == "values"
    def test_sticky():
        runtime = types.SimpleNamespace(synchronize=spoilt)
        sys.modules["sorus"] = types.SimpleNamespace(runtime=runtime)
        spoilt()
    def test_after_sticky(): assert "sorus" not in sys.modules
    def test_skip(): pytest.skip()

    @pytest.mark.parametrize("number", range(12))
    def test_more(number): pass
"""


@pytest.fixture
def run_tests(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    monkeypatch.chdir(tmp_path)

    def run(files, *options, jobs=1, seconds=120, patience=60):
        for name, source in files.items():
            (tmp_path / name).write_text(textwrap.dedent(source))
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", *options]
        results = importlib.import_module("isolation").run_tests(
            command, environment, jobs, time.monotonic() + seconds, patience
        )
        names = {test.rpartition("::")[2]: how for test, how in results.outcomes.items()}
        return names, results.output

    return run


def test_no_failure_hides_another_result(run_tests):
    outcomes, output = run_tests({"test_a.py": PLANTED, "test_b.py": "import absent"}, jobs=2)
    assert len(outcomes) == 19
    assert {name: how for name, how in outcomes.items() if how != "passed"} == {
        "test_crash": "crashed",
        "test_wrong": "failed",
        "test_sticky": "failed",
        "test_skip": "skipped",
        "test_b.py": "failed",
    }
    assert "'these' == 'values'" in output


SLOW = "import time\ndef test_slow(): time.sleep(600)\ndef test_next(): pass"


def test_a_hang_is_ended_and_the_rest_runs(run_tests):
    outcomes, _ = run_tests({"test_a.py": SLOW}, patience=5)
    assert outcomes == {"test_slow": "hung", "test_next": "passed"}


def test_running_out_of_time_blames_no_test(run_tests):
    outcomes, _ = run_tests({"test_a.py": SLOW}, seconds=2)
    assert set(outcomes.values()) == {"not run"}


def test_a_failure_to_start_is_reported(run_tests):
    outcomes, output = run_tests({}, "--absent")
    assert list(outcomes.values()) == ["crashed"]
    assert "--absent" in output
