"""Gradient accumulation: one update from the gradients of several small batches."""

from __future__ import annotations

from collections.abc import Sequence

from sorus import ops
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import int32
from sorus.nn.cell import Cell
from sorus.nn.optim import Optimizer
from sorus.ops.array.values import assign, assign_add
from sorus.parameter import Parameter

__all__ = ["GradientAccumulation", "gradient_accumulation_op", "gradient_clear_op"]


def gradient_accumulation_op(
    accumulation_step: int, cumulative_grad: Tensor, grad: Tensor
) -> Tensor:
    """Add a gradient's share to a running mean over `accumulation_step` steps."""
    return assign_add(cumulative_grad, grad / accumulation_step)


def gradient_clear_op(cumulative_grad: Tensor) -> Tensor:
    return assign(cumulative_grad, ops.zeros_like(cumulative_grad))


class GradientAccumulation(Cell):
    """Calls `optimizer` with the mean of every `max_accumulation_step` sets of gradients."""

    def __init__(self, max_accumulation_step: int, optimizer: Optimizer) -> None:
        super().__init__()
        self._max_accumulation_step = Check(type(self).__name__).integer(
            "max_accumulation_step", max_accumulation_step, least=1
        )
        self.optimizer = optimizer
        self.weights = optimizer.parameters
        self.hyper_map = ops.HyperMap()
        self._grad_accumulation = self.weights.clone(prefix="grad_accumulation", init="zeros")
        self._accumulation_step = Parameter(Tensor(0, int32), name="accumulation_step")

    def construct(self, loss: Tensor, grads: Sequence[Tensor]) -> Tensor:
        for total, grad in zip(self._grad_accumulation, grads, strict=True):
            gradient_accumulation_op(self._max_accumulation_step, total, grad)
        assign_add(self._accumulation_step, 1)
        if self._accumulation_step >= self._max_accumulation_step:
            self.optimizer(self._grad_accumulation)
            for state in (*self._grad_accumulation, self._accumulation_step):
                gradient_clear_op(state)
        return loss
