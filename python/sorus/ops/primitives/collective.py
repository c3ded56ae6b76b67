"""Classes for the operators that combine the tensors of a group's processes.

A group has one process, so each gives a copy of its input.
"""

from __future__ import annotations

from collections.abc import Sequence

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.communication import HCCL_WORLD_COMM_GROUP, require_group, require_rank
from sorus.ops.primitives.base import Table

__all__ = ["ReduceOp"]
define = Table(globals())


class ReduceOp:
    """The ways to combine the processes' tensors."""

    SUM = "sum"
    MAX = "max"
    MIN = "min"
    PROD = "prod"


def _exchanged(name: str, x: Tensor, group: str, op: str = "sum", *, rows: bool = False) -> Tensor:
    check = Check(name)
    require_group(name, group)
    check.choice("op", op, (ReduceOp.SUM, ReduceOp.MAX, ReduceOp.MIN, ReduceOp.PROD))
    if not check.shape("the input", x) and rows:
        raise check.shape_refusal("the input", x, "an axis", "add one with expand_dims(0).")
    return _core.copy(x)


def _all_reduce(x: Tensor, op: str, group: str) -> Tensor:
    return _exchanged("AllReduce", x, group, op)


def _all_gather(x: Tensor, group: str) -> Tensor:
    return _exchanged("AllGather", x, group, rows=True)


def _reduce_scatter(x: Tensor, op: str, group: str) -> Tensor:
    return _exchanged("ReduceScatter", x, group, op, rows=True)


def _broadcast(tensors: Sequence[Tensor], root_rank: int, group: str) -> tuple[Tensor, ...]:
    if not isinstance(tensors, tuple | list):
        raise Check("Broadcast").refusal(TypeError, "the input", tensors, "a tuple of tensors")
    require_rank("Broadcast", root_rank)
    return tuple(_exchanged("Broadcast", x, group) for x in tensors)


define("AllGather", _all_gather, "x", group=HCCL_WORLD_COMM_GROUP)
define("AllReduce", _all_reduce, "x", op=ReduceOp.SUM, group=HCCL_WORLD_COMM_GROUP)
define("Broadcast", _broadcast, "input_x", root_rank=..., group=HCCL_WORLD_COMM_GROUP)
define("ReduceScatter", _reduce_scatter, "x", op=ReduceOp.SUM, group=HCCL_WORLD_COMM_GROUP)
