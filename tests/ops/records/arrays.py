"""Views, joining, indexing, writing, reductions and products."""

import numpy as np
import scipy.special

import sorus as ms
from sorus import _core, ops

from .record import (
    ALL,
    BOOL,
    COMPLEX,
    FLOATS,
    INEXACT,
    NUMBERS,
    ORDERED,
    Indices,
    Mask,
    Record,
    Values,
    always,
    real_part,
    values,
)


def moving(name, function, reference=None, **options):
    """An operator on one 3-d tensor; one function may serve as its own reference."""
    options.setdefault("empty", [values((3, 0, 4))])
    options.setdefault("large", [values((70, 9, 66))])
    return Record(name, function, reference or function, [values((3, 5, 4))], **options)


def same(name, function, samples, empty, **options):
    """For code that reads the same on tensors and on arrays."""
    return Record(name, function, function, samples, empty, **options)


def written(key):
    def function(x, value, *indices):
        x = x.copy()
        x[key(*indices)] = value
        return x

    return function


def write_through_views(x, value):
    whole = x.copy()
    earlier_view = whole.T
    whole[1:][:, ::2] = value
    return earlier_view


def assigned(x, value):
    target = x.copy()
    _core.assign(target, value)
    return target


def reduction(name, reference, dtypes, axis, keep, empty=True, **options):
    function = getattr(_core, name)
    return Record(
        f"{name} over {axis}{', kept' if keep else ''}",
        lambda x: function(x, axis, keep),
        lambda x: reference(x, axis=axis, keepdims=keep),
        samples=[values((3, 2, 4), low=-2, high=2), values((2, 1, 1))],
        empty=[values((0, 2, 0))] if empty else [values((2, 0, 3))] * (axis in (0, -1, (0, 2))),
        large=[] if name == "prod" else [values((300, 3, 70)), values((5, 2, 5000))],
        dtypes=dtypes,
        bad=[] if empty else [(values((0, 0, 0)), ValueError, "nothing to choose")],
        **options,
    )


def counting(dtype):
    return ms.int64 if dtype is ms.bool_ else dtype


def reductions(axis, keep):
    flags = {"result_dtype": always(ms.bool_), "differentiable": False}
    yield reduction("sum", np.sum, ALL, axis, keep, result_dtype=counting)
    yield reduction("prod", np.prod, ALL, axis, keep, result_dtype=counting)
    yield reduction("max", np.max, ORDERED, axis, keep, empty=False, refused=COMPLEX)
    yield reduction("min", np.min, ORDERED, axis, keep, empty=False, refused=COMPLEX)
    yield reduction("any", np.any, ALL, axis, keep, **flags)
    yield reduction("all", np.all, ALL, axis, keep, **flags)
    if not isinstance(axis, tuple):
        flags["result_dtype"] = always(ms.int64)
        yield reduction("argmax", np.argmax, ORDERED, axis, keep, empty=False, **flags)
        yield reduction("argmin", np.argmin, ORDERED, axis, keep, empty=False, **flags)


def product(transpose_a, transpose_b):
    def sample(batch, m, k, n):
        a = (k, m) if transpose_a else (m, k)
        b = (n, k) if transpose_b else (k, n)
        return values(batch + a, batch + b, low=-1, high=1)

    def reference(a, b):
        return (a.swapaxes(-1, -2) if transpose_a else a) @ (
            b.swapaxes(-1, -2) if transpose_b else b
        )

    sizes = [(64, 600, 70), (7, 90, 531), (530, 33, 7), (1, 300, 300), (260, 270, 280)]
    return Record(
        f"matmul, transposing {transpose_a} and {transpose_b}",
        lambda a, b: _core.matmul(a, b, transpose_a, transpose_b),
        reference,
        samples=[sample((), 3, 4, 5), sample((2, 2), 7, 3, 2), sample((), 1, 1, 1)],
        empty=[sample((), 0, 2, 3), sample((), 2, 0, 3), sample((0,), 2, 2, 2)],
        large=[*(sample((), *size) for size in sizes), sample((40,), 20, 30, 25)],
        dtypes=NUMBERS,
        refused=BOOL,
        bad=[(values((2, 3), (4, 5)), ValueError, "inner sizes")],
    )


SPANS = [(1, None), (0, 1), (0, 2), (3, 4)]

RECORDS = [
    moving("copy", lambda x: x.copy()),
    moving("identity", _core.identity, np.asarray),
    moving("stop_gradient", ops.stop_gradient, np.asarray, differentiable=False),
    moving("reshape", lambda x: x.reshape(x.shape[0] * x.shape[1], 2, x.shape[2] // 2)),
    moving("flatten", lambda x: x.flatten()),
    moving("transpose", lambda x: x.transpose(2, 0, 1)),
    moving("expand_dims", lambda x: x.expand_dims(-2).squeeze(2)[None], lambda x: x[None]),
    moving("basic index", lambda x: x[1, None, ..., 1::2]),
    moving("backward slice", lambda x: x[::-1, 3:0:-2]),
    moving("flip", lambda x: x.flip((0, -1)), lambda x: np.flip(x, (0, -1))),
    moving("tile", lambda x: x.tile((2, 1, 2, 1)), lambda x: np.tile(x, (2, 1, 2, 1))),
    moving(
        "broadcast_to",
        lambda x: x[:1].broadcast_to((2, 2, -1, -1)),
        lambda x: np.broadcast_to(x[:1], (2, 2, *x.shape[1:])),
    ),
    moving(
        "pad",
        lambda x: ops.pad(x, (1, -2, 0, 3), value=1),
        lambda x: np.pad(x[..., :-2], ((0, 0), (0, 3), (1, 0)), constant_values=1),
    ),
    moving("split", lambda x: x.split(3, -1)[1], lambda x: x[..., 3:6]),
    moving(
        "slices that adjoin, lie apart and overlap",
        lambda x: ops.cat([x[..., a:b] for a, b in SPANS], -1),
        lambda x: np.concatenate([x[..., a:b] for a, b in SPANS], -1),
    ),
    moving("full", lambda x: ops.full_like(x, 1), np.ones_like, differentiable=False),
    moving(
        "arange",
        lambda x: ops.arange(x.size % 97, dtype=x.dtype),
        lambda x: np.arange(x.size % 97),
        differentiable=False,
    ),
    moving(
        "nonzero",
        lambda x: (x.real() > 0).nonzero(),
        lambda x: np.argwhere(x.real > 0),
        result_dtype=always(ms.int64),
        differentiable=False,
    ),
    Record(
        "concat",
        lambda *parts: ops.cat(parts, -2),
        lambda *parts: np.concatenate(parts, -2),
        samples=[values((2, 1, 3), (2, 4, 3), (2, 2, 3))],
        empty=[values((2, 0, 3), (2, 1, 3)), values((0, 1, 3), (0, 2, 3))],
        large=[values((90, 300, 2), (90, 1, 2))],
        bad=[(values((2, 3), (2, 4)), ValueError, r"tensor 1 has shape \(2, 4\)")],
    ),
    Record(
        "stack",
        lambda *parts: ops.stack(parts, -1),
        lambda *parts: np.stack(parts, -1),
        samples=[values((2, 3), (2, 3)), values((), ())],
        empty=[values((0,), (0,))],
        bad=[(values((2,), (3,)), ValueError, r"\(3,\)")],
    ),
    same(
        "index with tensors apart",
        lambda x, i, j: x[i, :, j],
        samples=[(Values((3, 2, 4)), Indices((2, 1), -3, 3), Indices((3,), 0, 4))],
        empty=[(Values((3, 2, 4)), Indices((0,), 0, 3), Indices((), 0, 4))],
    ),
    same(
        "index with a mask",
        lambda x, mask: x[:, mask],
        samples=[(Values((2, 3, 4)), Mask((3, 4)))],
        empty=[(Values((2, 0, 4)), Mask((0, 4)))],
        bad=[((Values((2, 3)), Mask((4,))), IndexError, "mask")],
    ),
    same(
        "write to a slice",
        written(lambda: np.s_[1:, ::-2]),
        samples=[values((3, 5), (3,)), values((3, 5), (1, 2, 1))],
        empty=[values((1, 5), (0, 3))],
        large=[values((300, 300), (299, 150))],
        bad=[(values((3, 5), (4,)), ValueError, r"\(4,\).*\(2, 3\)")],
    ),
    same(
        "write with repeated indices",
        written(lambda index: np.s_[:, index]),
        samples=[(*values((2, 3, 2), (2, 5, 2)), Indices((5,), -3, 3))],
        empty=[(*values((2, 3), (0,)), Indices((0,), 0, 3))],
        large=[(*values((90, 300), (200,)), Indices((200,), 0, 300))],
    ),
    same("write through views", write_through_views, [values((3, 4), (2,))], [values((2, 0), ())]),
    Record(
        "assign",
        assigned,
        lambda x, value: np.broadcast_to(value, x.shape),
        samples=[values((3, 4), (4,))],
        empty=[values((0, 4), (4,))],
        differentiable=False,
    ),
    *reductions(None, False),
    *reductions(0, True),
    *reductions(-1, False),
    *reductions((0, 2), False),
    moving("mean", lambda x: x.mean((0, 2)), dtypes=INEXACT),
    moving("var", lambda x: x.var(-1, ddof=1), dtypes=INEXACT, result_dtype=real_part),
    moving(
        "logsumexp",
        lambda x: ops.logsumexp(x, 0),
        lambda x: scipy.special.logsumexp(x, 0) if x.size else x.sum(0),
        dtypes=FLOATS,
    ),
    *(product(a, b) for a in (False, True) for b in (False, True)),
    Record(
        "bmm",
        ops.bmm,
        np.matmul,
        samples=[values((2, 3, 4), (2, 4, 5)), values((2, 1, 3, 2), (2, 3, 2, 1))],
        empty=[values((0, 3, 4), (0, 4, 5))],
        large=[values((37, 101, 3, 3), (37, 1, 3, 2))],
        dtypes=NUMBERS,
        bad=[
            (values((2, 3, 4), (4,)), ValueError, r"needs matrices.*\(4,\)"),
            (values((2, 3, 4), (3, 4, 5)), ValueError, "do not broadcast"),
        ],
    ),
    same(
        "matmul with vectors and broadcasting",
        lambda a, b: a @ b,
        samples=[values((4,), (4,)), values((4,), (2, 4, 3)), values((2, 1, 3, 4), (3, 4, 2))],
        empty=[values((0,), (0,))],
        dtypes=NUMBERS,
    ),
    Record(
        "dense",
        _core.dense,
        lambda x, weight, bias: x @ weight.T + bias,
        samples=[values((2, 3, 4), (5, 4), (5,)), values((4,), (2, 4), (2,))],
        empty=[values((0, 4), (5, 4), (5,)), values((2, 0), (5, 0), (5,))],
        large=[
            values((m, 600), (n, 600), (n,), low=-1, high=1) for m, n in [(33, 300), (300, 260)]
        ],
        dtypes=NUMBERS,
        bad=[(values((2, 3), (5, 4), (5,)), ValueError, r"Dense\(3, 5\)")],
    ),
]
