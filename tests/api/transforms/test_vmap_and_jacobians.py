"""vmap against a loop, and the Jacobian's forms against finite differences."""

import itertools

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, Tensor, nn, ops

from sorus import _core


def normal(*shape, seed=0):
    return Tensor(np.random.default_rng([seed, *shape]).normal(size=shape))


def close(a, b):
    assert a.shape == b.shape
    np.testing.assert_allclose(a.asnumpy(), np.asarray(b), rtol=1e-5, atol=1e-6)


def written(a, b):
    y = a * 2
    row = y[1]
    y[1, ::2] = b
    y.T[0] += 1
    return y * row


def normalised(x, gamma):
    moments = [_core.full((3,), 1, x.dtype) + x.sum() * gamma.sum() * 0 for _ in range(2)]
    return _core.batch_norm(x, gamma, gamma, *moments, True, 0.9, 1e-5)


CASES = {
    "broadcast": (lambda a, b: ops.where(a > b, a.exp(), a * b), (2, 3), (3,)),
    "scalars": (lambda a, b: (a * b).tanh(), (), ()),
    "views": (lambda a, b: a.T.reshape(-1)[::-2] + b.broadcast_to((2, 3)), (2, 3), (1,)),
    "reductions": (lambda a, b: a.max(axis=0) * a.prod() + b.mean() * b.argmax(), (2, 3), (4,)),
    "concat": (lambda a, b: ops.pad(ops.cat([a, b], 1), (1, 2)), (2, 3), (2, 1)),
    "scans": (lambda a, b: ops.cumsum(a, 0) * ops.sort(b)[0], (3,), (3,)),
    "matmul": (ops.matmul, (2, 3), (3, 4)),
    "batched matmul": (ops.matmul, (2, 2, 3), (2, 3, 4)),
    "dense": (lambda x, w: _core.dense(x, w, w[:, 0]), (2, 3), (4, 3)),
    "softmax": (lambda a, b: ops.softmax(a, 0) * ops.log_softmax(b), (2, 3), (3,)),
    "conv": (lambda x, w: ops.conv2d(x, w, w[:, 0, 0, 0]), (2, 2, 4, 4), (3, 2, 2, 2)),
    "grouped conv": (lambda x, w: ops.conv2d(x, w, groups=2), (2, 2, 4, 4), (4, 1, 2, 2)),
    "pool": (lambda a, b: nn.MaxPool2d(2)(a) * nn.AvgPool2d(2)(b), (1, 2, 3, 3), (2, 1, 3, 3)),
    "gather": (lambda a, b: ops.gather(a, b.argmax(1), 1) * b.sum(), (2, 3), (4, 3)),
    "scatter": (
        lambda a, b: ops.tensor_scatter_elements(a, b.argmax(1)[None], b.T[:1], 1),
        (1, 3),
        (4, 3),
    ),
    "loss": (lambda a, b: ops.cross_entropy(a, b.argmax(1)) * b.sum(), (2, 3), (2, 3)),
    "batch norm": (normalised, (4, 3), (3,)),
    "writes": (written, (2, 3), (2,)),
    "recompute": (lambda a, b: ms.recompute(written, a, b), (2, 3), (2,)),
}


@pytest.mark.parametrize("axes", [(0, 0), (-1, None), (None, 0)])
@pytest.mark.parametrize("name", CASES)
def test_vmap_is_a_loop_without_the_loop(name, axes):
    f, *shapes = CASES[name]

    def arguments(size):
        full = (
            {0: (size, *s), -1: (*s, size), None: s}[a] for s, a in zip(shapes, axes, strict=True)
        )
        return [normal(*shape, seed=seed) for seed, shape in enumerate(full)]

    def example(args, i):
        return [x if a is None else _core.select(x, a, i) for x, a in zip(args, axes, strict=True)]

    def looped(g):
        return lambda *args: ops.stack([g(*example(args, i)) for i in range(3)])

    def gradient(g, position):
        return ms.grad(lambda *args: g(*args).sin(), position)

    args = arguments(3)
    close(ms.vmap(f, axes)(*args), looped(f)(*args))
    for p in (0, 1):
        close(ms.vmap(gradient(f, p), axes)(*args), looped(gradient(f, p))(*args))
        close(gradient(ms.vmap(f, axes), p)(*args), gradient(looped(f), p)(*args))

    calls = {2: [], 7: []}
    for size, seen in calls.items():
        given = arguments(size)
        _core.observe(lambda given=given: ms.vmap(gradient(f, (0, 1)), axes)(*given), seen.append)
    assert len(calls[7]) <= len(calls[2]) + 2


def test_vmap_nests_and_places_its_axes():
    a, b = normal(2, 4), normal(4, 3)
    dot = ms.vmap(ms.vmap(lambda u, v: (u * v).sum(), (None, 1)), (0, None), 1)
    close(dot(a, b), (a @ b).T)
    pair = ms.vmap(lambda xs: (xs[0] + xs[1], xs[1], 3), ((1, None),), (-1, None, 0))((a, a[:, 0]))
    for found, expected in zip(pair, (a + a[:, :1], a[:, 0], np.full(4, 3)), strict=True):
        close(found, expected)
    assert ms.vmap(lambda x: x.sum(0).exp())(normal(0, 2, 3)).shape == (0, 3)


def test_vmap_draws_for_each_example_and_updates_mapped_state():
    masks = ms.vmap(nn.Dropout(p=0.5).set_train())(ops.ones((2, 64)))
    assert masks[0].tolist() != masks[1].tolist()
    for state in (Parameter(np.zeros((2, 3))), Tensor(np.zeros((2, 3)))):
        ms.vmap(ops.assign_add, (1, 0))(state, Tensor([1.0, 2.0, 3.0]))
        assert state.tolist() == [[1, 2, 3]] * 2


def test_vmap_over_cells():
    cells, x = nn.CellList([nn.Dense(3, 2) for _ in range(2)]), ops.ones((4, 3))
    close(ms.vmap(cells, None)(x), ops.stack([cell(x) for cell in cells]))


@pytest.mark.parametrize(
    ("f", "axes", "kind", "text"),
    [
        (lambda a, b: a if a.sum() > 0 else b, (0, None), RuntimeError, "ops.where"),
        (lambda a, b: a.asnumpy(), (0, None), RuntimeError, "value for each example"),
        (lambda a, b: a[a > 0], (0, None), RuntimeError, "Under vmap"),
        (lambda a, b: ops.assign(b, a[0]), (0, None), RuntimeError, "from outside"),
        (lambda a, b: ops.assign(Parameter(b), a[0]), (0, None), RuntimeError, "same state"),
        (ops.add, 0, ValueError, r"different sizes \[2, 3\]"),
        (ops.add, (0,), ValueError, "a tuple of 2"),
        (ops.add, 1, ValueError, "an axis 1"),
        (ops.add, None, ValueError, "no tensor"),
        (ops.add, "0", TypeError, "an int"),
    ],
)
def test_vmap_refuses(f, axes, kind, text):
    with pytest.raises(kind, match=text):
        ms.vmap(f, axes)(normal(2, 3), normal(3))


def two_outputs(a, b):
    return (a @ b).tanh(), (a * a).sum()


def numeric_jacobian(f, x):
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    columns = [((f(x + step) - f(x - step)) / 2e-6).asnumpy() for step in steps]
    return np.stack(columns, -1).reshape(*columns[0].shape, *x.shape)


@pytest.mark.parametrize("jacobian", [ms.jacrev, ms.jacfwd])
def test_jacobians(jacobian):
    a, b = normal(2, 3), normal(3)
    blocks = jacobian(two_outputs, (0, 1))(a, b)
    for i in (0, 1):
        close(blocks[i][0], numeric_jacobian(lambda x, i=i: two_outputs(x, b)[i], a))
        close(blocks[i][1], numeric_jacobian(lambda x, i=i: two_outputs(a, x)[i], b))
    block, aux = jacobian(two_outputs, 1, has_aux=True)(a, b)
    close(block, blocks[0][1])
    close(aux, (a * a).sum())


@pytest.mark.parametrize(
    ("outer", "inner"), list(itertools.product([ms.jacrev, ms.jacfwd], repeat=2))
)
def test_hessians_of_a_batch(outer, inner):
    def f(x):
        return ops.softmax(x * x)[0]

    xs = normal(2, 3)
    close(ms.vmap(outer(inner(f)))(xs), np.stack([numeric_jacobian(ms.grad(f), x) for x in xs]))


def test_products_with_the_jacobian():
    a, b, u, v = normal(2, 3), normal(3), normal(2, seed=1), normal(3, seed=1)
    w = Parameter(a)
    jacobian = numeric_jacobian(lambda x: two_outputs(a, x)[0], b)
    _, tangent, aux = ms.jvp(lambda x: two_outputs(a, x), b, v, has_aux=True)
    close(tangent, jacobian @ v.asnumpy())
    _, pull_back, same_aux = ms.vjp(lambda x: two_outputs(w, x), b, weights=w, has_aux=True)
    close(aux, same_aux)
    for scale in (1, 2):
        (of_b,), of_w = pull_back(u * scale)
        close(of_b, scale * u.asnumpy() @ jacobian)
        assert of_w.shape == w.shape
    close(nn.Jvp(ops.mul)(b, v, (v, b))[1], v * v + b * b)
    close(nn.Vjp(ops.square)(b, v)[1], 2 * b * v)
    with pytest.raises(ValueError, match="same shape"):
        ms.jvp(ops.square, b, u)


def test_a_write_to_a_tensor_from_outside_is_refused():
    outside = ops.zeros(3)

    def write(x):
        outside[1:] = x
        return x

    with pytest.raises(RuntimeError, match="one tensor from outside"):
        ms.vmap(write)(ops.ones((4, 2)))
