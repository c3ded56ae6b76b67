"""How the operations given to `map`, native ones and Python functions, reach the engine."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from sorus import _core
from sorus._tensor import Array
from sorus.dataset._codecs import UndecodableError
from sorus.dataset._columns import Column, as_array
from sorus.dataset._columns import as_column as as_column
from sorus.dataset._random import enter_row, next_seed
from sorus.errors import error, users_traceback

Operation: TypeAlias = Callable[..., Any]


def as_values(result: object) -> tuple[Any, ...]:
    """A tuple is several columns, and anything else is one."""
    return result if isinstance(result, tuple) else (result,)


class NativeTransform(ABC):
    """A transform that the engine runs. Calling it transforms one array at once."""

    @abstractmethod
    def _native(self) -> _core.Transform:
        """Make the engine's transform, whose errors will blame the user's current line."""

    def __call__(self, data: Any) -> Array:
        [result] = self._native()([as_column(data, f"{type(self).__name__} got")], next_seed())
        return as_array(result)


class Compose:
    """Applies transforms and Python functions one after another."""

    def __init__(self, transforms: Sequence[Operation]) -> None:
        self.transforms = flatten(transforms)

    def __call__(self, *data: Any) -> Any:
        for transform in self.transforms:
            data = as_values(_core.on_cpu(transform, *data))
        return data[0] if len(data) == 1 else data


def flatten(operations: object) -> list[Operation]:
    if type(operations) is Compose:
        return flatten(operations.transforms)
    if isinstance(operations, list | tuple):
        return [operation for item in operations for operation in flatten(item)]
    if isinstance(operations, type) and issubclass(operations, NativeTransform):
        name = operations.__name__
        cause = f"{name} is a class, but a transform is an instance of one."
        raise error(TypeError, cause, fix=f"write {name}(...), with brackets.")
    if not callable(operations):
        cause = f"An operation is a transform or a function, not {operations!r}."
        raise error(TypeError, cause, fix="pass the operations first, then the names of columns.")
    return [operations]


def _name(function: Operation) -> str:
    return getattr(function, "__name__", type(function).__name__)


class PythonStage:
    """Consecutive Python functions. What one hands the next, such as a PIL image, is left as is."""

    def __init__(self, functions: Sequence[Operation]) -> None:
        self._functions = functions

    def __call__(
        self, block: Sequence[Column], file: bytes, seeds: list[int]
    ) -> Iterator[list[Column]]:
        columns = [as_array(column) for column in block]
        subject = f"The function {_name(self._functions[-1])} given to map returned"
        for row, seed in enumerate(seeds):
            enter_row(seed)
            values = self._transform(tuple(column[row, ...] for column in columns), file)
            yield [as_column(value, subject) for value in values or (None,)]

    def _transform(self, values: tuple[Any, ...], file: bytes) -> tuple[Any, ...]:
        for function in self._functions:
            try:
                values = as_values(function(*values))
            except UndecodableError as failure:
                raise failure.explained(_origin(file)) from None
            except Exception as failure:
                raise _failed(function, values, failure, file) from failure
        return values


def _origin(file: bytes) -> str:
    return f"The row comes from {os.fsdecode(file)!r}." if file else ""


def _failed(
    function: Operation, values: tuple[Any, ...], failure: Exception, file: bytes
) -> RuntimeError:
    given = ", ".join(
        f"{value.dtype} {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__
        for value in values
    )
    return failure_of(
        f"The function {_name(function)} given to map",
        failure,
        f"It was called with: {given}.",
        _origin(file),
        fix="correct the function, or the input_columns that it gets.",
    )


def failure_of(subject: str, failure: Exception, *notes: str, fix: str) -> RuntimeError:
    """Make the error that reports an exception in the user's code to the loop that reads rows."""
    # The first frame is ours. Without it, a call that the function refused leaves no traceback.
    failure.__traceback__ = failure.__traceback__ and failure.__traceback__.tb_next
    failure.__traceback__ = users_traceback(failure)
    summary = ": ".join([type(failure).__name__, *str(failure).splitlines()[:1]])
    return error(RuntimeError, f"{subject} raised {summary}", notes=notes, fix=fix)


def lower(operations: object) -> tuple[list[_core.Transform], list[PythonStage]]:
    """Return the engine's transforms, and the Python stages that must be kept alive for them."""
    transforms: list[_core.Transform] = []
    stages: list[PythonStage] = []
    flat: list[Any] = flatten(operations)
    for is_native, run in groupby(flat, _is_native):
        if is_native:
            transforms += [operation._native() for operation in run]
        else:
            stages.append(PythonStage(list(run)))
            transforms.append(_core.Transform.python(stages[-1]))
    return transforms, stages


def _is_native(operation: Any) -> bool:
    """A subclass with a `__call__` of its own is a Python function like any other."""
    return type(operation).__call__ is NativeTransform.__call__
