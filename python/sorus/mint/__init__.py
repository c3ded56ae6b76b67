"""The operators with PyTorch's parameters, defaults and result dtypes."""

from sorus._tensor import Tensor as Tensor
from sorus.mint import linalg as linalg
from sorus.mint import nn as nn
from sorus.mint import optim as optim
from sorus.mint import special as special
from sorus.mint._arrays import *  # noqa: F403
from sorus.mint._creation import *  # noqa: F403
from sorus.mint._elementwise import *  # noqa: F403
from sorus.mint._products import *  # noqa: F403
from sorus.mint._reduction import *  # noqa: F403
from sorus.mint.nn._activations import npu_gelu as npu_gelu
from sorus.mint.nn._activations import softmax as softmax
from sorus.mint.nn._norms import batch_norm_elemt as batch_norm_elemt
from sorus.mint.nn._norms import (
    batch_norm_gather_stats_with_counts as batch_norm_gather_stats_with_counts,
)
from sorus.mint.nn._norms import batch_norm_stats as batch_norm_stats
from sorus.mint.nn._windows import conv2d as conv2d
from sorus.mint.nn._windows import conv_tbc as conv_tbc
