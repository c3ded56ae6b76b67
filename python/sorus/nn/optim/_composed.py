"""The base of optimizers whose update is a formula over ordinary operators."""

from __future__ import annotations

from collections.abc import Sequence

from sorus import _core
from sorus._check import Check
from sorus._tensor import Tensor
from sorus.dtype import float32
from sorus.nn.optim.optimizer import Gradients, Optimizer
from sorus.parameter import Parameter


def blend(old: Tensor, new: Tensor, keep: float | Tensor) -> Tensor:
    """One step of a running mean."""
    return old * keep + new * (1 - keep)


def length(x: Tensor) -> Tensor:
    return _core.sqrt(_core.sum(_core.square(x)))


class Composed(Optimizer):
    """A subclass lists its state in `_state`, and gives one parameter's step in `_update`."""

    def _state(self) -> Sequence[Sequence[Parameter]]:
        """Return each kind of state, with one item for each parameter."""
        raise NotImplementedError

    def _begin_step(self) -> None:
        """Advance the state that all parameters share."""

    def _update(
        self, weight: Tensor, gradient: Tensor, rate: Tensor, decay: float, state: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        """Return the new weight and state. `decay` is in `gradient`, if `_decays_gradient`."""
        raise NotImplementedError

    def _step_number(self) -> Tensor:
        """Return the number of the step in progress, from 1."""
        return _core.cast(self.global_step[0], float32) + 1

    def construct(self, gradients: Gradients) -> bool:
        self._check_gradients(gradients)
        weights, gradients, rates, decays, scale = self._step(gradients)
        self._begin_step()
        for weight, given, rate, decay, *state in zip(
            weights, gradients, rates, decays, *self._state(), strict=True
        ):
            old, *old_state = map(_core.widen, (weight, *state))
            gradient = _core.cast(given, old.dtype)
            if scale != 1:
                gradient = gradient * scale
            if decay and self._decays_gradient:
                gradient = gradient + old * decay
            results = self._update(old, gradient, rate, decay, old_state)
            for target, result in zip((weight, *state), results, strict=True):
                _core.assign(target, _core.cast(result, target.dtype))
        return self._count_step()

    def _pair(self, name: str, value: object) -> list[float]:
        check = Check(self.cls_name)
        if len(numbers := check.numbers(name, value)) != 2:
            raise check.refusal(ValueError, name, value, "a pair of numbers")
        return numbers
