"""NVIDIA GPUs."""

from sorus import _core
from sorus.device_context.gpu import op_precision, op_tuning
from sorus.device_context.gpu.op_precision import conv_allow_tf32, matmul_allow_tf32
from sorus.device_context.gpu.op_tuning import conv_dgrad_algo, conv_fprop_algo, conv_wgrad_algo

__all__ = [
    "conv_allow_tf32",
    "conv_dgrad_algo",
    "conv_fprop_algo",
    "conv_wgrad_algo",
    "device_count",
    "is_available",
    "matmul_allow_tf32",
    "op_precision",
    "op_tuning",
]


def device_count() -> int:
    """Return the number of visible cards, or 0 if none can be used. `sorus doctor` says why."""
    return _core.gpu.device_count()


def is_available() -> bool:
    """Return whether `set_device("GPU")` would succeed."""
    return device_count() > 0
