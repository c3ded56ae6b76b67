"""Where tensors lie, and where work runs: see Note [Placement]."""

import numpy as np
import pytest

import sorus as ms
from sorus import nn, ops


def test_host_data_moves_once_with_its_views(gpu_log):
    x = ms.Tensor(np.arange(6, dtype=np.float32))
    view = x[2:]
    assert (x.device, view.device) == ("CPU", "CPU")
    results = [x * 2, x + 1, view * 3]
    assert {t.device for t in (x, view, *results)} == {"GPU:0"}
    assert len(gpu_log.uploads) == 1
    assert not gpu_log.downloads
    view[0] = 9
    assert x.tolist() == [0, 1, 9, 3, 4, 5]


def test_single_numbers_stay_on_the_host(gpu_log):
    step = ms.Parameter(ms.Tensor([0]))
    ops.assign(step, step + 1)
    rate = 0.5 ** step.astype(ms.float32)
    assert rate.item() == 0.5
    assert not gpu_log.calls
    assert (ops.ones(3) * rate).tolist() == [0.5] * 3
    assert rate.device == "CPU"
    assert not gpu_log.uploads


def test_a_single_number_follows_a_value_written_to_it():
    total = ms.Parameter(ms.Tensor(1.0))
    ops.assign(total, total + ops.ones(3).sum())
    assert (total.device, total.item()) == ("GPU:0", 4)


@pytest.mark.parametrize("shared_by", ["from_numpy", "asnumpy"])
def test_memory_that_numpy_shares_stays_shared(shared_by):
    array = np.arange(8, dtype=np.float32)
    x = ms.Tensor.from_numpy(array) if shared_by == "from_numpy" else ms.Tensor(array)
    array = x.asnumpy()
    assert (x[::-2] * 2).device == "GPU:0"
    array[7] = 70
    assert (x[::-2] * 2).tolist() == [140, 10, 6, 2]
    x[1::3] = ops.ones(3) * -1
    assert array.tolist() == [0, -1, 2, 3, -1, 5, 6, -1]


def test_a_slice_does_not_drag_a_large_array_along(gpu_log):
    data = ms.Tensor(np.ones((20_000, 1000), np.float32))
    assert (data[100:102] * 2).asnumpy().sum() == 4000
    assert data.device == "CPU"
    assert [call.size for call in gpu_log.uploads] == [8000]


def test_a_network_made_before_the_choice_trains_on_the_gpu():
    weights = {}
    for device in ("CPU", "GPU"):
        ms.set_device("CPU")
        ms.set_seed(0)
        net = nn.Dense(4, 3)
        optimizer = nn.Adam(net.trainable_params(), 0.1)
        x = ops.rand(5, 4)
        ms.set_device(device)
        for _ in range(3):
            optimizer(
                ms.grad(lambda net=net, x=x: (net(x) ** 2).sum(), None, optimizer.parameters)()
            )
        weights[net.weight.device] = net.weight.asnumpy()
    np.testing.assert_allclose(weights["GPU:0"], weights["CPU"], atol=1e-5)


def test_a_saved_value_survives_a_write_on_the_gpu():
    def function(x):
        a = ops.exp(x)
        b = a * a
        a[0] = 0
        return (a + b).sum()

    x = np.array([0.5, 1, 2], np.float32)
    expected = 2 * np.exp(2 * x) + np.exp(x) * [0, 1, 1]
    np.testing.assert_allclose(ms.grad(function)(ms.Tensor(x)).asnumpy(), expected, rtol=1e-6)


def test_two_cards(under_standin):
    result = under_standin(
        """
        import mindspore as ms
        ms.set_device("GPU", 0)
        first = ms.ops.arange(4) + 1
        ms.set_device("GPU", 1)
        second = ms.ops.arange(4) * 10
        total = first.move_to("GPU") + second
        print(total.device, (first * 2).device, total)
        first + second
        """,
        cards=2,
    )
    assert result.stdout == "GPU:1 GPU:0 [ 1 12 23 34]\n"
    assert "one input is on GPU:0 and another on GPU:1" in result.stderr
    assert "program.py:9" in result.stderr


MAKERS = [
    ms.Tensor,
    lambda array: ms.Tensor.from_numpy(array.copy()),
    lambda array: ms.Tensor(array).move_to("CPU"),
    lambda array: ms.Tensor(array).move_to(ms.get_context("device_target")),
]


def written(a, b):
    result = a * 1
    result[..., :1] = b.reshape(-1)[-1]
    return result


STEPS = [
    lambda a, b: a * b,
    lambda a, b: ops.where(a > 0, a, b),
    lambda a, b: a.T - b.mean(),
    lambda a, b: a[::-1] + b[:1, :1],
    lambda a, b: ops.stack([a[0, 0], b[0, 0], a.sum()]).reshape(1, 3),
    lambda a, b: ops.cat([a[:1, :1], b[:1, :1], b[-1:, -1:]]),
    lambda a, b: a[:, :1] @ b[:1],
    lambda a, b: a[ms.Tensor([0])] + b[b > -9].sum(),
    written,
]


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_do_not_care_where_their_tensors_start(seed):
    def results_on(device):
        ms.set_device(device)
        rng = np.random.default_rng(seed)
        shapes = [(1, 1), (1, 1), (3, 1), (1, 3), (3, 3)]
        inputs = [rng.choice(MAKERS)(rng.uniform(-1, 1, shape).astype("f")) for shape in shapes]

        def program(*tensors):
            pool = list(tensors)
            for _ in range(12):
                a, b = (pool[i] for i in rng.integers(len(pool), size=2))
                pool.append(ops.tanh(rng.choice(STEPS)(a, b)))
            return sum(x.sum() for x in pool)

        results = []
        for _ in range(2):
            value, gradients = ms.value_and_grad(program, tuple(range(len(inputs))))(*inputs)
            for x, gradient in zip(inputs, gradients, strict=True):
                x[-1] = x[-1] - gradient[-1] / 10
            results += [np.array(x) for x in (value, *gradients, *inputs)]
        return results

    for actual, expected in zip(results_on("GPU"), results_on("CPU"), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)
