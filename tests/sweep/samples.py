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
RGB, TOKENS, ROW = f(2, 4, 4, 3), f(2, 2, 2), [f(1), i(1)]
COO, CSR = MATRIX.to_coo(), MATRIX.to_csr()
COO_PARTS, CSR_PARTS = COO.to_tuple(), CSR.to_tuple()
ADAM = [0.9, 0.9, 0.1, 0.9, 0.9, 0.1]

FUNCTIONS = {
    "addmv addmv_ext": [f(2), MATRIX, f(2)],
    "affine_grid": [f(2, 2, 3), (2, 2, 4, 4)],
    "batch_norm batch_norm_ext": [IMAGE, *state(4)],
    "bitwise_or": [i(1, 2), i(3, 4)],
    "check_valid": [f(2, 4), f(3)],
    "clamp clip clip_by_value": [MATRIX, 0.3, f(2)],
    "col2im": [IMAGE, i(3, 3), 2, 1, 0, 1],
    "conv_tbc": [f(4, 2, 2), TOKENS, f(2)],
    "coo_add": [COO, COO, Tensor(0.0)],
    "coo_concat": [[COO, COO]],
    "crop_and_resize": CROP,
    "cross": [f(2, 3), f(2, 3)],
    "csr2coo": [CSR.indptr, 4],
    "csr_add": [CSR, CSR, Tensor(1.0), Tensor(2.0)],
    "csr_div csr_mm csr_mul": [CSR, MATRIX],
    "csr_gather": [CSR.indptr, CSR.indices, MATRIX, (2, 2)],
    "csr_mv": [CSR, f(2, 1)],
    "csr_reduce_sum": [CSR, 1],
    "csr_softmax": [CSR, sorus.float32],
    "ctc_loss": CTC,
    "deformable_conv2d": [IMAGE, f(2, 2, 2, 2), f(2, 12, 3, 3), (2, 2), (1,) * 4, (0,) * 4],
    "diagonal_scatter": [MATRIX, f(2)],
    "einsum einsum_ext": ["ij,jk->ik", MATRIX, MATRIX],
    "fold fold_ext": [f(2, 4, 4), i(3, 3), 2],
    "fractional_max_pool2d": [IMAGE, 2, 2],
    "fractional_max_pool3d": [f(1, 1, 4, 4, 4), 2, 2],
    "grid_sample": [IMAGE, f(2, 3, 3, 2)],
    "index_put index_put_": [MATRIX, [i(0, 1)], f(2)],
    "interpolate interpolate_ext upsample": [IMAGE, (3, 5), None, "bilinear"],
    "intopk": [MATRIX, i(0, 1), 1],
    "linspace linspace_ext": [0.0, 1.0, 3],
    "log_uniform_candidate_sampler": [i([0], [1])],
    "lp_pool1d": [f(2, 2, 4), 2, 2],
    "lp_pool2d": [IMAGE, 2, 2],
    "lu_solve": [MATRIX, MATRIX, i(1, 2)],
    "lu_unpack": [MATRIX, i(1, 2)],
    "make_coo_tensor make_sparse_tensor": COO_PARTS,
    "make_csr_tensor": CSR_PARTS,
    "mirror_pad": [MATRIX, i([1, 1], [1, 0]), "REFLECT"],
    "moveaxis movedim": [IMAGE, 0, 2],
    "multi_head_attention_forward": [
        *(TOKENS, TOKENS, TOKENS, 2, 2, f(6, 2), f(6), None, None, False, 0.0, MATRIX, f(2))
    ],
    "multinomial_with_replacement": [MATRIX, 1, 0, 2],
    "mv": [MATRIX, f(2)],
    "narrow_view": [MATRIX, 1, 0, 1],
    "randint randint_ext": [0, 5, (2,)],
    "randint_like randint_like_ext": [i(1, 2), 0, 5],
    "reverse_sequence": [MATRIX, i(2, 1), 1],
    "split": [IMAGE, 1],
    "unsorted_segment_max unsorted_segment_min unsorted_segment_prod": SEGMENTS,
    "unsorted_segment_sum": SEGMENTS,
    "view_as_real": [MATRIX.astype(sorus.complex64)],
    "where": [MATRIX > 0.5, MATRIX, f(2)],
}

CALLS = {
    "ops.Adam": ([], [*state(3), *ADAM, f(2)]),
    "ops.AdamNoUpdateParam": ([], [*state(2), *ADAM, f(2)]),
    "ops.AdamWeightDecay": ([], [*state(3), 0.1, 0.9, 0.9, 0.1, 0.1, f(2)]),
    "ops.AdjustHue ops.AdjustSaturation": ([], [RGB, Tensor(0.2)]),
    "ops.AffineGrid": ([], FUNCTIONS["affine_grid"]),
    "ops.ApplyAdaMax": ([], [*state(3), 0.9, 0.1, 0.9, 0.9, 0.1, f(2)]),
    "ops.ApplyAdadelta": ([], [*state(3), 0.1, 0.9, 0.1, f(2)]),
    "ops.ApplyAdamWithAmsgradV2": ([], [*state(4), *ADAM, f(2)]),
    "ops.ApplyCenteredRMSProp": ([], [*state(4), f(2), 0.1, 0.9, 0.5, 0.5]),
    "ops.ApplyFtrl": ([], [*state(3), f(2), 0.1, 0.1, 0.1, -0.5]),
    "ops.ApplyProximalGradientDescent": ([], [*state(1), 0.1, 0.1, 0.1, f(2)]),
    "ops.ApplyRMSProp": ([], [*state(3), 0.1, f(2), 0.9, 0.5, 0.1]),
    "ops.BatchNorm": ([], [IMAGE, *state(4)]),
    "ops.BatchToSpace ops.BatchToSpaceND": ([2, [[0, 0], [0, 1]]], [f(4, 1, 2, 2)]),
    "ops.BatchToSpaceNDV2": ([], [f(4, 1, 2, 2), i(2, 2), i([0, 0], [0, 1])]),
    "ops.Bincount": ([], [i(0, 1), Tensor(3), f(2)]),
    "ops.CSR2COO": ([], FUNCTIONS["csr2coo"]),
    "ops.CSRDiv ops.CSRMM ops.CSRMul": ([], [*CSR_PARTS, MATRIX]),
    "ops.CSRGather": ([], FUNCTIONS["csr_gather"]),
    "ops.CSRMV": ([], [*CSR_PARTS, f(2, 1)]),
    "ops.CSRReduceSum": ([], [*CSR_PARTS, 1]),
    "ops.CTCLoss": ([], [f(4, 2, 3), i([0, 0], [1, 0]), i(1, 0), i(4, 3)]),
    "ops.CTCLossV2 nn.CTCLoss": ([], CTC),
    "ops.CheckValid": ([], FUNCTIONS["check_valid"]),
    "ops.Coalesce": ([], [COO.indices.T, COO.values, i(2, 2)]),
    "ops.Col2Im": ([2], [IMAGE, i(3, 3)]),
    "ops.CombinedNonMaxSuppression": ([], [f(1, 3, 1, 4), f(1, 3, 2), 2, 3, 0.5, 0.1]),
    "ops.CompareAndBitpack": ([], [f(2, 8), Tensor(0.5)]),
    "ops.ComputeAccidentalHits": ([], [i([0], [1]), i(1, 2)]),
    "ops.Conv2D": ([2, 2], [IMAGE, f(2, 2, 2, 2)]),
    "ops.Conv2DBackpropInput ops.Conv2DTranspose": ([2, 2], [IMAGE, f(2, 2, 2, 2), (2, 2, 5, 5)]),
    "ops.Conv3D": ([2, 2], [VOLUME, f(2, 2, 2, 2, 2)]),
    "ops.Conv3DTranspose": ([2, 2, 2], [VOLUME, f(2, 2, 2, 2, 2)]),
    "ops.CropAndResize": ([], CROP),
    "ops.Cross": ([], FUNCTIONS["cross"]),
    "ops.DepthwiseConv2dNative": ([1, 2], [IMAGE, f(1, 2, 2, 2)]),
    "ops.DynamicGRUV2": ([], [f(2, 2, 2), f(2, 6), f(2, 6), f(6), f(6), None, MATRIX]),
    "ops.DynamicRNN": ([], [f(2, 2, 2), f(4, 8), f(8), None, f(1, 2, 2), f(1, 2, 2)]),
    "ops.EditDistance": ([], [i([0, 0], [0, 1]), i(1, 2), i(1, 2)] * 2),
    "ops.Einsum": (["ij,jk->ik"], [[MATRIX, MATRIX]]),
    "ops.EmbeddingLookup": ([], [MATRIX, i(0, 1), 0]),
    "ops.ExtractGlimpse": ([], [RGB, i(2, 2), MATRIX]),
    "ops.ExtractVolumePatches": ([2, 1, "VALID"], [VOLUME]),
    "ops.FlashAttentionScore": ([2], [TOKENS] * 3),
    "ops.FractionalAvgPool": ([(1.0, 1.5, 1.5, 1.0)], [RGB]),
    "ops.FractionalMaxPool3DWithFixedKsize": ([2, 2], [f(1, 1, 4, 4, 4), f(1, 1, 3)]),
    "ops.FractionalMaxPoolWithFixedKsize": ([2, 2], [IMAGE, TOKENS]),
    "ops.FusedCastAdamWeightDecay": ([], [*state(3), 0.1, 0.9, 0.9, 0.1, 0.1, f(2), 1.0]),
    "ops.FusedSparseAdam ops.FusedSparseLazyAdam": ([], [*state(3), *ADAM, *ROW]),
    "ops.FusedSparseFtrl ops.SparseApplyFtrl": ([0.1, 0.1, 0.1, -0.5], [*state(3), *ROW]),
    "ops.GridSampler2D": ([], FUNCTIONS["grid_sample"]),
    "ops.GridSampler3D": ([], [VOLUME, f(2, 2, 2, 2, 3)]),
    "ops.HSVToRGB ops.RGBToHSV": ([], [RGB]),
    "ops.InTopK": ([1], [MATRIX, i(0, 1)]),
    "ops.IndexAdd": ([0], [*state(1), i(1), f(1)]),
    "ops.LARSUpdate": ([], [f(2), f(2), f(), f(), 0.1, 0.1]),
    "ops.LSTM": ([2, 1, 1, False, False, 0.0], [TOKENS, f(1, 2, 1), f(1, 2, 1), f(12, 1, 1)]),
    "ops.LayerNorm": ([], [MATRIX, f(2), f(2)]),
    "ops.LogUniformCandidateSampler": ([], [i([0], [1])]),
    "ops.LuSolve": ([], FUNCTIONS["lu_solve"]),
    "ops.LuUnpack": ([], FUNCTIONS["lu_unpack"]),
    "ops.MatrixDiagV3": ([], [f(2), Tensor(0), Tensor(2), Tensor(3), f()]),
    "ops.MaxPool3DWithArgmax": ([2, 1, 0], [VOLUME]),
    "ops.MaxUnpool2D": ([2], [f(1, 1, 1, 2), i([[[0, 3]]])]),
    "ops.MaxUnpool3D": ([2], [f(1, 1, 1, 1, 2), i([[[[0, 3]]]])]),
    "ops.MultiMarginLoss": ([], [MATRIX, i(0, 1), f(2)]),
    "ops.MultinomialWithReplacement": ([2], [MATRIX, 1, 0]),
    "ops.NLLLoss": ([], [MATRIX, i(0, 1), f(2)]),
    "ops.NMSWithMask": ([], [f(3, 5)]),
    "ops.NonMaxSuppressionV3": ([], [f(2, 4), f(2), 2, 0.5, 0.1]),
    "ops.NonMaxSuppressionWithOverlaps": ([], [MATRIX, f(2), 2, 0.5, 0.1]),
    "ops.ParallelConcat": ([], [[f(1, 2), f(1, 2)]]),
    "ops.ParameterizedTruncatedNormal": ([], [i(1, 3), f(1), f(1), -f(1), f(1)]),
    "ops.RNNTLoss": ([], [f(1, 2, 2, 3), i([1]), i(2), i(1)]),
    "ops.ROIAlign": ([2, 2, 1.0], [IMAGE, Tensor([[0, 0.5, 0.5, 2, 3]])]),
    "ops.SGD": ([], [*state(1), f(2), f(), *state(1), f(), *state(1)]),
    "ops.STFT": ([4, 2, 4, False, True, True], [f(2, 8), f(4)]),
    "ops.SampleDistortedBoundingBoxV2": ([], [i(8, 8, 3), Tensor([[[0.0, 0, 1, 1]]]), f(1)]),
    "ops.ScaleAndTranslate": ([], [RGB, i(2, 2), f(2), f(2)]),
    "ops.ScatterNd": ([], [i([0], [1]), MATRIX, (3, 2)]),
    "ops.ScatterNdSub": ([], [*state(1), i([0]), f(1)]),
    "ops.SparseApplyAdadelta": ([0.1], [*state(3), 0.1, 0.9, *ROW]),
    "ops.SparseApplyAdagradV2": ([0.1, 0.1], [*state(2), *ROW]),
    "ops.SparseApplyFtrlV2": ([0.1, 0.1, 0.1, 0.1, -0.5], [*state(3), *ROW]),
    "ops.SparseApplyRMSProp": ([0.9, 0.1, 0.1], [*state(3), 0.1, *ROW]),
    "ops.SparseSegmentMean": ([], [MATRIX, i(0, 1), i(0, 0)]),
    "ops.SparseSlice": ([], [*COO_PARTS, i(0, 1), i(2, 1)]),
    "ops.SparseTensorDenseAdd ops.SparseTensorDenseMatmul nn.SparseTensorDenseMatmul": (
        [],
        [*COO_PARTS, MATRIX],
    ),
    "ops.SparseToDense": ([], COO_PARTS),
    "ops.TensorScatterMin ops.TensorScatterUpdate": ([], [MATRIX, i([0], [1]), MATRIX]),
    "ops.TridiagonalMatMul": ([], [f(1, 2), f(1, 2), f(1, 2), MATRIX]),
    "ops.UniformInt": ([], [(2,), Tensor(1), Tensor(5)]),
    "ops.UnsortedSegmentSum": ([], SEGMENTS),
    "ops.UpsampleBilinear2D ops.UpsampleNearest2D": ([], [IMAGE, (3, 5), None]),
    "ops.UpsampleNearest3D ops.UpsampleTrilinear3D": ([], [VOLUME, (2, 3, 3), None]),
    "Tensor.gather": (None, [MATRIX, 1, i([0, 1], [1, 1])]),
    "Tensor.index_add": (None, [MATRIX, 1, i(1, 0), MATRIX]),
    "Tensor.scatter Tensor.scatter_ Tensor.scatter_add": (
        None,
        [MATRIX, 1, i([0, 1], [1, 0]), MATRIX],
    ),
    "nn.FractionalMaxPool2d": ([2, 2], [IMAGE]),
    "nn.FractionalMaxPool3d": ([2, 2], [f(1, 1, 4, 4, 4)]),
    "nn.LPPool1d": ([2, 2], [f(2, 2, 4)]),
    "nn.LPPool2d": ([2, 2], [IMAGE]),
    "nn.MSSSIM": ([1.0, (0.5, 0.5), 2], [IMAGE, IMAGE / 2]),
    "nn.MultiheadAttention": ([2, 2], [f(2, 2, 2)] * 3),
    "nn.RNN": ([2, 2], [f(2, 2, 2)]),
    "nn.ResizeBilinear": ([], [IMAGE, (3, 5)]),
    "nn.SSIM": ([1.0, 2], [IMAGE, IMAGE / 2]),
    "nn.SampledSoftmaxLoss": ([2, 4], [f(4, 2), f(4), i([0], [1]), MATRIX]),
    "nn.SparseToDense": ([], [COO]),
    "nn.TimeDistributed": ([nn.ReLU(), 1, 0], [IMAGE]),
    "nn.Transformer": ([2, 1, 1, 1, 2], [f(2, 2, 2)] * 2),
    "nn.TransformerDecoder": ([nn.TransformerDecoderLayer(2, 1, 2), 1], [TOKENS, TOKENS]),
    "nn.TransformerEncoder": ([nn.TransformerEncoderLayer(2, 1, 2), 1], [TOKENS]),
    "nn.Unfold": ([(1, 2, 2, 1), (1,) * 4, (1,) * 4], [IMAGE]),
    "nn.Upsample nn.UpsampleExt": ([(3, 5)], [IMAGE]),
    "mint.nn.Upsample mint.nn.UpsamplingBilinear2d mint.nn.UpsamplingNearest2d": ([3], [IMAGE]),
    "scipy.linalg.cho_solve": (None, [(MATRIX, True), f(2)]),
    "scipy.linalg.lu_solve": (None, [(MATRIX, i(0, 1)), f(2)]),
}
CALLS |= {
    f"ops.{name}": (None, [COO if name.startswith("coo") else CSR])
    for name in dir(sorus.ops)
    if name.startswith(("coo_", "csr_"))
}

SAMPLES = {name: row for names, row in CALLS.items() for name in names.split()} | {
    f"{prefix}.{name}": (None, inputs)
    for names, inputs in FUNCTIONS.items()
    for name in names.split()
    for prefix in ("ops", "Tensor", "numpy", "mint", "mint.nn.functional")
}
