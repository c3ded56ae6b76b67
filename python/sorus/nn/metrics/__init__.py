"""Measures of a network's quality."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sorus._check import Check
from sorus.nn.metrics import classification, metric, occlusion, regression, segmentation, text
from sorus.nn.metrics.classification import *  # noqa: F403
from sorus.nn.metrics.metric import *  # noqa: F403
from sorus.nn.metrics.occlusion import *  # noqa: F403
from sorus.nn.metrics.regression import *  # noqa: F403
from sorus.nn.metrics.segmentation import *  # noqa: F403
from sorus.nn.metrics.text import *  # noqa: F403

__all__ = ["get_metric_fn", "get_metrics", "names"]
__all__ += classification.__all__
__all__ += metric.__all__
__all__ += occlusion.__all__
__all__ += regression.__all__
__all__ += segmentation.__all__
__all__ += text.__all__

_BY_NAME: dict[str, Callable[..., Any]] = {
    "F1": classification.F1,
    "acc": classification.Accuracy,
    "accuracy": classification.Accuracy,
    "auc": classification.auc,
    "bleu_score": text.BleuScore,
    "confusion_matrix": classification.ConfusionMatrix,
    "confusion_matrix_metric": segmentation.ConfusionMatrixMetric,
    "cosine_similarity": regression.CosineSimilarity,
    "dice": segmentation.Dice,
    "hausdorff_distance": segmentation.HausdorffDistance,
    "loss": regression.Loss,
    "mae": regression.MAE,
    "mean_surface_distance": segmentation.MeanSurfaceDistance,
    "mse": regression.MSE,
    "occlusion_sensitivity": occlusion.OcclusionSensitivity,
    "perplexity": text.Perplexity,
    "precision": classification.Precision,
    "recall": classification.Recall,
    "roc": classification.ROC,
    "root_mean_square_distance": segmentation.RootMeanSquareDistance,
    "top_1_accuracy": classification.Top1CategoricalAccuracy,
    "top_5_accuracy": classification.Top5CategoricalAccuracy,
    "topk": classification.TopKCategoricalAccuracy,
}


def names() -> list[str]:
    """Return the names that `get_metric_fn` and `Model` know."""
    return sorted(_BY_NAME)


def get_metric_fn(name: str, *args: Any, **kwargs: Any) -> Any:
    """Make the metric of this name from the other arguments."""
    if name not in _BY_NAME:
        raise Check("metrics").refusal(KeyError, "a name", name, f"one of {', '.join(names())}")
    return _BY_NAME[name](*args, **kwargs)


def get_metrics(metrics: Mapping[str, Any] | Iterable[str] | None) -> dict[str, Any] | None:
    """Return metrics by name, given such a dict or a set of `names()`."""
    check = Check("Model")
    if metrics is None:
        return None
    if isinstance(metrics, set | frozenset | list | tuple):
        return {name: get_metric_fn(name) for name in metrics}
    if not isinstance(metrics, Mapping):
        raise check.refusal(TypeError, "metrics", metrics, "a dict, or a set such as {'acc'}")
    for name, value in metrics.items():
        if not isinstance(value, metric.Metric):
            raise check.refusal(TypeError, f"metrics[{name!r}]", value, "an instance of a Metric")
    return metrics if isinstance(metrics, dict) else dict(metrics)
