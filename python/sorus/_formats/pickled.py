"""Reading a pickle as data.

`pickle.Unpickler` with a `find_class` still lets a file set attributes, ask for any amount of
memory, and overflow the C stack with a nested key. So `pickletools` splits the file into
instructions, and this runs the few that build containers. Nothing is ever imported.
"""

from __future__ import annotations

import pickletools
from collections.abc import Callable
from typing import Any, NamedTuple

from sorus._formats.files import Malformed

MAX_INSTRUCTIONS = 5_000_000

_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINSTRING", "SHORT_BINSTRING"),
}
_NEW: dict[str, Callable[[], object]] = {
    "NONE": lambda: None,
    "NEWTRUE": lambda: True,
    "NEWFALSE": lambda: False,
    "EMPTY_TUPLE": tuple,
    "EMPTY_LIST": list,
    "EMPTY_SET": list,
    "EMPTY_DICT": dict,
}
_SHORT_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


class Maker(NamedTuple):
    """A function of ours that stands for a name in the file. Nothing else can be called."""

    make: Callable[..., object]


class Stateful:
    """What a maker returns for an object whose state the file goes on to give."""

    state: Any = None


def as_dict(pairs: Any = ()) -> dict[Any, Any]:
    result = {}
    for key, value in pairs:
        if not isinstance(key, str | int | float | None):
            raise Malformed(f"A dict in it has a {type(key).__name__} as a key.")
        result[key] = value
    return result


def unpickle(
    source: Any, look_up: Callable[[str], object], fetch: Callable[[Any], object]
) -> object:
    """Read one pickle. `look_up` is given each dotted name, and `fetch` each persistent id."""
    stack: list[Any] = []
    below_marks: list[list[Any]] = []
    memo: dict[int, object] = {}
    for count, (instruction, argument, _) in enumerate(pickletools.genops(source)):
        name = instruction.name
        if count == MAX_INSTRUCTIONS:
            raise Malformed(f"Its pickle has over {MAX_INSTRUCTIONS} instructions.")
        marked: list[Any] = []
        if name in ("TUPLE", "FROZENSET", "APPENDS", "ADDITEMS", "SETITEMS"):
            marked, stack = stack, below_marks.pop()

        if name in _LITERALS:
            stack.append(argument)
        elif name in _NEW:
            stack.append(_NEW[name]())
        elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])  # type: ignore[index]
        elif name == "MARK":
            below_marks.append(stack)
            stack = []
        elif name in ("TUPLE", "FROZENSET"):
            stack.append(tuple(marked))
        elif name in _SHORT_TUPLES:
            stack.append(tuple(_take(stack, _SHORT_TUPLES[name])))
        elif name in ("APPEND", "APPENDS", "ADDITEMS"):
            items = _take(stack, 1) if name == "APPEND" else marked
            list.extend(stack[-1], items)
        elif name in ("SETITEM", "SETITEMS"):
            items = _take(stack, 2) if name == "SETITEM" else marked
            dict.update(stack[-1], as_dict(zip(items[::2], items[1::2], strict=True)))
        elif name == "GLOBAL":
            stack.append(look_up(str(argument).replace(" ", ".")))
        elif name == "STACK_GLOBAL":
            stack.append(look_up(".".join(_take(stack, 2))))
        elif name == "BINPERSID":
            stack.append(fetch(stack.pop()))
        elif name == "REDUCE" and isinstance(stack[-2], Maker):
            maker, arguments = _take(stack, 2)
            stack.append(maker.make(*arguments))
        elif name == "BUILD" and isinstance(stack[-2], dict):
            stack.pop()  # the attributes of a state dict, which are its layers' versions
        elif name == "BUILD" and isinstance(stack[-2], Stateful):
            stack[-2].state = stack[-1]
            stack.pop()
        elif name not in ("PROTO", "FRAME", "STOP"):
            fix = "save only tensors, numbers and strings, in dicts and lists."
            raise Malformed(f"Its pickle uses {name} for more than tensors and containers.", fix)
    return stack.pop()


def _take(stack: list[Any], count: int) -> list[Any]:
    return [stack.pop() for _ in range(count)][::-1]
