"""Operators, as functions and as classes."""

from typing import TYPE_CHECKING

from sorus.autodiff import GradOperation as GradOperation
from sorus.autodiff import get_grad as get_grad
from sorus.autodiff import grad as grad
from sorus.autodiff import jacfwd as jacfwd
from sorus.autodiff import jacrev as jacrev
from sorus.autodiff import jvp as jvp
from sorus.autodiff import value_and_grad as value_and_grad
from sorus.autodiff import vjp as vjp
from sorus.autodiff import vmap as vmap
from sorus.ops._method import deferred_methods as _deferred_methods
from sorus.ops.array import *  # noqa: F403
from sorus.ops.clipping import *  # noqa: F403
from sorus.ops.creation import *  # noqa: F403
from sorus.ops.dispatch import *  # noqa: F403
from sorus.ops.graph import *  # noqa: F403
from sorus.ops.hooks import *  # noqa: F403
from sorus.ops.math import *  # noqa: F403
from sorus.ops.nn import *  # noqa: F403
from sorus.ops.overflow import *  # noqa: F403
from sorus.ops.primitives import *  # noqa: F403
from sorus.ops.sampling import *  # noqa: F403

_deferred_methods("ops.distributions", "cauchy log_normal")
_deferred_methods(
    "ops.linalg",
    """cholesky cholesky_inverse cholesky_solve det eigvals geqrf inverse log_matrix_determinant
    logdet lstsq lu_solve matrix_determinant orgqr ormqr qr slogdet svd triangular_solve""",
)
_deferred_methods("ops.math.quantiles", "nanquantile quantile")
_deferred_methods("ops.math.special", "i0 igamma igammac")

if TYPE_CHECKING:  # see DEFERRED in aliases.py
    from sorus.autodiff.taylor import *  # noqa: F403
    from sorus.ops.array.bands import *  # noqa: F403
    from sorus.ops.custom import *  # noqa: F403
    from sorus.ops.distributions import *  # noqa: F403
    from sorus.ops.fourier import *  # noqa: F403
    from sorus.ops.linalg import *  # noqa: F403
    from sorus.ops.math.quantiles import *  # noqa: F403
    from sorus.ops.math.special import *  # noqa: F403
    from sorus.ops.nn.attention import *  # noqa: F403
    from sorus.ops.nn.experts import *  # noqa: F403
    from sorus.ops.nn.fractional import *  # noqa: F403
    from sorus.ops.nn.heads import *  # noqa: F403
    from sorus.ops.primitives.deferred import *  # noqa: F403
    from sorus.ops.spellings import *  # noqa: F403
    from sorus.ops.summaries import *  # noqa: F403
    from sorus.ops.tapers import *  # noqa: F403
    from sorus.sparse.functions import *  # noqa: F403
