"""Ascend devices, which Sorus does not drive."""

__all__ = ["device_count", "is_available"]


def device_count() -> int:
    return 0


def is_available() -> bool:
    return False
