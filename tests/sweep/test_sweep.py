"""A fixed share of the public names, with odd and bad arguments. `sweep.py` alone takes all."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.cpu_only
def test_odd_and_bad_arguments_give_a_result_or_a_clear_error():
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name("sweep.py"), "", "0.03"],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert int(result.stderr.split()[0]) > 30
