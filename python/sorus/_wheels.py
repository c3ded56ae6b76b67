"""NVIDIA's wheels, for the engine's search for its libraries."""

from __future__ import annotations

import os
import shlex
import sys
from importlib import metadata
from pathlib import Path

PIP = f"{shlex.quote(sys.executable or 'python')} -m pip"


def find(wheel: str, file: str) -> tuple[Path, str] | None:
    """Return the folder in which an installed wheel keeps a file, and the wheel's version."""
    here = os.path.realpath(os.curdir)
    folders = [entry for entry in sys.path if os.path.realpath(entry) != here]
    for distribution in metadata.distributions(name=wheel, path=folders):
        for path in distribution.files or ():
            if path.name == file:
                return Path(str(path.locate())).absolute().parent, distribution.version
    return None
