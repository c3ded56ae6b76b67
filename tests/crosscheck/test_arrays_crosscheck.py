"""Making, shaping, indexing and ordering: values, result dtypes and gradients."""

import json
import re

import pytest
from test_ops_crosscheck import PROGRAM, agree

pytestmark = pytest.mark.crosscheck

# Over the tensors of test_ops_crosscheck.py. Each that mentions x is differentiated too.
EXPRESSIONS = """
ops.Split(2, 2)(x)[1]; ops.Unstack(1)(x)[0]; ops.BroadcastTo((2, -1, 3, 4))(x); ops.Identity()(x)
ops.GatherNd()(x, j[:, :2] % 2); ops.Slice()(x, (0, 1, -2), (-1, 2, 1)); ops.narrow(x, 1, 1, 2)
ops.StridedSlice()(x, (0, 2), (9, -9), (1, -2)); ops.StridedSlice(2, 1)(x, (1, 1), (1, 2), (1, 1))
ops.StridedSlice(8, 0, 4, 2, 1)(x, (-1, 0, 0, 2), (0, 0, 0, 3), (1, 1, 1, 2))
ops.StridedSlice(0, 0, 2)(x, (0, 0, 1), (1, 1, 3), (1, 1, 1))
ops.StridedSlice(1, 0, 0, 0, 1)(x, (1,), (2,), (1,)); ops.StridedSlice(1, 1)(x, (0,), (1,), (-1,))
ops.ScatterNd()(j[:, :1], x, (3, 3, 4)); ops.tensor_scatter_update(x, j[:1, :1], x[:1] * 2)
ops.tensor_scatter_add(x, j[:, :1], x); ops.tensor_scatter_sub(x, j[:, :1], x)
ops.tensor_scatter_max(m, j[:, :1], m[:2]); ops.tensor_scatter_mul(m, j[:, :1], m[:2])
ops.tensor_scatter_div(m, j[:, :1], m[:2]); ops.tensor_scatter_div(i * 9, j[:, :1], i)
ops.scatter_min(ms.Parameter(m), j[0], m); ops.scatter_update(ms.Parameter(m), j[0], m)
ops.scatter_nd_sub(ms.Parameter(m), j[:, :2], v[:2]); ops.index_add(ms.Parameter(m), j[0], m, 1)
ops.inplace_add(m, m[:2], (2, 0)); ops.inplace_update(m, m[:1], 1); ops.inplace_sub(m, m[:1], 2)
ops.unsorted_segment_sum(x, j, 4); ops.unsorted_segment_max(x, j[0, :2], 2)
ops.unsorted_segment_min(i, j[0, :2], 3); ops.unsorted_segment_prod(m, j[0], 3)
ops.index_select(x, 1, j[0]); ops.index_fill(x, 1, j[0], 2.0); ops.masked_select(x, v > 0)
x.masked_scatter(x > 0, x); x.take(j, 2); x.take(i, 1, "wrap"); m.scatter_add(1, j, m[:2])
ops.select_scatter(x, x[:, 0], 1, 2); ops.slice_scatter(x, x[:, :2], 1, 0, 3, 2)
ops.Meshgrid()((v, m[0], m[1, :2])); ops.meshgrid(v, m[0], indexing="ij"); ops.ReverseV2([1])(x)
ops.ReverseSequence(2, 1)(x, j[1] + 1); ops.repeat_elements(x, 2, 1); ops.repeat_interleave(x, 2)
ops.repeat_interleave(x, [1, 0, 2], 1); ops.rot90(m, 3, (0, 1)); ops.movedim(x, (0, 1), (2, 0))
ops.space_to_batch_nd(x[None], [2, 2], [[1, 0], [0, 0]]); ops.padding(m[:, :1], 3)
ops.batch_to_space_nd(x.reshape(4, 1, 2, 3), [2, 2], [[1, 0], [0, 2]]); ops.atleast_3d(v)
ops.hstack([v, v]); ops.dstack([m, m]); ops.column_stack([m, m[0]]); ops.vstack([v, v])
ops.tensor_split(x, 3, 2)[0]; ops.hsplit(m, 3); ops.vsplit(m, [1]); ops.unbind(m, 1)
ops.block_diag(m, v); ops.cartesian_prod(v, m[0]); ops.diag(m); ops.diagonal(x, 1, 2, 1)
ops.diag_embed(m, -1, 0, 2); ops.diagflat(v, 1); ops.diagonal_scatter(m, v[:2], 1); v.diag()
ops.tril(x, -1); ops.Triu(1)(x); ops.triu_indices(3, 4, 1); ops.matrix_band_part(x, 0, 1)
ops.sequence_mask(j, 4); ops.argwhere(b); ops.bincount(j[1], v[:3], 4); ops.dyn_shape(m)
ops.sort(x, 1, True)[0]; ops.Sort()(i); m.argsort(0); ops.topk(x, 2, 1, False)[0]; ops.TopK()(m, 2)
ops.median(x, 1, True)[0]; ops.median(m); ops.nanmedian(m, 0); ops.Median(axis=1)(i)
ops.unique(j.ravel()); ops.Unique()(v); ops.unique_consecutive(j, True, True)
ops.unique_consecutive(j, True, True, 1); ops.unique_with_pad(j[0], 9)
ops.searchsorted(m.sort()[0], m, right=True); ops.Bucketize([0.0, 1.0])(j)
ops.bucketize(j[0].float(), [0.0, 1.0]); ops.bucketize(j[0].float(), [0.0, 1.0], right=True)
ops.cumsum(x, 1); ops.CumSum(True, True)(x, 2); ops.CumProd(True)(x, 1); ops.CumProd()(i, 1)
ops.cumprod(x, 2); ops.cummax(x, 1)[0]; ops.cummin(j, 1); ops.Cummax(1)(j); ops.logcumsumexp(x, 1)
ops.linspace(-1, 2, 7); ops.LinSpace()(v[0], v[1], 3); ops.Range()(1, 8, 3); ops.Ones()(2, ms.int8)
ops.range(Tensor(0.0), Tensor(1.0), Tensor(0.25)); ops.Eye()(2, 3, ms.int32); ops.ZerosLike()(i)
ops.histc(m, 4); ops.histc(i, 3, -2, 3); ops.hann_window(5)
ops.hamming_window(5); ops.blackman_window(Tensor(5)); ops.bartlett_window(Tensor(4), False)
ops.SegmentMean()(m, Tensor([0, 0, 2])); ops.SegmentMin()(m, Tensor([1, 1, 2]))
ops.scalar_to_array(2); ops.scalar_to_array(2.5); ops.tuple_to_array((1, 2)); ops.Rank()(m)
ops.ScalarCast()(2.5, ms.int64); ops.InvertPermutation()((2, 0, 1)); ops.FillV2()(j[1, :1], v[0])
"""


def test_expressions_match(in_mindspore, in_sorus):
    expressions = EXPRESSIONS.strip().replace("\n", "; ").split("; ")
    # With masks, MindSpore's gradient of StridedSlice is not that of its own result.
    smooth = [e for e in expressions if "(x" in e and not re.search(r"StridedSlice\(\d", e)]
    expressions += [f"ms.grad(lambda x: ({e}).sin())(x)" for e in smooth]
    ours, theirs = (
        json.loads(run(PROGRAM, *expressions).splitlines()[-1]) for run in (in_sorus, in_mindspore)
    )
    assert sum(rows[0][1] is None for rows in theirs.values()) < len(expressions) / 8
    different = [f"{e}\n {ours[e]}\n {theirs[e]}" for e in ours if not agree(ours[e], theirs[e])]
    assert not different, "\n".join(different)
