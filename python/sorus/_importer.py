"""The import hook: `mindspore.*` as our own modules, the alias table, and missing names.

Each public module gets its `__getattr__` here as it loads, so none has code of its own for this.
Within this file a module goes by its path below the package: "nn.optim", or "" for the package.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from sorus import _missing
from sorus.aliases import API_LEVEL, DEFERRED, INTERNALS, MODULES

# The names that the package answers to. Messages use the last.
_roots = ["sorus"]
_ALIAS_PARENTS = {path.rpartition(".")[0] for path in MODULES}


def install() -> None:
    """Hook the imports to come, and equip the modules that are loaded already."""
    sys.meta_path.insert(0, _Finder())
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "sorus" and _is_public(name):
            _equip(module)


def become_mindspore(module: ModuleType) -> None:
    """Turn the alias package into a view of ours that has MindSpore's version."""
    _roots.append("mindspore")
    vars(module)["__version__"] = API_LEVEL
    for name in _missing.public_names(module):
        delattr(module, name)
    _make_view(module, _load(""))
    # Libraries that serve several frameworks tell their tensors apart by `str(type(x))`.
    module.Tensor.__module__ = "mindspore.common.tensor"
    module.Parameter.__module__ = "mindspore.common.parameter"


def _is_public(name: str) -> bool:
    return "._" not in name or name.partition(".")[2] in MODULES


def _join(*parts: str) -> str:
    return ".".join(filter(None, parts))


def _load(path: str) -> ModuleType:
    return import_module(_join("sorus", path))


def _exists(path: str) -> bool:
    name = _join("sorus", path)
    return _is_public(name) and (name in sys.modules or find_spec(name) is not None)


def _equip(module: ModuleType, fallback: Callable[[str], Any] | None = None) -> None:
    """Make submodules and aliases load on first use, and a missing name explain itself."""
    path = module.__name__.partition(".")[2]
    namespace = vars(module)
    fallback = fallback or namespace.get("__getattr__")
    if path in _ALIAS_PARENTS:
        namespace.setdefault("__path__", [])  # Python imports only from packages
    # `mindspore` leaves the choice to `sorus`, where the function `seed` hides the module.
    has_children = "__path__" in namespace and module.__name__ != "mindspore"

    def look_up(name: str) -> Any:
        if name.isidentifier() and has_children and _exists(_join(path, name)):
            namespace[name] = _load(_join(path, name))
            return namespace[name]
        if fallback:
            try:
                return fallback(name)
            except AttributeError:
                pass
        if name in INTERNALS.get(path, ()):
            return getattr(_load(INTERNALS[path][name]), name)
        for part in map(_load, () if name.startswith("_") else DEFERRED.get(path, ())):
            if name in part.__all__:
                namespace[name] = getattr(part, name)
                return namespace[name]
        if name == "__all__" and path in DEFERRED:
            # Without submodules: `from mindspore.ops import *` must not hide `math` or `nn`.
            names = (name for name in every_name() if name[0] != "_" and name != "TYPE_CHECKING")
            return sorted(n for n in names if not isinstance(namespace.get(n), ModuleType))
        raise _missing.attribute_error(_roots[-1], path, name, sys._getframe(1))

    def every_name() -> set[str]:
        return set(namespace).union(*(_load(part).__all__ for part in DEFERRED[path]))

    namespace["__getattr__"] = look_up
    if path in DEFERRED:
        namespace.setdefault("__dir__", every_name)


def _make_view(view: ModuleType, source: ModuleType) -> None:
    """Make `view` offer the names of `source`."""

    def forward(name: str) -> Any:
        if name == "__all__":
            return vars(source).get(name) or _missing.public_names(source)
        if name.startswith("__"):
            raise AttributeError(name)
        vars(view)[name] = value = getattr(source, name)
        return value

    vars(view)["__dir__"] = partial(dir, source)
    _equip(view, forward)


class _PublicLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _equip(module)


class _AliasLoader:
    """Gives an existing module a second name, or a view if aliases of its own must hang below."""

    def __init__(self, source: str, as_view: bool) -> None:
        self._source = source
        self._as_view = as_view

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if self._as_view:
            _make_view(module, _load(self._source))
        else:
            sys.modules[module.__name__] = _load(self._source)


def _alias_spec(name: str, source: str, *, as_view: bool = False) -> ModuleSpec:
    # The protocol is enough; `importlib.abc` would add 20 ms to the import.
    loader: Any = _AliasLoader(source, as_view)
    return ModuleSpec(name, loader)


class _Finder:
    def find_spec(
        self, name: str, folders: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        root, _, path = name.partition(".")
        if root not in _roots or not path or (root == "sorus" and not _is_public(name)):
            return None
        if root == "sorus":
            spec = self._find_ours(name, path, folders)
        else:
            spec = self._find_same(name, path)
        # `importlib.util.find_spec` comes here too, and its answer is None.
        if spec is None and sys._getframe(2).f_code.co_name == "_find_and_load_unlocked":
            raise _missing.module_error(_roots[-1], name)
        return spec

    def find_distributions(self, context: Any = None) -> list[Any]:
        """Answer `importlib.metadata.version("mindspore")`, by which libraries find MindSpore."""
        if "mindspore" not in _roots or (getattr(context, "name", "") or "").lower() != "mindspore":
            return []
        return [_load("_distribution").AliasDistribution()]

    @staticmethod
    def _find_ours(name: str, path: str, folders: Sequence[str] | None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, folders)
        if spec and spec.origin:
            if type(spec.loader) is SourceFileLoader:
                spec.loader = _PublicLoader(name, spec.origin)
            return spec
        if path in MODULES:
            # A private module does not explain missing names, but a view of it does.
            as_view = path in _ALIAS_PARENTS or MODULES[path].startswith("_")
            return _alias_spec(name, MODULES[path], as_view=as_view)
        return None

    @staticmethod
    def _find_same(name: str, path: str) -> ModuleSpec | None:
        return _alias_spec(name, path) if _exists(path) else None
