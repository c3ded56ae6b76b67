"""The wrapping cells, loss scales and mixed precision."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sorus as ms
from sorus import amp, nn, ops

X = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
SLOPE = 2 * (X.sum(axis=1) - 1) @ X / 4  # of the mean squared error, for weights of 1
INPUTS = ms.Tensor(X), ms.Tensor(np.ones((4, 1), np.float32))


def parts():
    net = nn.Dense(3, 1, "ones", has_bias=False)
    return nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params(), 0.1)


class OwnStep(nn.TrainOneStepCell):
    def construct(self, *inputs):
        loss = self.network(*inputs)
        seed = ops.ones_like(loss) * self.sens
        self.optimizer(self.grad_reducer(self.grad(self.network, self.weights)(*inputs, seed)))
        return loss


@pytest.mark.parametrize("mode", ["stand_alone", "data_parallel"])
@pytest.mark.parametrize(
    ("make", "factor"),
    [
        (nn.TrainOneStepCell, 1),
        (lambda *both: nn.TrainOneStepCell(*both, sens=3.0), 3),
        (lambda *both: OwnStep(*both, sens=3.0), 3),
        (lambda *both: nn.TrainOneStepWithLossScaleCell(*both, ms.Tensor([64.0])), 1),
        (lambda net, opt: nn.TrainOneStepCell(nn.GradAccumulationCell(net, 2), opt), 2),
    ],
)
def test_one_step(make, factor, mode):
    ms.set_auto_parallel_context(parallel_mode=mode, gradients_mean=True)
    step = make(*parts())
    step(*INPUTS)
    assert step.weights[0].name == "weight"
    assert_allclose(step.weights[0].asnumpy()[0], 1 - 0.1 * factor * SLOPE, rtol=1e-5)


def test_cells_that_return_gradients():
    net, optimizer = parts()
    loss, [first] = nn.ForwardValueAndGrad(net, optimizer.parameters, get_by_list=True)(*INPUTS)
    [second] = nn.WithGradCell(net.backbone_network, nn.MSELoss())(*INPUTS)
    same_loss, third = nn.TrainOneStepCell(net, optimizer, return_grad=True)(*INPUTS)
    assert loss == same_loss
    assert_allclose([g.asnumpy()[0] for g in (first, second, third["weight"])], [SLOPE] * 3, 1e-5)


def test_dynamic_scales_agree_and_skip_overflows():
    manager, scaler = amp.DynamicLossScaleManager(4, 2, 2), amp.DynamicLossScaler(4, 2, 2)
    step = nn.TrainOneStepWithLossScaleCell(*parts(), manager.get_update_cell())
    overflows, scales = [0, 0, 0, 1, 0, 1, 1, 1, 0, 0], [4, 8, 8, 4, 4, 2, 1, 1, 1, 2]
    for is_bad, scale in zip(overflows, scales, strict=True):
        before = step.weights[0].value()
        _, overflow, used = step(INPUTS[0] * (np.inf if is_bad else 1), INPUTS[1])
        assert used == manager.get_loss_scale()
        assert bool(overflow) == bool((before == step.weights[0]).all()) == is_bad
        manager.update_loss_scale(bool(overflow))
        scaler.adjust(~overflow)
        assert float(step.scale_sense) == manager.loss_scale == float(scaler.scale_value) == scale


def test_a_scale_beyond_float16():
    scaler, small = amp.StaticLossScaler(2**17), ms.Tensor([2**-10], ms.float16)
    [scaled] = scaler.scale((small,))
    assert (scaled.dtype, scaled.item(), scaler.unscale(scaled).item()) == (ms.float16, 128, 2**-10)


@pytest.mark.parametrize("values", [[], [1.0], [1.0, np.inf], [np.nan], [-np.inf]])
def test_finding_overflow(values):
    x, is_finite = ms.Tensor(np.array(values, np.float16)), np.isfinite(values).all()
    assert bool(amp.all_finite((INPUTS[0], x))) == is_finite
    assert ops.FloatStatus()(x).asnumpy().tolist() == [float(not is_finite)]


class Mixed(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense, self.norm, self.product = nn.Dense(3, 3), nn.BatchNorm1d(3), ops.MatMul()

    def construct(self, x):
        hidden = self.dense(x)
        normal = self.norm(hidden)
        self.seen = hidden.dtype, normal.dtype
        return self.product(normal, hidden.T)


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16])
@pytest.mark.parametrize("level", ["O0", "O1", "O2", "O3"])
def test_levels(level, dtype):
    ms.set_seed(0)
    net = Mixed()
    exact, paths = net(INPUTS[0]).asnumpy(), list(net.state_dict())
    net = copy.deepcopy(amp.auto_mixed_precision(net, level, dtype))
    result = net(INPUTS[0])
    assert (result.dtype, list(net.state_dict())) == (ms.float32, paths)
    assert net.seen == (dtype if level > "O1" else ms.float32,) * 2
    assert net.norm.get_flags().get("fp32", False) == (level == "O2")
    assert bool((result.astype(dtype).astype(ms.float32) == result).all()) == (level != "O0")
    assert_allclose(result.asnumpy(), exact, atol=0.05)
