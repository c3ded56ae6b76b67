"""Arrays from data, constants, ranges, grids and random draws, and their dtypes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sorus import _core, ops
from sorus._check import Check, Ints
from sorus._numpy._operands import cast, common, dtype_of, is_number, promoted_type, tensor, vector
from sorus._tensor import Tensor
from sorus.dtype import Type, bool_, float32, float64, int32
from sorus.ops.array import shaping
from sorus.ops.array._axes import along

__all__ = [
    "arange", "array", "asarray", "asfarray", "bartlett", "blackman", "copy", "diag_indices",
    "empty", "empty_like", "eye", "full", "full_like", "geomspace", "hamming", "hanning",
    "identity", "indices", "ix_", "linspace", "logspace", "meshgrid", "mgrid", "ogrid", "ones",
    "ones_like", "promote_types", "rand", "randint", "randn", "result_type", "tri", "tril_indices",
    "tril_indices_from", "triu_indices", "triu_indices_from", "vander", "zeros", "zeros_like",
]  # fmt: skip


def asarray(a: Any, dtype: object = None) -> Tensor:
    """Convert to a tensor. Python's ints become int32, and its floats float32."""
    return tensor(a, dtype)


def array(obj: Any, dtype: object = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    x = tensor(obj, dtype)
    x = x.copy() if copy and x is obj else x
    missing = Check("array").integer("ndmin", ndmin) - x.ndim
    return x.reshape((1,) * missing + x.shape) if missing > 0 else x


def asfarray(a: Any, dtype: object = float32) -> Tensor:
    """Convert to floats: float32, unless `dtype` is another float."""
    return tensor(a, dtype if dtype is not None and dtype_of(dtype).is_floating_point else float32)


def copy(a: Any) -> Tensor:
    return array(a)


def promote_types(type1: object, type2: object) -> Type:
    return promoted_type([dtype_of(type1), dtype_of(type2)])


def result_type(*arrays_and_dtypes: Any) -> Type:
    """Return the dtype that the sum of these numbers, arrays and dtypes would have."""
    if not arrays_and_dtypes:
        raise Check("result_type").refusal(ValueError, "the input", (), "an array or a dtype")
    samples = [
        zeros((), item) if isinstance(item, Type | type | str) else item
        for item in arrays_and_dtypes
    ]
    return common(samples)[0].dtype


def full(shape: Ints, fill_value: Any, dtype: object = None) -> Tensor:
    if is_number(fill_value):
        return _core.full(shape, fill_value, tensor(fill_value, dtype).dtype)
    return _core.broadcast_to(tensor(fill_value, dtype), shape).copy()


def zeros(shape: Ints, dtype: object = float32) -> Tensor:
    return full(shape, 0.0, dtype)


def ones(shape: Ints, dtype: object = float32) -> Tensor:
    return full(shape, 1.0, dtype)


def empty(shape: Ints, dtype: object = float32) -> Tensor:
    """Return zeros, so that no result depends on what memory held before."""
    return zeros(shape, dtype)


def full_like(a: Any, fill_value: Any, dtype: object = None, shape: Ints | None = None) -> Tensor:
    x = tensor(a)
    return full(
        x.shape if shape is None else shape, fill_value, x.dtype if dtype is None else dtype
    )


def zeros_like(a: Any, dtype: object = None, shape: Ints | None = None) -> Tensor:
    return full_like(a, 0, dtype, shape)


def ones_like(a: Any, dtype: object = None, shape: Ints | None = None) -> Tensor:
    return full_like(a, 1, dtype, shape)


def empty_like(prototype: Any, dtype: object = None, shape: Ints | None = None) -> Tensor:
    return zeros_like(prototype, dtype, shape)


def _offsets(owner: str, rows: int, columns: int | None, k: int) -> Tensor:
    """Say how far above diagonal `k` each element of a matrix lies."""
    check = Check(owner)
    rows = check.count("the number of rows", rows)
    columns = rows if columns is None else check.count("the number of columns", columns)
    return ops.arange(columns) - ops.arange(rows)[:, None] - check.integer("k", k)


def eye(N: int, M: int | None = None, k: int = 0, dtype: object = float32) -> Tensor:
    return cast(_offsets("eye", N, M, k) == 0, float32 if dtype is None else dtype)


def identity(n: int, dtype: object = float32) -> Tensor:
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: object = float32) -> Tensor:
    """Return ones on and below diagonal `k`, and zeros above."""
    return cast(_offsets("tri", N, M, k) <= 0, float32 if dtype is None else dtype)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    return tuple(tri(n, m, k, bool_).nonzero().T.int())


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    return tuple((_offsets("triu_indices", n, m, k) >= 0).nonzero().T.int())


def tril_indices_from(arr: Any, k: int = 0) -> tuple[Tensor, ...]:
    rows, columns = Check("tril_indices_from").shape("arr", tensor(arr), 2)
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: Any, k: int = 0) -> tuple[Tensor, ...]:
    rows, columns = Check("triu_indices_from").shape("arr", tensor(arr), 2)
    return triu_indices(rows, k, columns)


def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    check = Check("diag_indices")
    return (arange(check.count("n", n)),) * check.count("ndim", ndim)


def vander(x: Any, N: int | None = None, increasing: bool = False) -> Tensor:
    """Return the powers 0 to N - 1 of a vector as columns, by default the highest first."""
    column = vector("vander", "x", x)[:, None]
    powers = arange(len(column) if N is None else Check("vander").count("N", N), dtype=column.dtype)
    return column ** (powers if increasing else _core.flip(powers, 0))


def arange(start: Any, stop: Any = None, step: Any = None, dtype: object = None) -> Tensor:
    """Count up to `stop`: as int32 if all bounds are Python's or NumPy's ints, else as float32."""
    bounds = (*((0, start) if stop is None else (start, stop)), 1 if step is None else step)
    has_fractions = any(tensor(bound).is_floating_point() for bound in bounds)
    if dtype is None:
        has_tensors = any(isinstance(bound, Tensor) for bound in bounds)
        dtype = float32 if has_fractions or has_tensors else int32
    if has_fractions and not dtype_of(dtype).is_floating_point:
        return cast(ops.arange(*bounds, dtype=float64), dtype)
    return ops.arange(*bounds, dtype=dtype_of(dtype))


def _spaced(owner: str, start: Any, stop: Any, num: int, endpoint: bool) -> tuple[Tensor, Tensor]:
    """Return even steps along a new first axis, and their size, in float64."""
    num = Check(owner).count("num", num)
    first, last = tensor(start, float64), tensor(stop, float64)
    steps = num - 1 if endpoint else num
    step = (last - first) / max(steps, 1)
    counts = along(arange(num, dtype=float64), 0, step.ndim + 1)
    values = first + counts * step
    if steps < 1:
        return values, step * float("nan")
    return _core.where(counts == steps, last, values), step


def _finished(values: Tensor, dtype: object, axis: int) -> Tensor:
    return cast(_core.move_axis(values, 0, axis), float32 if dtype is None else dtype)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: object = None,
    axis: int = 0,
) -> Any:
    """Space `num` values evenly. With `retstep`, also return their distance."""
    values, step = _spaced("linspace", start, stop, num, endpoint)
    values = _finished(values, dtype, axis)
    return (values, asfarray(step, dtype)) if retstep else values


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: object = None,
    axis: int = 0,
) -> Tensor:
    """Raise `base` to evenly spaced powers."""
    powers, _ = _spaced("logspace", start, stop, num, endpoint)
    return _finished(_core.pow(base, powers), dtype, axis)


def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: object = None, axis: int = 0
) -> Tensor:
    """Go from `start` to `stop` by a constant factor."""
    first, last = tensor(start, float64), tensor(stop, float64)
    powers, _ = _spaced("geomspace", 0, _core.log10(last / first), num, endpoint)
    return _finished(first * _core.pow(10, powers), dtype, axis)


def meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> list[Tensor]:
    """Spread each vector along an axis of its own; `sparse` leaves the other axes at size 1."""
    vectors = [tensor(x).ravel() for x in xi]
    if not sparse:
        return [grid.copy() for grid in shaping.meshgrid(vectors, indexing=indexing)]
    axes = list(range(len(xi)))
    if Check("meshgrid").choice("indexing", indexing, ("xy", "ij")) == "xy":
        axes[:2] = reversed(axes[:2])
    return [along(x, axis, len(xi)) for x, axis in zip(vectors, axes, strict=True)]


def indices(dimensions: Ints, dtype: object = int32, sparse: bool = False) -> list[Tensor]:
    """Return each element's coordinate, for each axis."""
    ranges = [arange(size, dtype=dtype) for size in _core.as_sizes(dimensions)]
    return meshgrid(*ranges, sparse=sparse, indexing="ij")


def ix_(*args: Any) -> tuple[Tensor, ...]:
    """Shape vectors of indices or masks so that, as one index, they pick every combination."""
    vectors = [vector("ix_", "each input", arg) for arg in args]
    places = [x.nonzero() if x.dtype is bool_ else x for x in vectors]
    return tuple(meshgrid(*places, sparse=True, indexing="ij"))


class _Grid:
    """Makes a grid from slices. An imaginary step is a number of points, with both ends."""

    def __init__(self, name: str, *, sparse: bool) -> None:
        self._check = Check(name)
        self._sparse = sparse

    def _points(self, key: object) -> Tensor:
        if not isinstance(key, slice) or key.stop is None:
            raise self._check.refusal(TypeError, "each index", key, "a slice with an end")
        if isinstance(key.step, complex):
            points: Tensor = linspace(key.start or 0, key.stop, int(abs(key.step)))
            return points
        return arange(key.start or 0, key.stop, key.step)

    def __getitem__(self, keys: slice | tuple[slice, ...]) -> Any:
        if not isinstance(keys, tuple):
            return self._points(keys)
        grids = meshgrid(*common(map(self._points, keys)), sparse=self._sparse, indexing="ij")
        return grids if self._sparse else _core.stack(grids, 0)


mgrid = _Grid("mgrid", sparse=False)
ogrid = _Grid("ogrid", sparse=True)


def _window(taper: Callable[[int, bool], Tensor], length: int) -> Tensor:
    return taper(max(Check("A window").integer("M", length), 0), False).float()


def bartlett(M: int) -> Tensor:
    return _window(ops.bartlett_window, M)


def blackman(M: int) -> Tensor:
    return _window(ops.blackman_window, M)


def hamming(M: int) -> Tensor:
    return _window(ops.hamming_window, M)


def hanning(M: int) -> Tensor:
    return _window(ops.hann_window, M)


def rand(*shape: Any, dtype: object = float32) -> Tensor:
    return ops.rand(*shape, dtype=dtype_of(dtype))


def randn(*shape: Any, dtype: object = float32) -> Tensor:
    return ops.randn(*shape, dtype=dtype_of(dtype))


def randint(
    minval: int, maxval: int | None = None, shape: Ints | None = None, dtype: object = int32
) -> Tensor:
    """Draw from `minval` up to `maxval`, or from 0 up to one bound. No shape means (1,)."""
    low, high = (0, minval) if maxval is None else (minval, maxval)
    sizes = _core.as_sizes(1 if shape is None else shape)
    return ops.randint(low, high, sizes, dtype=dtype_of(dtype))
