"""Linear algebra on batches of matrices. LAPACK computes, and operators differentiate."""

from sorus.ops.linalg import classes, factors, solving, spectra
from sorus.ops.linalg.classes import *  # noqa: F403
from sorus.ops.linalg.factors import *  # noqa: F403
from sorus.ops.linalg.solving import *  # noqa: F403
from sorus.ops.linalg.spectra import *  # noqa: F403

__all__: list[str] = []
__all__ += classes.__all__
__all__ += factors.__all__
__all__ += solving.__all__
__all__ += spectra.__all__
