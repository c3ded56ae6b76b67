"""What MindSpore calls experimental."""

from sorus.experimental import optim

__all__ = ["optim"]
