"""Whether float32 inputs may be rounded to TF32, whose 10 bits of fraction suit tensor cores."""

from sorus.context import set_context

__all__ = ["conv_allow_tf32", "matmul_allow_tf32"]


def matmul_allow_tf32(value: bool) -> None:
    """Allow it in matrix products. By default, it is not allowed."""
    set_context(gpu_config={"matmul_allow_tf32": value})


def conv_allow_tf32(value: bool) -> None:
    """Allow it in convolutions. By default, it is allowed."""
    set_context(gpu_config={"conv_allow_tf32": value})
