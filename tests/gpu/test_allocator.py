"""Device memory: reuse, staging, and running out."""

import re
import threading

import numpy as np
import pytest

import sorus as ms
from sorus import ops

CACHING = {"SORUS_GPU_CACHING": None}


def test_blocks_never_overlap():
    rng = np.random.default_rng(0)
    live = {}
    for number in range(400):
        if live and rng.random() < 0.48:
            value = rng.choice(list(live))
            assert (live.pop(value).asnumpy() == value).all()
        else:
            live[number] = ops.full((int(2 ** rng.uniform(0, 19)),), number, dtype=ms.int32)
    assert all((tensor.asnumpy() == value).all() for value, tensor in live.items())


def test_uploads_keep_their_data_while_the_host_runs_ahead():
    total = ops.zeros(5000)
    for value in range(50):
        total = total + ms.Tensor(np.full(5000, value, np.float32))
    assert (total.asnumpy() == sum(range(50))).all()


def test_an_upload_in_several_pieces():
    array = np.random.default_rng(0).integers(0, 255, 40_000_003, np.uint8)
    np.testing.assert_array_equal(ms.Tensor(array).move_to("GPU").asnumpy(), array)


def test_threads_share_the_card():
    results = {}

    def work(number):
        x = ms.Tensor(np.full(300, number, np.float32))
        results[number] = [(x * step + 1).asnumpy()[-1] for step in range(40)]

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {n: [n * step + 1 for step in range(40)] for n in range(4)}


def test_a_steady_step_asks_the_driver_for_nothing(under_standin):
    result = under_standin(
        """
        import numpy as np, standin
        import mindspore as ms
        from mindspore import nn, ops

        net = nn.SequentialCell(nn.Dense(20, 30), nn.ReLU(), nn.Dense(30, 5))
        optimizer = nn.Adam(net.trainable_params())
        forward = ms.value_and_grad(
            lambda x, y: ops.cross_entropy(net(x), y), None, optimizer.parameters
        )

        def step():
            loss, gradients = forward(ms.Tensor(np.ones((8, 20), "f")), ms.Tensor(np.arange(8) % 5))
            optimizer(gradients)
            return loss

        for _ in range(2):
            step().item()
        log = standin.Log()
        step()
        print(log.allocations, log.pinned_allocations, log.synchronizations, log.downloads)
        print(len(log.launches) + len(log.library_calls))
        """,
        env=CACHING,
    )
    idle, launches = result.stdout.splitlines()
    assert idle == "[] [] [] []"
    assert int(launches) <= 25


def test_freed_neighbours_merge_and_the_cache_gives_way(under_standin):
    result = under_standin(
        """
        import mindspore as ms, standin

        def mebibytes(count):
            return ms.ops.ones((count, 2**17), ms.float64)

        mebibytes(40)
        log = standin.Log()
        pieces = [mebibytes(4) for _ in range(10)]
        del pieces
        mebibytes(40)
        print(len(log.allocations))
        print(mebibytes(50)[-1, -1])
        """,
        memory=64 << 20,
        env=CACHING,
    )
    assert result.stdout == "0\n1.0\n", result.stderr


ATTENTION = """
    import sys
    import mindspore as ms
    if len(sys.argv) > 1:
        ms.set_context(max_device_memory=sys.argv[1])
    queries = ms.ops.ones((48, 4096, 2))
    try:
        scores = ms.ops.bmm(queries, queries.swapaxes(1, 2))
    finally:
        print(queries[0, 0])
"""


@pytest.mark.parametrize(
    ("settings", "limit", "facts"),
    [
        ({"memory": 1 << 30}, [], r"free of 1 GiB.*Fix: use a smaller batch"),
        (
            {"memory": 8 << 30, "memory_held": 7 << 30},
            [],
            r"free of 8 GiB.*Other processes hold.* 7\.\d+ GiB.*Fix: stop the other processes",
        ),
        ({}, ["1GB"], r"limit is set to 1 GiB.*Fix: raise max_device_memory"),
    ],
)
def test_running_out_of_memory(under_standin, settings, limit, facts):
    result = under_standin(ATTENTION, *limit, env=CACHING, **settings)
    assert (result.returncode, result.stdout) == (1, "[1. 1.]\n")
    common = r"MemoryError.*\(48, 4096, 4096\).*3 GiB.*matmul.*tensors hold 1.5 MiB.*program.py:8"
    assert re.search(common, result.stderr, re.DOTALL), result.stderr
    assert re.search(facts, result.stderr, re.DOTALL), result.stderr
    assert ("Other processes" in result.stderr) == ("memory_held" in settings)
