"""Padding layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from sorus._check import Check, Ints
from sorus._tensor import Tensor
from sorus.nn.cell import Cell
from sorus.ops.nn.padding import pad_axes, pairs_from_last


class Pad(Cell):
    """Pads each axis by its (before, after) in `paddings`.

    "CONSTANT" adds zeros. "REFLECT" mirrors the values next to the edge, and "SYMMETRIC" the edge
    too.
    """

    def __init__(self, paddings: Sequence[Sequence[int]], mode: str = "CONSTANT") -> None:
        super().__init__()
        self._check = check = Check("Pad")
        self.mode = check.choice("mode", mode, ("constant", "reflect", "symmetric")).upper()
        if not isinstance(paddings, tuple | list) or not all(
            isinstance(pair, tuple | list) and len(pair) == 2 for pair in paddings
        ):
            wanted = "a tuple with one pair (before, after) for each axis"
            raise check.refusal(TypeError, "paddings", paddings, wanted)
        self.paddings = tuple(
            (check.integer("paddings", before), check.integer("paddings", after))
            for before, after in paddings
        )

    def construct(self, x: Tensor) -> Tensor:
        if len(self._check.shape("input", x)) != len(self.paddings):
            wanted = f"{len(self.paddings)} axes, one for each pair in paddings"
            fix = "give a pair for every axis, with (0, 0) for those that stay as they are."
            raise self._check.shape_refusal("input", x, wanted, fix)
        return pad_axes(self._check, x, self.paddings, self.mode)


class _PadLastAxes(Cell):
    _rank: ClassVar[int]
    _mode: ClassVar[str]
    value: float | None = None

    def __init__(self, padding: Ints) -> None:
        super().__init__()
        self._check = check = Check(self.cls_name)
        if not isinstance(padding, tuple | list):
            padding = (check.integer("padding", padding),) * 2 * self._rank
        if len(padding) > 2 * self._rank:
            wanted = f"an int, or up to {2 * self._rank} of them"
            raise check.refusal(ValueError, "padding", padding, wanted)
        self.padding = tuple(padding)
        self._pairs = pairs_from_last(check, padding)

    def construct(self, x: Tensor) -> Tensor:
        return pad_axes(self._check, x, self._pairs, self._mode, self.value)


class _ConstantPad(_PadLastAxes):
    def __init__(self, padding: Ints, value: float) -> None:
        super().__init__(padding)
        self._check.number("value", 0 if value != value else value)  # NaN is welcome
        self.value = value


def _layer(name: str, rank: int, mode: str, base: type[Cell] = _PadLastAxes) -> type[Any]:
    sides = ", ".join(("left", "right", "top", "bottom", "front", "back")[: 2 * rank])
    doc = f"Applies `ops.pad` in mode {mode!r}. `padding` is one amount, or ({sides})."
    return type(
        name, (base,), {"__module__": __name__, "__doc__": doc, "_rank": rank, "_mode": mode}
    )


ConstantPad1d = _layer("ConstantPad1d", 1, "constant", _ConstantPad)
ConstantPad2d = _layer("ConstantPad2d", 2, "constant", _ConstantPad)
ConstantPad3d = _layer("ConstantPad3d", 3, "constant", _ConstantPad)
ReflectionPad1d = _layer("ReflectionPad1d", 1, "reflect")
ReflectionPad2d = _layer("ReflectionPad2d", 2, "reflect")
ReflectionPad3d = _layer("ReflectionPad3d", 3, "reflect")
ReplicationPad1d = _layer("ReplicationPad1d", 1, "replicate")
ReplicationPad2d = _layer("ReplicationPad2d", 2, "replicate")
ReplicationPad3d = _layer("ReplicationPad3d", 3, "replicate")
ZeroPad2d = _layer("ZeroPad2d", 2, "constant")
