"""Linear algebra and Fourier transforms against MindSpore: dtypes, shapes, values and gradients."""

import json

import numpy as np
import pytest
from test_ops_crosscheck import PROGRAM

pytestmark = pytest.mark.crosscheck

PREAMBLE = """
from mindspore.scipy import fft, linalg, optimize
def definite(m):
    return (m[:, None] * m).sum(-1) + ops.eye(3)
def parts(z):
    return ops.stack([z.real(), z.imag()])
"""
SMOOTH = """
ops.inverse(m); ops.det(m); ops.slogdet(m)[1]; ops.logdet(definite(m)); ops.cholesky(definite(m))
ops.Cholesky(True)(definite(m)); ops.matrix_solve(m, m.cos(), True); ops.svd(m, compute_uv=False)
ops.qr(m)[1]; ops.pinv(m[:2]); ops.lstsq(m[:, :2], m); ops.cholesky_solve(m, definite(m).tril())
ops.matrix_power(m[None], -2); ops.norm(m, 2); ops.norm(m, 'nuc'); linalg.eigh(definite(m))[0]
linalg.solve_triangular(m, m.cos(), 'T', True); fft.idctn(m); ops.fftshift(m)
parts(ops.fft(m, 4, 0, 'ortho')); parts(ops.rfft2(m)); ops.irfft(m, 5); ops.hfftn(m, norm='forward')
ops.stft(m.flatten(), 4, 2, 2, v[:2]); ops.MatrixTriangularSolve()(m, m.cos())
"""
OTHERS = """
ops.geqrf(x); ops.orgqr(*ops.geqrf(m)); ops.Qr(True)(x[0].T); ops.Svd(compute_uv=False)(x)
ops.eigvals(m).real(); linalg.lu(x[0]); linalg.lu_factor(m); linalg.cho_factor(definite(m))
linalg.cho_factor(definite(m), True); linalg.cholesky(definite(m)); linalg.inv(i[:, :2])
linalg.lstsq(x[0].T, v, driver='gelsd'); linalg.block_diag(v, m); ops.fftfreq(5, 0.5)
ops.lu_unpack(x, j + 1); ops.lu_solve(m, m.T, j[0] + 1); optimize.linear_sum_assignment(m, True)
fft.dct(m, 2, 4, 0); parts(ops.ihfft(m))
ops.cholesky_inverse(m.triu(), True); ops.MatrixSolveLs()(x[0], m, Tensor(0.5, ms.float64))
"""


def listed(text):
    return text.strip().replace("\n", "; ").split("; ")


def agree(ours, theirs):
    return [row[0] for row in ours] == [row[0] for row in theirs] and all(
        np.allclose(a[1], b[1], 1e-3, 1e-4) for a, b in zip(ours, theirs, strict=True)
    )


def test_linear_algebra_matches(in_mindspore, in_sorus):
    gradients = [f"ms.grad(lambda m: ({e}).sin())(m)" for e in listed(SMOOTH)]
    expressions = listed(SMOOTH) + gradients + listed(OTHERS)
    ours, theirs = (
        json.loads(run(PREAMBLE + PROGRAM, *expressions).splitlines()[-1])
        for run in (in_sorus, in_mindspore)
    )
    assert not [(e, rows) for e, rows in ours.items() if rows[0][1] is None]
    known = [e for e in expressions if theirs[e][0][1] is not None]
    assert len(known) > 0.8 * len(expressions)
    different = [f"{e}\n {ours[e]}\n {theirs[e]}" for e in known if not agree(ours[e], theirs[e])]
    assert not different, "\n".join(different)
