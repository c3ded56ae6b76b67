"""The optimizers' kernels."""

import numpy as np
import pytest
from twins import kernels_in, misaligned, twins

import sorus as ms
from sorus import _core, mint, nn, ops

SHAPES = [(2048,), (), (3, 5), (0, 2), (2, 2049), (1,), (9000,)]
TOLERANCES = {ms.float16: 2e-3, ms.bfloat16: 2e-2, ms.float32: 2e-6, ms.float64: 1e-13}
OPTIMIZERS = {
    "plain": lambda p: nn.SGD(p, 0.1, weight_decay=0.1),
    "dampened": lambda p: nn.SGD(p, 0.1, 0.9, dampening=0.3, loss_scale=4.0),
    "nesterov": lambda p: nn.Momentum(p, 0.1, 0.9, weight_decay=0.1, use_nesterov=True),
    "adam": lambda p: nn.Adam(p, 0.1, weight_decay=0.1, use_nesterov=True),
    "amsgrad": lambda p: nn.Adam(p, 0.1, beta2=0.5, use_amsgrad=True, loss_scale=2.0),
    "decoupled": lambda p: nn.AdamWeightDecay(
        [{"params": p[:1], "lr": 0.3}, {"params": p[1:], "weight_decay": 0.2}], 0.01
    ),
}
every_optimizer = pytest.mark.parametrize("make", OPTIMIZERS.values(), ids=OPTIMIZERS)


def parameters(rng, shapes=SHAPES, dtypes=(ms.float32,)):
    return [
        ms.Parameter(ms.Tensor(rng.normal(size=shape), dtypes[i % len(dtypes)]), f"p{i}")
        for i, shape in enumerate(shapes)
    ]


def gradients(rng, weights, make=ms.Tensor):
    return [make(rng.uniform(0.5, 2, weight.shape), weight.dtype) for weight in weights]


def kept_by(optimizer):
    return [x for x in optimizer.get_parameters() if x.ndim > 0 and x.name != "global_step"]


def check_three_steps(make, shapes=SHAPES, dtypes=(ms.float32,), gradient=ms.Tensor):
    def program():
        rng = np.random.default_rng(0)
        weights = parameters(rng, shapes, dtypes)
        optimizer = make(weights)
        for _ in range(3):
            optimizer(gradients(rng, weights, gradient))
        return [x for x in weights + kept_by(optimizer) if x.size]

    tolerance = max(TOLERANCES[dtype] for dtype in dtypes)
    for actual, expected in twins(program):
        np.testing.assert_allclose(actual, expected, tolerance, tolerance)


@every_optimizer
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_steps_match_the_cpu(make, dtype):
    check_three_steps(make, dtypes=[dtype])


def test_a_corrected_epsilon_matches_the_cpu():
    check_three_steps(lambda p: mint.optim.AdamW(p, 0.1, (0.8, 0.9), 0.5))


@every_optimizer
def test_mixed_dtypes_and_odd_gradients(make):
    check_three_steps(make, dtypes=[ms.float32, ms.float16, ms.float64])
    check_three_steps(make, SHAPES[4:], gradient=misaligned)
    check_three_steps(make, dtypes=[ms.float16], gradient=lambda x, _: ms.Tensor(x, ms.float32))


@every_optimizer
def test_more_parameters_than_a_launch_holds(make):
    check_three_steps(make, [(2100 if i % 29 == 0 else i % 7 + 2,) for i in range(130)])


def test_strided_state_and_factors_on_the_device():
    def program():
        w, v, marks, g = (ops.arange(12.0).reshape(3, 4).T * 1 + n for n in (0, 1, 1, 2))
        rate, momentum = ops.arange(0.25, 0.75, 0.25)
        for _ in range(2):
            _core.sgd_step([w], [g], [rate], [0.0], 1.0, [v], [marks], momentum, 0.5, False)
        return w, v, marks

    for actual, expected in twins(program):
        np.testing.assert_array_equal(actual, expected)


def test_the_first_mark_speaks_for_its_parameter():
    def program():
        w, v, g = (ops.ones((2, 5000)) * n for n in (1, 2, 3))
        marks = ops.ones((2, 5000))
        marks[0, 0] = marks[1, 2048] = 0
        rates = [ms.Tensor(0.5)] * 2
        _core.sgd_step(
            *map(list, (w, g)), rates, [0, 0], 1, list(v), list(marks), rates[0], 0, False
        )
        return w, v, marks

    for actual, expected in twins(program):
        np.testing.assert_array_equal(actual, expected)


@every_optimizer
def test_nothing_changes_between_a_fault_and_its_error(make):
    rng = np.random.default_rng(0)
    weights = parameters(rng, [(5, 3), (3000,), (4,)], [ms.float32, ms.float64, ms.float16])
    optimizer = make(weights)
    given = [ms.Tensor(rng.normal(size=weight.shape), ms.float32) for weight in weights]
    before = [np.array(x) for x in weights + kept_by(optimizer)]

    def faulty_step():
        ops.gather(ops.ones(5), ms.Tensor([0, 9]), 0)
        optimizer(given)
        _core.gpu.synchronize()

    with pytest.raises(IndexError, match="9"):
        faulty_step()
    for tensor, array in zip(weights + kept_by(optimizer), before, strict=True):
        np.testing.assert_array_equal(np.array(tensor), array)
    optimizer(given)
    assert not np.array_equal(np.array(weights[0]), before[0])


@every_optimizer
@pytest.mark.parametrize(("count", "launches"), [(58, 1), (200, 4)])
def test_a_step_is_one_launch_and_no_wait(gpu_log, make, count, launches):
    rng = np.random.default_rng(0)
    weights = parameters(rng, [(5,)] * count)
    optimizer = make(weights)
    given = gradients(rng, weights)
    optimizer(given)
    gpu_log.clear()
    optimizer(given)
    assert kernels_in(gpu_log) in (
        ["sgd_update_float"] * launches,
        ["adam_update_float"] * launches,
    )
    assert not gpu_log.copies + gpu_log.synchronizations + gpu_log.allocations


@pytest.mark.real_gpu
def test_more_elements_than_32_bits_count():
    w = ops.ones(2**31 + 5, ms.float16)
    _core.sgd_step([w], [w], [ms.Tensor(0.25)], [0], 1, [], [], None, 0, False)
    assert w.min().item() == w.max().item() == 0.75
