"""A small computation that shows whether the engine works on this machine."""

from __future__ import annotations

import numpy as np

from sorus import __version__
from sorus._tensor import Tensor
from sorus.aliases import API_LEVEL
from sorus.autodiff import value_and_grad
from sorus.context import get_current_device
from sorus.errors import error


def check_computation() -> None:
    """Compare a matrix product and its gradient with NumPy's, and raise if they differ."""
    # Small whole numbers, so that every order of summing gives the same bits.
    x = (np.arange(96 * 80, dtype=np.float32) % 3 - 1).reshape(96, 80)
    w = (np.arange(80 * 64, dtype=np.float32) % 5 - 2).reshape(80, 64)
    total, gradient = value_and_grad(lambda w: abs(Tensor(x) @ w).sum())(Tensor(w))
    for name, ours, expected in (
        ("matrix product", total, np.abs(x @ w).sum()),
        ("gradient", gradient, x.T @ np.sign(x @ w)),
    ):
        if gap := float(np.abs(ours.asnumpy() - expected).max()):
            raise error(
                RuntimeError,
                f"A {name} differs from NumPy's by {gap:g}.",
                fix="try SORUS_CPU_ISA=baseline, and report it with `sorus doctor`'s output.",
            )


def run_check() -> None:
    """Check the installation with a small computation, and print the outcome."""
    print(f"MindSpore version: {API_LEVEL} (Sorus {__version__})")
    check_computation()
    print(f"A test computation on [{get_current_device().device_target}] gave the right result.")
