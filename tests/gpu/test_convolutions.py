"""Convolutions: all three directions against NumPy, which engine runs, and what a failure says."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
from ml_dtypes import bfloat16
from twins import on_gpu

import sorus as ms
from sorus import _core, ops

NOT_SUPPORTED, EXECUTION_FAILED = 3000, 5000


class Case(NamedTuple):
    image: tuple
    weight: tuple
    stride: object = 1
    dilation: object = 1
    before: object = 0
    after: object = 0

    def per_axis(self):
        return [np.broadcast_to(value, len(self.image) - 2).tolist() for value in self[2:]]

    def conv(self, x, weight, bias=None):
        window = _core.Window(self.weight[2:], *self.per_axis(), _core.Fit.FLOOR)
        return _core.conv(x, weight, bias, window, self.image[1] // self.weight[1])

    def operands(self, dtype=np.float32):
        """Return an image, a weight and a bias, of values that are exact in every dtype."""
        rng = np.random.default_rng(0)
        shapes = self.image, self.weight, self.weight[:1]
        return [rng.integers(-1, 2, shape).astype(dtype) for shape in shapes]

    def reference(self, x, weight, bias):
        """Return the output, and both gradients of half its sum of squares, one tap at a time."""
        stride, dilation, before, after = map(np.array, self.per_axis())
        groups = self.image[1] // self.weight[1]
        padded = np.pad(x.astype(float), [(0, 0), (0, 0), *zip(before, after, strict=True)])
        padded = padded.reshape(len(x), groups, self.weight[1], *padded.shape[2:])
        filters = weight.astype(float).reshape(groups, -1, *self.weight[1:])
        room = np.array(padded.shape[3:]) - (np.array(self.weight[2:]) - 1) * dilation
        taps = [
            ((..., *tap), (..., *map(slice, tap * dilation, tap * dilation + room, stride)))
            for tap in np.ndindex(self.weight[2:])
        ]
        y = sum(np.einsum("ngi...,goi->ngo...", padded[at], filters[tap]) for tap, at in taps)
        y += bias.astype(float).reshape(groups, -1, *[1] * len(room))
        dx, dw = np.zeros_like(padded), np.zeros_like(filters)
        for tap, at in taps:
            dx[at] += np.einsum("ngo...,goi->ngi...", y, filters[tap])
            dw[tap] = np.einsum("ngo...,ngi...->goi...", y, padded[at]).sum(
                tuple(range(3, 3 + len(room)))
            )
        dx = dx[(..., *map(slice, before, before + self.image[2:]))]
        y = y.reshape(len(x), self.weight[0], *y.shape[3:])
        return y, dx.reshape(self.image), dw.reshape(self.weight)

    def all_directions(self, x, weight, bias):
        def squares(x, weight):
            y = self.conv(x, weight, bias)
            return y * ops.stop_gradient(y), y

        (_, y), gradients = ms.value_and_grad(squares, (0, 1), has_aux=True)(x, weight)
        return y, *gradients

    def check(self, dtype=np.float32, place=on_gpu):
        arrays = self.operands(dtype)
        results = self.all_directions(*map(place, arrays))
        tolerance = {2: 2**-7, 4: 1e-5, 8: 1e-12}[np.dtype(dtype).itemsize]
        for result, expected in zip(results, self.reference(*arrays), strict=True):
            assert result.asnumpy().dtype == dtype
            scale = np.abs(expected).max(initial=1)
            np.testing.assert_allclose(
                result.asnumpy().astype(float), expected, rtol=0, atol=tolerance * scale
            )


CASES = {
    "plain": Case((2, 3, 6, 7), (8, 3, 3, 2)),
    "line": Case((2, 4, 11), (3, 4, 3), stride=2, dilation=2, before=2, after=2),
    "volume": Case((2, 2, 4, 5, 3), (3, 2, 2, 3, 1), (2, 1, 1), (1, 2, 1), (1, 2, 0), (1, 2, 0)),
    "groups": Case((2, 6, 5, 5), (4, 3, 2, 2), before=1, after=1),
    "depthwise": Case((1, 4, 5, 6), (8, 1, 3, 3), stride=(1, 2)),
    "uneven padding": Case((2, 2, 6, 6), (3, 2, 3, 3), stride=2, before=(0, 2), after=(1, 0)),
    "uneven line": Case((2, 2, 6), (2, 1, 4), before=1, after=2),
    "windows in padding": Case((1, 2, 2, 3), (2, 2, 2, 1), before=(4, 3), after=(4, 3)),
    "only padding is read": Case((1, 2, 1, 1), (2, 2, 1, 1), stride=2, before=1, after=1),
    "pixels that no window reads": Case((2, 2, 9, 8), (3, 2, 2, 1), stride=3),
    "all sizes 1": Case((1, 1, 1, 1), (1, 1, 1, 1)),
    "long sums": Case((3, 1, 20, 20), (2, 1, 1, 2)),
    "no images": Case((0, 2, 4, 4), (3, 2, 3, 3)),
}


def engines_in(log):
    return [call.kernel for call in log.library_calls]


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("case", CASES)
def test_all_directions(case, dtype):
    CASES[case].check(dtype)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("name", [name for name in CASES if name != "no images"])
def test_our_own_kernels_serve_when_there_is_no_engine(name, dtype, gpu_log, monkeypatch):
    monkeypatch.setenv("STANDIN_CUDNN_ENGINES", "0")
    image = CASES[name].image
    CASES[name]._replace(image=(image[0] + 3, *image[1:])).check(dtype)  # a shape without a plan
    assert not gpu_log.library_calls


def channels_last(array, offset=0):
    """Return a view that is dense with its channels last, `offset` elements into its memory."""
    order = (0, 2, 3, 1) if array.ndim == 4 else (0,)
    moved = array.transpose(order)
    view = on_gpu(np.append(moved.flat[:offset], moved))[offset:].reshape(moved.shape)
    return view.transpose(np.argsort(order).tolist())


def misaligned(array):
    return channels_last(array, 1)


def stepped(array):
    return on_gpu(array.repeat(2, axis=-1))[..., ::2]


@pytest.mark.parametrize("place", [channels_last, misaligned, stepped, ms.Tensor])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_operands_in_any_layout(place, dtype):
    CASES["plain"].check(dtype, place)


def test_images_come_out_channels_last_and_weights_row_major(gpu_log):
    case = CASES["plain"]
    y, dx, dw = case.all_directions(*map(on_gpu, case.operands()))
    gpu_log.clear()
    for row_major in y.transpose(0, 2, 3, 1), dx.transpose(0, 2, 3, 1), dw:
        row_major.reshape(-1)
    assert not gpu_log.launches
    y.reshape(-1)
    assert gpu_log.launches


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("has_bias", [False, True])
def test_a_steady_convolution_plans_nothing_and_copies_no_image(size, has_bias, gpu_log):
    case = Case((2, 4, 5, 5), (4, 4, size, size))
    x, weight, bias = case.operands()
    operands = channels_last(x), on_gpu(weight), on_gpu(bias) if has_bias else None
    case.conv(*operands)
    gpu_log.clear()
    case.conv(*operands)
    assert len(gpu_log.library_calls) == 1
    assert len(gpu_log.of("cudnnBackendFinalize")) == 1  # the pointers
    assert len(gpu_log.launches) == (size > 1) + has_bias
    assert not gpu_log.of("cudnnSetStream|cuMemcpy.*|cuMemAlloc.*|.*Synchronize")


@pytest.mark.parametrize(
    ("dtype", "allows_tf32", "engine"),
    [
        (np.float32, True, "tensor core"),
        (np.float32, False, "plain"),
        (np.float16, False, "tensor core"),
        (np.float64, True, "plain"),
    ],
)
def test_the_first_engine_that_repeats_keeps_precision_builds_and_fits(
    dtype, allows_tf32, engine, gpu_log, monkeypatch
):
    monkeypatch.setattr(_core.gpu.settings, "conv_allows_tf32", allows_tf32)
    CASES["plain"].check(dtype, misaligned)
    assert engines_in(gpu_log) == [engine] * 3


def test_an_engine_that_declines_to_run_is_replaced_for_good(gpu_log, monkeypatch):
    case = Case((1, 2, 3, 13), (2, 2, 2, 2))
    monkeypatch.setenv("STANDIN_FAIL", f"cudnnBackendExecute:{NOT_SUPPORTED}")
    case.check()
    gpu_log.clear()
    case.check()
    assert not gpu_log.of("cudnn.*")


def test_the_fallback_list_follows_the_heuristics(under_standin):
    done = under_standin(
        """
        import standin
        from sorus import ops
        x, log = ops.ones((1, 1, 3, 3)), standin.Log()
        print(ops.conv2d(x, x).item(), log.library_calls[-1].kernel)
        """,
        fail=f"cudnnBackendExecute:{NOT_SUPPORTED}:1,cudnnBackendExecute:{NOT_SUPPORTED}:2",
    )
    assert done.stdout == "9.0 fallback\n", done.stderr


def test_threads_and_streams_share_the_handle():
    def work(width):
        with ms.runtime.StreamCtx(ms.runtime.Stream()):
            for _ in range(3):
                Case((2, 2, 3, 20 + width % 2), (2, 2, 2, 2)).check()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_tf32_is_used_unless_forbidden(under_standin):
    done = under_standin(
        """
        import numpy as np, sorus as ms
        x = ms.Tensor(np.full((1, 1, 1, 2), 1 + 2**-20, np.float32))
        print(ms.ops.conv2d(x, x).item() > 2)
        for allowed in False, True:
            ms.set_context(gpu_config={"conv_allow_tf32": allowed})
            print(ms.ops.conv2d(x, x).item() > 2)
        """,
        env={"NVIDIA_TF32_OVERRIDE": None},
    )
    assert done.stdout.split() == ["False", "True", "False"], done.stderr


@pytest.mark.parametrize(
    ("function", "width"),
    [("cudnnBackendExecute", 31), ("cudnnBackendFinalize", 32), ("cudnnBackendGetAttribute", 33)],
)
@pytest.mark.standin
def test_a_failure_is_explained_and_the_next_call_works(function, width, monkeypatch):
    case = Case((1, 2, 3, width), (2, 2, 2, 2))
    monkeypatch.setenv("STANDIN_FAIL", f"{function}:{EXECUTION_FAILED}")
    with pytest.raises(RuntimeError) as failure:
        case.check()
    for fact in [
        "cuDNN failed to compute a convolution: CUDNN_STATUS_EXECUTION_FAILED",
        f"({function} was made to fail)",
        str(case.image),
        "Stand-in GPU",
        "cuDNN 9.",
        "test_convolutions.py",
    ]:
        assert fact in str(failure.value)
    monkeypatch.setenv("STANDIN_FAIL", "")
    case.check()


@pytest.mark.real_gpu
def test_an_image_beyond_32_bit_offsets():
    if _core.gpu.card(0).total_memory < 30 << 30:
        pytest.skip("needs 30 GiB on the card")
    x = ops.ones((33, 1024, 1024, 64), ms.float16).transpose(0, 3, 1, 2)
    x[-1, :, -1, -1] = 2
    y = ops.conv2d(x, ops.ones((64, 64, 1, 1), ms.float16), ops.ones(64, ms.float16))
    assert y[-1, -1, -1, -2:].asnumpy().tolist() == [65, 129]
