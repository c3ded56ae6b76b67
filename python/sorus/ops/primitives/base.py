"""The base of operator classes, and the way to define one as a row over a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from sorus.errors import error

__all__ = ["Primitive"]


class Primitive:
    """An operator whose options are given once, and whose inputs on each call."""

    _function: ClassVar[Callable[..., Any]]
    _inputs: ClassVar[list[str]]
    _required: ClassVar[int]
    _defaults: ClassVar[dict[str, Any]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.name = type(self).__name__
        given = dict(zip(self._defaults, args, strict=False), **kwargs)
        if len(given) != len(args) + len(kwargs) or not given.keys() <= self._defaults.keys():
            options = ", ".join(f"{name}={value!r}" for name, value in self._defaults.items())
            raise error(
                TypeError,
                f"{self.name} was made with arguments that are not its options.",
                fix=f"write ops.{self.name}({options})({', '.join(self._inputs)}).",
            )
        self._options = self._defaults | given
        vars(self).update(self._options)

    def __call__(self, *inputs: Any) -> Any:
        if not self._required <= len(inputs) <= len(self._inputs):
            raise error(
                TypeError,
                f"{self.name} takes {len(self._inputs)} inputs, but got {len(inputs)}.",
                fix=f"call it with ({', '.join(self._inputs)}).",
            )
        return type(self)._function(*inputs, **self._options)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self._options.items())
        return f"Prim[{self.name}]" + (f"<{options}>" if options else "")


class Table:
    """Adds classes to a module, and to its `__all__`: `define = Table(globals())`."""

    def __init__(self, module: dict[str, Any]) -> None:
        self._module = module

    def __call__(
        self, name: str, function: Callable[..., Any], inputs: str, /, **defaults: Any
    ) -> None:
        """Add a class. An input whose name ends in "?" may be left out."""
        members = {
            "__doc__": f"Call an instance with ({inputs.replace(' ', ', ')}).",
            "__module__": self._module["__name__"],
            "_function": function,
            "_inputs": inputs.replace("?", "").split(),
            "_required": len(inputs.split()) - inputs.count("?"),
            "_defaults": defaults,
        }
        self._module[name] = type(name, (Primitive,), members)
        self._module["__all__"].append(name)
