"""The CPU's threads."""

from sorus.context import set_context

__all__ = ["threads_num"]


def threads_num(num: int) -> None:
    """Set the number of threads that a kernel uses, up to the number of processors."""
    set_context(runtime_num_threads=num)
