"""The tests that every operator record gets."""

import zlib

import numpy as np
import pytest
from records import FUSED_BY_GRAPHS, RECORDS
from records.record import COMPLEX, INEXACT, Values

import sorus as ms
from sorus import _core, ops
from sorus.compiler import explain

TOLERANCES = {ms.float16: 1e-2, ms.bfloat16: 6e-2, ms.float32: 2e-5, ms.complex64: 2e-5}
WHOLE = -1

every_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
differentiable_records = pytest.mark.parametrize(
    "record", [r for r in RECORDS if r.differentiable], ids=lambda record: record.name
)


def seeded(record):
    return np.random.default_rng(zlib.crc32(record.name.encode()))


def usual_dtype(record):
    return ms.float32 if ms.float32 in record.dtypes else ms.int32


def wide(array):
    if array.dtype.kind in "biu":
        return array
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def assert_close(tensor, expected, *dtypes):
    actual, expected = wide(tensor.asnumpy()), np.asarray(expected)
    assert actual.shape == expected.shape
    if tensor.dtype not in INEXACT:
        np.testing.assert_array_equal(actual, expected.astype(actual.dtype))
        return
    tolerance = max(TOLERANCES.get(dtype, 1e-11) for dtype in (tensor.dtype, *dtypes))
    scale = np.abs(expected).max(initial=0.1, where=np.isfinite(expected))
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)


def gapped(array):
    room = np.full([2 * n + 1 for n in array.shape], 7, array.dtype)
    every_other = (*[slice(1, None, 2)] * array.ndim, ...)
    room[every_other] = array
    return ms.Tensor(room)[every_other]


def reversed_axes(array):
    return ms.Tensor(array.T).T


def channels_last(array):
    if array.ndim < 3:
        return ms.Tensor(array)
    return _core.move_axis(ms.Tensor(np.moveaxis(array, 1, -1)), -1, 1)


def variables(sample):
    return tuple(i for i, spec in enumerate(sample) if isinstance(spec, Values))


def pull_back(record, sample, tensors, cotangent):
    """Return the gradients of the record's variables for a gradient of its result."""

    def run():
        return None, [record.function(*tensors)], [cotangent]

    return _core.differentiate(run, [tensors[i] for i in variables(sample)])[1]


def check(record, sample, dtype, lay_out=ms.Tensor):
    """Compare the value with the reference, and the gradients with those of plain doubles."""
    rng = seeded(record)
    arrays = [spec.make(rng, dtype) for spec in sample]
    tensors = [lay_out(array) for array in arrays]
    result = record.function(*tensors)
    assert result.dtype is record.result_dtype(dtype)
    assert_close(result, record.reference(*map(wide, arrays)), dtype if dtype in INEXACT else None)
    for tensor, array in zip(tensors, arrays, strict=True):
        np.testing.assert_array_equal(tensor.asnumpy(), array, "an input was changed")

    if record.differentiable and dtype in INEXACT:
        cotangent = Values(result.shape, -1, 1).make(rng, result.dtype)
        doubles = [ms.Tensor(wide(array)) for array in arrays]
        expected = pull_back(record, sample, doubles, ms.Tensor(wide(cotangent)))
        actual = pull_back(record, sample, tensors, lay_out(cotangent))
        for gradient, reference in zip(actual, expected, strict=True):
            assert gradient.dtype is dtype
            assert_close(gradient, reference.asnumpy(), result.dtype)


@every_record
def test_dtypes(record):
    for dtype in record.dtypes:
        for sample in record.samples:
            check(record, sample, dtype)
    for dtype in record.refused:
        tensors = [ms.Tensor(spec.make(seeded(record), dtype)) for spec in record.samples[0]]
        with pytest.raises(TypeError, match=dtype.name):
            record.function(*tensors)


@every_record
def test_strides(record):
    for lay_out in (gapped, reversed_axes, channels_last):
        for sample in record.samples:
            for dtype in {usual_dtype(record), record.dtypes[-1]}:
                check(record, sample, dtype, lay_out)


@every_record
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, for the mean of nothing
def test_empty_inputs(record):
    for sample in record.empty:
        for dtype in {usual_dtype(record), record.dtypes[-1]}:
            check(record, sample, dtype)


@every_record
def test_large_inputs(record):
    for sample in record.large:
        for lay_out in (ms.Tensor, reversed_axes):
            check(record, sample, usual_dtype(record), lay_out)


@every_record
def test_bad_inputs(record):
    for sample, exception, pattern in record.bad:
        tensors = [ms.Tensor(spec.make(seeded(record), usual_dtype(record))) for spec in sample]
        with pytest.raises(exception, match=f"(?s){pattern}") as caught:
            record.function(*tensors).asnumpy()  # a GPU raises when its result is read
        assert caught.match(r"(?s)At: .*Fix: ")


def check_against_differences(function, arrays, positions, rng):
    """Compare each gradient of a real function with its slope along a random direction."""
    for position in positions:
        array = arrays[position]
        direction = Values(array.shape, -1, 1).make(rng, ms.dtype.as_dtype(array.dtype))

        def moved(step, position=position, array=array, direction=direction):
            inputs = [*arrays[:position], array + step * direction, *arrays[position + 1 :]]
            return function(*map(ms.Tensor, inputs)).item()

        gradient = ms.grad(function, position)(*map(ms.Tensor, arrays)).asnumpy()
        slope = (moved(1e-6) - moved(-1e-6)) / 2e-6
        assert np.vdot(gradient, direction).real == pytest.approx(slope, rel=1e-5, abs=1e-5)


def mixed(tensors):
    """A real number that depends on every element, and not linearly."""
    total = ms.Tensor(0, ms.float64)
    for tensor in tensors:
        weights = Values(tensor.shape).make(np.random.default_rng(0), tensor.dtype)
        total = total + ((tensor + 1) * tensor * ms.Tensor(weights)).real().sum() / 10
    return total


@differentiable_records
@pytest.mark.parametrize("order", [1, 2])
def test_gradients(record, order):
    for dtype in [dtype for dtype in (ms.float64, COMPLEX[-1]) if dtype in record.dtypes]:
        for sample in record.samples:
            rng, positions = seeded(record), variables(sample)

            def first(*tensors):
                return mixed([record.function(*tensors)])

            def second(*tensors, positions=positions):
                return mixed(ms.grad(first, position)(*tensors) for position in positions)

            arrays = [spec.make(rng, dtype) for spec in sample]
            check_against_differences(first if order == 1 else second, arrays, positions, rng)


def calls_of(record, samples, dtype, lay_out=ms.Tensor):
    calls = []
    for sample in samples:
        _core.observe(lambda sample=sample: check(record, sample, dtype, lay_out), calls.append)
    return calls


def halves(tensor, labels, label):
    if label not in labels:
        return tensor, tensor
    axis = labels.index(label)
    return tensor.split([1, tensor.shape[axis] - 1], axis)


def check_label(call, label, input_labels, output_labels):
    inputs = [halves(*pair, label) for pair in zip(call.inputs, input_labels, strict=True)]
    outputs = [halves(*pair, label) for pair in zip(call.outputs, output_labels, strict=True)]
    pieces = [
        call.run_piece(
            [pair[side].copy() for pair in inputs], [pair[side].shape for pair in outputs]
        )
        for side in (0, 1)
    ]
    for whole, labels, *parts in zip(call.outputs, output_labels, *pieces, strict=True):
        joined = ops.cat(parts, labels.index(label)) if label in labels else parts[0] + parts[1]
        assert_close(joined, wide(whole.asnumpy()))


@every_record
def test_dimension_labels(record):
    """Cutting the axes of one label, and computing the pieces apart, gives the same result."""
    for call in calls_of(record, record.samples, usual_dtype(record)):
        if call.labels() is None:
            continue
        input_labels, output_labels = call.labels()
        sizes = {}
        for tensor, labels in zip(
            call.inputs + call.outputs, input_labels + output_labels, strict=True
        ):
            for size, label in zip(tensor.shape, labels, strict=True):
                assert label == WHOLE or sizes.setdefault(label, size) == size, call.name
        for label in [label for label, size in sizes.items() if size > 1]:
            check_label(call, label, input_labels, output_labels)


@pytest.mark.parametrize(
    ("samples", "lay_out"), [("samples", ms.Tensor), ("samples", gapped), ("empty", ms.Tensor)]
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_records_reach_every_primitive(samples, lay_out):
    reached = {"transfer"}  # needs a second device: see test_devices.py
    if samples == "empty":  # an empty write, and a norm of nothing, stop short of these
        reached |= {"restride", "read_region", "write_region", "batch_norm", "batch_norm_grad"}
    for record in RECORDS:
        for dtype in {usual_dtype(record), record.dtypes[-1]}:
            reached |= {
                call.name for call in calls_of(record, getattr(record, samples), dtype, lay_out)
            }
    assert reached - {"custom gradient"} == set(_core.primitives()) - FUSED_BY_GRAPHS


@pytest.mark.parametrize(
    "record", [r for r in RECORDS if r.differentiable and not r.draws], ids=lambda r: r.name
)
def test_vmap(record):
    """A batch gives the results of its examples, and their gradients."""
    rng, dtype, sample = seeded(record), usual_dtype(record), record.samples[0]
    # Masks and indices are shared, as they may decide a shape.
    axes = [0 if isinstance(spec, Values) else None for spec in sample]
    first = [ms.Tensor(spec.make(rng, dtype)) for spec in sample]
    second, batch = list(first), list(first)
    for i in variables(sample):
        second[i] = ms.Tensor(sample[i].make(rng, dtype))
        batch[i] = ops.stack([first[i], second[i]])
    gradient = ms.grad(lambda *x: record.function(*x) ** 2, variables(sample)[-1])
    for function in (record.function, gradient):
        try:
            result = ms.vmap(function, axes)(*batch)
        except RuntimeError as refusal:
            assert "Under vmap" in str(refusal)  # it updates state, or its shape depends on values
        else:
            assert_close(result, np.stack([function(*x).asnumpy() for x in (first, second)]))


@every_record
def test_replay(record, assert_as_eager):
    """A graph traced on one sample gives eager's results on another."""
    rng, sample, dtype = seeded(record), record.samples[0], usual_dtype(record)

    def run(*tensors):
        result = record.function(*tensors)
        has_gradients = record.differentiable and result.dtype in INEXACT
        return result, *(pull_back(record, sample, tensors, result) if has_gradients else ())

    compiled = ms.jit(run)
    for _ in range(6):  # the last ones come from a GPU's recording
        arrays = [spec.make(rng, dtype) for spec in sample]
        actual = compiled(*map(ms.Tensor, arrays))
    for got, wanted in zip(actual, run(*map(ms.Tensor, arrays)), strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        assert_as_eager(wide(got.asnumpy()), wide(wanted.asnumpy()))
    assert explain(compiled).traced > 0, explain(compiled)
