"""The bases of transforms, and the choice of which run in the engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, TypeAlias, TypeVar

from sorus import _core
from sorus._check import Check
from sorus.dataset._columns import as_array, as_column
from sorus.dataset._pillow import from_pil, is_pil, to_pil
from sorus.dataset._random import next_seed

Step: TypeAlias = _core.ImageStep
Self = TypeVar("Self", bound="Transform")


class Transform:
    """Any ready-made operation for `map`."""

    _suits_threads = True  # unless it keeps state, or calls a user's function that may

    def device(self: Self, device_target: str = "CPU") -> Self:
        """Has no effect: transforms run on the CPU."""
        Check(type(self).__name__).choice("device_target", device_target, ("cpu", "ascend"))
        return self


class NativeTransform(Transform, ABC):
    """A transform that the engine runs. Calling it transforms one array at once."""

    @abstractmethod
    def _native(self) -> _core.Transform:
        """Make the engine's transform, whose errors will blame the user's current line."""

    def _parts(self) -> list[NativeTransform]:
        return [self]

    def __call__(self, data: Any) -> Any:
        columns = [as_column(data, f"{type(self).__name__} got")]
        for part in self._parts():
            columns = part._native()(columns, next_seed())
        return as_array(columns[0])


class Kind(Enum):
    """What an operation in a list gets, as far as that is known before any row is read."""

    ARRAY = auto()
    PIL = auto()
    EITHER = auto()


class Stepwise(Transform, ABC):
    """A transform that the engine can run as a step on an image, even in place of a PIL image."""

    @abstractmethod
    def _step(self, mode: str) -> Step:
        """`mode` is that of a PIL image, whose results Pillow defines, or "" for an array."""

    @abstractmethod
    def _gives(self, given: Kind) -> Kind:
        """What its step stands for when it gets this. EITHER if it must be called instead."""

    @abstractmethod
    def _apply(self, *data: Any) -> Any: ...

    def __call__(self, *data: Any) -> Any:
        return self._apply(*data)


class ImageTransform(Stepwise):
    """Transforms an image, or several with the same random choices."""

    _keeps_pil = True  # otherwise a PIL image is read as an array, and becomes one
    _only_moves_pixels = False  # so that it suits a palette's indices

    def _gives(self, given: Kind) -> Kind:
        return given if self._keeps_pil else Kind.ARRAY

    def _apply(self, *data: Any) -> Any:
        name, seed = type(self).__name__, next_seed()
        if not data:
            raise Check(name).refusal(TypeError, "its input", data, "an image")
        results = []
        for image in data:
            model = image if self._keeps_pil and is_pil(image) else None
            if model is not None and not self._only_moves_pixels:
                model = image = from_pil(model)
            step = self._step("" if model is None else model.mode)
            [column] = step.transform(name)([as_column(image, f"{name} got")], seed)
            gives_pil = self._gives(Kind.ARRAY if model is None else Kind.PIL) is Kind.PIL
            results.append(to_pil(as_array(column), model) if gives_pil else as_array(column))
        return results[0] if len(results) == 1 else tuple(results)


class _Settled(NativeTransform):
    def __init__(self, transform: Stepwise, given: Kind) -> None:
        self._transform = transform
        self._mode = "RGB" if given is transform._gives(given) is Kind.PIL else ""

    def _native(self) -> _core.Transform:
        return self._transform._step(self._mode).transform(type(self._transform).__name__)


def kind_after(operation: Any, given: Kind) -> Kind:
    """What an operation gives as a step, or EITHER if it is none."""
    is_stock = type(operation).__call__ is Stepwise.__call__
    return operation._gives(given) if is_stock else Kind.EITHER


def settle_image_kinds(operations: Sequence[Any]) -> list[Any]:
    """Make native what can be, with a real PIL image only for a Python function that is to get one.

    After a Python function, those that treat PIL images otherwise than arrays have to look.
    """
    settled: list[Any] = []
    kind = Kind.ARRAY
    for operation in operations:
        after = kind_after(operation, kind)
        if after is not Kind.EITHER:
            settled.append(_Settled(operation, kind))
        elif type(operation).__call__ is NativeTransform.__call__:
            settled += operation._parts()
            after = Kind.ARRAY
        else:
            settled += [_as_pil, operation] if kind is Kind.PIL else [operation]
        kind = after
    return settled


def _as_pil(*images: Any) -> tuple[Any, ...]:
    return tuple(map(to_pil, images))
