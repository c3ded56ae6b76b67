"""`mindspore.numpy`: values, result dtypes and gradients."""

import json
import runpy
from pathlib import Path

import pytest
from test_ops_crosscheck import PROGRAM, agree

pytestmark = pytest.mark.crosscheck

TABLE = runpy.run_path(str(Path(__file__).parents[1] / "api/numpy_package/numpy_calls.py"))
SETUP = f"import mindspore.numpy as np\nmake = Tensor\n{TABLE['OPERANDS']}\nresults = {{}}"
SMOOTH = "tile(x, 2); roll(x, 5); sum(x, 1); mean(x); norm(x); where(x > 0, x, v); stack([x, x], 1)"
# See docs/compatibility.md.
DIFFERENT = {'pad(i, 2, "mean")', "cbrt(e)", "mean(i, dtype=np.float32)"}


def test_calls_match(in_mindspore, in_sorus):
    calls = [f"np.{call}" for call in (*TABLE["CALLS"], *TABLE["RENAMED"]) if call not in DIFFERENT]
    calls += [f"ms.grad(lambda x: np.{call}.sin())(x)" for call in SMOOTH.split("; ")]
    program = PROGRAM.replace("results = {}", SETUP)
    ours, theirs = (
        json.loads(
            run(program, *calls).splitlines()[-1], parse_constant=lambda name: len(name) * 1e30
        )
        for run in (in_sorus, in_mindspore)
    )  # NaN and the infinities become numbers, so that they compare
    assert sum(rows[0][1] is None for rows in theirs.values()) < len(calls) / 4
    different = [f"{c}\n {ours[c]}\n {theirs[c]}" for c in ours if not agree(ours[c], theirs[c])]
    assert not different, "\n".join(different)
