"""Transforms of images."""

from sorus.dataset._codecs import Decode, ToPIL
from sorus.dataset._combinations import RandomSelectSubpolicy, UniformAugment
from sorus.dataset.vision import (
    _boxes,
    _colour,
    _framing,
    _mixing,
    _policies,
    _utilities,
    _values,
    _warping,
)
from sorus.dataset.vision._boxes import *  # noqa: F403
from sorus.dataset.vision._colour import *  # noqa: F403
from sorus.dataset.vision._framing import *  # noqa: F403
from sorus.dataset.vision._mixing import *  # noqa: F403
from sorus.dataset.vision._options import (
    AutoAugmentPolicy,
    Border,
    ConvertMode,
    ImageBatchFormat,
    ImageReadMode,
    Inter,
    SliceMode,
)
from sorus.dataset.vision._policies import *  # noqa: F403
from sorus.dataset.vision._utilities import *  # noqa: F403
from sorus.dataset.vision._values import *  # noqa: F403
from sorus.dataset.vision._warping import *  # noqa: F403

__all__ = [
    "AutoAugmentPolicy", "Border", "ConvertMode", "Decode", "ImageBatchFormat", "ImageReadMode",
    "Inter", "RandomSelectSubpolicy", "SliceMode", "ToPIL", "UniformAugment",
]  # fmt: skip
__all__ += _boxes.__all__
__all__ += _colour.__all__
__all__ += _framing.__all__
__all__ += _mixing.__all__
__all__ += _policies.__all__
__all__ += _utilities.__all__
__all__ += _values.__all__
__all__ += _warping.__all__
