"""Transforms of functions: their derivatives, and their batched forms."""

from sorus.autodiff.batching import vmap
from sorus.autodiff.custom import recompute
from sorus.autodiff.gradient import GradOperation, get_grad, grad, value_and_grad
from sorus.autodiff.jacobian import jacfwd, jacrev, jvp, vjp

__all__ = [
    "GradOperation", "get_grad", "grad", "jacfwd", "jacrev", "jvp", "recompute", "value_and_grad",
    "vjp", "vmap",
]  # fmt: skip
