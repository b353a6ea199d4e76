"""The learning task: the loss that models are fitted by, and the metric that they are compared on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..data.dataset import Dataset
from ..data.rows import Rows, fold_label
from ..data.streams.stream import Stream
from ..settings.errors import InputError, format_suggestion
from .fit import Basis, Fit
from .losses.base import Loss
from .losses.classification import make_classification_loss
from .losses.squared import SquaredLoss
from .matrices.base import Batch
from .metrics import (
    ErrorRate,
    LogLoss,
    MeanAbsoluteError,
    Metric,
    RootMeanSquaredError,
    RootMeanSquaredLogError,
)
from .target_transform import TargetTransform


@dataclass(frozen=True)
class LearningTask:
    loss: Loss
    metric: Metric  # the one that selection minimises
    valid_metrics: tuple[Metric, ...]
    class_count: int = 0  # zero for regression
    has_positive_target: bool = False  # in the training and validation rows
    threshold: float = 0.5

    @staticmethod
    def for_regression(
        metric_name: str = "rmse", has_positive_target: bool = False, loss: Loss | None = None
    ) -> LearningTask:
        metrics = RootMeanSquaredError(), MeanAbsoluteError(), *[RootMeanSquaredLogError()] * has_positive_target
        metric = next(each for each in metrics if each.name == metric_name)
        return LearningTask(loss or SquaredLoss(), metric, metrics, has_positive_target=has_positive_target)

    @staticmethod
    def for_classification(
        class_count: int, metric_name: str = "log_loss", class_weights: tuple[float, ...] = (), threshold: float = 0.5
    ) -> LearningTask:
        metrics = LogLoss(class_count, class_weights, threshold), ErrorRate(class_count, class_weights, threshold)
        metric = next(each for each in metrics if each.name == metric_name)
        return LearningTask(make_classification_loss(class_count), metric, metrics, class_count, threshold=threshold)

    @property
    def is_classification(self) -> bool:
        return self.class_count > 0

    def learn_target_transform(
        self, target: np.ndarray, log_target: bool, can_extrapolate: bool = True
    ) -> TargetTransform | None:
        return TargetTransform.from_target(target, log_target, can_extrapolate) if self.loss.is_quadratic else None

    def encode_target(self, target: np.ndarray, transform: TargetTransform | None) -> np.ndarray:
        return self.loss.encode_target(transform.transform(target) if transform else target)

    def get_row_weights(self, target: np.ndarray) -> np.ndarray | None:
        """Rows are weighted in the loss as they are in the metric."""
        return self.metric.get_row_weights(target)

    def build_batch(self, basis: Basis, transforms: Sequence[TargetTransform | None], rows: Rows) -> Batch:
        """The batch has target columns for each of `transforms`, so that one Gram pass serves them all."""
        target = np.hstack([self.encode_target(rows.target, transform) for transform in transforms])
        return Batch(basis.build_matrix(basis.encoder.encode_rows(rows)), target, self.get_row_weights(rows.target))

    def build_batches(self, basis: Basis, transform: TargetTransform | None, dataset: Dataset) -> Stream[Batch]:
        build = partial(self.build_batch, basis, [transform])
        return Stream.from_batches(build(dataset.sample)) if dataset.is_fully_sampled else dataset.stream.map(build)

    def compute_row_losses(self, fit: Fit, rows: Rows) -> np.ndarray:
        return self.metric.compute_row_losses(fit.predict_rows(rows), rows.target)


def is_right_skewed(target: np.ndarray) -> bool:
    """Whether `target` is positive and its log is more symmetric, as with prices. Relative errors then matter."""
    if target.min() <= 0:
        return False
    # Without winsorising, a few tiny values would skew the logs to the left.
    logs = np.log(np.maximum(target, np.quantile(target, 0.05)))
    return _compute_skewness(target) > max(0.5, abs(_compute_skewness(logs)))


def _compute_skewness(values: np.ndarray) -> float:
    return float(np.mean((values - values.mean()) ** 3) / (values.std() ** 3 or 1.0))


def compute_class_weights(
    class_weight: str | Mapping[str, float] | None, classes: Sequence[str], target: np.ndarray
) -> tuple[float, ...]:
    """`class_weight` is "balanced", or weights by class name. The result has a mean of 1 over `target`."""
    if not class_weight:
        return ()
    counts = np.maximum(np.bincount(target.astype(int), minlength=len(classes)), 1)
    if isinstance(class_weight, str):
        weights = 1 / counts
    else:
        weights, labels = np.ones(len(classes)), [fold_label(label) for label in classes]
        for label, weight in class_weight.items():
            if fold_label(label) not in labels:
                raise InputError(
                    f"class_weight names '{label}', which is not a class. {format_suggestion(label, classes)}"
                )
            weights[labels.index(fold_label(label))] = weight
    return tuple((weights / np.average(weights, weights=counts)).tolist())
