"""The spellings of the general operators: defaults, result dtypes and printing."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.crosscheck

# x is a float32 (2, 3, 4), m a float32 (3, 3), v a float32 (4,), i an int32 (2, 3), b its signs,
# and j indices below 3.
EXPRESSIONS = """
x.sum(); x.sum(1); x.sum(1, True); x.sum(axis=(0, 2), keepdims=True); x.sum(dim=1, keepdim=True)
x.sum(()); x.sum(axis=[]); i.sum(); b.sum(0); i.sum(dtype=ms.float32); i.prod(); x.prod(1, True)
x.mean(1, True); x.mean(dim=1); i.mean(); x.var(); x.std(1, 1, True); b.any(1); b.all()
b.all(0, True)
x.max(); x.max(1); x.max(1, True); x.max(axis=1); x.max(dim=1); x.max((1, 2))
x.min(axis=0, keepdims=True)
x.max(axis=1, return_indices=True); x.argmax(); x.argmax(1, True); x.argmin(1); x.argmin()
x.reshape(4, -1); x.view(-1); x.flatten(); x.flatten(1); x.flatten(start_dim=1); x.ravel(); x.T
x.transpose(); x.transpose(0, 2); x.transpose(1, 2, 0); x.transpose((1, 2, 0)); m.transpose(0, 1)
m.transpose(1, 0); x.permute(2, 0, 1); x.swapaxes(0, 1); x[:1].squeeze(); x[:1].squeeze(0)
x.squeeze(1)
x.unsqueeze(-1); x.expand_dims(1); v.broadcast_to((2, -1)); v.expand_as(x); v.tile((2, 2))
x.flip((0,))
x.split(2, 1); x.split([1, 3], axis=2); x.chunk(2, 1); x.chunk(3, dim=2); x.clamp(-0.5, 0.5)
i.clip(0.5)
x.masked_fill(x > 0, 2.0); x.add(v, alpha=2); x.sub(1); i.div(2); i.div(2, rounding_mode="trunc")
x.pow(3)
m @ m; x.matmul(v); x.bool(); x.int(); x.long(); x.half(); x.double(); i.float(); x.to(ms.int32)
x.astype("float16"); x.astype(np.int32); x.astype(float); x.astype(int); x.equal(x); x.eq(0)
b.nonzero()
i / 2; i // 2; i % 2; 7 - i; 2.5 * i; 2**i.abs(); i + b; x + [1, 2, 3, 4]; ~b; b & b; i | 3; i ^ i
abs(i)
x[1]; x[:, -1]; x[..., None, 1:]; x[::-1]; x[[1, 0]]; x[x > 0]; x[:, i.abs() % 3]; x[True]
x[1, 2, 3]
ops.sum(x, 1, True); ops.sum(i); ops.mean(x, 1); ops.prod(i, 1); ops.var(x, 1, 1); ops.std(x)
ops.amax(x, 1)
ops.amin(x); ops.max(x); ops.max(x, 1); ops.min(x, 1, True); ops.argmax(x); ops.argmax(x, 1)
ops.argmin(x, 1)
ops.argmin(x); ops.logsumexp(x, 1); ops.any(b, 0); ops.all(b); ops.clip_by_value(x, -0.5, 0.5)
ops.clamp(x, max=0)
ops.flatten(x); ops.flatten(v); ops.flatten(x, "F"); ops.flatten(x, start_dim=0, end_dim=1)
ops.flatten(v[0])
ops.cat([x, x], 1); ops.stack([v, v], -1); ops.unstack(x, 1); ops.split(x, 3, 2); ops.chunk(x, 2)
ops.squeeze(x[:1])
ops.pad(x, (1, 2)); ops.pad(x, (1, 0, -1, 2), value=3.0); ops.gather(x, i.abs() % 3, 1)
ops.tile(x, (2,))
ops.gather_elements(m, 1, i.abs() % 3); ops.one_hot(i.abs(), 4)
ops.gather(x, j, 1, 1); ops.gather(x, j, -1, -1); ops.gather(x, j, 2, 2); ops.gather(x, j, j[0, 0])
x.gather(j, 2); x.gather(input_indices=j, axis=1, batch_dims=1); m.gather(0, j); m.gather(1, -j)
m.gather(dim=1, index=j); m.gather_elements(0, j); ops.gather_d(m, 1, j); ops.GatherD()(m, 0, j)
ops.Gather()(x, j, 1); ops.Gather(1)(x, j, 2); ops.GatherV2()(m, j, 0)
ops.scatter(m, 1, j, m[1:]); ops.scatter(m, 0, -j, 2.5); ops.scatter(i, 1, j, 2.5)
m.scatter(1, j, m[1:]); m.scatter(dim=0, index=j[:1], src=m[2:])
m.scatter(axis=1, index=j, src=3.0)
ops.tensor_scatter_elements(m, j, m[1:]); ops.tensor_scatter_elements(i, j, i, 1, "add")
ops.tensor_scatter_elements(b, j, ~b, 1, "add"); ops.TensorScatterElements(1, "add")(m, j, m[1:])
ops.bmm(x, x.swapaxes(1, 2)); x.swapaxes(1, 2).bmm(x); ops.bmm(m, m); ops.BatchMatMul(True)(x, x)
ops.BatchMatMul(transpose_b=True)(x, x); ms.grad(lambda x: ops.gather(x, j, 2, 1) ** 2)(x)
ms.grad(lambda m, u: ops.scatter(m, 0, j[:1], u) ** 2, (0, 1))(m, m[2:])
ms.grad(lambda m, u: ops.tensor_scatter_elements(m, j, u, 1, "add") ** 2, (0, 1))(m, m[1:])
ops.one_hot(i.abs(), 4, v[0], v[1], 0)
ops.where(b, i, 0.5); ops.maximum(i, 1); ops.floor_mod(x, 0.3); ops.floor_div(x, 0.3); ops.div(x, 2)
ops.round(x)
ops.cast(x, ms.int32); ops.cast(2, ms.float32); ops.shape(x); ops.rank(x); ops.size(x); ops.sign(i)
ops.trunc(x)
ops.zeros((2, 1)); ops.ones(2, ms.int32); ops.full((2,), 3); ops.full((2,), 1.5)
ops.full((2,), True)
ops.fill(ms.float32, (2,), 1); ops.zeros_like(i); ops.ones_like(i, dtype=ms.float32)
ops.full_like(i, 2)
ops.arange(3); ops.arange(1, 2, 0.25); ops.arange(5, 0, -2); ops.eye(2); ops.eye(2, 3, ms.int32)
ops.eye(2, dtype=ms.bool_)
ops.rand(2, 3) * 0; ops.randn((2,)) * 0; ops.randint(0, 1, (2,)); ops.standard_normal((2,)) * 0
ops.ReduceSum()(i, 1); ops.ReduceMean(True)(x); ops.ReduceProd()(i); ops.ReduceAny()(b, 0)
ops.Div()(i, 2)
ops.Flatten()(x); ops.Flatten()(v); ops.Squeeze(0)(x[:1]); ops.Softmax(0)(m); ops.MatMul(True)(m, m)
ops.Pow()(x, 2)
ms.grad(lambda x: Tensor(x) * x)(v); ms.grad(lambda x: x.astype(ms.int32) * 2.0)(v)
ms.grad(lambda i: i * 1.5)(i)
ms.grad(lambda x: x.max(1)[0])(m * 0); ms.grad(lambda x: ops.amax(x, 1))(m * 0)
ms.grad(lambda x: x.copy())(v)
ms.grad(lambda x: x.max(axis=1))(m * 0); ms.grad(lambda x, y: x * y, (0, 1))(v, 2.0); round(v)
Tensor([v.half(), v.half()]); Tensor([v[0].double()]); Tensor([i, i]); v.tile(2, 1)
v * v[0].double(); v[0].double() / v; v - v[0].double(); i * Tensor(2); i / v[0].double()
repr(x); repr(i); repr(b); repr(v.half()); repr(v[0]); repr(i[:0]); str(x); repr(x.dtype)
repr(ms.Parameter(v, "v"))
repr(ops.arange(100)); repr(ops.arange(50.0)); repr(ops.arange(50) > 3); repr(ops.arange(3000.0))
repr(ops.ones((7, 8)))
repr(ops.arange(2000).reshape(40, 50)); repr(ops.ones((2, 30))); repr(ops.ones((7, 1, 1)))
repr(Tensor([1 + 2j, -0.5j]))
"""

PROGRAM = """
import json, sys
import numpy as np
import mindspore as ms
from mindspore import Tensor, ops

rng = np.random.default_rng(0)
x, m, v = (Tensor(rng.normal(size=shape), ms.float32) for shape in [(2, 3, 4), (3, 3), 4])
i = Tensor([[7, -7, 2], [1, 3, -2]], ms.int32)
b = i > 0
j = i.abs() % 3

def described(value):
    if isinstance(value, (tuple, list)):
        return [row for item in value for row in described(item)]
    if isinstance(value, Tensor):
        return [[f"{value.dtype} {value.shape}", value.asnumpy().astype(float).ravel().tolist()]]
    return [[str(value), []]]

results = {}
for expression in sys.argv[1:]:
    try:
        results[expression] = described(eval(expression))
    except Exception as error:
        results[expression] = [[f"{type(error).__name__}: {error}"[:200], None]]
print(json.dumps(results))
"""


def agree(ours, theirs):
    if ours[0][1] is None or theirs[0][1] is None:
        return ours[0][1] is not None  # we may accept what MindSpore refuses
    return [row[0] for row in ours] == [row[0] for row in theirs] and all(
        np.allclose(a[1], b[1], 1e-5, 1e-6) for a, b in zip(ours, theirs, strict=True)
    )


def test_expressions_match(in_mindspore, in_sorus):
    expressions = EXPRESSIONS.strip().replace("\n", "; ").split("; ")
    ours, theirs = (
        json.loads(run(PROGRAM, *expressions).splitlines()[-1]) for run in (in_sorus, in_mindspore)
    )
    assert sum(rows[0][1] is None for rows in theirs.values()) < len(expressions) / 10
    different = [f"{e}\n {ours[e]}\n {theirs[e]}" for e in ours if not agree(ours[e], theirs[e])]
    assert not different, "\n".join(different)
