import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "gpu_check.py"
ONE_TEST = "tests/gpu/test_moving.py::test_a_tensor_goes_where_it_is_told"

# Refuses the device for one tool, and finds a fault in the tests with another.
SANITIZER = """#!{python}
import os, subprocess, sys
tool, program = sys.argv[2], sys.argv[sys.argv.index("{python}"):]
print("========= COMPUTE-SANITIZER")
if tool in ("memcheck", "synccheck"):
    sys.exit("========= Error: Device not supported.")
is_tests = "pytest" in program
assert not is_tests or os.environ["SORUS_GPU_CACHING"] == "0"
status = subprocess.call(program)
if tool == "racecheck" and is_tests:
    print("========= Error: Race reported between Write access at sorus_sum+0x10")
    print("=========     and Read access at sorus_sum+0x20")
print("========= ERROR SUMMARY: 0 errors")
sys.exit(status)
"""


@pytest.mark.standin
def test_a_sanitizer_that_refuses_hides_no_other_result(tmp_path):
    mock = tmp_path / "compute-sanitizer"
    mock.write_text(SANITIZER.format(python=sys.executable))
    mock.chmod(0o755)
    command = [sys.executable, SCRIPT, "sanitizer", "timing", "--standin", "--jobs", "1"]
    result = subprocess.run(
        [*command, "--logs", "logs", "--tests", ONE_TEST],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert [line.split(maxsplit=2)[:3] for line in result.stdout.splitlines()[-5:-1]] == [
        ["memcheck", "refused", "Error: Device not supported."],
        ["racecheck", "FAILED", "1 findings; 1 passed"],
        ["initcheck", "ok", "0 findings; 1 passed"],
        ["synccheck", "refused", "Error: Device not supported."],
    ], result.stdout + result.stderr
    assert result.stdout.splitlines()[-1].split()[:2] == ["timing", "ok"]
    assert re.search(r"\| lenet step \| [\d.]+ ", result.stdout)
    assert re.search(r"\| softmax \| \d+% \|", result.stdout)
    assert result.returncode == 1
    assert {log.name for log in tmp_path.glob("logs/*")} == {"sanitizer.log", "timing.log"}
