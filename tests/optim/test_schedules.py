import numpy as np
import pytest

import sorus
from sorus import Tensor, nn

STEPS = np.array([0, 2, 4, 5, 9])
DONE = np.minimum(STEPS / 4, 1)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: nn.ExponentialDecayLR(0.1, 0.9, 4), 0.1 * 0.9 ** (STEPS / 4)),
        (lambda: nn.ExponentialDecayLR(0.1, 0.9, 4, True), 0.1 * 0.9 ** (STEPS // 4)),
        (lambda: nn.InverseDecayLR(0.1, 0.9, 4), 0.1 / (1 + 0.9 * STEPS / 4)),
        (lambda: nn.CosineDecayLR(0.01, 0.1, 4), 0.01 + 0.045 * (1 + np.cos(np.pi * DONE))),
        (lambda: nn.PolynomialDecayLR(0.1, 0.01, 4, 0.5), 0.01 + 0.09 * np.sqrt(1 - DONE)),
        (
            lambda: nn.PolynomialDecayLR(0.1, 0.01, 4, 0.5, True),
            0.01 + 0.09 * np.sqrt(1 - STEPS / [4, 4, 4, 8, 12]),
        ),
        (lambda: nn.WarmUpLR(0.1, 4), 0.1 * DONE),
    ],
)
def test_schedules_match_their_formulas(make, expected):
    rates = make()(Tensor(STEPS, sorus.int32))
    assert rates.dtype is sorus.float32
    np.testing.assert_allclose(rates.asnumpy(), expected, rtol=1e-5)


def test_a_schedule_needs_steps():
    with pytest.raises(ValueError, match=r"warmup_steps .* is 0"):
        nn.WarmUpLR(0.1, 0)
