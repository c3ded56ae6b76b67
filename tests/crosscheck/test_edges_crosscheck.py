"""NaN, infinity, and empty and 0-d tensors, against PyTorch, since MindSpore refuses many of them.

A call is compared if PyTorch has its name, and both give the same for ordinary values.
"""

import itertools
import re

import numpy as np
import pytest

import sorus

pytestmark = [pytest.mark.crosscheck, pytest.mark.filterwarnings("ignore")]

SPECIAL = [np.nan, np.inf, -np.inf, 0, 1, -1, 0.5, -2.5, 100, -100]
# The number of tensors, and the arguments that follow them.
FORMS = [(1,), (2,), (3,), (1, 0), (1, -1), (1, 2), (1, 0.5), (1, (0, -1))]
SHAPES = [(), (0,), (0, 3), (3, 0), (0, 0), (0, 2, 4, 4)]
UNSAFE = re.compile(r"^_|empty|seed|rand|rrelu|dropout|print|manual|save|load|set_|resize")

# Patterns over a line of the report.
KNOWN = {
    "PyTorch's formula loses a limit": r"\.(cdist|float_power|floor_divide_?|gelu|ldexp|lerp|trapz"
    r"|trapezoid|zeta|pdist|bessel_..|i0|(nan)?quantile|(std|var)_mean)\(.*\] for \[nan",
    "The sign of NaN is NaN": r"\.(sgn|sign)_?\(.*\[nan\] for \[0",
    "NaN and infinity as integers are 0": r"\.(int|long)\(.*: \[0\.",
    "Another default slope, and none below zero": r"\.leaky_relu\(x(, 0)?\) (special|one -inf)",
    "Too few axes, or no classes": r"\.(adjoint|cov|topk)\(.* shape \(\)|have no classes",
    "LAPACK defines no result": r"\.(cholesky_inverse|s?logdet|det|inverse|matrix_power|pinv"
    r"|triangular_solve)\(.* one -?(nan|inf)",
    "NaN passes through": r"\.igammac?\(x, y\) special: \[nan",
    "Nothing has no median, and no combinations": r"\.(median|combinations)\(.* shape \(0",
    "An empty axis is one chunk, as in MindSpore": r"\.chunk\(.* shape \(0",
    "PyTorch leaves an empty batch as it is": r"\.pixel_unshuffle\(.* shape \(0",
}


def ordinary(count, shape):
    random = np.random.default_rng(0)
    return [random.uniform(0.1, 0.9, shape) for _ in range(count)]


def edges(count):
    """Pairs of a label and `count` arrays."""
    for shape in SHAPES:
        yield f"shape {shape}", ordinary(count, shape)
    combined = np.array(list(itertools.product(SPECIAL, repeat=min(count, 2)))).T
    yield "special", [combined[i % 2].reshape(-1, 1) for i in range(count)]
    for value, shape in itertools.product(SPECIAL[:3], [(3, 3), (1, 2, 4, 4)]):
        arrays = ordinary(count, shape)
        arrays[0].flat[4] = value
        yield f"one {value} in {shape}", arrays


def results(function, make, arrays, arguments):
    """The results as float64 arrays, or the error."""
    try:
        result = function(*(make(np.array(a, np.float32)) for a in arrays), *arguments)
        items = result if isinstance(result, tuple | list) else [result]
        return [np.array(item.numpy(), np.float64) for item in items]
    except Exception as error:
        return " ".join(str(error).split())[:100]


def difference(ours, theirs):
    if isinstance(ours, str):
        return f"error {ours}"
    if (shapes := [a.shape for a in ours]) != (wanted := [b.shape for b in theirs]):
        return f"shapes {shapes} for {wanted}"
    for a, b in zip(ours, theirs, strict=True):
        if (wrong := ~np.isclose(a, b, 1e-3, 1e-5, equal_nan=True)).any():
            return f"{a[wrong][:4]} for {b[wrong][:4]} at {np.flatnonzero(wrong)[:4]}"
    return None


def namesakes(torch):
    functions = [torch, torch.nn.functional, torch.special, torch.linalg]
    for prefix, ours, theirs in [
        ("ops", sorus.ops, functions),
        ("mint", sorus.mint, [torch]),
        ("mint.nn.functional", sorus.mint.nn.functional, [torch.nn.functional]),
        ("mint.linalg", sorus.mint.linalg, [torch.linalg]),
        ("mint.special", sorus.mint.special, [torch.special]),
        ("Tensor", sorus.Tensor, [torch.Tensor]),
    ]:
        for name in itertools.filterfalse(UNSAFE.search, dir(ours)):
            owner = next((owner for owner in theirs if hasattr(owner, name)), None)
            if owner and name.islower() and callable(getattr(owner, name)):
                yield f"{prefix}.{name}", getattr(ours, name), getattr(owner, name)


def test_edge_cases_match_pytorch():
    torch = pytest.importorskip("torch")
    names, compared, unknown = set(), 0, []
    for (name, ours, theirs), (count, *arguments) in itertools.product(namesakes(torch), FORMS):

        def outcome(arrays, ours=ours, theirs=theirs, arguments=arguments):
            """None if PyTorch refuses the call, and "" if the two agree."""
            expected = results(theirs, torch.from_numpy, arrays, arguments)
            if isinstance(expected, str):
                return None
            return difference(results(ours, sorus.Tensor, arrays, arguments), expected) or ""

        usual = {outcome(ordinary(count, shape)) for shape in [(3,), (3, 3), (2, 2, 4, 4)]}
        if usual - {None} != {""}:
            continue
        names.add(name)
        for label, arrays in edges(count):
            found = outcome(arrays)
            compared += found is not None
            line = f"{name}({', '.join([*'xyz'[:count], *map(str, arguments)])}) {label}: {found}"
            if found and not any(re.search(pattern, line) for pattern in KNOWN.values()):
                unknown.append(line)
    print(f"{len(names)} names and {compared} cases")
    assert not unknown, "\n".join(unknown)
    assert len(names) > 400
