"""The CPU, which counts as one device."""

from sorus.device_context.cpu import op_tuning
from sorus.device_context.cpu.op_tuning import threads_num

__all__ = ["device_count", "is_available", "op_tuning", "threads_num"]


def device_count() -> int:
    return 1


def is_available() -> bool:
    return True
