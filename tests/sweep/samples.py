"""Valid arguments for the names whose shapes must agree in ways that guessing does not find.

A row gives the first arguments of a function or method, or a class's options and inputs.
"""

import numpy as np

import sorus
from sorus import Parameter, Tensor, nn


def f(*shape):
    return Tensor(np.random.default_rng(shape).uniform(0.1, 0.9, shape), sorus.float32)


def i(*values):
    return Tensor(values, sorus.int32)


def state(count):
    return [Parameter(f(2), f"p{n}") for n in range(count)]


IMAGE, VOLUME, MATRIX = f(2, 2, 4, 4), f(2, 2, 2, 4, 4), f(2, 2)
CTC = [f(4, 2, 3), i([1, 2], [2, 1]), i(4, 3), i(2, 1)]
CROP = [IMAGE, f(2, 4), i(0, 1), (2, 2)]
SEGMENTS = [MATRIX, i(0, 1), 2]

FUNCTIONS = {
    "affine_grid": [f(2, 2, 3), (2, 2, 4, 4)],
    "check_valid": [f(2, 4), f(3)],
    "clamp clip clip_by_value": [MATRIX, 0.3, f(2)],
    "col2im": [IMAGE, i(3, 3), 2, 1, 0, 1],
    "crop_and_resize": CROP,
    "cross": [f(2, 3), f(2, 3)],
    "ctc_loss": CTC,
    "deformable_conv2d": [IMAGE, f(2, 2, 2, 2), f(2, 12, 3, 3), (2, 2), (1,) * 4, (0,) * 4],
    "diagonal_scatter": [MATRIX, f(2)],
    "fold": [f(2, 4, 4), i(3, 3), 2],
    "grid_sample": [IMAGE, f(2, 3, 3, 2)],
    "index_put index_put_": [MATRIX, [i(0, 1)], f(2)],
    "interpolate upsample": [IMAGE, (3, 5), None, "bilinear"],
    "intopk": [MATRIX, i(0, 1), 1],
    "lp_pool1d": [f(2, 2, 4), 2, 2],
    "lp_pool2d": [IMAGE, 2, 2],
    "mirror_pad": [MATRIX, i([1, 1], [1, 0]), "REFLECT"],
    "moveaxis movedim": [IMAGE, 0, 2],
    "mv": [MATRIX, f(2)],
    "reverse_sequence": [MATRIX, i(2, 1), 1],
    "split": [IMAGE, 1],
    "unsorted_segment_max unsorted_segment_min unsorted_segment_prod": SEGMENTS,
    "unsorted_segment_sum": SEGMENTS,
    "view_as_real": [MATRIX.astype(sorus.complex64)],
}

CALLS = {
    "ops.Adam": ([], [*state(3), 0.9, 0.9, 0.1, 0.9, 0.9, 0.1, f(2)]),
    "ops.AdamWeightDecay": ([], [*state(3), 0.1, 0.9, 0.9, 0.1, 0.1, f(2)]),
    "ops.AffineGrid": ([], FUNCTIONS["affine_grid"]),
    "ops.ApplyAdaMax": ([], [*state(3), 0.9, 0.1, 0.9, 0.9, 0.1, f(2)]),
    "ops.ApplyAdadelta": ([], [*state(3), 0.1, 0.9, 0.1, f(2)]),
    "ops.ApplyCenteredRMSProp": ([], [*state(4), f(2), 0.1, 0.9, 0.5, 0.5]),
    "ops.ApplyRMSProp": ([], [*state(3), 0.1, f(2), 0.9, 0.5, 0.1]),
    "ops.BatchNorm": ([], [IMAGE, *state(4)]),
    "ops.CTCLoss": ([], [f(4, 2, 3), i([0, 0], [1, 0]), i(1, 0), i(4, 3)]),
    "ops.CTCLossV2 nn.CTCLoss": ([], CTC),
    "ops.Conv2D": ([2, 2], [IMAGE, f(2, 2, 2, 2)]),
    "ops.Conv2DBackpropInput ops.Conv2DTranspose": ([2, 2], [IMAGE, f(2, 2, 2, 2), (2, 2, 5, 5)]),
    "ops.Conv3D": ([2, 2], [VOLUME, f(2, 2, 2, 2, 2)]),
    "ops.Conv3DTranspose": ([2, 2, 2], [VOLUME, f(2, 2, 2, 2, 2)]),
    "ops.CropAndResize": ([], CROP),
    "ops.DepthwiseConv2dNative": ([1, 2], [IMAGE, f(1, 2, 2, 2)]),
    "ops.DynamicGRUV2": ([], [f(2, 2, 2), f(2, 6), f(2, 6), f(6), f(6), None, MATRIX]),
    "ops.DynamicRNN": ([], [f(2, 2, 2), f(4, 8), f(8), None, f(1, 2, 2), f(1, 2, 2)]),
    "ops.Einsum": (["ij,jk->ik"], [[MATRIX, MATRIX]]),
    "ops.GridSampler2D": ([], FUNCTIONS["grid_sample"]),
    "ops.GridSampler3D": ([], [VOLUME, f(2, 2, 2, 2, 3)]),
    "ops.IndexAdd": ([0], [*state(1), i(1), f(1)]),
    "ops.LayerNorm": ([], [MATRIX, f(2), f(2)]),
    "ops.NLLLoss": ([], [MATRIX, i(0, 1), f(2)]),
    "ops.NMSWithMask": ([], [f(3, 5)]),
    "ops.ROIAlign": ([2, 2, 1.0], [IMAGE, Tensor([[0, 0.5, 0.5, 2, 3]])]),
    "ops.ScatterNd": ([], [i([0], [1]), MATRIX, (3, 2)]),
    "ops.TensorScatterUpdate": ([], [MATRIX, i([0], [1]), MATRIX]),
    "ops.UpsampleNearest3D ops.UpsampleTrilinear3D": ([], [VOLUME, (2, 3, 3), None]),
    "ops.CheckValid": ([], FUNCTIONS["check_valid"]),
    "ops.Col2Im": ([2], [IMAGE, i(3, 3)]),
    "ops.Cross": ([], FUNCTIONS["cross"]),
    "ops.InTopK": ([1], [MATRIX, i(0, 1)]),
    "ops.ScatterNdSub": ([], [*state(1), i([0]), f(1)]),
    "ops.UniformInt": ([], [(2,), Tensor(1), Tensor(5)]),
    "Tensor.gather": (None, [MATRIX, 1, i([0, 1], [1, 1])]),
    "Tensor.scatter Tensor.scatter_ Tensor.scatter_add": (
        None,
        [MATRIX, 1, i([0, 1], [1, 0]), MATRIX],
    ),
    "Tensor.index_add": (None, [MATRIX, 1, i(1, 0), MATRIX]),
    "nn.LPPool1d": ([2, 2], [f(2, 2, 4)]),
    "nn.LPPool2d": ([2, 2], [IMAGE]),
    "nn.MSSSIM": ([1.0, (0.5, 0.5), 2], [IMAGE, IMAGE / 2]),
    "nn.MultiheadAttention": ([2, 2], [f(2, 2, 2)] * 3),
    "nn.ResizeBilinear": ([], [IMAGE, (3, 5)]),
    "nn.RNN": ([2, 2], [f(2, 2, 2)]),
    "nn.SSIM": ([1.0, 2], [IMAGE, IMAGE / 2]),
    "nn.TimeDistributed": ([nn.ReLU(), 1, 0], [IMAGE]),
    "nn.Transformer": ([2, 1, 1, 1, 2], [f(2, 2, 2)] * 2),
    "nn.Unfold": ([(1, 2, 2, 1), (1,) * 4, (1,) * 4], [IMAGE]),
    "nn.Upsample": ([(3, 5)], [IMAGE]),
}

SAMPLES = {name: row for names, row in CALLS.items() for name in names.split()} | {
    f"{prefix}.{name}": (None, inputs)
    for names, inputs in FUNCTIONS.items()
    for name in names.split()
    for prefix in ("ops", "Tensor", "numpy", "mint", "mint.nn.functional")
}
