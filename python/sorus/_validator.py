"""`mindspore._checkparam`: the checks of arguments that programs borrow from MindSpore.

They are functions of the module, as in 2.x, and of `Validator`, as in 1.x. Each returns its value.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Collection
from enum import IntEnum
from numbers import Real
from typing import Any

import numpy as np

from sorus._check import Check

Rel = IntEnum("Rel", "EQ NE LT LE GT GE INC_NEITHER INC_LEFT INC_RIGHT INC_BOTH IN NOT_IN")
EQ, NE, LT, LE, GT, GE, INC_NEITHER, INC_LEFT, INC_RIGHT, INC_BOTH, IN, NOT_IN = Rel
Validator = sys.modules[__name__]

Name = str | None

_COMPARISONS: dict[int, tuple[Callable[[Any, Any], Any], str]] = {
    EQ: (operator.eq, "equal to"),
    NE: (operator.ne, "other than"),
    LT: (operator.lt, "below"),
    LE: (operator.le, "at most"),
    GT: (operator.gt, "above"),
    GE: (operator.ge, "at least"),
    IN: (lambda value, options: value in options, "in"),
    NOT_IN: (lambda value, options: value not in options, "outside"),
}
_NUMPY_KINDS: dict[type, tuple[type, ...]] = {int: (np.integer,), float: (np.floating,)}
_BOUNDS: dict[int, tuple[int, int]] = {
    INC_NEITHER: (GT, LT),
    INC_LEFT: (GE, LT),
    INC_RIGHT: (GT, LE),
    INC_BOTH: (GE, LE),
}


def _refusal(kind: type[Exception], value: Any, wanted: str, name: Name, owner: Name) -> Exception:
    return Check(owner or "Validator").refusal(kind, name or "the value", value, wanted)


def check(
    arg_name: Name,
    arg_value: Any,
    value_name: str,
    value: Any,
    rel: int = EQ,
    prim_name: Name = None,
    excp_cls: type[Exception] = ValueError,
) -> Any:
    holds, words = _COMPARISONS[rel]
    if not holds(arg_value, value):
        wanted = f"{words} {value_name} ({value})" if value_name else f"{words} {value}"
        raise _refusal(excp_cls, arg_value, wanted, arg_name, prim_name)
    return arg_value


def check_value_type(
    arg_name: Name, arg_value: Any, valid_types: Any, prim_name: Name = None
) -> Any:
    kinds = tuple(valid_types) if isinstance(valid_types, Collection) else (valid_types,)
    if not isinstance(arg_value, kinds) or (isinstance(arg_value, bool) and bool not in kinds):
        wanted = f"of type {' or '.join(kind.__name__ for kind in kinds)}"
        raise _refusal(TypeError, arg_value, wanted, arg_name, prim_name)
    return arg_value


def check_is_number(
    arg_value: Any, arg_type: type, arg_name: Name = None, prim_name: Name = None
) -> Any:
    kinds = (arg_type, *_NUMPY_KINDS.get(arg_type, ()))
    check_value_type(arg_name, arg_value, kinds, prim_name)
    if not math.isfinite(arg_value):
        raise _refusal(ValueError, arg_value, "finite", arg_name, prim_name)
    return arg_value


def check_number_range(
    arg_value: Any,
    lower_limit: float,
    upper_limit: float,
    rel: int,
    value_type: type,
    arg_name: Name = None,
    prim_name: Name = None,
) -> Any:
    check_value_type(arg_name, arg_value, (value_type, np.number), prim_name)
    for limit, side in zip((lower_limit, upper_limit), _BOUNDS[rel], strict=True):
        check(arg_name, arg_value, "", limit, side, prim_name)
    return arg_value


def check_number(
    arg_name: Name, arg_value: Any, value: Any, rel: int, prim_name: Name = None
) -> Any:
    return check(arg_name, arg_value, "", value, rel, prim_name)


def check_integer(
    arg_name: Name, arg_value: Any, value: int, rel: int, prim_name: Name = None
) -> Any:
    return check_int(arg_value, value, rel, arg_name, prim_name)


def check_float_legal_value(arg_name: Name, arg_value: Any, prim_name: Name = None) -> Any:
    return check_is_number(arg_value, Real, arg_name, prim_name)


def check_float_positive(arg_name: Name, arg_value: Any, prim_name: Name = None) -> Any:
    return check_positive_float(arg_value, arg_name, prim_name)


def check_bool(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> Any:
    return check_value_type(arg_name, arg_value, bool, prim_name)


def check_string(
    arg_value: Any, valid_values: Any, arg_name: Any = None, prim_name: Name = None
) -> Any:
    if isinstance(valid_values, str) and isinstance(arg_name, list | tuple):  # the name came first
        arg_name, arg_value, valid_values = arg_value, valid_values, arg_name
    return check(arg_name, arg_value, "", valid_values, IN, prim_name)


def _compared(kind: type) -> Callable[..., Any]:
    def run(
        arg_value: Any, value: Any, rel: int, arg_name: Name = None, prim_name: Name = None
    ) -> Any:
        check_is_number(arg_value, kind, arg_name, prim_name)
        return check_number(arg_name, arg_value, value, rel, prim_name)

    return run


def _ranged(kind: type) -> Callable[..., Any]:
    def run(
        arg_value: Any,
        lower_limit: float,
        upper_limit: float,
        rel: int,
        arg_name: Name = None,
        prim_name: Name = None,
    ) -> Any:
        return check_number_range(
            arg_value, lower_limit, upper_limit, rel, kind, arg_name, prim_name
        )

    return run


def _signed(kind: type, rel: int = GT, bound: float = 0) -> Callable[..., Any]:
    def run(arg_value: Any, arg_name: Name = None, prim_name: Name = None) -> Any:
        return _compared(kind)(arg_value, bound, rel, arg_name, prim_name)

    return run


check_int, check_float = _compared(int), _compared(float)
check_int_range, check_float_range = _ranged(int), _ranged(Real)
check_is_int, check_is_float = _signed(int, GT, -math.inf), _signed(float, GT, -math.inf)
check_positive_int, check_positive_float = _signed(int, GT), _signed(float, GT)
check_negative_int, check_negative_float = _signed(int, LT), _signed(float, LT)
check_non_negative_int, check_non_negative_float = _signed(int, GE), _signed(float, GE)
check_non_positive_int, check_non_positive_float = _signed(int, LE), _signed(float, LE)


def twice(m: Any) -> tuple[int, ...]:
    return Check("Validator").integers("the value", m, 2)


def triple(m: Any) -> tuple[int, ...]:
    return Check("Validator").integers("the value", m, 3)
