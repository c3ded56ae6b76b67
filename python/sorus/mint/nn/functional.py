"""The functions behind the layers."""

from sorus import ops as _ops
from sorus.mint._arrays import flatten as flatten
from sorus.mint.nn._activations import *  # noqa: F403
from sorus.mint.nn._losses import *  # noqa: F403
from sorus.mint.nn._norms import batch_norm as batch_norm
from sorus.mint.nn._norms import normalize as normalize
from sorus.mint.nn._windows import *  # noqa: F403

embedding = _ops.embedding
group_norm = _ops.group_norm
layer_norm = _ops.layer_norm
linear = _ops.dense
