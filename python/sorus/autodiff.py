"""Gradients of functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sorus import _core
from sorus._tensor import Tensor
from sorus.errors import error, warn
from sorus.parameter import Parameter

__all__ = ["grad", "value_and_grad"]

Function = Callable[..., Any]
Positions = int | Sequence[int] | None
Weights = Parameter | Iterable[Parameter] | None


def _tensors_in(value: object) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    return (
        [t for item in value for t in _tensors_in(item)] if isinstance(value, tuple | list) else []
    )


def _listed_positions(grad_position: Positions) -> tuple[int, ...]:
    if grad_position is None:
        return ()
    listed = tuple(grad_position) if isinstance(grad_position, tuple | list) else (grad_position,)
    positions = tuple(p for p in listed if isinstance(p, int) and not isinstance(p, bool))
    if positions != listed or not positions:
        raise error(
            TypeError,
            f"grad_position is an int, several ints or None, not {type(grad_position).__name__}.",
            fix="for parameters, write value_and_grad(fn, None, weights).",
        )
    if min(positions) < 0:
        raise error(ValueError, f"grad_position is {grad_position}.", fix="count from 0.")
    return positions


def _listed_weights(weights: Weights) -> list[Parameter]:
    if weights is None:
        return []
    listed = (
        list(weights)
        if isinstance(weights, Iterable) and not isinstance(weights, Tensor)
        else [weights]
    )
    for weight in listed:
        if not isinstance(weight, Parameter):
            cause = f"weights holds Parameters, not {type(weight).__name__}."
            raise error(
                TypeError, cause, fix="pass net.trainable_params() or optimizer.parameters."
            )
    return listed


class _Differentiated:
    """Calls a function on a tape, and returns its result and its gradients."""

    def __init__(
        self,
        fn: Function,
        grad_position: Positions,
        weights: Weights,
        has_aux: bool,
        return_ids: bool,
    ) -> None:
        if not callable(fn):
            cause = f"Only a function or a Cell can be differentiated, not {type(fn).__name__}."
            raise error(TypeError, cause, fix="pass the function itself, without calling it.")
        if grad_position is None and weights is None:
            cause = (
                "grad_position and weights are both None, which leaves nothing to differentiate."
            )
            raise error(ValueError, cause, fix="give one of them.")
        self._fn = fn
        self._positions = _listed_positions(grad_position)
        self._weights = _listed_weights(weights)
        self._has_weights = weights is not None
        self._has_lone_weight = isinstance(weights, Parameter)
        self._has_aux = has_aux
        self._return_ids = return_ids

    def __call__(self, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        arguments = list(args)
        positions = self._tensor_positions(args) if self._positions else []
        for position in positions:
            # A value of its own, in case the same tensor is also passed elsewhere.
            arguments[position] = _core.identity(args[position])
        inputs = [arguments[position] for position in positions]
        # A frozen weight gets zeros: the tape watches a stand-in that nothing uses.
        weights = [w if w.requires_grad else _core.stop_gradient(w) for w in self._weights]

        def run() -> tuple[Any, list[Tensor], None]:
            result = self._fn(*arguments, **kwargs)
            return result, self._outputs(result), None

        result, gradients = _core.differentiate(run, inputs + weights)
        if self._return_ids:
            ids = [*positions, *(weight.name for weight in self._weights)]
            gradients = tuple(zip(ids, gradients, strict=True))
        return result, self._arranged(gradients[: len(inputs)], gradients[len(inputs) :])

    def _tensor_positions(self, args: tuple[Any, ...]) -> list[int]:
        if max(self._positions) >= len(args):
            cause = (
                f"grad_position names argument {max(self._positions)}, but there are {len(args)}."
            )
            raise error(
                RuntimeError, cause, fix="pass that argument by position; they count from 0."
            )
        return [position for position in self._positions if isinstance(args[position], Tensor)]

    def _outputs(self, result: object) -> list[Tensor]:
        if self._has_aux:
            if not isinstance(result, tuple | list) or len(result) < 2:
                cause = "has_aux is True, but the function does not return several values."
                raise error(ValueError, cause, fix="return (loss, other), or drop has_aux.")
            result = result[0]
        if result is None:
            cause = "The function to differentiate returned None."
            raise error(TypeError, cause, fix="return the loss.")
        outputs = _tensors_in(result)
        if not outputs:
            warn(
                f"The differentiated function returned {type(result).__name__}, not a Tensor, so "
                "every gradient is zero.",
                fix="compute the loss with tensors, without asnumpy(), item() or float().",
            )
        return outputs

    def _arranged(self, of_inputs: tuple[Any, ...], of_weights: tuple[Any, ...]) -> Any:
        inputs = of_inputs[0] if len(of_inputs) == 1 else of_inputs
        weights = of_weights[0] if self._has_lone_weight else of_weights
        if not self._has_weights:
            return inputs
        return (inputs, weights) if self._positions else weights


def value_and_grad(
    fn: Function,
    grad_position: Positions = 0,
    weights: Weights = None,
    has_aux: bool = False,
    return_ids: bool = False,
) -> Function:
    """Make a function that returns what `fn` returns, and its gradients.

    The gradients are those of the arguments at `grad_position`, those of `weights`, or a pair of
    both. Every element of every output is summed, unless `has_aux` says that only the first
    output counts. With `return_ids`, each gradient is paired with its position or name.
    """
    return _Differentiated(fn, grad_position, weights, has_aux, return_ids)


def grad(
    fn: Function,
    grad_position: Positions = 0,
    weights: Weights = None,
    has_aux: bool = False,
    return_ids: bool = False,
) -> Function:
    """Like `value_and_grad`, for the gradients alone. `has_aux` adds the other outputs."""
    differentiated = _Differentiated(fn, grad_position, weights, has_aux, return_ids)

    def gradients(*args: Any, **kwargs: Any) -> Any:
        result, found = differentiated(*args, **kwargs)
        return (found, tuple(result[1:])) if has_aux else found

    return gradients
