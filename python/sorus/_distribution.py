"""Package metadata for `mindspore` while Sorus answers to it. None is on disk, so pip sees none."""

from __future__ import annotations

from importlib import metadata
from pathlib import Path
from typing import Any

from sorus.aliases import API_LEVEL

_METADATA = (
    f"Metadata-Version: 2.1\nName: mindspore\nVersion: {API_LEVEL}\nSummary: Sorus's alias\n"
)


class AliasDistribution(metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        return _METADATA if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).with_name("_alias") / path
