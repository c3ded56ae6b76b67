"""Checks of the types of arguments. The engine checks the values that it uses."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from sorus.errors import error


def integer(name: str, value: Any, least: int = -(2**63), most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise error(TypeError, f"{name} is an int, not {value!r}.", fix="pass a whole number.")
    if not least <= int(value) <= most:
        fix = f"use {least} or more." if int(value) < least else f"use {most} or less."
        raise error(ValueError, f"{name} cannot be {value}.", fix=fix)
    return int(value)


def number(name: str, value: Any) -> float:
    if not isinstance(value, Real):
        raise error(TypeError, f"{name} is a number, not {value!r}.", fix="pass a float.")
    return float(value)


def numbers(name: str, values: Any) -> list[float]:
    items = values.tolist() if isinstance(values, np.ndarray) else values
    items = items if isinstance(items, list | tuple) else [items]
    return [number(f"Each value of {name}", item) for item in items]


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise error(TypeError, f"{name} is a bool, not {value!r}.", fix="pass True or False.")
    return bool(value)


def column_names(name: str, value: Any) -> list[str]:
    """Return one name or several as a list, which is empty for None."""
    names = [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str) for item in names):
        cause = f"{name} is a column's name or a list of names, not {value!r}."
        raise error(TypeError, cause, fix='pass a name such as "image".')
    return names


def workers(count: int | None) -> None:
    if count is not None:
        integer("num_parallel_workers", count, least=1)


def other_options(
    caller: str, given: dict[str, Any], refused: dict[str, str], no_effect: Sequence[str] = ()
) -> None:
    """Accept the options that change no result. `refused` gives the fix for each of the others."""
    for name, value in given.items():
        if name not in refused and name not in no_effect:
            cause = f"{caller} has no argument {name!r}."
            raise error(TypeError, cause, fix="correct its name, or leave it out.")
        if name in refused and value is not None:
            cause = f"The argument {name} of {caller} is not implemented in Sorus."
            raise error(NotImplementedError, cause, fix=refused[name])
