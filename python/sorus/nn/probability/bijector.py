"""Invertible element-wise functions, with the logarithms of their slopes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sorus import _core
from sorus._check import Check
from sorus._core import exp, log
from sorus._tensor import Operand, Tensor
from sorus.dtype import Type
from sorus.nn.cell import Cell
from sorus.ops.nn.activation import softplus

__all__ = ["Bijector", "Exp", "GumbelCDF", "Invert", "PowerTransform", "ScalarAffine", "Softplus"]

_METHODS = ("forward", "inverse", "forward_log_jacobian", "inverse_log_jacobian")


class Bijector(Cell):
    """A subclass defines `_forward`, `_inverse` and `_forward_log_jacobian`."""

    def __init__(
        self,
        is_constant_jacobian: bool = False,
        is_injective: bool = True,
        name: str | None = None,
        dtype: Type | None = None,
        param: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.is_constant_jacobian, self.is_injective = is_constant_jacobian, is_injective
        self.name, self.dtype = name or type(self).__name__, dtype
        self.parameters = {key: value for key, value in (param or {}).items() if key != "self"}

    def forward(self, value: Tensor) -> Tensor:
        return self._forward(value)

    def inverse(self, value: Tensor) -> Tensor:
        return self._inverse(value)

    def forward_log_jacobian(self, value: Tensor) -> Tensor:
        return self._forward_log_jacobian(value)

    def inverse_log_jacobian(self, value: Tensor) -> Tensor:
        return self._inverse_log_jacobian(value)

    def _forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.name} defines no _forward.")

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.name} defines no _inverse.")

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.name} defines no _forward_log_jacobian.")

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return -self.forward_log_jacobian(self.inverse(y))

    def _is_rising(self) -> Tensor:
        return Tensor(True)

    def construct(self, name: str, value: Tensor) -> Any:
        """Call the method of this name."""
        return getattr(self, Check(self.name).choice("name", name, _METHODS))(value)


def _tensor(value: Operand) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor(value).float()


class PowerTransform(Bijector):
    """y = (1 + x · power) ^ (1 / power), which for a power of 0 is exp(x)."""

    def __init__(self, power: float = 0.0, name: str = "PowerTransform") -> None:
        super().__init__(name=name, param={"power": power})
        self.power = Check(name).number("power", power, 0)

    def _log_forward(self, x: Tensor) -> Tensor:
        return _core.log1p(x * self.power) / self.power if self.power else x

    def _forward(self, x: Tensor) -> Tensor:
        return exp(self._log_forward(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return _core.expm1(log(y) * self.power) / self.power if self.power else log(y)

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return self._log_forward(x) * (1 - self.power)


class Exp(PowerTransform):
    """y = exp(x)."""

    def __init__(self, name: str = "Exp") -> None:
        super().__init__(0.0, name)


class ScalarAffine(Bijector):
    """y = scale · x + shift."""

    def __init__(
        self, scale: Operand = 1.0, shift: Operand = 0.0, name: str = "ScalarAffine"
    ) -> None:
        super().__init__(True, name=name, param={"scale": scale, "shift": shift})
        self.scale, self.shift = _tensor(scale), _tensor(shift)

    def _forward(self, x: Tensor) -> Tensor:
        return self.scale * x + self.shift

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.shift) / self.scale

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return log(abs(self.scale))

    def _is_rising(self) -> Tensor:
        return self.scale > 0


class Softplus(Bijector):
    """y = log(1 + exp(sharpness · x)) / sharpness."""

    def __init__(self, sharpness: Operand = 1.0, name: str = "Softplus") -> None:
        super().__init__(name=name, param={"sharpness": sharpness})
        self.sharpness = _tensor(sharpness)

    def _forward(self, x: Tensor) -> Tensor:
        return softplus(x * self.sharpness) / self.sharpness

    def _inverse(self, y: Tensor) -> Tensor:
        return y + log(-_core.expm1(-y * self.sharpness)) / self.sharpness

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return -softplus(-x * self.sharpness)


class GumbelCDF(Bijector):
    """y = exp(-exp((loc - x) / scale))."""

    def __init__(self, loc: Operand = 0.0, scale: Operand = 1.0, name: str = "GumbelCDF") -> None:
        super().__init__(name=name, param={"loc": loc, "scale": scale})
        self.loc, self.scale = _tensor(loc), _tensor(scale)
        if not (self.scale > 0).all():
            raise Check(name).refusal(ValueError, "scale", scale, "above 0")

    def _forward(self, x: Tensor) -> Tensor:
        return exp(-exp((self.loc - x) / self.scale))

    def _inverse(self, y: Tensor) -> Tensor:
        return self.loc - self.scale * log(-log(y))

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        z = (self.loc - x) / self.scale
        return z - exp(z) - log(self.scale)


class Invert(Bijector):
    """Another bijector, backwards."""

    def __init__(self, bijector: Bijector, name: str = "") -> None:
        if not isinstance(bijector, Bijector):
            raise Check("Invert").refusal(TypeError, "bijector", bijector, "a Bijector")
        super().__init__(bijector.is_constant_jacobian, name=name or f"Invert{bijector.name}")
        self.bijector = bijector

    def _forward(self, x: Tensor) -> Tensor:
        return self.bijector.inverse(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.bijector.forward(y)

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return self.bijector.inverse_log_jacobian(x)

    def _is_rising(self) -> Tensor:
        return self.bijector._is_rising()
