"""Scores on every test row, in the target's units, for a fit and for the trivial baseline."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...data.dataset import Dataset
from ...data.rows import Rows
from ..fit import Fit
from ..losses.classification import choose_classes
from ..metrics import LogLoss
from ..task import LearningTask

type Scores = dict[str, float]


@dataclass(frozen=True, eq=False)
class ScoreComparison:
    model: Scores
    baseline: Scores
    confusion_matrix: np.ndarray | None = None  # one row per actual class


def compute_scores(fit: Fit, dataset: Dataset, task: LearningTask, baseline: np.ndarray) -> ScoreComparison:
    """`baseline` is the constant prediction."""
    model_sums, baseline_sums = dataset.stream.sum_batches(partial(_sum_test_errors, fit, task, baseline))
    if not task.is_classification:
        return ScoreComparison(_compute_regression_scores(model_sums), _compute_regression_scores(baseline_sums))
    # ROC AUC needs a ranking, so it comes from the bounded sample.
    roc_auc = _compute_roc_auc(fit.predict_rows(dataset.sample), dataset.sample.target)
    scores = _compute_classification_scores(*model_sums) | ({} if roc_auc is None else {"roc_auc": roc_auc})
    return ScoreComparison(scores, _compute_classification_scores(*baseline_sums), confusion_matrix=model_sums[1])


def _sum_test_errors(fit: Fit, task: LearningTask, baseline: np.ndarray, rows: Rows) -> tuple:
    both = fit.predict_rows(rows), np.broadcast_to(baseline, (len(rows), *baseline.shape))
    if task.is_classification:
        return tuple(_sum_classification_errors(probabilities, rows.target, task) for probabilities in both)
    return tuple(_sum_regression_errors(predictions, rows.target, float(baseline)) for predictions in both)


def _sum_regression_errors(predictions: np.ndarray, target: np.ndarray, center: float) -> np.ndarray:
    """The target's moments are taken about `center`, to avoid cancellation in its variance."""
    errors, deviations = predictions - target, target - center
    with np.errstate(all="ignore"):
        log_errors = np.log(predictions) - np.log(target)
    close_count = (np.abs(errors) <= 0.1 * np.abs(target)).sum()
    error_sums = errors @ errors, np.abs(errors).sum(), log_errors @ log_errors, close_count
    return np.array([len(target), *error_sums, deviations.sum(), deviations @ deviations])


def _compute_regression_scores(sums: np.ndarray) -> Scores:
    _, mse, mae, msle, close_fraction, mean_deviation, mean_squared_deviation = (sums / sums[0]).tolist()
    variance = mean_squared_deviation - mean_deviation**2
    scores = {"rmse": mse**0.5, "mse": mse, "mae": mae, "r2": 1 - mse / variance if variance > 0 else 0.0}
    return scores | ({"rmsle": msle**0.5, "within_10_percent": close_fraction} if np.isfinite(msle) else {})


def _sum_classification_errors(
    probabilities: np.ndarray, target: np.ndarray, task: LearningTask
) -> tuple[float, np.ndarray]:
    """Return the unweighted log loss and the confusion matrix."""
    cells = target.astype(int) * task.class_count + choose_classes(probabilities, task.threshold)
    confusion = np.bincount(cells, minlength=task.class_count**2).reshape(task.class_count, -1)
    return float(LogLoss(task.class_count).compute_row_losses(probabilities, target).sum()), confusion


def _compute_classification_scores(total_log_loss: float, confusion: np.ndarray) -> Scores:
    """With two classes, precision, recall and F1 are the second class's. With more, they are macro averages."""
    correct, actual, predicted = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    classes = [1] if len(confusion) == 2 else np.flatnonzero(actual + predicted)
    fractions = {
        "precision": (correct, predicted),
        "recall": (correct, actual),
        "f1": (2 * correct, actual + predicted),
    }
    scores = {"accuracy": float(correct.sum() / actual.sum()), "log_loss": total_log_loss / int(actual.sum())}
    for name, (numerator, denominator) in fractions.items():
        scores[name] = float((numerator / np.maximum(denominator, 1))[classes].mean())
    return scores


def _compute_roc_auc(probabilities: np.ndarray, target: np.ndarray) -> float | None:
    """Return the mean one-versus-rest ROC AUC, by the Mann–Whitney statistic, over the classes that occur."""
    areas = []
    for k in [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1]):
        positives, negatives = probabilities[target == k, k], np.sort(probabilities[target != k, k])
        if len(positives) and len(negatives):
            midranks = (
                np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
            ) / 2
            areas.append(midranks.mean() / len(negatives))
    return float(np.mean(areas)) if areas else None
