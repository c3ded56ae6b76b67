"""Cells that combine what a group's processes computed. A group has one process."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sorus._check import Check
from sorus._tensor import Tensor
from sorus.communication import HCCL_WORLD_COMM_GROUP, require_alone, require_group, require_rank
from sorus.dtype import Type, float32
from sorus.initializer import Init
from sorus.nn.cell import Cell
from sorus.nn.layers.norm import _BatchNorm
from sorus.parallel.settings import get_auto_parallel_context
from sorus.parameter import Parameter

__all__ = ["DistributedGradReducer", "SyncBatchNorm"]


class DistributedGradReducer(Cell):
    """Sums gradients over the group, and with `mean` divides them by `degree`, the group's size."""

    def __init__(
        self,
        parameters: Iterable[Parameter],
        mean: bool | None = None,
        degree: int | None = None,
        fusion_type: int = 1,
        group: str = HCCL_WORLD_COMM_GROUP,
    ) -> None:
        super().__init__(auto_prefix=False)
        require_group(self.cls_name, group)
        check = Check(self.cls_name)
        mean = get_auto_parallel_context("gradients_mean") if mean is None else mean
        self.mean = check.flag("mean", mean)
        self.degree = 1 if degree is None else check.integer("degree", degree, 1)

    def construct(self, grads: Sequence[Tensor]) -> tuple[Tensor, ...]:
        if self.mean and self.degree != 1:
            return tuple(grad / self.degree for grad in grads)
        return tuple(grads)


class SyncBatchNorm(_BatchNorm):
    """Batch normalisation by the statistics of all the batches in a group of processes."""

    _ranks = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        moving_mean_init: Init = "zeros",
        moving_var_init: Init = "ones",
        use_batch_statistics: bool | None = None,
        process_groups: Sequence[Sequence[int]] | None = None,
        dtype: Type = float32,
    ) -> None:
        inits = gamma_init, beta_init, moving_mean_init, moving_var_init
        super().__init__(
            num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype
        )
        require_alone(self.cls_name)
        groups = process_groups or ()
        if not isinstance(groups, Sequence) or not all(isinstance(g, Sequence) for g in groups):
            wanted = "a list of lists of ranks"
            raise Check(self.cls_name).refusal(TypeError, "process_groups", groups, wanted)
        for ranks in groups:
            for rank in ranks:
                require_rank(self.cls_name, rank)
        self.process_groups = process_groups
