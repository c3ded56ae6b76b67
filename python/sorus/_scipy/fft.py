"""Discrete cosine transforms. All are orthonormal, so `norm` is None or "ortho"."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from sorus import _core
from sorus._check import Check, Ints
from sorus._numpy._operands import tensor
from sorus._tensor import Array, Tensor
from sorus.ops._host import Shape, over_batch, with_rule
from sorus.ops.fourier import resized, signal_axes
from sorus.ops.math._operands import inexact

__all__ = ["dct", "dctn", "idct", "idctn"]


def _transform(x: Tensor, kind: int, axes: Shape, is_inverse: bool) -> Tensor:
    def routine(a: Array) -> Any:
        fft = import_module("scipy.fft")
        return (fft.idctn if is_inverse else fft.dctn)(a, kind, axes=axes, norm="ortho")

    result = over_batch(routine, (), [x], [(x.shape, x.dtype)])
    return with_rule(result, [x], lambda _, __, g: _transform(g, kind, axes, not is_inverse))[0]


def _checked(owner: str, x: Any, kind: int, s: Any, axes: Any, norm: str | None) -> Tensor:
    check, x = Check(owner), _core.widen(inexact(tensor(x)))
    check.choice("norm", "ortho" if norm is None else norm, ("ortho",))
    sizes, axes = signal_axes(check, x, s, axes)
    if check.integer("type", kind, 1, 4) == 1:
        check.integer("the length for type 1", min(sizes), least=2)
    return _transform(resized(x, sizes, axes), kind, axes, owner.startswith("i"))


def dct(
    x: Any, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None
) -> Tensor:
    """Transform along one axis, cropped or padded to `n`."""
    return _checked("dct", x, type, n, Check("dct").integer("axis", axis), norm)


def idct(
    x: Any, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None
) -> Tensor:
    """Undo `dct`."""
    return _checked("idct", x, type, n, Check("idct").integer("axis", axis), norm)


def dctn(
    x: Any, type: int = 2, s: Ints | None = None, axes: Ints | None = None, norm: str | None = None
) -> Tensor:
    """Transform along several axes, by default all, cropped or padded to `s`."""
    return _checked("dctn", x, type, s, axes, norm)


def idctn(
    x: Any, type: int = 2, s: Ints | None = None, axes: Ints | None = None, norm: str | None = None
) -> Tensor:
    """Undo `dctn`."""
    return _checked("idctn", x, type, s, axes, norm)
