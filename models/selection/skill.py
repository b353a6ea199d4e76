"""Tests whether validation predictions beat the trivial baseline beyond chance."""

from collections.abc import Sequence

import numpy as np

from ..candidate import Fold
from ..metrics import Metric

# Twice the log of a likelihood ratio of 20. On held-out rows without signal, Markov's inequality bounds the
# probability of such a ratio by 5%; in practice it is below 1%.
_MIN_STATISTIC = 6.0


def compute_baseline_losses(folds: Sequence[Fold], metric: Metric) -> np.ndarray:
    """Return the loss, on each validation row, of the best constant for its fold's training rows."""
    losses = []
    for train, validation in folds:
        constant = metric.compute_best_constant(train.target)
        predictions = np.broadcast_to(constant, (len(validation), *constant.shape))
        losses.append(metric.compute_row_losses(predictions, validation.target))
    return np.concatenate(losses)


def beats_baseline(losses: np.ndarray, baseline_losses: np.ndarray, metric: Metric) -> bool:
    is_lower = (baseline_losses - losses).sum() > 0
    return bool(is_lower and metric.compute_skill_statistic(losses, baseline_losses) >= _MIN_STATISTIC)
