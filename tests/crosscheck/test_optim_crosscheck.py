"""From equal weights and data, each optimizer follows MindSpore's for 50 steps."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.crosscheck

# On a CPU, MindSpore lacks Lamb and LARS, and ignores Momentum's use_nesterov, Adagrad's
# update_slots and AdaFactor's loss_scale. Its FTRL has the wrong sign of l1 for positive weights.
OPTIMIZERS = [
    "nn.SGD(weights)",
    "nn.SGD(weights, 0.05, momentum=0.9, dampening=0.3, weight_decay=0.01)",
    "nn.SGD(weights, 0.05, momentum=0.8, nesterov=True, loss_scale=4.0)",
    "nn.SGD(groups(lr=0.02, weight_decay=0.1), rates, momentum=0.5, weight_decay=0.01)",
    "nn.Momentum(weights, 0.05, 0.9)",
    "nn.Momentum(weights, ms.Tensor(rates), 0.9, weight_decay=0.01, loss_scale=8.0)",
    "nn.Momentum(groups(lr=0.02), 0.05, 0.9, weight_decay=0.01)",
    "nn.Momentum(weights, nn.CosineDecayLR(0.001, 0.1, 40), 0.9)",
    "nn.Momentum(weights, nn.InverseDecayLR(0.1, 0.5, 7), 0.9, weight_decay=nn.WarmUpLR(0.1, 20))",
    "nn.Adam(weights)",
    "nn.Adam(weights, 0.01, 0.8, 0.99, 1e-3, weight_decay=0.01, loss_scale=2.0)",
    "nn.Adam(weights, 0.01, use_nesterov=True)",
    "nn.Adam(weights, 0.01, beta2=0.9, use_amsgrad=True)",
    "nn.Adam(groups(lr=nn.WarmUpLR(0.02, 10), weight_decay=0.1), 0.005)",
    "nn.Adam(weights, nn.ExponentialDecayLR(0.01, 0.5, 10, is_stair=True))",
    "nn.AdamWeightDecay(weights)",
    "nn.AdamWeightDecay(weights, nn.PolynomialDecayLR(0.01, 0.001, 20, 2.0), weight_decay=0.1)",
    "nn.AdamWeightDecay(groups(lr=0.002, weight_decay=0.2), 0.004, 0.8, 0.95, 1e-4)",
    "nn.RMSProp(weights, 0.01)",
    "nn.RMSProp(groups(lr=0.02), 0.01, 0.8, 0.5, 1e-3, False, True, 2.0, 0.01)",
    "nn.Adagrad(weights, 0.2, rates, weight_decay=0.01, loss_scale=2.0)",
    "nn.ProximalAdagrad(weights, 0.2, 0.05, 0.01, 0.02, weight_decay=0.01)",
    "nn.FTRL(weights, 0.2, 0.5, l2=0.02, weight_decay=0.01)",
    "nn.FTRL(weights, learning_rate=0.5, lr_power=-0.3)",
    "nn.Adadelta(weights, 0.5, 0.8, 1e-4, 2.0, 0.01)",
    "nn.AdaMax(weights, nn.NaturalExpDecayLR(0.02, 0.05, 4, True), 0.8, 0.9, 1e-3, 0.01, 2.0)",
    "nn.ASGD(weights, 0.05, 0.01, 0.6, 10.0, 0.01)",
    "nn.ASGD(groups(lr=0.02), rates)",
    "nn.Rprop(weights, 0.01, (0.4, 1.1), (1e-3, 0.02), 0.01)",
    "nn.LazyAdam(weights, 0.01, weight_decay=0.01)",
    "nn.AdaFactor(weights)",
    "nn.AdaFactor(weights, warmup_init=True, beta1=0.5)",
    "nn.AdaFactor(weights, scale_parameter=False)",
    "nn.AdaFactor(weights, 0.01, relative_step=False, weight_decay=0.1, clip_threshold=0.5)",
    "nn.AdaFactor(weights, 0.01, relative_step=False, scale_parameter=False)",
]

PROGRAM = """
import json, sys
import numpy as np
import mindspore as ms
from mindspore import nn, ops

rates = [0.1 / (1 + step / 10) for step in range(50)]
results = []
for source in sys.argv[1:]:
    random = np.random.default_rng(0)
    draw = lambda *shape: ms.Tensor(random.normal(size=shape).astype(np.float32))
    shapes = {"first": (6, 8), "bias": (8,), "gamma": (8,), "second": (8, 3)}
    weights = [ms.Parameter(draw(*shape) * 0.5, name=name) for name, shape in shapes.items()]
    first, bias, gamma, second = weights

    def groups(**options):
        return [
            {"params": [first, second], **options},
            {"params": [bias, gamma]},
            {"order_params": weights},
        ]

    def loss(x, y):
        miss = ops.matmul(ops.tanh(ops.matmul(x, first) + bias) * gamma, second) - y
        return (miss * miss).mean()

    optimizer = eval(source)
    gradients = ms.grad(loss, None, optimizer.parameters)
    history = []
    for step in range(50):
        x = draw(16, 6)
        optimizer(gradients(x, x[:, :3] * x[:, 3:]))
        history.append([v for weight in weights for v in weight.asnumpy().ravel().tolist()])
    state = [
        [path, p.name, str(p.dtype), p.asnumpy().tolist()]
        for path, p in optimizer.parameters_and_names()
    ]
    results.append({"history": history, "state": state})
json.dump(results, open("results.json", "w"))
"""


def test_weights_and_state_follow_mindspore(in_mindspore, in_sorus, tmp_path):
    def results(run):
        run(PROGRAM, *OPTIMIZERS)
        return json.loads((tmp_path / "results.json").read_text())

    gaps = {}
    for source, ours, theirs in zip(
        OPTIMIZERS, results(in_sorus), results(in_mindspore), strict=True
    ):
        gaps[source] = np.abs(np.subtract(ours["history"], theirs["history"])).max()
        print(f"{gaps[source]:.1e}  {source}")
        assert [row[:3] for row in ours["state"]] == [row[:3] for row in theirs["state"]], source
        for (path, *_, value), (*_, expected) in zip(ours["state"], theirs["state"], strict=True):
            assert np.shape(value) == np.shape(expected), (source, path)
            np.testing.assert_allclose(value, expected, atol=1e-4, err_msg=f"{source}: {path}")
    assert max(gaps.values()) < 1e-4, gaps
