"""Training with `Model`: its callbacks, metrics, loss scales and checkpoints."""

from sorus import serialization as _serialization
from sorus.amp import build_train_network
from sorus.amp import managers as _managers
from sorus.amp.managers import *  # noqa: F403
from sorus.nn import metrics as _metrics
from sorus.nn.metrics import *  # noqa: F403
from sorus.serialization import *  # noqa: F403
from sorus.train import callback, dataset_helper
from sorus.train.callback import *  # noqa: F403
from sorus.train.dataset_helper import *  # noqa: F403
from sorus.train.model import Model
from sorus.train.summary import SummaryRecord
from sorus.train.train_thor import ConvertModelUtils

__all__ = ["ConvertModelUtils", "Model", "SummaryRecord", "build_train_network"]
__all__ += _managers.__all__
__all__ += _metrics.__all__
__all__ += _serialization.__all__
__all__ += callback.__all__
__all__ += dataset_helper.__all__
