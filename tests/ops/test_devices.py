"""Every record gives on the GPU what it gives on the CPU."""

import numpy as np
import pytest
from records import FUSED_BY_GRAPHS, RECORDS
from records.record import INEXACT, Values
from test_generated import (
    assert_close,
    calls_of,
    every_record,
    gapped,
    pull_back,
    seeded,
    usual_dtype,
    wide,
)

import sorus as ms
from sorus import _core

pytestmark = pytest.mark.gpu


def results_on(device, record, sample, dtype):
    """Return the value and the gradients. Inputs are moved, so single numbers are there too."""
    ms.set_device(device)
    rng = seeded(record)
    tensors = [ms.Tensor(spec.make(rng, dtype)) for spec in sample]
    tensors = [tensor.move_to(device) for tensor in tensors]
    result = record.function(*tensors)
    if not (record.differentiable and dtype in INEXACT):
        return [result]
    cotangent = ms.Tensor(Values(result.shape, -1, 1).make(rng, result.dtype)).move_to(device)
    return [result, *pull_back(record, sample, tensors, cotangent)]


@every_record
def test_the_gpu_matches_the_cpu(record):
    for dtype in record.dtypes:
        for sample in record.samples:
            expected = results_on("CPU", record, sample, dtype)
            actual = results_on("GPU", record, sample, dtype)
            for ours, reference in zip(actual, expected, strict=True):
                assert reference.device == "CPU"
                assert ours.dtype is reference.dtype
                assert_close(ours, wide(reference.asnumpy()), dtype if dtype in INEXACT else None)


def test_the_records_reach_a_gpu_kernel_of_every_primitive():
    reached = {"next_key"}  # a generator's state is two numbers on the host
    reached.add("scale_channels")  # a GPU takes its two steps apart, for graphs to fuse
    for record in RECORDS:
        for lay_out in (lambda array: ms.Tensor(array).move_to("GPU"), gapped):
            for dtype in {usual_dtype(record), record.dtypes[-1]}:
                calls = calls_of(record, record.samples, dtype, lay_out)
                reached |= {c.name for c in calls if c.device != "CPU" and c.has_kernel()}
    assert reached == set(_core.primitives()) - FUSED_BY_GRAPHS


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16, ms.float32, ms.float64], ids=str)
def test_special_values_match(dtype):
    """Element-wise functions agree on NaN, infinity, zeros of either sign and subnormals."""
    specials = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e-40, 6e4, -100.0]
    a, b = (grid.astype(ms.dtype_to_nptype(dtype)) for grid in np.meshgrid(specials, specials))
    unary = "neg abs sign floor round exp expm1 log log1p sqrt tanh erf sigmoid relu"
    binary = "add sub mul div floor_div remainder pow maximum minimum equal less"
    for names, arrays in ((unary, [a]), (binary, [a, b])):
        for name in names.split():
            results = []
            for device in ("GPU", "CPU"):
                ms.set_device(device)
                result = getattr(ms.ops, name)(*map(ms.Tensor, arrays))
                results.append(result.asnumpy().astype(np.float64))
            tolerance = 1e-2 if dtype.itemsize == 2 else 1e-5
            np.testing.assert_allclose(*results, rtol=tolerance, atol=1e-37, err_msg=name)
