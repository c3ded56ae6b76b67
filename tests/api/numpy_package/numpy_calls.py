"""Calls that mean the same in NumPy and in `mindspore.numpy`, which stand in turn for `np`."""

# Needs `np`, and `make` to turn one of NumPy's arrays into an operand.
OPERANDS = """
import numpy
rng = numpy.random.default_rng(0)
x, m, v, w = (make(rng.normal(size=s).astype("float32")) for s in [(2, 3, 4), (3, 3), 4, 7])
i = make(numpy.array([[7, -7, 2], [1, 3, -2]], "int32"))
j = make(numpy.array([[1, 0, 2], [2, 2, 0]], "int32"))
b = make(numpy.array([[True, False, True], [False, False, True]]))
p = make(rng.uniform(0.1, 0.9, (2, 3)).astype("float32"))
t = make(numpy.array([-1, 0, 0.5, 2], "float32"))
n = make(numpy.array([[1, numpy.nan, -3], [numpy.nan, 2, 5], [4, 0, 1]], "float32"))
e = make(numpy.array([numpy.inf, -numpy.inf, numpy.nan, -0.0, 2.5], "float32"))
"""

_UNARY = """abs absolute fabs sqrt square exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh
tanh arcsin arccos arctan arcsinh arctanh ceil floor trunc fix rint cbrt reciprocal sign negative
positive deg2rad radians rad2deg round around copy ravel transpose flip flipud fliplr rot90 tril
triu diag diagflat diagonal trace sum mean std var ptp amax amin max min argmax argmin cumsum
cumprod average cov corrcoef diff ediff1d gradient zeros_like ones_like atleast_1d atleast_3d
asarray array concatenate stack size"""
_BINARY = """add subtract multiply divide true_divide floor_divide remainder mod fmod divmod
maximum minimum hypot arctan2 copysign heaviside logaddexp logaddexp2 equal not_equal less
less_equal greater greater_equal logical_and logical_or logical_xor isclose array_equal array_equiv
append inner outer kron cross broadcast_arrays"""
_MODES = "constant edge wrap reflect symmetric linear_ramp maximum minimum mean median"
_OTHERS = """
array([[1, 2]], ndmin=3); array([v, v]); asarray([1, 2.5]); zeros((2, 0)); ones(3, np.int32)
full((2, 4), v); full(2, 7); full_like(i, 2.5); ones_like(i, shape=(4,)); eye(2, 4, 1); identity(2)
tri(3, 4, -1); tril_indices(3, 1, 4); triu_indices(3, 1); tril_indices_from(m); diag_indices(2, 3)
triu_indices_from(p, 1); vander(v); vander(v, 3, True); arange(5); arange(5, 0, -2); arange(0)
arange(0, 1, 0.3); linspace(-1, 2, 7); linspace(0, 1, 4, False, True); linspace(v, 2, 3, axis=1)
linspace(0, 1, 1); linspace(0, 1, 0); logspace(0, 2, 4, base=2.0); geomspace(-1, -8, 4)
meshgrid(v, w); meshgrid(v, w, t, sparse=True); meshgrid(v, w, indexing="ij"); ix_(j[0], j[1])
indices((2, 3), sparse=True); mgrid[0:2, 0:1:3j]; ogrid[1:4, :2]; mgrid[0:5:2]; bartlett(5)
blackman(6); hamming(1); hanning(4); hanning(0); reshape(x, (4, -1)); expand_dims(x, (0, -1))
expand_dims(x, 1); squeeze(x[:1], 0); transpose(x, (1, 2, 0)); swapaxes(x, 0, -1); rollaxis(x, 2)
rollaxis(x, 0, -1); rollaxis(x, 0, 3); moveaxis(x, (0, 1), (2, 0)); atleast_2d(v, x); size(x, -1)
broadcast_to(v, (2, 4)); concatenate([x, x], -1); concatenate([i, p]); concatenate([x, v], None)
stack([x, x], -1); append(x, x, 1); split(x, 2, 2); split(x, [1, 5], 1); array_split(x, 3, -1)
vsplit(x, 2); hsplit(x, 3); dsplit(x, (1,)); tile(x, 2); tile(v, (2, 1, 2)); repeat(x, 2)
repeat(x, [1, 0, 2], 1); flip(x, (0, 2)); rot90(x, -1, (2, 1)); roll(x, 5); roll(x, -1, 1)
roll(x, 1, (0, 2)); roll(x, (1, 2), (1, 2)); diag(v, -1); diag(m, 1); diagonal(x, 1, 2, 1)
tril(v); triu(x, 1); apply_along_axis(np.diag, 1, x); apply_along_axis(np.sum, -1, x)
apply_over_axes(np.sum, x, (0, 2)); pad(x, 1, constant_values=(2, 3)); pad(i, 2, "mean")
pad(w, (9, 20), "reflect", reflect_type="odd"); pad(v, (9, 3), "symmetric", reflect_type="odd")
pad(x, 2, "median", stat_length=(2, 3)); pad(x, (1, 3), "linear_ramp", end_values=(1, -2))
where(x > 0, x, v); where(b, 1, 0); where(b, i, 0.5); select([b, i > 0], [p, i], 9)
piecewise(v, [v < 0, v < -0.5], [np.abs, 3.0, np.square]); take(x, j); take(x, i, 1, mode="wrap")
take_along_axis(m, j, 0); take_along_axis(m, j[:1], 1); take_along_axis(x, j[0], None); argwhere(b)
choose(j, [p, i, 5]); choose(i, [1, 2], mode="wrap"); unravel_index(j, (2, 2), "F")
unravel_index(j, (2, 2)); ravel_multi_index(j, (2, 4), "clip", "F"); searchsorted(t, x)
searchsorted(t, t, "right"); digitize(x, t); digitize(t, t[::-1], True); isin(i, j); isin(i, [])
isin(i, [1, 2], invert=True); setdiff1d(i, j); intersect1d(j, i, return_indices=True); unique(t)
arccosh(p + 1); power(p, i); power(x, 2); power(2, j); float_power(p, j); gcd(i, j); lcm(i, j)
bitwise_and(i, j); bitwise_or(i, 1); bitwise_xor(i, j); invert(i); logical_not(i); isnan(e)
isinf(e); isfinite(e); isposinf(e); isneginf(e); signbit(t); cbrt(e); isscalar(2.0); around(x, 1)
add(1, 2); add(i, 1); subtract(1, x); divide(i, 2); multiply([1, 2, 3], p); clip(x, -0.5, v * v)
clip(i, None, 2); array_equal(n, n, True); array_equal(v, w); array_equiv(v, [v, v]); sqrt(4)
sum(x, (0, 2), keepdims=True); sum(b); sum(x, 1, initial=2); mean(x, -1); mean(i, dtype=np.float32)
std(x, 1, ddof=1); var(x, (0, 1), keepdims=True); average(x, 2, t, True); average(p, weights=j)
average(x, 1, returned=True); amax(x, 1, initial=0.0, where=x < 1); amin(x, (0, 2), keepdims=True)
ptp(x, 1); argmax(x, 1); argmin(x, -1); count_nonzero(j, 0); cumsum(x, 1); cumsum(b); cumprod(i, 1)
nancumsum(n, 0); nansum(n, 1); nanmean(n, 0); nanvar(n, 1, ddof=1); nanstd(n); nanmax(n, 0)
nanmin(n); trace(x, 1, 1, 2); cov(m, m * m, False, True); cov(p, fweights=j[0] + 1, aweights=p[0])
corrcoef(v, t); bincount(j[1], p[0], 5); bincount(j[0]); histogram(x, 4); histogram(x, t)
histogram(x, 3, (-1, 1), density=True); histogram_bin_edges(v[:1], 2); histogram2d(v, t, (2, 3))
histogramdd(m, 2, density=True); histogram2d(x[0, 0], v, t); matmul(x, v); matmul(m, x)
dot(v, v); dot(2, v); tensordot(x, x, ((0, 2), (0, 2))); tensordot(m, x[0], 1)
cross(m, m.T, axis=0); hstack([v, w]); vstack([v, t]); dstack([p, i]); column_stack([m, m[0]])
histogram(w, 3, weights=w * w)
cross(p, m[0], axisc=0); convolve(w, v); convolve(v, w, "same"); convolve(w, v, "valid")
correlate(w, v); correlate(v, w, "same"); correlate(w, v, "same"); correlate(v, w, "full")
polyadd(v, w); polysub(v, w); polymul(v, w); polyval(v, x); polyder(w, 2); polyint(v, 2, [1, 2])
diff(x, 2, 1); diff(x, prepend=0, append=x); ediff1d(v, 9, [1, 2]); gradient(x, 0.5)
gradient(x, t, axis=2, edge_order=2); gradient(x, 2, 3, axis=(0, 1)); interp(x, t, v)
interp(t, t, v); interp(x, t, v, -9, 9); unwrap(x * 5); unwrap(x * 5, 4, 1)
"""

CALLS = [
    *(f"{name}(p)" for name in _UNARY.split()),
    *(f"{name}(p - 0.5, m[0])" for name in _BINARY.split()),
    *(f"pad(x, ((0, 1), (2, 7), (3, 0)), {mode!r})" for mode in _MODES.split()),
    *_OTHERS.strip().replace("\n", "; ").split("; "),
]
# NumPy has these elsewhere, or not in all of its releases.
RENAMED = {
    "dot(m, x)": "tensordot(m, x, (-1, -2))",
    "fix(p)": "trunc(p)",
    "norm(x)": "linalg.norm(x)",
    "norm(x, 1, -1, True)": "linalg.norm(x, 1, -1, True)",
    "norm(m, np.inf)": "linalg.norm(m, np.inf)",
    "matrix_power(m, 3)": "linalg.matrix_power(m, 3)",
    "multi_dot([m[0], m, x[0], v])": "linalg.multi_dot([m[0], m, x[0], v])",
    "cross(p[:, :2], m[0])": "cross(p * [1, 1, 0], m[0])",
    "cross(v[:2], w[:2])": "linalg.det([v[:2], w[:2]])",
    "trapz(x, t)": "sum((x[..., 1:] + x[..., :-1]) / 2 * np.diff(t), -1)",
    "in1d(i, j)": "isin(i, j).ravel()",
    "sometrue(b, 0)": "any(b, 0)",
    "asfarray(i)": "asarray(i, float)",
    "unique(j[0], True)": "array([[1, 0, 2], [0, 1, 2]])",
    "bincount(j[0], length=2)": "ones(2)",
    "pad(v, 1, lambda row, *_: row + 1)": "pad(v, 1) + 1",
}
