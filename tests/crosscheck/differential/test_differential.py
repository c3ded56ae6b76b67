"""Seeded random cases of the most used operators and layers, here and in MindSpore."""

import collections
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from drawing import cases
from known import KNOWN
from templates import TEMPLATES

pytestmark = pytest.mark.crosscheck

CASES_PER_TEMPLATE = 24
LEAST_COMPARED = 5
# Relative to the greatest value of a result. Float64 is held to the precision of float32, in which
# MindSpore keeps constants and computes many kernels.
TOLERANCE, HALF_TOLERANCE = 2e-4, 2e-2


def difference(ours, theirs, tolerance):
    """Say how two lists of arrays and texts differ, if they do."""
    if len(ours) != len(theirs):
        return f"count {len(ours)} for {len(theirs)}"
    for a, b in zip(ours, theirs, strict=True):
        if isinstance(a, str) or isinstance(b, str):
            if type(a) is not type(b) or a != b:
                return f"text {a!r} for {b!r}"
        elif a.shape != b.shape:
            return f"shape {a.shape} for {b.shape}"
        elif a.dtype != b.dtype:
            return f"dtype {a.dtype} for {b.dtype}"
        elif a.dtype.kind != "f":
            if (wrong := a != b).any():
                return f"elements {a[wrong][:4].tolist()} for {b[wrong][:4].tolist()}"
        else:
            a, b = a.astype(float), b.astype(float)
            scale = min(np.abs(b[np.isfinite(b)]).max(initial=1), 1e3)
            if (wrong := ~np.isclose(a, b, tolerance, tolerance * scale, equal_nan=True)).any():
                return f"elements {a[wrong][:4].tolist()} for {b[wrong][:4].tolist()}"
    return None


def first_difference(source, ours, theirs):
    """What MindSpore refuses may be accepted here, but must not end the process."""
    if "error" in theirs:
        return "death" if ours.get("error") == "The process died." else None
    if "error" in ours:
        return f"error {ours['error']}"
    if "gradients" in theirs and "gradient error" in ours:
        return f"gradient error {ours['gradient error']}"
    tolerance = HALF_TOLERANCE if re.search("float16|drawn", source) else TOLERANCE
    for fact in ("parameters", "initial", "values", "state", "gradients"):
        if fact in theirs and (found := difference(ours.get(fact, []), theirs[fact], tolerance)):
            return f"{fact}: {found}"
    return None


def test_the_most_used_operators_match(in_mindspore, in_sorus, tmp_path):
    names = {
        source: name
        for name, template in TEMPLATES
        for source in cases(name, template, CASES_PER_TEMPLATE)
    }
    (tmp_path / "cases.json").write_text(json.dumps(list(names)))
    program = Path(__file__).with_name("observer.py").read_text()
    in_mindspore(program, "cases.json", "theirs")
    in_sorus(program, "cases.json", "ours")
    ours, theirs = (pickle.loads((tmp_path / name).read_bytes()) for name in ("ours", "theirs"))

    compared, known, unknown = collections.Counter(), collections.Counter(), []
    for source, our, their in zip(names, ours, theirs, strict=True):
        found = first_difference(source, our, their)
        compared[names[source]] += "error" not in their and not found
        if found:
            line = f"{source} -> {found}"
            if reason := next((reason for reason in KNOWN if re.search(KNOWN[reason], line)), None):
                known[reason] += 1
            else:
                unknown.append(line)
    print(
        f"{len(compared)} names and {len(names)} cases: {compared.total()} match, "
        f"{sum('error' in their for their in theirs)} are refused by MindSpore, "
        f"{known.total()} differ as known, "
        f"and {sum('gradients' in their for their in theirs)} have gradients."
    )
    assert not unknown, "\n".join(unknown)
    assert known.keys() == KNOWN.keys(), "a known difference no longer shows"
    assert not [name for name, count in compared.items() if count < LEAST_COMPARED]
