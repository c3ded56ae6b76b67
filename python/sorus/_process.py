"""The rarely used settings and queries of the process, which the top-level package offers."""

from __future__ import annotations

import gc
import sys

from sorus._check import Check
from sorus.context import set_context
from sorus.log import get_level, get_log_config
from sorus.runtime import memory, stream
from sorus.runtime.memory import *  # noqa: F403
from sorus.runtime.stream import *  # noqa: F403

__all__ = [
    "get_level", "get_log_config", "ms_memory_recycle", "set_deterministic", "set_recursion_limit",
]  # fmt: skip
__all__ += memory.__all__
__all__ += stream.__all__


def ms_memory_recycle() -> None:
    """Give back the memory of tensors that nothing uses any more."""
    gc.collect()
    memory.empty_cache()


def set_deterministic(deterministic: bool) -> None:
    """Ask for results that repeat, as they always do."""
    is_on = Check("set_deterministic").flag("deterministic", deterministic)
    set_context(deterministic="ON" if is_on else "OFF")


def set_recursion_limit(recursion_limit: int = 1000) -> None:
    """Let calls nest at least this deep. Python runs them, so this may raise its own limit."""
    depth = Check("set_recursion_limit").integer("recursion_limit", recursion_limit, 1, 2**31 - 1)
    set_context(max_call_depth=depth)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), depth))
