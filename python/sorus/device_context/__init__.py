"""Which kinds of device there are, and their settings."""

from sorus.device_context import ascend, cpu, gpu

__all__ = ["ascend", "cpu", "gpu"]
