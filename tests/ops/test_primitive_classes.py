import numpy as np
import pytest

import sorus as ms
from sorus import Tensor, ops

X = np.array([[1.5, -2.0, 3.0], [0.5, 4.0, -1.0]], np.float32)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x: ops.ReLU()(x), np.maximum(X, 0)),
        (lambda x: ops.Sub()(x, 1), X - 1),
        (lambda x: ops.ReduceMean()(x), X.mean()),
        (lambda x: ops.ReduceMax(keep_dims=True)(x, 1), X.max(1, keepdims=True)),
        (lambda x: ops.MatMul(False, True)(x, x), X @ X.T),
        (lambda x: ops.Concat(1)((x, x)), np.concatenate([X, X], 1)),
        (lambda x: ops.Squeeze()(ops.ExpandDims()(x, 0)), X),
        (lambda x: ops.Reshape()(x, ops.Shape()(x)[::-1]), X.reshape(3, 2)),
        (lambda x: ops.Cast()(x, ms.int32), X.astype(np.int32)),
        (lambda x: ops.BiasAdd()(x, x[0]), X + X[0]),
        (lambda x: ops.BatchMatMul(transpose_b=True)(x[None], x[None]), [X @ X.T]),
        (lambda x: ops.GatherV2()(x, Tensor([2, 0]), 1), X[:, [2, 0]]),
        (lambda x: ops.Gather(batch_dims=1)(x, Tensor([2, 0]), 1), [3, 0.5]),
        (lambda x: ops.GatherD()(x, 0, Tensor([[1, 0]])), [[0.5, -2]]),
        (lambda x: ops.TensorScatterElements(0, "add")(x[0], Tensor([1] * 3), x[1]), [1.5, 1.5, 3]),
        (lambda x: ops.OneHot(0)(x.argmax(1), 3, x[0, 2], x[1, 2]), [[-1, -1], [-1, 3], [3, -1]]),
    ],
)
def test_a_class_computes_what_its_function_does(call, expected):
    np.testing.assert_allclose(call(Tensor(X)).asnumpy(), expected)


def test_the_methods_take_both_spellings():
    x, index = Tensor(X), Tensor([[2], [0]])
    for elements in (x.gather(1, index), x.gather(dim=1, index=index), x.gather(index, 1, 1)):
        assert elements.tolist() == [[3], [0.5]]
    assert x.gather(input_indices=index, axis=1).shape == (2, 2, 1)
    for filled in (x.scatter(1, index, 9), x.scatter(axis=1, index=index, src=Tensor(9.0))):
        assert filled.tolist() == [[1.5, -2, 9], [9, 4, -1]]
    np.testing.assert_allclose(x[None].bmm(x.T[None]).asnumpy(), [X @ X.T])


def test_an_unknown_reduction_is_refused():
    with pytest.raises(ValueError, match="'mul'"):
        ops.TensorScatterElements(reduction="mul")(Tensor(X), Tensor([[0]]), Tensor([[1.0]]))


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="keep_dims=False"):
        ops.ReduceSum(keepdims=True)
