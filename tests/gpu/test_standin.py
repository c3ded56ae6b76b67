"""The stand-in catches planted faults, and passes each fault's sound twin."""

import textwrap
from pathlib import Path

import pytest

START = """
import os, sys, threading
from raw_cuda import *

use_card()
numbers = np.arange(64, dtype=np.float32)
x = upload(numbers)
call("cuCtxSynchronize")
"""
WRONG_DATA = "AssertionError: wrong data"


@pytest.fixture
def twins(under_standin):
    def check(program, report, **settings):
        """Run a program as it is sound, and then with `faulty` set."""
        body = START + textwrap.dedent(program) + "\nprint('passed', flush=True)\n"
        result = under_standin(f"faulty = False\n{body}faulty = True\n{body}", **settings)
        assert result.stdout == "passed\n", result.stderr
        assert result.returncode != 0
        assert report in result.stderr

    return check


@pytest.fixture
def passes(under_standin):
    def check(program, **settings):
        result = under_standin(START + textwrap.dedent(program), **settings)
        assert (result.returncode, result.stderr) == (0, "")

    return check


HOST_FAULTS = {
    "host reads device memory": (
        """
        seen = view(x, 64) if faulty else download(x, 64)
        assert seen[5] == 5
        """,
        "in host code: device memory at",
    ),
    "no synchronisation": (
        """
        seen = pinned(64)
        call("cuMemcpyDtoHAsync_v2", seen, x, 256, 0)
        if not faulty:
            call("cuStreamSynchronize", 0)
        assert (seen == numbers).all(), "wrong data"
        """,
        WRONG_DATA,
    ),
    "no wait between streams": (
        """
        producer, consumer, event = new_stream(), new_stream(), make("cuEventCreate", 2)
        y = upload(numbers, producer)
        call("cuEventRecord", event, producer)
        if not faulty:
            call("cuStreamWaitEvent", consumer, event, 0)
        assert (download(y, 64, stream=consumer) == numbers).all(), "wrong data"
        """,
        WRONG_DATA,
    ),
    "the legacy stream does not wait for a non-blocking one": (
        """
        y = upload(numbers, new_stream(blocking=not faulty))
        assert (download(y, 64) == numbers).all(), "wrong data"
        """,
        WRONG_DATA,
    ),
    "a pinned buffer is reused early": (
        """
        staging, event = pinned(64), make("cuEventCreate", 2)
        staging[:] = numbers
        y = upload(staging)
        call("cuEventRecord", event, 0)
        while not faulty and status_of("cuEventQuery", event):
            pass
        staging[:] = 0
        assert (download(y, 64) == numbers).all(), "wrong data"
        """,
        WRONG_DATA,
    ),
    "new memory is read": (
        """
        y = allocate(256)
        if not faulty:
            call("cuMemsetD8Async", y, 0, 256, 0)
        assert not download(y, 64).any(), "wrong data"
        """,
        WRONG_DATA,
    ),
    "a copy is too long": (
        "download(x, 256 + faulty, np.uint8)",
        "in cuMemcpyDtoHAsync_v2: the source of 257 bytes at offset 0 is outside",
    ),
    "a thread has no context": (
        """
        worker = threading.Thread(target=lambda: (faulty or use_card(), allocate(4)))
        worker.start()
        worker.join()
        """,
        "in cuMemAlloc_v2: the calling thread has no current context",
    ),
    "a kernel is of another card": (
        """
        launch = kernel("")
        use_card(int(faulty))
        launch(x)
        """,
        "in kernel planted: it is loaded on card 0, but card 1 is current",
    ),
    "memory is of another card": (
        """
        use_card(int(faulty))
        kernel("x[i] = 0;")(x)
        call("cuCtxSynchronize")
        """,
        "is on card 0, but the work runs on card 1",
    ),
    "a kernel gets pageable memory": (
        """
        seen = numbers if faulty else pinned(64)
        kernel("x[i] = 7;")(seen.ctypes.data)
        call("cuCtxSynchronize")
        assert (seen == 7).all()
        """,
        "it is pageable host memory",
    ),
    "an empty grid": ('kernel("")(x, blocks=int(not faulty))', "the grid (0, 1, 1) is empty"),
    "a block over the bound": ('kernel("")(x, threads=256 + faulty)', "bound of 256 threads"),
    "an image for another generation": (
        'make("cuModuleLoadData", compile_image("", "sm_75" if faulty else "sm_80"))',
        "cuModuleLoadData returned 209",
    ),
    "a forked child uses the card": (
        """
        if not faulty or os.fork() == 0:
            allocate(4)
        else:
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
        """,
        "cuMemAlloc_v2 returned 3",
    ),
}


@pytest.mark.parametrize("name", HOST_FAULTS)
def test_a_fault_of_host_code_is_caught(twins, name):
    twins(*HOST_FAULTS[name], cards=2)


PACK = "struct alignas(16) Pack { float v[4]; };"
BIG = "struct Big { float v[16]; };"
STORE = "__shared__ float s[64]; s[i] = x[i];"

# A kernel over the numbers 0 to 63, what it leaves in x[1] when FAULT is 0, and the report.
KERNEL_FAULTS = {
    "a write one byte past a buffer": (
        "if (i == 0) ((char*)x)[255 + FAULT] = 0;",
        1,
        "a write of 1 bytes at offset 256 is outside its allocation of 256 bytes",
    ),
    "a read before a buffer": (
        "if (i == 1) x[i] = ((const float* __restrict__)x)[i - 1 - FAULT];",
        0,
        "a read of 4 bytes at offset -4 is outside",
    ),
    "a struct returned past a buffer": (
        BIG + "auto make = [](float v) __noinline__ { return Big{{v, v}}; };"
        "if (i == 1) ((Big*)(x + FAULT))[3] = make(x[1]);",
        1,
        "is outside its allocation of 256 bytes",
    ),
    "a struct passed from far past a buffer": (
        BIG + "auto first = [](Big big) __attribute__((noipa)) { return big.v[0]; };"
        "if (i == 1) ((Big*)x)[0].v[1] = first(((Big*)x)[3 + 64 * FAULT]);",
        48,
        "is outside its allocation of 256 bytes",
    ),
    "a misaligned vector load": (
        PACK + "if (i == 1) { Pack p = *(const Pack*)(x + 4 + FAULT); x[i] = p.v[2]; }",
        6,
        "a load or store is misaligned",
    ),
    "a misaligned vector store": (
        PACK + "if (i == 1) *(Pack*)(x + FAULT) = Pack{{9, 8, 7, 6}};",
        8,
        "a load or store is misaligned",
    ),
    "no barrier before a read": (
        STORE + "if (!FAULT) __syncthreads(); x[i] = s[63 - i];",
        62,
        "with no barrier between",
    ),
    "no barrier before a second write": (
        STORE + "__syncthreads(); x[i] = s[63 - i]; if (!FAULT) __syncthreads(); s[i] = 0;"
        "__syncthreads(); x[i] += s[0];",
        62,
        "with no barrier between",
    ),
    "a warp's barrier between warps": (
        STORE + "__syncwarp(); x[i] = s[i ^ (FAULT ? 32 : 16)];",
        17,
        "with no barrier between",
    ),
    "a barrier that some threads skip": (
        "if (i < 64 - FAULT) __syncthreads();",
        1,
        "only 63 of the 64 threads of block 0 reach the barrier",
    ),
    "two barriers in branches": (
        "if (i < 32 * FAULT) __syncthreads();\n else __syncthreads();",
        1,
        "wait at different barriers",
    ),
    "a shuffle that some lanes skip": (
        "if (i < 16) x[i] = __shfl_xor_sync(FAULT ? ~0U : 0xFFFF, x[i], 2);",
        3,
        "names the lanes 0xffffffff, but only 0x0000ffff reach it",
    ),
    "an index past shared memory": (
        STORE + "__syncthreads(); x[i] = s[i + FAULT];",
        1,
        "outside the block's 256 bytes of shared memory",
    ),
    "too much shared memory": (
        "__shared__ char s[49152 + FAULT]; s[i] = 5; __syncthreads(); x[i] = s[0];",
        5,
        "49153 bytes of static shared memory",
    ),
}


@pytest.mark.parametrize("name", KERNEL_FAULTS)
def test_a_fault_of_a_kernel_is_caught(twins, name):
    body, expected, report = KERNEL_FAULTS[name]
    program = f"""
        kernel({body!r}.replace("FAULT", str(int(faulty))))(x)
        assert download(x, 64)[1] == {expected}
        """
    twins(program, report)


def test_collectives_give_what_cuda_documents(passes):
    passes("""
        n, lane = np.arange(64), np.arange(64) % 32
        for expression, expected in {
            "__shfl_sync(~0U, i, 3, 8)": n // 8 * 8 + 3,
            "__shfl_up_sync(~0U, double(i), 2, 16)": np.where(n % 16 >= 2, n - 2, n),
            "__shfl_down_sync(~0U, long(i), 5)": np.where(lane < 27, n + 5, n),
            "__shfl_xor_sync(~0U, i, 8, 8)": np.where(n & 8, n - 8, n),
            "__ballot_sync(~0U, i % 32 < 3 + i / 32)": np.where(n < 32, 7, 15),
            "__ffs(__match_any_sync(~0U, i / 4))": lane // 4 * 4 + 1,
            "__any_sync(~0U, i == 40)": n >= 32,
            "__syncthreads_count(i % 3 == 0) + __syncthreads_or(i > 99)": 22,
        }.items():
            kernel(f"x[i] = {expression};")(x)
            np.testing.assert_array_equal(download(x, 64), expected, expression)
        """)


@pytest.mark.skipif(" fma " not in Path("/proc/cpuinfo").read_text(), reason="needs FMA")
def test_products_are_fused_with_sums(passes):
    passes("""
        y = upload(np.float32([1 + 2**-13, 1 - 2**-13, -1]))
        kernel("x[0] = x[0] * x[1] + x[2];")(y, threads=1)
        assert download(y, 1) == -(2**-26)
        """)


def test_every_thread_runs_once_in_a_scrambled_order(passes):
    passes("""
        y = upload(np.zeros(1 + 12 * 50, np.int32))
        kernel("((int*)x)[1 + i] = atomicAdd((int*)x, 1);")(y, blocks=12, threads=50)
        turns = download(y + 4, (12, 50), np.int32)
        assert sorted(turns.flat) == list(range(600))
        assert (np.diff(turns, axis=0) < 0).any() and (np.diff(turns, axis=1) < 0).any()
        """)


def test_shared_memory_is_poisoned_for_each_block(passes):
    passes("""
        kernel("__shared__ volatile float s; x[i] = s; s = 1;")(x, blocks=64, threads=1)
        assert np.isnan(download(x, 64)).all()
        """)


def test_settings_and_the_log(passes):
    program = """
        assert x % 512 == 256
        count = np.zeros(1, np.int32)
        call("cuDeviceGetCount", count)
        assert count == 1
        log = standin.Log()
        statuses = [status_of("cuMemAlloc_v2", byref(c_void_p()), n << 20) for n in (1, 30, 9)]
        assert statuses == [999, 2, 0]
        stream = new_stream()
        kernel("")(x, stream=stream)
        assert log.launches == [("cuLaunchKernel", "planted", stream, 0)]
        assert len(log.allocations) == 3 and not log.synchronizations
        """
    memory = {"memory": 64 << 20, "memory_held": 40 << 20}
    passes(
        program,
        cards=3,
        env={"CUDA_VISIBLE_DEVICES": "2,7,0"},
        fail="cuMemAlloc_v2:999:2",
        **memory,
    )


OPERANDS = """
random = np.random.default_rng(0)
def sample(*shape, dtype=np.float32):
    return random.standard_normal(shape).astype(dtype)
a, b = sample(2, 3, 4), sample(2, 4, 5)
image, weights, output = sample(2, 4, 5, 5), sample(6, 4, 3, 3), sample(2, 6, 3, 3)
"""

LIBRARY_FAULTS = {
    "a leading dimension that is too short": (
        "matmul(a, b, padding=-faulty)",
        "the leading dimension of A is 4, less than its 5 rows",
    ),
    "a leading dimension that is too long": (
        "matmul(a, b, padding=int(faulty))",
        "in cublasLtMatmul: A of 172 bytes at offset 0 is outside its allocation of 160 bytes",
    ),
    "an operand less aligned than promised": (
        "matmul(a, b, shift=1, alignment=8 if faulty else 4)",
        "is not aligned to 8 bytes",
    ),
    "a small workspace for a product": (
        "matmul(a, b, workspace=16 if faulty else 4096)",
        "the workspace has 16 bytes",
    ),
    "a compute type that does not fit": (
        "matmul(a, b, compute=70 if faulty else 68)",
        "the compute type 70 and scale type 0 do not go with",
    ),
    "TF32 where float32 is needed": (
        "product = matmul(a, b, compute=COMPUTE_TF32 if faulty else None)\n"
        "assert np.allclose(product, a @ b, rtol=0, atol=1e-5), 'wrong data'",
        WRONG_DATA,
    ),
    "a convolution of the wrong size": (
        "convolve('y', image, weights, output, padding=int(faulty))",
        "the size 3 of y's axis 2 does not follow",
    ),
    "a small workspace for a convolution": (
        "convolve('y', image, weights, output, short=int(faulty))",
        "in cudnnBackendExecute: the workspace of 880 bytes",
    ),
    "a tensor less aligned than promised": (
        "convolve('y', image, weights, output, alignment=512 if faulty else 256)",
        "is not aligned to 512 bytes",
    ),
    "an attribute that is missing": (
        "descriptor(16, {1000: (INT64, 1)} | ({} if faulty else {1001: (POINTER, x)}))",
        "CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS is required",
    ),
    "a nondeterministic engine": (
        "avoid = set(range(5)) - {NONDETERMINISTIC if faulty else None}\n"
        "runs = [convolve('w', image, weights, output, avoid=avoid) for _ in range(2)]\n"
        "assert np.array_equal(*runs), 'wrong data'",
        WRONG_DATA,
    ),
    "a tensor-core engine where float32 is needed": (
        "avoid = set(range(5)) - {TENSOR_CORE if faulty else None}\n"
        "result = convolve('y', image, weights, output, avoid=avoid)[0, 0, 0, 0]\n"
        "assert abs(result - (image[0, :, :3, :3] * weights[0]).sum()) < 1e-5, 'wrong data'",
        WRONG_DATA,
    ),
}


@pytest.mark.parametrize("name", LIBRARY_FAULTS)
def test_a_fault_in_a_library_call_is_caught(twins, name):
    program, report = LIBRARY_FAULTS[name]
    twins(OPERANDS + program, report, env={"NVIDIA_TF32_OVERRIDE": None})


def test_products_match_numpy(passes):
    program = """
        for dtype, tolerance in {"f2": 0.1, "f4": 1e-4, "f8": 1e-12}.items():
            a, b, bias = (sample(*n, dtype=dtype) for n in [(2, 3, 300), (2, 300, 5), (5,)])
            np.testing.assert_allclose(matmul(a, b, bias), a.astype(float) @ b + bias, 0, tolerance)
        a, b = sample(1, 3, 8).view(np.complex64), sample(1, 4, 10).view(np.complex64)
        np.testing.assert_allclose(matmul(a, b), a @ b, 0, 1e-5)
        """
    passes(OPERANDS + textwrap.dedent(program))


@pytest.mark.parametrize(("axes", "channels_last"), [(2, False), (2, True), (3, True)])
def test_convolutions_match_numpy(passes, axes, channels_last):
    program = f"""
        def array(first, channels, sizes):
            made = sample(first, *sizes[:{axes}], channels, dtype=np.float64)
            moved = np.moveaxis(made, -1, 1)
            return moved if {channels_last} else moved.copy()

        x, w, dy = array(2, 4, (6, 5, 4)), array(6, 2, (3, 2, 3)), array(2, 6, (3, 3, 2))
        y, dx, dw = (convolve(name, x, w, dy, stride=2, padding=1) for name in "yxw")
        padded = np.pad(x, [(0, 0)] * 2 + [(1, 1)] * {axes})
        for n, k, *place in np.ndindex(y.shape):
            window = [slice(2 * i, 2 * i + size) for i, size in zip(place, w.shape[2:])]
            patch = padded[(n, slice(k // 3 * 2, k // 3 * 2 + 2), *window)]
            np.testing.assert_allclose(y[(n, k, *place)], (patch * w[k]).sum())
        # Each gradient is the adjoint of the forward pass.
        np.testing.assert_allclose([(dx * x).sum(), (dw * w).sum()], (y * dy).sum())
        """
    passes(OPERANDS + textwrap.dedent(program))
