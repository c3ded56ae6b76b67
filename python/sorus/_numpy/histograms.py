"""Counting values in bins. Counts are float32."""

from __future__ import annotations

import math
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._numpy._operands import tensor, vector
from sorus._numpy.creation import linspace
from sorus._numpy.selection import searchsorted
from sorus._tensor import Tensor
from sorus.dtype import float64, int64
from sorus.ops.array import shaping
from sorus.ops.array._axes import along
from sorus.ops.math import reduction
from sorus.ops.math._operands import inexact, mismatch

__all__ = ["bincount", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]

_check = Check("histogram")


def _totals(places: Tensor, weights: Any, size: int) -> Tensor:
    """Add up the weights for each place, leaving out places beyond `size`."""
    terms = _core.full(places.shape, 1, float64) if weights is None else tensor(weights).ravel()
    if terms.shape != places.shape:
        raise mismatch("Counting in bins", "a weight for each value", places, terms)
    empty = _core.full(size + 1, 0, float64)
    return _core.put(empty, places.clamp(max=size), terms.double(), 0, True)[:size].float()


def bincount(x: Any, weights: Any = None, minlength: int = 0, length: int | None = None) -> Tensor:
    """Count each value from 0 up, in `length` bins if that is given. Negatives count as 0."""
    check = Check("bincount")
    places = vector("bincount", "x", x).long().clamp(min=0)
    if length is None:
        length = max(
            check.count("minlength", minlength), int(places.max()) + 1 if places.size else 0
        )
    return _totals(places, weights, check.count("length", length))


def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Tensor:
    """Return `bins` if it lists edges, or else those of that many equal bins."""
    if not isinstance(bins, str) and tensor(bins).ndim:
        edges = tensor(bins)
        if edges.ndim != 1 or edges.size < 2:
            raise mismatch("histogram", "a vector of two edges or more", edges)
        return edges
    count = _check.integer("bins", _check.count("bins", bins), least=1)
    x = inexact(tensor(a))
    if range is None:
        range = (x.min(), x.max()) if x.size else (0, 1)
    elif len(range) != 2 or range[0] > range[1]:
        raise _check.refusal(ValueError, "range", range, "a lower and an upper bound")
    low, high = (tensor(bound, float64) for bound in range)
    margin = (low == high).double() / 2
    equal: Tensor = linspace(low - margin, high + margin, count + 1, dtype=_core.widen(x).dtype)
    return equal


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, weights: Any = None, density: bool = False
) -> tuple[Tensor, list[Tensor]]:
    """Count points, the rows of a tensor or a list of coordinates, in a grid of bins."""
    points = tensor(sample)
    _check.shape("sample", points, 1, 2)
    columns = shaping.atleast_2d(points if isinstance(sample, list | tuple) else points.T)
    rank = len(columns)
    each = bins if isinstance(bins, list | tuple) or tensor(bins).ndim else [bins] * rank
    spans = [None] * rank if range is None else range
    for name, given in (("bins", each), ("range", spans)):
        if len(given) != rank:
            raise _check.refusal(ValueError, name, given, f"one for each of {rank} coordinates")
    edges = [histogram_bin_edges(*given) for given in zip(columns, each, spans, strict=True)]
    shape = [edge.size - 1 for edge in edges]
    place, inside = _core.scalar(0, int64), tensor(True)
    for x, edge, size in zip(columns, edges, shape, strict=True):
        place = place * size + (searchsorted(edge, x, "right") - 1).clamp(0, size - 1)
        inside = inside & (x >= edge[0]) & (x <= edge[-1])
    cells = math.prod(shape)
    counts = _totals(_core.where(inside, place, cells), weights, cells).reshape(shape)
    if density:
        counts = counts / counts.sum()
        for axis, edge in enumerate(edges):
            counts = counts / along(reduction.diff(edge).float(), axis, rank)
    return counts, edges


def histogram(
    a: Any, bins: Any = 10, range: Any = None, weights: Any = None, density: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the counts and the edges. Only the last bin includes its upper edge."""
    counts, (edges,) = histogramdd(tensor(a).ravel(), [bins], [range], weights, density)
    return counts, edges


def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, weights: Any = None, density: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    is_pair = (isinstance(bins, list | tuple) or tensor(bins).ndim > 0) and len(bins) == 2
    counts, edges = histogramdd([x, y], bins if is_pair else [bins, bins], range, weights, density)
    return counts, edges[0], edges[1]
