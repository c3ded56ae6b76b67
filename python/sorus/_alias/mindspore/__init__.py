"""`import mindspore`: MindSpore itself if it is installed, and Sorus if it is not."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path


def _is_alias(file: str) -> bool:
    return Path(file).parent.parent.name == "_alias"


def _find_real() -> ModuleSpec | None:
    specs = [PathFinder.find_spec(__name__, [entry]) for entry in sys.path]
    # An editable install answers through a finder of its own.
    specs += [finder.find_spec(__name__, None) for finder in sys.meta_path]
    # A folder without an `__init__.py`, as an uninstall leaves behind, has no origin.
    return next(
        (spec for spec in specs if spec and spec.origin and not _is_alias(spec.origin)), None
    )


def _answer() -> None:
    if not _is_alias(__file__):
        from sorus._startup import shadow_error

        raise shadow_error(Path(__file__).parent)

    # `sorus run` names its environment, as the script may start another one's Python.
    real = None if os.environ.get("SORUS_RUN") == sys.prefix else _find_real()
    if real and real.loader:
        sys.modules[__name__] = module = module_from_spec(real)
        real.loader.exec_module(module)
    else:
        from sorus._importer import become_mindspore

        become_mindspore(sys.modules[__name__])


_answer()
