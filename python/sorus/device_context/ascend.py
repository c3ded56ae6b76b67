"""Ascend devices, which Sorus does not drive."""

from sorus.context import get_context, set_context

__all__ = ["device_count", "is_available", "precision_mode"]


def precision_mode(mode: str) -> None:
    """Remember how an Ascend device should round, which changes nothing on others."""
    set_context(ascend_config=get_context("ascend_config") | {"precision_mode": mode})


def device_count() -> int:
    return 0


def is_available() -> bool:
    return False
