"""Joining, and asking about, the world of one process that `communication` forms."""

from __future__ import annotations

from sorus import communication
from sorus._check import Check
from sorus.communication import GlobalComm

__all__ = [
    "barrier", "destroy_process_group", "get_rank", "get_world_size", "init_process_group",
    "is_available", "is_initialized",
]  # fmt: skip


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return GlobalComm.INITED


def init_process_group(backend: str | None = None, *, world_size: int = -1, rank: int = -1) -> None:
    """Form a world of this one process. One that was launched beside others is refused."""
    check = Check("init_process_group")
    check.integer("world_size", world_size, -1, 1)
    check.integer("rank", rank, -1, 0)
    communication.init(backend)


def destroy_process_group(group: str | None = None) -> None:
    """Forget a group, or without one end all communication."""
    if group in (None, GlobalComm.WORLD_COMM_GROUP):
        communication.release()
    else:
        communication.destroy_group(group)


def get_rank(group: str | None = None) -> int:
    return communication.get_rank(group or GlobalComm.WORLD_COMM_GROUP)


def get_world_size(group: str | None = None) -> int:
    return communication.get_group_size(group or GlobalComm.WORLD_COMM_GROUP)


def barrier(group: str | None = None) -> None:
    """Wait for the group's other processes, of which there are none."""
    get_rank(group)
