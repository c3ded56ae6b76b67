# ruff: noqa: E501
"""The rarer functions of `ops`, in values and gradients, against MindSpore and PyTorch."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.crosscheck

# x, v and m have 4, 5 and 2 axes, and p is positive. The gradients of these are compared too.
WITH_MINDSPORE = """
ops.bessel_j0(m); ops.bessel_j1(m); ops.bessel_y0(p); ops.bessel_y1(p); ops.bessel_i0(m); ops.bessel_i1(m)
ops.bessel_i0e(m); ops.bessel_i1e(m); ops.bessel_k0(p); ops.bessel_k1(p); ops.bessel_k0e(p); ops.bessel_k1e(p)
ops.igamma(u(3, 5) + 1, p); ops.igammac(u(5) + 1, p); ops.kaiser_window(7, False, 3.0)
ops.matrix_diag(m, k(-1, 1), k(-1)[0], k(-1)[0], u(1)[0], "LEFT_RIGHT"); ops.matrix_diag(m, k(1), k(-1)[0], k(-1)[0], u(1)[0])
ops.matrix_diag(m, k(-2, 0), k(6)[0], k(5)[0], u(1)[0], "RIGHT_RIGHT"); ops.matrix_diag_part(x, k(-2, 3), u(1)[0])
ops.matrix_set_diag(m, u(3, 3), k(-1, 1), "LEFT_LEFT"); ops.matrix_set_diag(m, u(2), k(3))
ops.fractional_max_pool2d(t(2, 3, 7, 8), 2, (3, 4), None, True, u(2, 3, 2))
ops.fractional_max_pool2d(t(2, 3, 7, 8), (2, 3), None, 0.5, True, u(2, 3, 2))
ops.fractional_max_pool3d(v, (1, 2, 2), (2, 3, 4), None, True, u(2, 3, 3))
ops.combinations(u(4), 3); ops.combinations(u(3), 2, True); ops.msort(u(4, 3))
"""
# Ours on the left, and PyTorch's on the right.
WITH_PYTORCH = """
ops.grid_sample(x, v[:, :, 0, :, :2], "bicubic") = F.grid_sample(x, v[:, :, 0, :, :2], "bicubic", "zeros", False)
ops.grid_sample(x, v[:, :, 0, :, :2], "bicubic", "border", True) = F.grid_sample(x, v[:, :, 0, :, :2], "bicubic", "border", True)
ops.grid_sample(x, 2 * v[:, :, 0, :, :2], "bicubic", "reflection") = F.grid_sample(x, 2 * v[:, :, 0, :, :2], "bicubic", "reflection", False)
ops.quantile(x, p[0] / 9, 2, True) = torch.quantile(x, p[0] / 9, 2, True)
ops.nanquantile(m, 0.4, 1) = torch.nanquantile(m, 0.4, 1)
ops.fractional_max_pool2d(x, (2, 3), (3, 4), None, True, u(2, 3, 2)) = F.fractional_max_pool2d(x, (2, 3), (3, 4), None, True, u(2, 3, 2))
ops.fractional_max_pool3d(v, (1, 2, 2), (2, 3, 4), None, True, u(2, 3, 3)) = F.fractional_max_pool3d(v, (1, 2, 2), (2, 3, 4), None, True, u(2, 3, 3))
ops.flash_attention_score(x, v[:, :1, 0], v[:, :1, 1], 3, scalar_value=0.3, input_layout="BNSD", sparse_mode=2) = F.scaled_dot_product_attention(x, v[:, :1, 0], v[:, :1, 1], is_causal=True, scale=0.3, enable_gqa=True)
ops.add_layer_norm(m, p, m[0], p[0])[0] = F.layer_norm(m + p, (5,), m[0], p[0])
ops.add_rms_norm(m, p, p[0])[0] = F.rms_norm(m + p, (5,), p[0], 1e-6)
ops.combinations(m[0], 3, True) = torch.combinations(m[0], 3, True)
ops.take(m, k(14, -2).long()) = torch.take(m, k(14, -2).long())
"""

MINDSPORE = """
import mindspore as ms
from mindspore import Tensor as tensor, ops
host = lambda value: value.asnumpy()
gradients = lambda function, inputs: ms.grad(function, tuple(range(len(inputs))))(*inputs)
"""
PYTORCH = """
import torch, torch.nn.functional as F
from torch import tensor
host = lambda value: value.detach().numpy()
def gradients(function, inputs):
    inputs = [x.clone().requires_grad_() for x in inputs]
    return torch.autograd.grad(function(*inputs).sum(), inputs)
"""
PROGRAM = """
import json, re, sys
import numpy as np

t = lambda *shape: tensor(rng.standard_normal(shape).astype(np.float32))
u = lambda *shape: tensor(rng.random(shape, np.float32))
k = lambda *values: tensor(np.array(values, np.int32))
flat = lambda value: list(value) if isinstance(value, (tuple, list)) else [value]

def attempt(compute):
    global rng
    rng = np.random.default_rng([seed, 1])
    try:
        return [[f"{a.dtype} {a.shape}", a.ravel().tolist()] for a in map(host, flat(compute()))]
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:200]

results = []
for seed in range(2):
    rng = np.random.default_rng(seed)
    given = {"x": t(2, 3, 7, 8), "v": t(2, 3, 4, 6, 8), "m": t(3, 5), "p": u(3, 5) * 8 + 0.1}
    for expression in sys.argv[1:]:
        names = [name for name in given if re.search(rf"\\b{name}\\b", expression)]
        function = eval(f"lambda {', '.join(names)}: {expression}")
        inputs = [given[name] for name in names]

        def weighted(*inputs):
            first = flat(function(*inputs))[0]
            return first * t(*first.shape)

        results.append([expression, attempt(lambda: function(*inputs))])
        if names:
            results.append([f"gradient of {expression}", attempt(lambda: gradients(weighted, inputs))])
print(json.dumps(results))
"""


def agree(ours, theirs):
    return (
        not isinstance(ours, str)
        and [row[0] for row in ours] == [row[0] for row in theirs]
        and all(np.allclose(a[1], b[1], 1e-4, 1e-4) for a, b in zip(ours, theirs, strict=True))
    )


def assert_agreement(*outputs):
    cases = list(zip(*(json.loads(text.splitlines()[-1]) for text in outputs), strict=True))
    refused = [f"{case}: {result}" for _, (case, result) in cases if isinstance(result, str)]
    assert len(refused) < len(cases) / 10, "\n".join(refused)
    different = [
        f"{case}\n {ours!s:.200}\n {theirs!s:.200}"
        for (case, ours), (_, theirs) in cases
        if not isinstance(theirs, str) and not agree(ours, theirs)
    ]
    assert not different, "\n".join(different)


def test_against_mindspore(in_sorus, in_mindspore):
    expressions = WITH_MINDSPORE.strip().replace("\n", "; ").split("; ")
    assert_agreement(*(run(MINDSPORE + PROGRAM, *expressions) for run in (in_sorus, in_mindspore)))


def test_against_pytorch(in_sorus, in_pytorch):
    ours, theirs = zip(*(row.split(" = ") for row in WITH_PYTORCH.strip().split("\n")), strict=True)
    assert_agreement(in_sorus(MINDSPORE + PROGRAM, *ours), in_pytorch(PYTORCH + PROGRAM, *theirs))
