"""The one form of what `sorus inspect` prints."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from sorus._formats.files import printable

_MOST_NAMED = 6


class Report:
    """Facts, then tables, then suspicions. Text from the file is made safe for a terminal."""

    def __init__(self, path: Path, kind: str) -> None:
        size = f", {path.stat().st_size:,} bytes" if path.is_file() else ""
        self.title = f"{path}: {kind}{size}"
        self.facts: dict[str, object] = {}
        self.tables: list[list[Sequence[object]]] = []
        self.suspicions: list[str] = []

    def add_table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        if body := list(rows):
            self.tables.append([headings, *body])

    def suspect(self, what: str, names: Sequence[object]) -> None:
        """Note `what` of the things with these names, if there are any."""
        if names:
            rest = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
            self.suspicions.append(f"{what}: {', '.join(map(str, names[:_MOST_NAMED]))}{rest}.")

    def __str__(self) -> str:
        verdict = ["Suspicious:", *(f"  {text}" for text in self.suspicions)]
        blocks = [
            [self.title, *(f"  {name}: {value}" for name, value in self.facts.items())],
            *map(_aligned, self.tables),
            verdict if self.suspicions else ["Nothing looks suspicious."],
        ]
        return "\n\n".join("\n".join(printable(line, 2000) for line in lines) for lines in blocks)


def _aligned(table: list[Sequence[object]]) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
