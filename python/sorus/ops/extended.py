"""The functions of `mint`, under the names that they have in MindSpore's `ops`."""

from functools import partial
from typing import Any

from sorus import mint
from sorus._check import Check, former_keywords
from sorus._methods import Axes
from sorus._tensor import Operand, Tensor
from sorus.mint import linalg
from sorus.mint.nn import functional
from sorus.ops.primitives.base import Table


def _spelt(module: object, pattern: str, names: str) -> dict[str, object]:
    return {pattern.format(name): getattr(module, name) for name in names.split()}


_FUNCTIONS = {
    **_spelt(
        mint,
        "{}_ext",
        """acos acosh addbmm addcdiv addcmul addmm addmv amax amin arange arccos arccosh arcsin
        arcsinh arctan arctan2 argmax argmin argsort asin asinh atan atan2 baddbmm bernoulli
        bincount bitwise_and bitwise_or bitwise_xor bmm chunk cummin cumsum diag diff einsum equal
        flatten float_power frac full full_like gather histc index_add index_select isnan isneginf
        linspace log10 log2 logaddexp logsumexp matmul max median meshgrid min mm mul multinomial
        norm normal ones_like outer pow prod rand rand_like randint randint_like randn randn_like
        randperm remainder repeat_interleave scatter_add sort split stack std std_mean sum topk
        trace tril unbind unique var var_mean zeros_like""",
    ),
    **_spelt(
        functional,
        "{}_ext",
        """adaptive_avg_pool2d adaptive_avg_pool3d avg_pool1d avg_pool2d avg_pool3d batch_norm
        conv2d cross_entropy dropout dropout2d elu fold glu interpolate kl_div l1_loss leaky_relu
        log_softmax logsigmoid max_pool2d max_unpool2d mish mse_loss nll_loss one_hot pad selu
        softmax softplus unfold""",
    ),
    **_spelt(linalg, "{}_ext", "matrix_norm vector_norm"),
    **_spelt(linalg, "linalg_{}", "norm"),
    **_spelt(mint, "{}_view", "broadcast_to chunk narrow split unsqueeze"),
    **_spelt(mint, "{}_ext_view", "select transpose"),
    **_spelt(mint, "{}", "clone kthvalue"),
    **_spelt(functional, "{}", "relu_ threshold_"),
    **dict.fromkeys(("inverse_ext", "matrix_inverse_ext"), linalg.inv),
    "inplace_elu": functional.elu_,
    "inplace_hardtanh": functional.hardtanh_,
}

globals().update(_FUNCTIONS)
__all__ = ["add_ext", "mean_ext", "sub_ext"]
__all__ += list(_FUNCTIONS)


def add_ext(input: Operand, other: Operand, alpha: float = 1) -> Tensor:
    return mint.add(input, other, alpha=alpha)


def sub_ext(input: Operand, other: Operand, alpha: float = 1) -> Tensor:
    return mint.sub(input, other, alpha=alpha)


@former_keywords(axis="dim", keep_dims="keepdim")
def mean_ext(
    input: Tensor, dim: Axes = None, keepdim: bool = False, dtype: object = None
) -> Tensor:
    return mint.mean(input, dim, keepdim, dtype=dtype)


def _upsample(
    mode: str, x: Tensor, output_size: Any = None, scales: Any = None, align_corners: bool = False
) -> Tensor:
    Check("Upsample2D").shape("x", x, 4)
    return functional.interpolate(x, output_size, scales, mode, align_corners)


define = Table(globals())
define("LogSoftmaxExt", functional.log_softmax, "input dim? dtype?")
define(
    "UpsampleBilinear2D", partial(_upsample, "bilinear"), "x output_size? scales? align_corners?"
)
define("UpsampleNearest2D", partial(_upsample, "nearest"), "x output_size? scales?")
