"""Generated kernels, and steps that replay as one CUDA graph. See Note [Recorded launches]."""

import numpy as np
import pytest
from twins import kernels_in, misaligned, on_gpu

import sorus as ms
from sorus import nn, ops, runtime
from sorus.compiler import explain

SETTLED = 8  # calls after which a graph has been recorded for good
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def settled(function, *args):
    compiled = ms.jit(function)
    for _ in range(SETTLED):
        compiled(*args)
    return compiled


def obstacles(compiled):
    return [reason for reason in explain(compiled).reasons if "one by one" in reason]


def chain(a, b):
    gate = ops.sigmoid(a * 2 + b)
    return ops.where(gate > 0.5, gate, b).half() * 3, gate


@pytest.mark.parametrize(
    "operands",
    [
        lambda: (on_gpu(normal(40, 8)), on_gpu(normal(8))),
        lambda: (on_gpu(normal(5, 3, 7)).swapaxes(0, 1), on_gpu(normal(5, 1))),
        lambda: (misaligned(normal(40, 8)), ms.Tensor(0.25)),
    ],
    ids=["packs", "strided", "misaligned"],
)
def test_a_generated_kernel_equals_its_steps(operands):
    a, b = operands()
    compiled = settled(chain, a, b)
    assert explain(compiled).graphs[0].count("fused[") == 1
    for got, wanted in zip(compiled(a, b), chain(a, b), strict=True):
        assert (got.dtype, got.strides) == (wanted.dtype, wanted.strides)
        np.testing.assert_allclose(got.asnumpy(), wanted.asnumpy(), rtol=1e-3)


def test_a_chain_is_one_launch(gpu_log, monkeypatch):
    monkeypatch.setenv("SORUS_GPU_GRAPHS", "0")
    a, b = on_gpu(normal(40, 8)), on_gpu(normal(8))
    compiled = settled(chain, a, b)
    gpu_log.clear()
    compiled(a, b)
    assert [name[:9] for name in kernels_in(gpu_log)] == ["fused_map"]


class Training:
    """Dropout, a schedule, Adam's powers and the labels' check all need the host in each step."""

    def __init__(self, wrap):
        ms.set_seed(0)
        self.net = nn.SequentialCell(
            *(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten()),
            *(nn.Dropout(p=0.3), nn.Dense(32, 3)),
        ).set_train()
        optimizer = nn.Adam(self.net.trainable_params(), nn.ExponentialDecayLR(0.05, 0.5, 4))
        differentiate = ms.value_and_grad(
            lambda x, y: ops.cross_entropy(self.net(x), y), None, optimizer.parameters
        )

        def step(x, y):
            loss, gradients = differentiate(x, y)
            optimizer(gradients)
            return loss

        self.step, self.rng = wrap(step), np.random.default_rng(1)

    def run(self, steps):
        batches = [
            (self.rng.standard_normal((4, 1, 4, 4), np.float32), self.rng.integers(3, size=4))
            for _ in range(steps)
        ]
        return [self.step(ms.Tensor(x), ms.Tensor(y, ms.int32)) for x, y in batches]


def test_training_equals_eager_across_a_reload():
    def observed(wrap):
        training = Training(wrap)
        losses = training.run(SETTLED + 2)
        for parameter in training.net.trainable_params():
            parameter.set_data(parameter * 0.5)
        losses += training.run(5)
        return [x.asnumpy() for x in (*losses, *training.net.get_parameters())], training.step

    (expected, _), (actual, step) = observed(lambda step: step), observed(ms.jit)
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-6)
    assert explain(step).replayed >= SETTLED
    assert not obstacles(step)


def test_a_step_is_one_launch_and_no_wait(gpu_log):
    training = Training(ms.jit)
    training.run(SETTLED + 4)
    gpu_log.clear()
    kept = training.run(3)
    assert len(gpu_log.of("cuGraphLaunch")) == len(kept)
    assert not gpu_log.launches + gpu_log.library_calls + gpu_log.synchronizations


def test_a_bad_label_is_raised_from_a_recording():
    training = Training(ms.jit)
    training.run(SETTLED + 4)
    with pytest.raises(ValueError, match="Label 7 at position 2"):
        training.step(ms.Tensor(normal(4, 1, 4, 4)), ms.Tensor([0, 1, 7, 2], ms.int32)).item()
    assert np.isfinite(training.run(1)[0].item())


def test_results_and_saved_values_outlive_the_next_launch():
    total = ms.Parameter(ops.zeros(3))

    def add(x):
        ops.assign(total, total + x)
        return total * 2

    compiled = settled(add, ops.ones(3))
    doubles = [compiled(ops.ones(3)) for _ in range(3)]
    assert [x.tolist() for x in doubles] == [[2 * (SETTLED + i)] * 3 for i in (1, 2, 3)]


def test_slices_and_numpy_memory_are_copied_in():
    data = normal(2 * SETTLED, 2000)
    on_card = on_gpu(data)
    compiled = ms.jit(lambda a, b: ops.maximum(a[1:], b[1:]) - 1)
    for i, row in enumerate(data):
        result = compiled(on_card[-1 - i], ms.Tensor.from_numpy(row))
        np.testing.assert_array_equal(result.asnumpy(), np.maximum(data[-1 - i], row)[1:] - 1)
    assert not obstacles(compiled)


def test_a_recording_waits_for_a_write_on_another_stream():
    x = ops.zeros(1000)
    compiled = settled(lambda x: x + 1, x)
    with runtime.StreamCtx(runtime.Stream()):
        x[...] = 5
    assert compiled(x).tolist() == [6] * 1000


def test_a_branch_on_the_host_undoes_what_came_before_it():
    calls = ms.Parameter(0, requires_grad=False)

    def f(x):
        ops.assign_add(calls, 1)
        return -x if calls % 12 == 0 else x + calls

    compiled, x = ms.jit(f), ops.ones(2)
    assert [compiled(x)[0].item() for _ in range(13)] == [*range(2, 13), -1, 14]
    assert not obstacles(compiled)


def test_a_branch_on_the_gpu_is_explained():
    compiled = settled(lambda x: -x if x.sum() > 0 else x, ops.ones(2))
    assert compiled(ops.ones(2)).tolist() == [-1, -1]
    assert "branches on a value that the GPU computes" in obstacles(compiled)[0]


@pytest.mark.standin
@pytest.mark.parametrize("failure", ["cuStreamBeginCapture_v2:1", "cuGraphInstantiateWithFlags:2"])
def test_a_driver_that_cannot_record_costs_only_speed(failure, monkeypatch):
    monkeypatch.setenv("STANDIN_FAIL", failure)
    compiled = settled(lambda x: -x, ops.ones(2))
    assert compiled(ops.ones(2)).tolist() == [-1, -1]
    assert obstacles(compiled)


def test_recordings_leave_most_memory_alone(under_standin):
    program = """
        import sorus as ms
        from sorus.compiler import explain
        ms.set_device("GPU")
        f, x = ms.jit(lambda x: (-x.tile((1000,)))[:2].sum()), ms.ops.ones(300)
        print([f(x).item() for _ in range(5)], explain(f))
    """
    output = under_standin(program, memory=128 << 20).stdout
    assert str([-2.0] * 5) in output
    assert "an eighth of the GPU's memory" in output
