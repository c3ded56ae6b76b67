"""What MindRecord files hold."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from sorus.inspection.report import Report
from sorus.mindrecord._records import Records

_MOST_READ = 2000
_MOST_CLASSES = 12


class _Field:
    """What has been seen of one field."""

    def __init__(self) -> None:
        self.shapes: set[tuple[int, ...]] = set()
        self.extremes: list[float] = []
        self.values: Counter[object] = Counter()
        self.is_ever_empty = self.is_ever_infinite = False

    def add(self, value: Any) -> None:
        if isinstance(value, int | str):
            self.values[value] += 1
        if isinstance(value, bytes | str):
            self.shapes.add((len(value),))
            self.is_ever_empty |= not value
            return
        array = np.asarray(value)
        finite = array[np.isfinite(array)]
        self.shapes.add(array.shape)
        self.is_ever_empty |= not array.size
        self.is_ever_infinite |= finite.size < array.size
        self.extremes += [finite.min().item(), finite.max().item()] if finite.size else []

    def shape(self) -> str:
        axes = [(min(sizes), max(sizes)) for sizes in zip(*self.shapes, strict=True)]
        return f"({', '.join(f'{a}' if a == b else f'{a} to {b}' for a, b in axes)})"

    def content(self) -> str:
        if 0 < len(self.values) <= _MOST_CLASSES:
            return ", ".join(f"{value!r:.20} x {n}" for value, n in self.values.most_common())
        return f"{min(self.extremes):g} to {max(self.extremes):g}" if self.extremes else ""


def describe(path: Path, report: Report) -> None:
    records = Records(path, "PATH")
    counts, names = records.counts, records.choose(None)
    report.facts |= {"version": records.version, "rows": f"{len(records):,}"}
    if len(counts) > 1:
        report.facts["files"] = f"{len(counts)}, with {min(counts):,} to {max(counts):,} rows each"
    chosen = np.linspace(0, len(records) - 1, min(len(records), _MOST_READ)).astype(np.int64)
    if len(chosen) < len(records):
        report.facts["rows read for the table"] = f"{len(chosen):,}, evenly spread"
    fields, damaged = {name: _Field() for name in names}, []
    read = records.dict_reader(names)
    for index in chosen.tolist():
        try:
            for name, value in read(index).items():
                fields[name].add(value)
        except RuntimeError as failure:
            damaged.append(str(failure).splitlines()[0].rstrip("."))
    rows = [(n, records.fields[n]["type"], f.shape(), f.content()) for n, f in fields.items()]
    report.add_table(("field", "type", "shape or length", "values"), rows)
    report.suspect("Damaged rows", damaged)
    unindexed = [path.name for path in records.unindexed]
    report.suspect("No valid .db index, which MindSpore needs", unindexed)
    report.suspect("No rows", [p.name for p, n in zip(records.paths, counts, strict=True) if not n])
    report.suspect("NaN or infinity", [n for n, field in fields.items() if field.is_ever_infinite])
    report.suspect("Empty values", [n for n, field in fields.items() if field.is_ever_empty])
