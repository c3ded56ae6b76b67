"""Checks of the numbers that configure optimizers and schedules."""

from __future__ import annotations

import math

import numpy as np

from sorus._tensor import Tensor
from sorus.errors import error


def non_negative(name: str, value: object, below: float = math.inf) -> float:
    """Return a setting as a float, which must lie in [0, below)."""
    if isinstance(value, Tensor | np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        fix = "convert it with float()." if isinstance(value, str) else "pass a number."
        raise error(TypeError, f"{name} is {value!r}, which is not a number.", fix=fix)
    if not 0 <= value < below:
        limit = "finite" if below == math.inf else f"below {below}"
        raise error(ValueError, f"{name} is {value}.", fix=f"make it at least 0 and {limit}.")
    return float(value)


def positive(name: str, value: object) -> float:
    """Return a setting as a float, which must be above 0."""
    if isinstance(value, int | float) and value <= 0 or not (number := non_negative(name, value)):
        raise error(ValueError, f"{name} is {value}.", fix="make it greater than 0.")
    return number
