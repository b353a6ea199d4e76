"""The metrics by which candidates are compared. Each is a function of a mean of per-row losses; lower is better."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..settings.run import METRIC_LABELS
from .losses.classification import choose_classes


class Metric(ABC):
    """Predictions are values in the target's units, or one row of class probabilities per row."""

    name: ClassVar[str]
    has_target_units: ClassVar[bool] = False

    @property
    def label(self) -> str:
        return METRIC_LABELS[self.name]

    @abstractmethod
    def compute_row_losses(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def compute_best_constant(self, target: np.ndarray) -> np.ndarray:
        """Return the trivial baseline: the single prediction that minimises the metric on `target`."""

    @abstractmethod
    def compute_skill_statistic(self, losses: np.ndarray, baseline_losses: np.ndarray) -> float:
        """Return the evidence that `losses` are lower, on the scale of twice a log-likelihood ratio."""

    def compute_score(self, mean_loss: float) -> float:
        return float(mean_loss)

    def get_row_weights(self, target: np.ndarray) -> np.ndarray | None:
        return None

    def get_score_unit(self, target: np.ndarray) -> float:
        """Return the magnitude against which a score counts as negligible."""
        return float(target.std()) if self.has_target_units else 1.0


def _compute_log_ratio(losses: np.ndarray, baseline_losses: np.ndarray) -> float:
    return float(np.log(baseline_losses.mean() / max(float(losses.mean()), 1e-300)))


class RootMeanSquaredError(Metric):
    name = "rmse"
    has_target_units = True

    def compute_row_losses(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
        return (predictions - target) ** 2

    def compute_best_constant(self, target: np.ndarray) -> np.ndarray:
        return np.array(target.mean())

    def compute_skill_statistic(self, losses: np.ndarray, baseline_losses: np.ndarray) -> float:
        return len(losses) * _compute_log_ratio(losses, baseline_losses)  # normal errors, with the scale profiled out

    def compute_score(self, mean_loss: float) -> float:
        return float(np.sqrt(mean_loss))


class RootMeanSquaredLogError(RootMeanSquaredError):
    """The RMSE of log y. scikit-learn's metric of this name uses log(1 + y) instead."""

    name = "rmsle"
    has_target_units = False

    def compute_row_losses(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.log(predictions / target) ** 2

    def compute_best_constant(self, target: np.ndarray) -> np.ndarray:
        return np.array(np.exp(np.log(target).mean()))


class MeanAbsoluteError(Metric):
    name = "mae"
    has_target_units = True

    def compute_row_losses(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.abs(predictions - target)

    def compute_best_constant(self, target: np.ndarray) -> np.ndarray:
        return np.array(np.median(target))

    def compute_skill_statistic(self, losses: np.ndarray, baseline_losses: np.ndarray) -> float:
        return 2 * len(losses) * _compute_log_ratio(losses, baseline_losses)  # Laplace errors


@dataclass(frozen=True)
class ClassificationMetric(Metric):
    class_count: int
    class_weights: tuple[float, ...] = ()
    threshold: float = 0.5

    def get_row_weights(self, target: np.ndarray) -> np.ndarray | None:
        return np.array(self.class_weights)[target.astype(int)] if self.class_weights else None

    def compute_best_constant(self, target: np.ndarray) -> np.ndarray:
        counts = np.bincount(target.astype(int), self.get_row_weights(target), minlength=self.class_count)
        return counts / counts.sum()

    def _apply_class_weights(self, losses: np.ndarray, target: np.ndarray) -> np.ndarray:
        return losses if (weights := self.get_row_weights(target)) is None else losses * weights


class LogLoss(ClassificationMetric):
    name = "log_loss"

    def compute_row_losses(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
        probabilities = predictions[np.arange(len(target)), target.astype(int)]
        return self._apply_class_weights(-np.log(np.maximum(probabilities, 1e-15)), target)

    def compute_skill_statistic(self, losses: np.ndarray, baseline_losses: np.ndarray) -> float:
        return 2 * float((baseline_losses - losses).sum())


class ErrorRate(ClassificationMetric):
    """1 − accuracy. Users select it as `accuracy`."""

    name = "accuracy"

    def compute_row_losses(self, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self._apply_class_weights((choose_classes(predictions, self.threshold) != target).astype(float), target)

    def compute_skill_statistic(self, losses: np.ndarray, baseline_losses: np.ndarray) -> float:
        gains = baseline_losses - losses
        return 2 * float(gains.sum() ** 2 / (gains @ gains))  # twice McNemar's χ²
