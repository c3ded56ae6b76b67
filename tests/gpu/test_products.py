"""Products: every layout against NumPy, which path each takes, and what a failure says."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ml_dtypes import bfloat16
from twins import on_gpu

import sorus as ms
from sorus import _core, ops

INEXACT = [np.float16, bfloat16, np.float32, np.float64, np.complex64, np.complex128]
INTEGERS = [np.int8, np.uint8, np.int16, np.int32, np.int64, np.uint64]
HEURISTIC = "cublasLtMatmulAlgoGetHeuristic"
NOT_SUPPORTED, EXECUTION_FAILED = 15, 13


def small_integers(shape, dtype=np.float32, seed=0):
    """Return values whose short sums of products are exact in every dtype."""
    real, imaginary = np.random.default_rng([seed, *shape]).integers(-2, 3, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_product(result, a, b, bias=0):
    wide = np.complex128 if a.dtype.kind == "c" else np.float64
    expected = a.astype(wide) @ b.astype(wide) + np.asarray(bias).astype(wide)
    assert result.asnumpy().dtype == a.dtype
    np.testing.assert_array_equal(result.asnumpy().astype(wide), expected)


def work_in(log):
    """Return what was queued: the library's word for each product, and each kernel's name."""
    calls = log.of("cuLaunchKernel|cublasLtMatmul|cuMemcpy.*|cuMemset.*")
    return [call.kernel or call.function for call in calls]


# Each makes, from `make(shape)`, a view that broadcasts to the shape (2, 3, m, n).
IN_PLACE = {
    "row-major": lambda make, m, n: make((2, 3, m, n)),
    "column-major": lambda make, m, n: make((2, 3, n, m)).swapaxes(2, 3),
    "sliced": lambda make, m, n: make((2, 3, m + 2, n + 3))[:, :, 1:-1, 1:-2],
    "sliced columns": lambda make, m, n: make((2, 3, n + 1, m + 1))[..., 1:, 1:].swapaxes(2, 3),
    "every other row": lambda make, m, n: make((2, 3, 2 * m, n))[:, :, ::2],
    "interleaved batch": lambda make, m, n: make((m, 2, 3, n)).transpose(1, 2, 0, 3),
    "one for all": lambda make, m, n: make((1, 1, m, n)),
}
COPIED = {
    "every other element": lambda make, m, n: make((2, 3, m, 2 * n))[..., ::2],
    "heads": lambda make, m, n: make((2, m, 3, n)).swapaxes(1, 2),
    "heads by columns": lambda make, m, n: make((2, n, 3, m)).transpose(0, 2, 3, 1),
    "partly broadcast": lambda make, m, n: make((2, 1, m, n)),
}
LAYOUTS = IN_PLACE | COPIED


def laid_out(layout, m, n, dtype=np.float32):
    array = LAYOUTS[layout](lambda shape: small_integers(shape, dtype), m, n)
    return array, LAYOUTS[layout](lambda shape: on_gpu(small_integers(shape, dtype)), m, n)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
@pytest.mark.parametrize(("m", "n", "k"), [(4, 8, 5), (1, 3, 4), (3, 1, 4), (3, 2, 1), (1, 1, 1)])
def test_every_layout(m, n, k, dtype):
    names = list(LAYOUTS)
    for turn, (ta, tb) in enumerate(itertools.product([False, True], repeat=2)):
        for first, second in zip(names, np.roll(names, 3 * turn), strict=True):
            a, x = laid_out(first, *((k, m) if ta else (m, k)), dtype)
            b, y = laid_out(second, *((n, k) if tb else (k, n)), dtype)
            a, b = a.swapaxes(2, 3) if ta else a, b.swapaxes(2, 3) if tb else b
            assert_product(_core.matmul(x, y, ta, tb), a, b)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_operand_is_copied_only_if_no_two_strides_describe_it(layout, gpu_log):
    (_, x), (_, y) = laid_out(layout, 4, 5), laid_out("row-major", 5, 6)
    gpu_log.clear()
    x @ y
    assert len(gpu_log.library_calls) == 1
    assert len(work_in(gpu_log)) == 1 + (layout in COPIED)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_the_gradient_of_a_sum_is_a_broadcast_operand(axis):
    a, b = small_integers((3, 4)), small_integers((4, 5))
    gradient = ms.grad(lambda x: (x @ on_gpu(b)).sum(axis))(on_gpu(a))
    assert_product(gradient, np.ones((3, 5), np.float32), b.T)


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize(("m", "n", "k"), [(5, 16, 7), (1, 3, 4), (3, 1, 4), (2, 3, 0), (0, 3, 2)])
@pytest.mark.parametrize("offset", [0, 1])
def test_dense(m, n, k, offset, dtype):
    a, b, bias = (small_integers(shape, dtype) for shape in [(m, k), (n, k), (offset + n,)])
    result = ops.dense(on_gpu(a), on_gpu(b), on_gpu(bias)[offset:])
    assert_product(result, a, b.T, bias[offset:])


def test_a_steady_layer_is_one_call(gpu_log):
    a, b = small_integers((9, 21)), small_integers((13, 21))
    biases = [small_integers((13,), seed=seed) for seed in (1, 2)]
    x, weight, first, second = map(on_gpu, [a, b, *biases])
    earlier = ops.dense(x, weight, first)
    ops.dense(x, weight, first)
    gpu_log.clear()
    later = ops.dense(x, weight, second)
    assert [call.function for call in gpu_log.of("cublas.*|cuMem.*|cuLaunch.*|.*Synchronize")] == [
        "cublasLtMatmulDescSetAttribute",
        "cublasLtMatmul",
    ]
    assert work_in(gpu_log) == ["bias product"]
    assert_product(earlier, a, b.T, biases[0])
    assert_product(later, a, b.T, biases[1])


@pytest.mark.parametrize(("dtype", "offset"), [(np.complex64, 0), (np.float32, 1)])
def test_a_bias_that_the_library_cannot_add_is_one_more_launch(dtype, offset, gpu_log):
    x, weight, bias = (on_gpu(small_integers(shape, dtype)) for shape in [(2, 3), (4, 3), (5,)])
    gpu_log.clear()
    ops.dense(x, weight, bias[offset:][:4])
    product, addition = work_in(gpu_log)
    assert product == "product"
    assert "add_bias" in addition


def test_a_plan_for_aligned_memory_is_not_used_for_other_memory():
    flat, b = small_integers((80,), np.float16), small_integers((8, 8), np.float16)
    x, y = on_gpu(flat), on_gpu(b)
    for start in (0, 8, 1, 2, 0):
        cut = slice(start, start + 64)
        assert_product(x[cut].reshape(8, 8) @ y, flat[cut].reshape(8, 8), b)
        assert_product(y @ x[cut].reshape(8, 8), b, flat[cut].reshape(8, 8))


def test_the_cache_of_plans_is_bounded_and_keeps_those_in_use(gpu_log):
    x, y = on_gpu(small_integers((2100, 1))), on_gpu(small_integers((1, 19)))
    gpu_log.clear()
    for rows in range(1, 2101):
        x[:rows] @ y[:, :1] if rows % 100 else x[:7] @ y
    assert len(gpu_log.of("cublasLtMatmulDescDestroy")) > 0
    gpu_log.clear()
    x[:7] @ y
    assert not gpu_log.of(HEURISTIC)
    x[:2] @ y[:, :1]
    assert len(gpu_log.of(HEURISTIC)) == 1


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_16_bit_sums_are_kept_in_float32(dtype):
    # Each half of a sum is too large for the result's type to hold its last unit.
    a = np.repeat([[4, -4]], 4096, axis=1).repeat(8, axis=0).astype(dtype)
    a[:, 0] = 5
    b = np.ones((8192, 8), dtype)
    assert_product(on_gpu(a) @ on_gpu(b), a, b)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_as_on_the_cpu(dtype):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    a, b, bias = (
        rng.integers(limits.min, limits.max, shape, dtype) for shape in [(70, 37), (67, 37), (67,)]
    )
    result = ops.dense(on_gpu(a), on_gpu(b), on_gpu(bias))
    np.testing.assert_array_equal(result.asnumpy(), a @ b.T + bias, strict=True)


def test_more_matrices_than_one_call_takes():
    a, b = small_integers((70000, 1, 2)), small_integers((70000, 2, 1))
    assert_product(on_gpu(a) @ on_gpu(b), a, b)


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize(("declining", "k"), [(HEURISTIC, 17), ("cublasLtMatmul", 18)])
def test_what_the_library_declines_goes_to_our_kernel(declining, k, dtype, gpu_log, monkeypatch):
    monkeypatch.setenv("STANDIN_FAIL", f"{declining}:{NOT_SUPPORTED}")
    a, b, bias = (small_integers(shape, dtype) for shape in [(66, k), (11, k), (11,)])
    operands = [on_gpu(array) for array in (a, b, bias)]
    assert_product(ops.dense(*operands), a, b.T, bias)
    gpu_log.clear()
    ops.dense(*operands)
    assert not gpu_log.of("cublas.*")
    assert len(gpu_log.launches) == 1


def test_threads_share_a_plan_but_not_a_bias():
    a, b = small_integers((6, 10)), small_integers((12, 10))

    def work(seed):
        bias = small_integers((12,), seed=seed)
        for _ in range(20):
            assert_product(ops.dense(on_gpu(a), on_gpu(b), on_gpu(bias)), a, b.T, bias)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_tf32_is_used_only_when_allowed(under_standin):
    done = under_standin(
        """
        import numpy as np, sorus as ms
        x, y = ms.Tensor(np.float32([[1 + 2**-20, 0]])), ms.Tensor(np.float32([[1], [1]]))
        print((x @ y).item() > 1)
        for allowed in True, False:
            ms.set_context(gpu_config={"matmul_allow_tf32": allowed})
            print((x @ y).item() > 1)
        """,
        env={"NVIDIA_TF32_OVERRIDE": None},
    )
    assert done.stdout.split() == ["True", "False", "True"], done.stderr


def test_a_card_without_bfloat16_computes_it_in_float32_beside_one_with(under_standin):
    done = under_standin(
        """
        import sorus as ms, standin
        from sorus import ops
        log = standin.Log()
        for card in "GPU:0", "GPU:1":
            ms.set_device("GPU", int(card[-1]))
            x = ops.ones((3, 1, 4, 4), ms.bfloat16)
            for y in ops.dense(x, x[0, 0], x[0, 0, 0]), ops.conv2d(x, x, x[:, 0, 0, 0]):
                print(y.dtype, y.float().asnumpy().mean())
        print(len(log.library_calls))
        """,
        cards=2,
        capability="7.5,9.0",
    )
    assert done.stdout.split() == ["BFloat16", "5.0", "BFloat16", "17.0"] * 2 + ["4"], done.stderr


BEGINNERS_NETWORK = """\
import numpy as np
import mindspore as ms
from mindspore import nn

class Network(nn.Cell):
    def __init__(self):
        super().__init__()
        self.first = nn.Dense(784, 512)
        self.second = nn.Dense(512, 512)
        self.third = nn.Dense(512, 10)
        self.relu = nn.ReLU()

    def construct(self, x):
        x = self.relu(self.first(x))
        x = self.relu(self.second(x))
        return self.third(x)

ms.set_context(device_target="GPU")
ms.set_seed(0)
model, loss = Network(), nn.CrossEntropyLoss()
optimizer = nn.SGD(model.trainable_params(), 0.1)
step = ms.value_and_grad(lambda x, y: loss(model(x), y), None, optimizer.parameters)
images = ms.Tensor(np.random.default_rng(0).standard_normal((8, 784), np.float32))
labels = ms.Tensor(np.arange(8, dtype=np.int32))
for _ in range(3):
    try:
        value, gradients = step(images, labels)
    except RuntimeError as failure:
        print(failure)
        continue
    optimizer(gradients)
    print("loss", value)
"""


def losses_in(done):
    assert done.returncode == 0, done.stderr
    return [float(loss) for loss in re.findall(r"^loss (.*)", done.stdout, re.MULTILINE)]


def test_a_beginners_network_learns(under_standin):
    first, second, third = losses_in(under_standin(BEGINNERS_NETWORK))
    assert 2.5 > first > second > third


@pytest.mark.parametrize("held", [0, (1 << 30) - (60 << 20)])
def test_a_failure_is_explained_and_the_next_step_works(held, under_standin):
    done = under_standin(
        BEGINNERS_NETWORK,
        fail=f"cublasLtMatmul:{EXECUTION_FAILED}:2",
        memory=1 << 30,
        memory_held=held,
    )
    first, second = losses_in(done)
    assert first > second
    for fact in [
        "cuBLASLt failed to multiply matrices: CUBLAS_STATUS_EXECUTION_FAILED",
        "'second' (Dense)",
        "program.py:9",
        "program.py:15",
        "(8, 512)",
        "(512, 512)",
        "Stand-in GPU",
        "580.65.06",
        "cuBLASLt 13.1.0",
        "free of 1",
    ]:
        assert fact in done.stdout
    assert ("other processes" in done.stdout.lower()) == (held > 0)
