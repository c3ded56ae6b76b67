"""The optimizers whose update is a formula over ordinary operators.

In each, g is the gradient + weight_decay · w, and t counts the steps from 1.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from sorus import _core
from sorus._check import Check
from sorus._core import sqrt, where
from sorus._tensor import Tensor
from sorus.experimental.optim.optimizer import Group, Stock, number
from sorus.initializer import Init
from sorus.nn.optim._composed import blend
from sorus.nn.optim._groups import Params
from sorus.nn.optim.optimizer import Gradients

# From the gradient, the weight and its state, to the new weight and state.
Rule = Callable[..., Sequence[Tensor]]
Betas = tuple[float, float]


class _Formula(Stock):
    def _rule(self, group: Group, position: int, t: Tensor) -> Rule:
        """Work out what the group's parameters share in this step."""
        raise NotImplementedError

    def _step(self, position: int, gradients: Gradients, step: Tensor) -> None:
        group = self.param_groups[position]
        rule, decay = self._rule(group, position, step), number(group["weight_decay"])
        kinds = [self._share(name, position) for name in ("parameters", *self._state_of(group))]
        for given, *targets in zip(gradients, *kinds, strict=True):
            weight, *state = map(_core.widen, targets)
            gradient = _core.cast(-given if group.get("maximize") else given, weight.dtype)
            results = rule(gradient + weight * decay if decay else gradient, weight, *state)
            for target, result in zip(targets, results, strict=True):
                _core.assign(target, _core.cast(result, target.dtype))


class Adadelta(_Formula):
    """w -= lr · d, where d = g · √((u + eps) / (v + eps)); v and u are means of g² and d²."""

    _kept: ClassVar = {"accum": "zeros", "accum_update": "zeros"}
    _counter = None

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize
        )

    def _rule(self, group: Group, position: int, t: Tensor) -> Rule:
        def rule(g: Tensor, w: Tensor, v: Tensor, u: Tensor) -> Sequence[Tensor]:
            v = blend(v, g * g, group["rho"])
            d = g * sqrt(u + group["eps"]) / sqrt(v + group["eps"])
            return w - d * group["lr"], v, blend(u, d * d, group["rho"])

        return rule


class Adagrad(_Formula):
    """w -= lr / (1 + (t - 1) · lr_decay) · g / (√(Σg²) + eps)."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, lr=lr, lr_decay=lr_decay, eps=eps, weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value, maximize=maximize,
        )  # fmt: skip

    def _state_of(self, group: Group) -> Mapping[str, Init]:
        return {"accum": group["initial_accumulator_value"]}

    def _rule(self, group: Group, position: int, t: Tensor) -> Rule:
        rate = group["lr"] / (1 + (t - 1) * group["lr_decay"])

        def rule(g: Tensor, w: Tensor, total: Tensor) -> Sequence[Tensor]:
            total = total + g * g
            return w - g * rate / (sqrt(total) + group["eps"]), total

        return rule


class Adamax(_Formula):
    """Adam with the fading maximum of |g| + eps in the place of √v."""

    _kept: ClassVar = {"exp_avg": "zeros", "exp_inf": "zeros"}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 2e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, maximize=maximize
        )

    def _rule(self, group: Group, position: int, t: Tensor) -> Rule:
        beta1, beta2 = group["betas"]
        rate = group["lr"] / (1 - beta1**t)

        def rule(g: Tensor, w: Tensor, m: Tensor, peak: Tensor) -> Sequence[Tensor]:
            m, peak = blend(m, g, beta1), _core.maximum(peak * beta2, abs(g) + group["eps"])
            return w - m * rate / peak, m, peak

        return rule


class NAdam(_Formula):
    """Adam with Nesterov's momentum, which grows from β₁ / 2 to β₁ as `momentum_decay` says."""

    _kept: ClassVar = {"exp_avg": "zeros", "exp_avg_sq": "zeros"}
    _kept_by_group: ClassVar = {"mu_product": 1.0}
    mu_product: Sequence[Tensor]

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 2e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum_decay: float = 4e-3,
    ) -> None:
        super().__init__(
            params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay,
            momentum_decay=momentum_decay,
        )  # fmt: skip

    def _rule(self, group: Group, position: int, t: Tensor) -> Rule:
        beta1, beta2 = group["betas"]
        now, then = (beta1 * (1 - 0.96 ** (n * group["momentum_decay"]) / 2) for n in (t, t + 1))
        product = self.mu_product[position] * now
        _core.assign(self.mu_product[position], product)
        of_gradient = group["lr"] * (1 - now) / (1 - product)
        of_mean, correction = group["lr"] * then / (1 - product * then), 1 - beta2**t

        def rule(g: Tensor, w: Tensor, m: Tensor, v: Tensor) -> Sequence[Tensor]:
            m, v = blend(m, g, beta1), blend(v, g * g, beta2)
            return w - (g * of_gradient + m * of_mean) / (sqrt(v / correction) + group["eps"]), m, v

        return rule


class RAdam(_Formula):
    """Adam that divides by √v only once v can be trusted, and shortens the steps that follow."""

    _kept: ClassVar = {"exp_avg": "zeros", "exp_avg_sq": "zeros"}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)

    def _rule(self, group: Group, position: int, t: Tensor) -> Rule:
        beta1, beta2 = group["betas"]
        fading = beta2 ** t.double()  # `span` is a small difference of large numbers
        longest = 2 / (1 - beta2) - 1
        span = longest - 2 * t * fading / (1 - fading)
        spread = (span - 4) * (span - 2) * longest / (span * ((longest - 4) * (longest - 2)))
        is_trusted, gain = span > 5, sqrt(spread * (1 - fading)).float()
        rate = group["lr"] / (1 - beta1**t)

        def rule(g: Tensor, w: Tensor, m: Tensor, v: Tensor) -> Sequence[Tensor]:
            m, v = blend(m, g, beta1), blend(v, g * g, beta2)
            return w - m * rate * where(is_trusted, gain / (sqrt(v) + group["eps"]), 1), m, v

        return rule


class RMSprop(_Formula):
    """b = momentum · b + g / (√v + eps); w -= lr · b.

    v is the running mean of g², or if `centered` the running variance of g.
    """

    _kept: ClassVar = dict.fromkeys(("mean_grad", "mean_square", "moment"), "zeros")
    _counter = None

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, lr=lr, momentum=momentum, alpha=alpha, eps=eps, centered=centered,
            weight_decay=weight_decay, maximize=maximize,
        )  # fmt: skip

    def _rule(self, group: Group, position: int, t: Tensor) -> Rule:
        def rule(g: Tensor, w: Tensor, m: Tensor, v: Tensor, b: Tensor) -> Sequence[Tensor]:
            spread = v = blend(v, g * g, group["alpha"])
            if group["centered"]:
                m = blend(m, g, group["alpha"])
                spread = v - m * m
            move = g / (sqrt(spread) + group["eps"])
            if group["momentum"]:
                move = b = b * group["momentum"] + move
            return w - move * group["lr"], m, v, b

        return rule


class Rprop(_Formula):
    """Moves by a step of each element's own, which grows while the sign of g holds."""

    _kept: ClassVar = {"prev": "zeros", "step_size": "zeros"}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr=lr, etas=etas, step_sizes=step_sizes, maximize=maximize)

    def _check_settings(self, check: Check, group: Group) -> None:
        super()._check_settings(check, group)
        if not group["etas"][0] < 1 < group["etas"][1]:
            raise check.refusal(ValueError, "etas", group["etas"], "one below 1 and one above")

    def _rule(self, group: Group, position: int, t: Tensor) -> Rule:
        shrink, grow = group["etas"]

        def rule(g: Tensor, w: Tensor, last: Tensor, size: Tensor) -> Sequence[Tensor]:
            turn = g.sign() * last.sign()
            size = where(size == 0, group["lr"], size)  # also in a group that joined late
            size = where(turn > 0, size * grow, where(turn < 0, size * shrink, size))
            size, g = size.clamp(*group["step_sizes"]), where(turn < 0, 0, g)
            return w - g.sign() * size, g, size

        return rule


class ASGD(_Formula):
    """Descent at a fading rate. `ax` holds the mean of the weights since the step `t0`."""

    _kept: ClassVar = {"ax": "zeros"}
    _kept_by_group: ClassVar = {"eta": 0.0}
    eta: Sequence[Tensor]

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0.0,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, lr=lr, lambd=lambd, alpha=alpha, t0=t0, weight_decay=weight_decay,
            maximize=maximize,
        )  # fmt: skip

    def _rule(self, group: Group, position: int, t: Tensor) -> Rule:
        lr, lambd, planned = group["lr"], group["lambd"], self.eta[position]
        rate = where(planned == 0, lr, planned)
        _core.assign(planned, lr / (1 + t * lambd * lr) ** group["alpha"])
        kept = 1 - 1 / _core.maximum(t - 1 - group["t0"], 1)

        def rule(g: Tensor, w: Tensor, mean: Tensor) -> Sequence[Tensor]:
            w = w * (1 - rate * lambd) - g * rate
            return w, blend(mean, w, kept)

        return rule
