import numpy as np
import pytest
from neural_checks import assert_close, assert_matches, normal
from scipy import ndimage

import sorus as ms
from sorus import Tensor, ops

X = normal(2, 4, 5, 6)
WHOLE = [(0, 0), (0, 0)]


def channels_last(x):
    return x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)


def read_at(x, rows, columns, order=1, mode="nearest"):
    """Interpolate every plane of x at the given coordinates."""
    places = np.broadcast_arrays(rows, columns)
    planes = [
        ndimage.map_coordinates(p, places, order=order, mode=mode) for p in x.reshape(-1, 5, 6)
    ]
    return np.reshape(planes, x.shape[:-2] + places[0].shape)


def bins(x, reduce, *sizes):
    for axis, new in zip(range(-len(sizes), 0), sizes, strict=True):
        old = x.shape[axis]
        parts = [x.take(range(i * old // new, -(-(i + 1) * old // new)), axis) for i in range(new)]
        x = np.stack([reduce(part, axis) for part in parts], axis)
    return x


def columns(x):
    """Windows of (2, 3) with a dilation of (2, 1), a padding of (1, 0) and a stride of (1, 2)."""
    padded = np.pad(x, [*WHOLE, (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[..., ::2, ::2, :]
    return windows.transpose(0, 1, 4, 5, 2, 3).reshape(2, 24, -1)


def unpooled(x):
    return np.where(x == bins(x, np.max, 5, 3).repeat(2, 3), x, 0)


ROWS, COLUMNS = np.arange(8)[:, None], np.arange(4)
WINDOW = ((2, 3), (2, 1), (1, 0), (1, 2))
USES = np.bincount(columns(np.arange(1, 241).reshape(X.shape)).ravel(), minlength=241)[1:]

# fmt: off
CASES = {
    "reflect": (lambda x: ops.pad(x, (2, 1, 0, 3), "reflect"),
                lambda x: np.pad(x, [*WHOLE, (0, 3), (2, 1)], "reflect")),
    "replicate": (lambda x: ops.pad(x, (7, -1), "replicate"),
                  lambda x: np.pad(x, [*WHOLE, (0, 0), (7, 0)], "edge")[..., :-1]),
    "circular": (lambda x: ops.pad(x, (-1, 2), "circular"),
                 lambda x: np.pad(x[..., 1:], [*WHOLE, (0, 0), (0, 2)], "wrap")),
    "MirrorPad": (lambda x: ops.MirrorPad("SYMMETRIC")(x, Tensor([[1, 2]] * 4)),
                  lambda x: np.pad(x, (1, 2), "symmetric")),
    "Pad": (ops.Pad(((0, 1),) * 4), lambda x: np.pad(x, (0, 1))),
    "PadV3": (lambda x: ops.PadV3("constant", False)(x, Tensor([1, 0, 0, 2]), Tensor(9.0)),
              lambda x: np.pad(x, [*WHOLE, (0, 2), (1, 0)], constant_values=9)),
    "nearest": (lambda x: ops.interpolate(x, scale_factor=2),
                lambda x: x.repeat(2, 2).repeat(2, 3)),
    "nearest-exact": (lambda x: ops.interpolate(x, (5, 2), mode="nearest-exact"),
                      lambda x: x[..., 1::3]),
    "nearest corners": (ops.ResizeNearestNeighbor((3, 3), True), lambda x: x[..., ::2, [0, 3, 5]]),
    "bilinear": (lambda x: ops.interpolate(x, (8, 4), mode="bilinear"),
                 lambda x: read_at(x, (ROWS + 0.5) * 5 / 8 - 0.5, COLUMNS * 1.5 + 0.25)),
    "factors": (lambda x: ops.interpolate(x, None, (1.7, 0.8), "bilinear"),
                lambda x: read_at(x, (ROWS + 0.5) / 1.7 - 0.5, (COLUMNS + 0.5) / 0.8 - 0.5)),
    "1.x": (lambda x: ops.interpolate(x, sizes=(8, 4), mode="bilinear"),
            lambda x: read_at(x, ROWS * 4 / 7, COLUMNS * 5 / 3)),
    "ResizeBilinear": (ops.ResizeBilinear((8, 4)),
                       lambda x: read_at(x, ROWS * 5 / 8, COLUMNS * 1.5)),
    "bicubic": (lambda x: ops.ResizeBicubic()(x, (5, 12))[..., 3:5],
                lambda x: x[..., :4] @ (np.array([[-3, 0], [19, 0], [19, 32], [-3, 0]]) / 32)),
    "bicubic edge": (lambda x: ops.interpolate(x, (5, 3), mode="bicubic")[..., 0],
                     lambda x: x[..., :3] @ [9, 9, -1] / 17),
    "area": (lambda x: ops.interpolate(x, (3, 4), mode="area"), lambda x: bins(x, np.mean, 3, 4)),
    "adaptive max": (lambda x: ops.adaptive_max_pool2d(x, (7, 4)), lambda x: bins(x, np.max, 7, 4)),
    "even bins": (lambda x: ops.adaptive_max_pool3d(x, (2, None, 3)),
                  lambda x: bins(x, np.max, 2, 5, 3)),
    "unpool": (lambda x: ops.max_unpool2d(*ops.MaxPoolWithArgmaxV2((1, 2))(x), (1, 2)), unpooled),
    "MaxPool": (ops.MaxPool((1, 1, 5, 2), (1, 2)), lambda x: bins(x, np.max, 1, 3)),
    "AvgPool": (ops.AvgPool((1, 3), (1, 3), "SAME"), lambda x: bins(x, np.mean, 5, 2)),
    "AvgPool3D": (ops.AvgPool3D(3, 1, "same"),
                  lambda x: ndimage.uniform_filter(x, (1, 3, 3, 3), mode="constant")),
    "lp_pool": (lambda x: ops.lp_pool2d(x, 2, (1, 2)), lambda x: bins(x * x, np.sum, 5, 3) ** 0.5),
    "unfold": (lambda x: x.unfold(*WINDOW), columns),
    "fold": (lambda x: ops.fold(ops.unfold(x, *WINDOW), Tensor([5, 6]), *WINDOW),
             lambda x: x * USES.reshape(X.shape)),
    "pixel_shuffle": (lambda x: ops.pixel_shuffle(ops.cat([x, -x], 1), 2)[:, :, 1::2, ::2],
                      lambda x: np.stack([x[:, 2], -x[:, 2]], 1)),
    "pixel_unshuffle": (lambda x: ops.pixel_unshuffle(x[..., :4, :], 2)[:, 1::4],
                        lambda x: x[..., :4:2, 1::2]),
    "DepthToSpace": (lambda x: ops.DepthToSpace(2)(ops.cat([x, -x], 1))[:, :, 1::2, ::2],
                     lambda x: -x[:, :2]),
    "SpaceToDepth": (lambda x: ops.SpaceToDepth(2)(x[..., :4, :])[:, 4:8],
                     lambda x: x[..., :4:2, 1::2]),
    "channel_shuffle": (lambda x: ops.channel_shuffle(x, 2), lambda x: x[:, [0, 2, 1, 3]]),
}
# fmt: on


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    function, reference = CASES[name]
    assert_matches(function, reference, X)
    assert_close(function(channels_last(Tensor(X))), reference(X))
    if name not in ("MirrorPad", "Pad"):  # these pad the batch too
        assert function(Tensor(X[:0])).shape == (0, *reference(X).shape[1:])


def test_resizing_keeps_the_layout_the_dtype_and_nan_in_its_place():
    x = np.zeros((1, 2, 4, 4), np.float16)
    x[0, 0, 0, 0] = np.nan
    y = ops.interpolate(channels_last(Tensor(x)), 8, mode="bilinear")
    assert y.dtype is ms.float16
    assert y.permute(0, 2, 3, 1).is_contiguous()
    assert ops.isnan(y).sum() == 9


def test_a_result_of_the_same_size_is_a_copy():
    x = Tensor(X)
    for y in (ops.interpolate(x, (5, 6)), ops.pad(x, (0, 0), "reflect")):
        y[0] = 0
    assert_close(x, X)


@pytest.mark.parametrize(
    ("padding_mode", "aligned", "outside"),
    [
        ("zeros", False, "grid-constant"),
        ("border", True, "nearest"),
        ("reflection", False, "reflect"),
        ("reflection", True, "mirror"),
    ],
)
@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_grid_sample(mode, padding_mode, aligned, outside):
    def reference(x, grid):
        places = (grid + 1) / 2 * (np.array([6, 5]) - aligned) - (0 if aligned else 0.5)
        order = int(mode == "bilinear")
        pairs = zip(x, places, strict=True)
        return np.stack(
            [read_at(image, p[..., 1], p[..., 0], order, outside) for image, p in pairs]
        )

    assert_matches(ops.GridSampler2D(mode, padding_mode, aligned), reference, X, normal(2, 3, 4, 2))


@pytest.mark.parametrize(
    ("padding_mode", "aligned", "outside"),
    [("zeros", False, "constant"), ("border", False, "edge"), ("reflection", True, "reflect")],
)
def test_bicubic_grid_sample(padding_mode, aligned, outside):
    def kernel(d):
        near, far = (1.25 * d - 2.25) * d * d + 1, -0.75 * (d - 1) * (d - 2) ** 2
        return np.where(d < 1, near, far * (d < 2))

    def reference(x, grid):
        places = (grid + 1) / 2 * (np.array([6, 5]) - aligned) - (0 if aligned else 0.5)
        padded = np.pad(x, [(0, 0), (0, 0), (12, 13), (12, 12)], outside)
        weights = kernel(abs(places[..., None] - np.arange(-12, 18)))
        return np.einsum("nchw,nijh,nijw->ncij", padded, weights[..., 1, :], weights[..., 0, :])

    def sample(x, grid):
        return ops.grid_sample(x, grid, "bicubic", padding_mode, aligned)

    assert_matches(sample, reference, X, normal(2, 3, 4, 2))


def test_the_outside_is_zero_even_next_to_infinity():
    grid = Tensor([[[[-9.0, 0.0], [np.inf, 0.0], [np.nan, 0.0]]]])
    assert_close(ops.grid_sample(Tensor([[[[np.inf]]]]), grid), [[[[0, 0, np.nan]]]])


@pytest.mark.parametrize("aligned", [False, True])
def test_an_affine_grid_can_mirror_a_volume(aligned):
    theta = Tensor(np.diag([-1.0, 1, 1, 0])[None, :3])
    grid = ops.affine_grid(theta, (1, *X.shape), aligned)
    assert_close(ops.grid_sample(Tensor(X[None]), grid, align_corners=aligned), X[None, ..., ::-1])


@pytest.mark.parametrize(("samples", "down", "across"), [(2, 2, 2), (0, 2, 3)])
def test_roi_align(samples, down, across):
    def reference(x):
        rows = 1 + (np.arange(2 * down)[:, None] + 0.5) * 1.5 / down
        values = read_at(x[1:], rows, 0.5 + (np.arange(2 * across) + 0.5) * 2.5 / across)
        return bins(values, np.mean, 2, 2)

    align, rois = ops.ROIAlign(2, 2, 0.5, samples), Tensor([[1.0, 1, 2, 10, 7]])
    assert_matches(lambda x: align(x, rois), reference, X)
    assert align(Tensor(X), rois[:0]).shape == (0, 4, 2, 2)


def test_roi_align_of_many_regions_agrees_with_that_of_each():
    x, align = Tensor(normal(2, 64, 5, 6)), ops.ROIAlign(7, 7, 1.0)
    rois = Tensor([[0.0, 0, 0, 3, 2], [1, 1, 2, 4, 3]])
    many = rois.tile((15, 1))
    assert_close(align(x, many), np.tile(align(x, rois).asnumpy(), (15, 1, 1, 1)))
    assert_close(ops.grad(align)(x, many), 15 * ops.grad(align)(x, rois).asnumpy())


def test_crop_and_resize_fills_the_outside():
    images, boxes = Tensor(X.transpose(0, 2, 3, 1)), Tensor([[1.0, 0.1, 0, 1.3]])
    crops = ops.CropAndResize("bilinear", 7.0)(images, boxes, Tensor([1]), (3, 3))
    expected = read_at(X[1:], [[4], [2], [0]], [0.5, 3.5, 6.5])
    expected[..., 2] = 7
    assert_close(crops.permute(0, 3, 1, 2), expected)


def test_a_deformable_convolution_reads_at_its_offsets():
    def reference(x, weight, offsets):
        dx, dy, mask = offsets.reshape(2, 3, 2, 2, 3, 3).swapaxes(0, 1)
        rows = dy + 2 * np.arange(3)[:, None] - 1 + np.arange(2)[:, None, None]
        across = dx + 2 * np.arange(3)
        read = [
            read_at(x[n, 2 * g : 2 * g + 2], rows[n, g], across[n, g], 1, "grid-constant")
            * mask[n, g]
            for n, g in np.ndindex(2, 2)
        ]
        return np.einsum("nckhw,ock->nohw", np.reshape(read, (2, 4, 2, 3, 3)), weight[..., 0])

    def convolve(*inputs):
        return ops.deformable_conv2d(
            *inputs, (2, 1), (1, 1, 2, 2), (1, 0, 0, 0), deformable_groups=2
        )

    assert_matches(convolve, reference, X, normal(3, 4, 2, 1), normal(2, 12, 3, 3))


def test_the_convolution_classes_agree_with_the_functions():
    x, w = Tensor(X), Tensor(normal(4, 2, 3, 3))
    y = ops.Conv2D(4, 3, pad_mode="pad", pad=1, stride=2, group=2)(x, w)
    assert_close(y, ops.conv2d(x, w, None, 2, "pad", 1, 1, 2).asnumpy())
    adjoint = ms.grad(lambda x: ops.conv2d(x, w, None, 2, "pad", 1, 1, 2) * y)(x).asnumpy()
    assert_close(ops.Conv2DTranspose(4, 3, "pad", 1, stride=2, group=2)(y, w, x.shape), adjoint)
    assert_close(ops.conv_transpose2d(y, w, None, 2, 1, (0, 1), 2), adjoint)
    each = ops.DepthwiseConv2dNative(2, 3)(x, w.swapaxes(0, 1))
    assert_close(each[:, 2:4], ops.conv2d(x[:, 1:2], w[1][:, None]).asnumpy())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.pad(x, (6, 0), "reflect"), "at most 5"),
        (lambda x: ops.pad(x, (1, 1, 1)), "two amounts"),
        (lambda x: ops.pad(x, (1, 1) * 5), "5 axes"),
        (lambda x: ops.pad(x, (1, 1), "replicate", 2.0), "no meaning"),
        (lambda x: ops.Pad(((1, 1),))(x), "for each axis"),
        (lambda x: ops.interpolate(x), "exactly one"),
        (lambda x: ops.interpolate(x, 3, mode="linear"), "3 axes"),
        (lambda x: ops.interpolate(x, (3, 0)), "1 or more"),
        (lambda x: ops.interpolate(x, scale_factor=0.1), "leaves nothing"),
        (lambda x: ops.interpolate(x, 3, align_corners=True), "no meaning"),
        (lambda x: ops.interpolate(x.int(), 3, mode="bilinear"), "floats"),
        (lambda x: ops.ResizeBilinearV2(True, True)(x, (2, 2)), "both True"),
        (lambda x: ops.unfold(x, 7), "does not fit"),
        (lambda x: ops.fold(x[0, :, :4], (9, 9), 2), "64 windows"),
        (lambda x: ops.pixel_shuffle(x, 3), "multiple of 9"),
        (lambda x: ops.grid_sample(x, x), r"\(2, height, width, 2\)"),
        (lambda x: ops.ROIAlign(2, 2, 1.0)(x, Tensor([[2.0, 0, 0, 1, 1]])).tolist(), "2"),
        (lambda x: ops.Conv2D(3, 5)(x, x), r"\(3, in / group, 5, 5\)"),
        (lambda x: ops.MaxPool(data_format="HWC")(x), "NHWC"),
        (lambda x: ops.max_unpool2d(x, x.int(), 2, output_size=(20, 12)), "a stride away"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        call(Tensor(X))
