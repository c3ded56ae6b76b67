"""The Python state that a call can read. A graph serves for as long as that stays as it was.

It is found by walking from the function, its arguments and the globals of the code that ran, along
the attributes that this code names. So a counter beside a network, which the step never mentions,
may change freely. Tensors found on the way are inputs of the graph.
"""

from __future__ import annotations

import collections
import dis
import functools
import opcode
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from operator import getitem
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

from sorus import _core
from sorus._tensor import Tensor
from sorus.compiler import _purity as purity
from sorus.compiler._call_log import Codes
from sorus.compiler._structure import is_plain_tensor, value_key

_MOST_WATCHED = 200_000
_MOST_ARRAY_BYTES = 1 << 20
_INTROSPECTION = {"getattr", "hasattr", "setattr", "vars", "__dict__", "attrgetter", "dir"}
_USES_A_GLOBAL = {
    "LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME", "STORE_NAME", "DELETE_NAME",
    "LOAD_FROM_DICT_OR_GLOBALS",
}  # fmt: skip
_CODE = (FunctionType, BuiltinFunctionType, type, ModuleType)


class Unwatchable(Exception):
    """Its message is a clause that says why."""


class Unwatched:
    """The mark of the compiler's own bookkeeping."""


class _Attributes:
    """Shows attributes that lie in no dict as items."""

    def __init__(self, owner: object) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> object:
        try:
            return getattr(self._owner, name)
        except (AttributeError, ValueError):  # the latter from a variable with no value yet
            return _Attributes


class _Items:
    """Places, each an item of a container, with what to call them in a message."""

    def __init__(self) -> None:
        self.containers: list[Any] = []
        self.keys: list[Any] = []
        self.labels: list[str] = []

    def add(self, container: object, key: object, label: str) -> None:
        self.containers.append(container)
        self.keys.append(key)
        self.labels.append(label)

    def read(self) -> list[Any]:
        return list(map(getitem, self.containers, self.keys))


class State:
    def __init__(self, roots: Iterable[object], codes: Codes) -> None:
        self._watched, self._variables = _Items(), _Items()
        self._sized: list[tuple[Any, str]] = []
        self._copied: list[tuple[Callable[[], object], object, str]] = []
        self._fixed: list[tuple[Tensor, str]] = []
        _Walk(self, codes).start(roots)
        self._values = self._watched.read()
        self._containers = [container for container, _ in self._sized]
        self._sizes = list(map(len, self._containers))
        self._tensors = [tensor for tensor, _ in self._fixed]

    def tensors(self) -> list[Tensor]:
        """Parameters are the same objects in every call. Any other tensor may be replaced."""
        return self._tensors + self._variables.read()

    def tensor_labels(self) -> list[str]:
        return [label for _, label in self._fixed] + self._variables.labels

    def change(self) -> str:
        """Name something that has changed, if anything has."""
        sizes = list(map(len, self._containers))
        if sizes != self._sizes:
            pairs = zip(self._sized, sizes, self._sizes, strict=True)
            return next(label for (_, label), new, old in pairs if new != old)
        watched = self._watched
        try:
            replaced = _core.replaced_items(watched.containers, watched.keys, self._values)
            variables = self._variables.read()
        except LookupError as missing:
            return f"the item {missing}"
        for i, value in replaced:
            key = value_key(value)
            if key is None or key != value_key(self._values[i]):
                return watched.labels[i]
        for label, variable in zip(self._variables.labels, variables, strict=True):
            if not is_plain_tensor(variable):
                return label
        return next((label for copy, old, label in self._copied if copy() != old), "")


def _names_in(code: CodeType) -> set[str]:
    return {*code.co_names, *(text for text in code.co_consts if isinstance(text, str))}


def _is_users(module: str) -> bool:
    return not purity.is_ours(module) and not purity.is_pure_module(module)


class _Walk:
    def __init__(self, state: State, codes: Codes) -> None:
        self._state, self._codes = state, codes
        self._names: set[str] = set()
        self._takes_all = False  # some code computes the names of attributes
        for code, namespace in codes.values():
            self._names |= _names_in(code)
            if _is_users(namespace.get("__name__", "")):
                self._takes_all |= not _INTROSPECTION.isdisjoint(code.co_names)
        self._seen: dict[object, object] = {}  # holds them, so that no id is used again
        self._pending: list[tuple[object, str]] = []

    def start(self, roots: Iterable[object]) -> None:
        self._pending += [(root, type(root).__name__) for root in roots]
        for code, namespace in self._codes.values():
            module = namespace.get("__name__", "")
            if purity.is_ours(module):
                self._our_globals(code, namespace)
            elif _is_users(module):
                self._users_globals(code, namespace)
        while self._pending:
            value, label = self._pending.pop()
            if self._is_new(id(value), value):
                self._visit(value, label)

    def _is_new(self, key: object, held: object) -> bool:
        is_new = key not in self._seen
        self._seen[key] = held
        return is_new

    def _our_globals(self, code: CodeType, namespace: dict[str, Any]) -> None:
        if namespace["__name__"].startswith("sorus.compiler"):
            return
        if "gpu" in code.co_names and namespace["__name__"].startswith("sorus.runtime"):
            raise Unwatchable("it handles streams, events or the device's memory")
        for name in code.co_names:
            value = namespace.get(name, type)
            if not name.isupper() and not isinstance(value, _CODE):
                self._watch(namespace, name, name)

    def _users_globals(self, code: CodeType, namespace: dict[str, Any]) -> None:
        for name in _globals_of(code):
            if name in namespace:
                self._watch(namespace, name, name, is_global=True)
                if isinstance(namespace[name], ModuleType):
                    self._module(namespace[name], code)
        for name in code.co_names if _imports(code) else ():
            if isinstance(module := sys.modules.get(name), ModuleType):
                self._module(module, code)

    def _module(self, module: ModuleType, reader: CodeType | None) -> None:
        """Follow what the code that names a module can take from it."""
        if purity.is_ours(module.__name__) or not self._is_new((id(module), id(reader)), module):
            return
        members = vars(module)
        for name in members.keys() & (self._names if reader is None else reader.co_names):
            if isinstance(members[name], ModuleType):
                self._module(members[name], reader)
            elif not purity.is_pure_module(module.__name__):
                self._watch(members, name, f"{module.__name__}.{name}")

    def _watch(self, container: Any, key: object, label: str, is_global: bool = False) -> None:
        if not self._is_new((id(container), key), container):
            return
        value = container[key]
        if is_plain_tensor(value):
            self._state._variables.add(container, key, label)
            return
        self._state._watched.add(container, key, label)
        if len(self._state._watched.keys) > _MOST_WATCHED:
            raise Unwatchable(f"it can reach more than {_MOST_WATCHED} values, such as {label}")
        if not isinstance(value, ModuleType):
            self._pending.append((value, label))
        elif not is_global:
            self._module(value, None)

    def _visit(self, value: Any, label: str) -> None:
        if isinstance(value, (*purity.VALUES, *purity.INERT, Unwatched)):
            return
        if isinstance(value, ModuleType):
            self._module(value, None)
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, FunctionType):
            self._function(value)
        elif (parts := _parts_of_callable(value, label)) is not None:
            self._pending += [(part, label) for part in parts]
        elif isinstance(value, np.ndarray):
            if value.nbytes > _MOST_ARRAY_BYTES or value.dtype.hasobject:
                raise Unwatchable(f"it can read {label}, a NumPy array too large to watch")
            self._copy(lambda: (value.shape, value.dtype, value.tobytes()), label)
        elif type(value).__module__ != "typing":
            self._object(value, label)

    def _copy(self, copy: Callable[[], object], label: str) -> None:
        self._state._copied.append((copy, copy(), label))

    def _function(self, function: FunctionType) -> None:
        code = function.__code__
        if id(code) not in self._codes:
            return
        for name, variable in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._watch(_Attributes(variable), "cell_contents", name)
        defaults = (function.__defaults__, function.__kwdefaults__)
        if _is_users(function.__module__ or ""):
            self._pending += [(each, f"a default of {code.co_name}") for each in defaults]
            self._attributes(vars(function), code.co_name, self._names.__contains__)

    def _class(self, cls: type) -> None:
        if purity.is_native(cls) and _is_users(cls.__module__):
            raise Unwatchable(f"it can use {cls.__module__}.{cls.__name__}, a native class")
        for base in cls.__mro__:
            if _is_users(base.__module__) and self._is_new((id(base), "members"), base):
                members = vars(base)
                for name, member in members.items():
                    ran = id(getattr(member, "__code__", None)) in self._codes
                    if ran or (self._is_named(name) and not name.startswith(("__", "_abc_"))):
                        self._watch(members, name, f"{base.__name__}.{name}")

    def _is_named(self, name: str) -> bool:
        return self._takes_all or name in self._names

    def _attributes(self, members: dict[str, Any], owner: str, keep: Callable[[str], bool]) -> None:
        self._state._sized.append((members, f"the attributes of {owner}"))
        for name in filter(keep, members):
            self._watch(members, name, f"{owner}.{name}")

    def _object(self, value: Any, label: str) -> None:
        cls = type(value)
        if purity.hides_state(cls):
            raise Unwatchable(f"it can use {label}, whose state is hidden in a {cls.__name__}")
        self._pending.append((cls, label))
        if isinstance(value, Tensor):
            self._state._fixed.append((value, label))
        elif isinstance(value, tuple):
            self._pending += [(item, f"{label}[{i}]") for i, item in enumerate(value)]
        elif isinstance(value, set | collections.defaultdict):
            # Looking for a missing key would add it to the latter.
            self._copy(lambda: list(value), label)
        if isinstance(value, dict | list | collections.deque):
            self._state._sized.append((value, label))
            for key in list(value) if isinstance(value, Mapping) else range(len(value)):
                self._watch(value, key, f"{label}[{key!r}]")
        for base in cls.__mro__:
            for name in filter(self._is_named, _slots_of(base)):
                self._watch(_Attributes(value), name, f"{cls.__name__}.{name}")
        if cls.__dictoffset__ or isinstance(value, threading.local):
            members = vars(value)
            # Our own code finds a Cell's parts by their types, and an operator's settings by table.
            takes_all, is_cell = purity.is_ours(cls.__module__), _is_cell(value)

            def is_read(name: str) -> bool:
                is_part = is_cell and (isinstance(members[name], Tensor) or _is_cell(members[name]))
                return takes_all or is_part or self._is_named(name)

            self._attributes(members, cls.__name__, is_read)


def _is_cell(value: object) -> bool:
    return hasattr(type(value), "_expect_gradient")


def _slots_of(cls: type) -> list[str]:
    members = vars(cls).items() if "__slots__" in vars(cls) else ()
    return [name for name, member in members if isinstance(member, MemberDescriptorType)]


@functools.lru_cache(1024)
def _globals_of(code: CodeType) -> list[str]:
    """`co_names` has attributes too, and `self.data` does not read a global `data`."""
    return [step.argval for step in dis.get_instructions(code) if step.opname in _USES_A_GLOBAL]


def _imports(code: CodeType) -> bool:
    return opcode.opmap["IMPORT_NAME"] in code.co_code[::2]


def _parts_of_callable(value: object, label: str) -> list[object] | None:
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, weakref.ref):
        return [value()]
    if isinstance(value, BuiltinFunctionType | MethodWrapperType):
        if isinstance(value, BuiltinFunctionType) and not purity.is_pure_builtin(value):
            raise Unwatchable(f"it can call {label}, which has effects outside the graph")
        return [] if isinstance(value.__self__, ModuleType) else [value.__self__]
    return None
