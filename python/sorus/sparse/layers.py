"""The sparse layers of `nn`."""

from __future__ import annotations

from sorus._check import Check
from sorus._tensor import Tensor
from sorus.nn.cell import Cell
from sorus.sparse.functions import sparse_dense_product
from sorus.sparse.tensors import Shape, Sparse

__all__ = ["SparseTensorDenseMatmul", "SparseToDense"]


class SparseToDense(Cell):
    """Returns `sparse_tensor.to_dense()`."""

    def construct(self, sparse_tensor: Sparse) -> Tensor:
        if not isinstance(sparse_tensor, Sparse):
            name, wanted = type(sparse_tensor).__name__, "a COOTensor or a CSRTensor"
            raise Check(self.cls_name).refusal(TypeError, "the input", name, wanted)
        return sparse_tensor.to_dense()


class SparseTensorDenseMatmul(Cell):
    """Multiplies a sparse matrix, or its adjoint, by a dense one, or its adjoint."""

    def __init__(self, adjoint_st: bool = False, adjoint_dt: bool = False) -> None:
        super().__init__()
        self.adj_st = Check(self.cls_name).flag("adjoint_st", adjoint_st)
        self.adj_dt = Check(self.cls_name).flag("adjoint_dt", adjoint_dt)

    def construct(
        self, indices: Tensor, values: Tensor, sparse_shape: Shape, dense: Tensor
    ) -> Tensor:
        return sparse_dense_product(indices, values, sparse_shape, dense, self.adj_st, self.adj_dt)
