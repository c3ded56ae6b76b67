"""The call with which programs prepare a `Model` for `nn.thor`."""

from __future__ import annotations

from typing import Any

from sorus.nn.cell import Cell
from sorus.train.model import Model

__all__ = ["ConvertModelUtils"]


class ConvertModelUtils:
    @staticmethod
    def convert_to_thor_model(
        model: Model,
        network: Cell,
        loss_fn: Any = None,
        optimizer: Any = None,
        metrics: Any = None,
        amp_level: str = "O0",
        loss_scale_manager: Any = None,
        keep_batchnorm_fp32: bool = False,
    ) -> Model:
        """Return `model`, which the other arguments describe: any Model can train with `thor`."""
        return model
