"""Names that are private to MindSpore, but that public libraries import."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from sorus import _core, dtype
from sorus._restore import match_by_prefix, set_values
from sorus._tensor import Tensor
from sorus.nn.cell import Cell
from sorus.parameter import Parameter
from sorus.runtime.stream import synchronize

TensorPy = Tensor
typing = dtype


class MSContext:
    @classmethod
    def get_instance(cls) -> MSContext:
        return cls()

    def get_ascend_soc_version(self) -> str:
        """Name the Ascend chip: there is none."""
        return ""


class _Executor:
    """What libraries build their own `no_grad` from."""

    sync = staticmethod(synchronize)

    def enable_grad(self) -> bool:
        is_paused = _core.pause_recording(True)
        _core.pause_recording(is_paused)
        return not is_paused

    def set_enable_grad(self, flag: bool) -> None:
        _core.pause_recording(not flag)


_pynative_executor = _Executor()


def _get_cache_prim(kind: type) -> type:
    """Making an operator's object costs too little to be worth a cache."""
    return kind


def _function_forbid_reuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Ask that two calls be not merged, which those that draw random numbers never are."""
    return function


class _LogActionOnce:
    """A decorator: `logger` warns only in the first call for `key`, or with `no_warning` never."""

    _seen: set[str] = set()  # noqa: RUF012

    def __init__(self, logger: Any, key: str, no_warning: bool = False) -> None:
        self._logger, self._key, self._is_silent = logger, key, no_warning

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            warning = self._logger.warning
            if self._is_silent or self._key in self._seen:
                self._logger.warning = lambda *_, **__: None
            self._seen.add(self._key)
            try:
                return function(*args, **kwargs)
            finally:
                self._logger.warning = warning

        return call


def _update_param(param: Parameter, new_param: Tensor, strict_load: bool) -> None:
    set_values([(param, new_param)], {param.name: param.name}, "the given dict", strict_load)


def _load_dismatch_prefix_params(
    net: Cell, parameter_dict: dict[str, Tensor], param_not_load: list[str], strict_load: bool
) -> None:
    """Load the listed parameters from keys that have a prefix, and take those off the list."""
    keys = match_by_prefix(param_not_load, list(parameter_dict))
    pairs = [(p, parameter_dict[keys[p.name]]) for p in net.get_parameters() if p.name in keys]
    set_values(pairs, keys, "the given dict", strict_load)
    param_not_load[:] = [name for name in param_not_load if name not in keys]
