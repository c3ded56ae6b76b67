"""The algorithms of convolutions. A choice is checked and remembered, but has no effect."""

from sorus.context import set_context

__all__ = ["conv_dgrad_algo", "conv_fprop_algo", "conv_wgrad_algo"]


def conv_fprop_algo(mode: str) -> None:
    set_context(gpu_config={"conv_fprop_algo": mode})


def conv_dgrad_algo(mode: str) -> None:
    set_context(gpu_config={"conv_dgrad_algo": mode})


def conv_wgrad_algo(mode: str) -> None:
    set_context(gpu_config={"conv_wgrad_algo": mode})
