"""Transforms of functions: their derivatives, and their batched forms."""

from sorus.autodiff.gradient import GradOperation, get_grad, grad, value_and_grad

__all__ = ["GradOperation", "get_grad", "grad", "value_and_grad"]
