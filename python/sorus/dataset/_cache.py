"""The argument by which MindSpore's programs name a cache server."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class DatasetCache:
    """Has no effect as a `cache`: no server is contacted, and each epoch reads its rows anew."""

    session_id: int
    size: int = 0
    spilling: bool = False
    hostname: str | None = None
    port: int | None = None
    num_connections: int | None = None
    prefetch_size: int | None = None
