"""Calls that read the same in mint and in PyTorch: M is the package, F its functional, N its nn."""

# ruff: noqa: E501

import re

import numpy as np


def arrays(dtype):
    random = np.random.default_rng(5)
    shapes = {
        "x": (3, 4), "y": (3, 4), "z": (4, 3), "v": (4,), "u": (4,), "t": (3,), "s": (), "q": (3, 3),
        "e": (0, 4), "cube": (2, 3, 4), "cube2": (2, 4, 3), "seq": (2, 4, 7), "img": (2, 4, 5, 6),
        "vol": (1, 4, 3, 4, 5), "k1": (4, 2, 2), "k2": (4, 2, 3, 2), "k3": (4, 2, 2, 2, 3),
        "cols": (2, 8, 6), "grid": (2, 3, 2, 2), "tbc": (2, 7, 3),
    }  # fmt: skip
    floats = {name: random.normal(size=shape) for name, shape in shapes.items()}
    floats |= {name: random.uniform(0.1, 0.9, (3, 4)) for name in "pr"}
    floats["w"] = random.uniform(0.5, 2, 4)
    floats["ties"] = np.array([[0, 6, -1, 6], [1, 1, 1, 1], [3, -3, 0, 0]])
    floats["odd"] = np.array([[np.nan, 1, np.inf, 2], [-np.inf, 0, 3, -2], [1, np.nan, np.nan, 5]])
    return {name: value.astype(dtype) for name, value in floats.items()} | {
        "i": np.array([[5, -2, 7, 5], [0, 3, 3, -9], [1, 4, 2, 6]], np.int32),
        "j": np.array([[2, 3, -4, 1], [7, 3, 2, 2], [-1, 6, 5, 4]], np.int32),
        "places": np.array([[2, 0, 1], [0, 1, 2]]),
        "labels": np.array([3, 0, 3]),
        "rows": np.array([2, 0, 2, 1]),
        "signs": np.array([1, -1, -1]),
        "m": floats["x"] > 0,
    }


UNARY = """abs arcsinh arctan asinh atan ceil clone cos cosh erf erfc exp exp2 expm1 fix flatten floor
frac isfinite isinf isnan isneginf logical_not neg negative nonzero ravel real reciprocal round
sigmoid sign sin sinc sinh square t tan tanh tril triu trunc ones_like zeros_like argmax argmin
argsort all any count_nonzero max min mean median nansum norm prod std var std_mean var_mean sum
sort trace diag diff unbind special.erfc special.exp2 special.expm1 special.round special.sinc"""
OF_FRACTIONS = """acos arccos arcsin arctanh asin atanh erfinv log log10 log1p log2 rsqrt sqrt
special.log1p"""
BINARY = """add arctan2 atan2 div divide eq fmod ge greater greater_equal gt isclose le
less less_equal logaddexp logaddexp2 logical_and logical_or logical_xor lt max maximum min minimum
mul ne not_equal remainder sub allclose"""
OF_INTEGERS = """abs sum prod exp sqrt sin sigmoid square sign neg bitwise_not trace reciprocal round
argmax argmin argsort sort max min median count_nonzero any exp2 sinc floor erf log2 isnan"""
ALONG = """all amax amin any argmax argmin logsumexp max mean median min nansum prod sum"""
ACTIVATIONS = """elu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish
normalize relu relu6 selu sigmoid silu softplus softshrink tanh"""
PLAIN_LAYERS = """ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh Identity LogSigmoid
LogSoftmax Mish ReLU ReLU6 SELU SiLU Sigmoid Softmax Softshrink Tanh Flatten"""

# Differentiable where they are called.
SMOOTH = """
M.acosh(p + 1); M.arccosh(p + 1); M.add(x, v, alpha=-2.5); M.add(i, j, alpha=3); M.add(x, 2, alpha=3)
M.sub(x, v, alpha=0.5); M.sub(i, 2, alpha=2); M.mul(x, 2); M.div(i, j); M.div(x, y, rounding_mode='floor')
M.div(i, j, rounding_mode='trunc'); M.floor_divide(i, j); M.fmod(i, j); M.remainder(i, j); M.remainder(x, 0.7)
M.gcd(i, j); M.bitwise_and(i, j); M.bitwise_or(i, 3); M.bitwise_xor(i, j); M.bitwise_not(m); M.bitwise_and(m, m)
M.addcdiv(x, y, p, value=0.5); M.addcmul(x, y, v, value=-2); M.pow(p, x); M.pow(2, x); M.pow(x, 3); M.pow(i, 2)
M.float_power(p, x); M.float_power(i, 2); M.xlogy(x, p); M.xlogy(2, p); M.lerp(x, y, 0.3); M.lerp(x, y, p)
M.clamp(x, -0.5, 0.5); M.clamp(x, min=y); M.clip(x, max=0.1); M.clamp(i, 0.5); M.round(x, decimals=1)
M.where(m, x, v); M.where(m, 1, x); M.where(m); M.equal(x, y); M.equal(x, x); M.equal(x, z)
M.imag(M.polar(p, x)); M.real(M.vdot(M.polar(w, v), M.polar(w, u))); M.nan_to_num(x)
M.addbmm(q, cube, cube2, beta=0.5, alpha=2); M.addmm(t, x, z, beta=2, alpha=-1); M.addmv(t, x, v, alpha=3)
M.baddbmm(q, cube, cube2, beta=-1); M.bmm(cube, cube2); M.matmul(cube, v); M.matmul(v, u); M.mm(x, z); M.mv(x, v)
M.dot(v, u); M.outer(t, v); M.cross(x, y); M.cross(z, z * z, dim=1); M.einsum('bij,bjk->ik', cube, cube2)
M.cdist(x, y); M.cdist(cube, y, p=1.5); M.cdist(x, y, p=float('inf'), compute_mode='use_mm_for_euclid_dist')
M.amax(cube, (0, 2)); M.amin(x); M.sum(cube, (0, -1), True); M.sum(m); M.sum(x, dtype=M64); M.sum(e, 0)
M.mean(i, dtype=M64); M.mean(cube, dim=(0, 1)); M.prod(x, 0, dtype=M64); M.all(m, (0, 1)); M.count_nonzero(i, 1)
M.std(cube, (0, 2), correction=0, keepdim=True); M.var(x, 1, correction=2); M.std_mean(x, 0); M.var_mean(x, -1, keepdim=True)
M.norm(cube, 1, (0, 1)); M.norm(x, 3); M.norm(x, float('inf'), 1, True); M.norm(x, 'fro', (0, 1)); M.norm(x, 0)
M.linalg.norm(x); M.linalg.norm(x, 1); M.linalg.norm(cube, -1.5, dim=1, keepdim=True); M.linalg.norm(v, 1)
M.linalg.vector_norm(cube, 3, (0, 2), dtype=M64); M.linalg.matrix_norm(cube, float('inf'), (0, 2), True)
M.inverse(q); M.linalg.inv(cube @ cube2 + 9 * M.eye(3, dtype=cube.dtype)); M.linalg.qr(z); M.linalg.qr(cube); M.linalg.qr(x, 'complete'); M.norm(x, 'nuc')
M.triangular_solve(x, q); M.triangular_solve(cube, q, False, True, True); M.linalg.matrix_norm(cube, -2); M.linalg.norm(x, 2)
M.cumsum(x, 1); M.cumsum(i, 0); M.cumsum(m, 1); M.cumsum(i, 0, dtype=M64); M.cumprod(x, -1); M.cumprod(i, 0)
M.cummax(x, 1); M.cummin(x, 0); M.diff(x, 2, 1, prepend=y); M.diff(x, dim=0, append=y)
M.sort(x, dim=0, descending=True); M.argsort(i, dim=1, descending=True, stable=True); M.topk(x, 2); M.topk(x, 2, 0, False)
M.kthvalue(x, 2); M.kthvalue(cube, 3, -2, True); M.kthvalue(s, 1); M.max(s, 0); M.median(s); M.sum(s, 0)
M.unique(i); M.unique(i, True, True, True); M.unique(i // 9, return_counts=True, dim=1)
M.unique_consecutive(i, True, True); M.bincount(rows, minlength=5); M.bincount(rows, M.arange(4) * 0.5); M.bincount(rows, rows)
M.histc(M.arange(9) * 0.5, 4); M.histc(M.arange(9) * 0.5, 3, 1, 2); M.searchsorted(M.sort(v)[0], x, right=True, out_int32=True)
M.broadcast_to(v, (2, -1)); M.cat([x, y]); M.cat([x, y], dim=-1); M.concat((x, i), 1); M.cat([M.zeros(0), x])
M.stack([x, y], dim=1); M.hstack([x, y]); M.dstack([x, y]); M.chunk(x, 3, dim=1); M.split(x, 3, 1); M.split(x, [1, 2])
M.flatten(cube, 1); M.flatten(s); M.flip(cube, (0, 2)); M.permute(cube, (2, 0, 1)); M.reshape(cube, (-1, 4))
M.squeeze(x[:, None], 1); M.squeeze(x[None, :, None], (0, 1)); M.unsqueeze(x, -1); M.swapaxes(cube, 0, 2); M.transpose(cube, -1, 0)
M.narrow(x, 1, 1, 2); M.narrow(x, -1, -3, 2); M.select(cube, 1, -1); M.unbind(cube, dim=1); M.tile(x, (2,)); M.tile(v, (2, 2))
M.roll(x, 1); M.roll(x, (1, -2), (0, 1)); M.meshgrid(t, v); M.meshgrid(t, v, indexing='xy'); M.diag(v, -1); M.diag(x, 2)
M.tril(cube, -1); M.triu(x, 1); M.repeat_interleave(x, 2); M.repeat_interleave(x, rows, dim=1, output_size=5)
M.take(x, places - 1); M.index_select(x, 1, rows); M.index_add(x, 0, rows[:3], y, alpha=2); M.masked_select(x, m)
M.gather(x, 1, places); M.gather(x, 0, places); M.scatter(x, 1, places, y[:2, :3]); M.scatter(x, 0, places, 2.0)
M.scatter(M.zeros_like(x), 1, places, j * 1.0 + M.zeros_like(x)); M.scatter_add(x, 0, places, y[:2, :3]); M.nonzero(m, as_tuple=True)
M.arange(5); M.arange(1, 2, 0.25); M.arange(5, 0, -2, dtype=M64); M.linspace(0, 1, 7); M.linspace(0.1, 2, 4, dtype=M64)
M.eye(2, 3); M.zeros((2, 3)); M.ones((2,), dtype=M64); M.full((2,), 1.5); M.full((2,), 2); M.full((), True); M.full_like(i, 3)
M.empty(2, 3).shape; M.empty_like(i).shape; M.special.log_softmax(x, 0); M.softmax(x, 0); M.softmax(x, -1, dtype=M64)
M.conv2d(img, k2, groups=2); M.conv_tbc(seq, tbc, t, 1)
F.softmax(cube); F.softmax(img); F.log_softmax(x); F.log_softmax(cube, -1, dtype=M64); F.gelu(x, approximate='tanh')
F.elu(x, 0.3); F.leaky_relu(x, 2.0); F.hardtanh(x, -0.2, 0.7); F.softplus(x, 2, 1); F.threshold(x, 0.2, -3); F.glu(z, 0)
F.prelu(img, v); F.prelu(x, v[:1]); F.normalize(cube, 1, -1); F.dropout(x, 0.3, False); F.dropout(x, 0); F.dropout2d(img, 1)
F.relu_(x * 1); F.elu_(x * 1, 2); F.hardtanh_(x * 1); F.threshold_(x * 1, 0, 1); F.silu(x * 1, True); F.relu6(x * 9, inplace=True)
F.linear(cube, x, t); F.linear(x, v); F.one_hot(places); F.one_hot(labels, 6); F.embedding(places, x); F.pixel_shuffle(img, 2)
F.layer_norm(cube, (3, 4), x, y); F.layer_norm(x, (4,), eps=0.1); F.group_norm(img, 2, v, u)
F.batch_norm(img, None, None, v, u, True); F.batch_norm(x, M.zeros_like(v) + 0.5, M.ones_like(v) * 2, v, eps=0.1)
F.conv1d(seq, k1, v, 2, 1, 2, 2); F.conv1d(seq[0], k1, padding='same', groups=2); F.conv3d(vol, k3, v, (1, 2, 1), (1, 0, 1), groups=2)
F.conv2d(img, k2, v, (2, 1), (1, 2), (1, 2), 2); F.conv2d(img, k2, padding='same', dilation=3, groups=2); F.conv2d(img[0], k2, padding='valid', groups=2)
F.conv_transpose2d(img, k2, v, 2, 1, (1, 0), 2, (1, 2)); F.conv_transpose2d(img[0], k2)
F.avg_pool1d(seq, 2); F.avg_pool1d(seq, 3, 2, 1, True, False); F.avg_pool2d(img, 2, ceil_mode=True); F.avg_pool2d(img, (3, 2), 2, 1, True)
F.avg_pool2d(img[0], 3, 1, 1, divisor_override=2); F.avg_pool3d(vol, 2, 1, 1, count_include_pad=False)
F.max_pool2d(img, 2); F.max_pool2d(img, 2, 2, 1, 1, True, True); F.max_pool2d(img[0], (2, 3), 1, 1, 2, return_indices=True)
F.max_unpool2d(*F.max_pool2d(img, 2, return_indices=True), 2, output_size=(5, 6))
F.adaptive_avg_pool1d(seq, 3); F.adaptive_avg_pool2d(img, (3, None)); F.adaptive_avg_pool3d(vol, 2)
F.adaptive_max_pool1d(seq, 3, True); F.adaptive_max_pool2d(img, (2, 4), True)
F.unfold(img, (2, 3), 2, 1, 2); F.fold(cols, (3, 4), 2); F.fold(cols[0], (3, 4), (2, 2))
F.pad(x, (1, -1, 0, 2), value=3); F.pad(img, (2, 1, 0, 3), 'reflect'); F.pad(seq, (2, 9), 'replicate'); F.pad(seq, (1, 2), 'circular')
F.interpolate(img, (7, 4)); F.interpolate(img, scale_factor=1.7); F.interpolate(seq, 1, mode='linear'); F.interpolate(seq, 9, None, 'linear', True)
F.interpolate(img, scale_factor=(1.5, 0.7), mode='bilinear'); F.interpolate(img, None, 1.5, 'bilinear', False, True)
F.interpolate(img, (7, 4), mode='bicubic'); F.interpolate(img, (3, 11), mode='bicubic', align_corners=True)
F.interpolate(vol, (4, 3, 7), mode='trilinear'); F.interpolate(img, 3, mode='area'); F.upsample(img, 4, mode='nearest-exact')
F.grid_sample(img, grid); F.grid_sample(img, grid, 'nearest', 'border', True); F.grid_sample(img, grid, padding_mode='reflection')
F.cross_entropy(x, labels); F.cross_entropy(x, labels, M.arange(4) + M.ones_like(v), ignore_index=0, label_smoothing=0.2); F.cross_entropy(x, p, reduction='sum')
F.cross_entropy(cube2, places, reduction='none'); F.cross_entropy(v, labels[0]); F.nll_loss(x, labels, ignore_index=3); F.nll_loss(cube2, places, reduction='sum')
F.binary_cross_entropy(p, r); F.binary_cross_entropy_with_logits(x, r, M.ones_like(y) * 2, reduction='sum', pos_weight=M.arange(4) + M.ones_like(v))
F.kl_div(x, p); F.kl_div(x, y, reduction='batchmean', log_target=True); F.l1_loss(x, y); F.mse_loss(x, y, reduction='none')
F.smooth_l1_loss(x, y); F.smooth_l1_loss(x, y, reduction='sum', beta=0.4); F.soft_margin_loss(x, M.ones_like(x) - 2 * m)
F.cosine_embedding_loss(x, y, signs, -0.5)
N.ELU(0.5)(x); N.GELU('tanh')(x); N.GLU(0)(z); N.Hardshrink(1)(x); N.Hardtanh(0, 1)(x); N.Softmax(0)(x); N.LogSoftmax(dim=-1)(cube)
N.Threshold(0.1, 2)(x); N.Softshrink(0.2)(x); N.Flatten(0, 1)(cube); N.Dropout(0)(x); N.Dropout2d(0)(img); N.PixelShuffle(2)(img)
N.AdaptiveAvgPool1d(2)(seq); N.AdaptiveAvgPool2d(2)(img); N.AdaptiveAvgPool3d((1, 2, 3))(vol); N.AdaptiveMaxPool1d(2)(seq); N.AdaptiveMaxPool2d(2, True)(img)
N.AvgPool1d(3)(seq); N.AvgPool2d(2, 1, 1)(img); N.AvgPool3d(2, ceil_mode=True)(vol); N.MaxPool2d(2, None, 0, 1, True)(img); N.MaxPool2d(2, None, 0, 1, False, True)(img)
N.MaxUnpool2d(2)(*F.max_pool2d(img, 2, return_indices=True)); N.Fold((3, 4), 2)(cols); N.Unfold(2, stride=2)(img)
N.Upsample(scale_factor=2, mode='bilinear')(img); N.UpsamplingNearest2d(7)(img); N.UpsamplingBilinear2d(scale_factor=2)(img)
N.ConstantPad1d(1, 2.0)(seq); N.ConstantPad2d((1, 0, 2, -1), 3.0)(img); N.ConstantPad3d(1, 0.5)(vol); N.ZeroPad1d((1, 2))(x); N.ZeroPad2d(1)(img); N.ZeroPad3d(1)(vol)
N.ReflectionPad1d(2)(seq); N.ReflectionPad2d((1, 2, 3, 0))(img); N.ReflectionPad3d(1)(vol); N.ReplicationPad1d((3, 1))(seq); N.ReplicationPad2d(2)(img); N.ReplicationPad3d(1)(vol)
N.BCELoss(reduction='sum')(p, r); N.BCEWithLogitsLoss()(x, r); N.CosineEmbeddingLoss(0.1)(x, y, signs); N.CrossEntropyLoss(ignore_index=0)(x, labels)
N.KLDivLoss(reduction='sum')(x, p); N.L1Loss()(x, y); N.MSELoss()(input=x, target=y); N.NLLLoss()(x, labels); N.SmoothL1Loss(beta=2.0)(x, y); N.SoftMarginLoss()(x, M.ones_like(x))
"""

# At kinks, ties and NaN, or with a gradient that is not the slope.
ROUGH = """
M.abs(ties); M.amax(ties, 1); M.max(ties); M.max(ties, 1); M.min(ties, 1); M.std(ties, 1)
M.maximum(ties, M.flip(ties, (1,))); M.minimum(ties, M.flip(ties, (1,))); M.prod(ties, 1); M.cumprod(ties, 1); M.cummax(ties, 1)
M.sort(ties, dim=1, descending=True, stable=True); M.norm(ties * 0); M.norm(ties, 1); M.pow(ties, 2); M.pow(ties, 0)
F.relu(ties); F.relu6(ties); F.leaky_relu(ties); F.hardtanh(ties); F.normalize(ties * 0)
F.l1_loss(ties, ties * 2); F.embedding(places, x, 2); F.embedding(rows, x, scale_grad_by_freq=True)
M.nan_to_num(odd, 1, 2); M.nansum(odd, 1); M.isnan(odd); M.isneginf(odd); M.argmax(odd, 1); M.argsort(odd, stable=True)
M.isclose(odd, odd, equal_nan=True); M.cat([e, x]); M.max(e, 1); M.cumsum(e, 0); M.sort(e); M.softmax(e, 1); F.linear(e, x)
"""


def listed(text):
    return [call.strip() for call in re.split("[;\n]", text) if call.strip()]


SMOOTH_CALLS = [
    *(f"M.{name}(x)" for name in UNARY.split()),
    *(f"M.{name}(p)" for name in OF_FRACTIONS.split()),
    *(f"M.{name}(x, v)" for name in BINARY.split()),
    *(f"M.{name}(i)" for name in OF_INTEGERS.split()),
    *(f"M.{name}(cube, dim=-2, keepdim=True)" for name in ALONG.split()),
    *(f"F.{name}(x * 3)" for name in ACTIVATIONS.split()),
    *(f"N.{name}()(x * 3)" for name in PLAIN_LAYERS.split()),
    *listed(SMOOTH),
]
CALLS = SMOOTH_CALLS + listed(ROUGH)

# Layers with parameters, and their input.
LAYERS = listed("""
Linear(4, 2) x; Linear(4, 2, bias=False) cube; Conv1d(4, 2, 3, 2, 1) seq; Conv1d(4, 4, 2, padding='same', padding_mode='circular') seq
Conv2d(4, 6, (3, 2), 1, (2, 1), 2, 2, padding_mode='reflect') img; Conv2d(4, 2, 3, bias=False) img; Conv3d(4, 2, 2, padding=1, padding_mode='replicate') vol
ConvTranspose2d(4, 6, 3, 2, 1, 1, 2) img; Embedding(3, 2, -1) places; Embedding(3, 5, max_norm=0.5) rows; PReLU(4) img
LayerNorm(4) cube; LayerNorm((3, 4), bias=False) cube; LayerNorm(4, 0.1, False) x; GroupNorm(2, 4) img
BatchNorm1d(4) x; BatchNorm1d(4, momentum=None) seq; BatchNorm2d(4, 0.1, 0.3, False) img; BatchNorm2d(4, track_running_stats=False) img; BatchNorm3d(4) vol
""")  # fmt: skip


def leaves(result):
    is_sequence = isinstance(result, tuple | list)
    return [leaf for part in result for leaf in leaves(part)] if is_sequence else [result]


def variables(call, given):
    """The floating-point inputs that a call names."""
    words = dict.fromkeys(re.findall(r"(?<![.\w])\w+(?![\w=])", call))
    return [word for word in words if word in given and given[word].dtype.kind == "f"]


def weights(shape):
    """What to multiply a result by, so that each of its elements counts differently."""
    return np.cos(np.arange(np.prod(shape, dtype=int)) + 1.0).reshape(shape)
