"""Chooses a classifier's loss, and its predicted classes."""

import numpy as np

from .base import Loss
from .logistic import LogisticLoss
from .softmax import SoftmaxLoss


def make_classification_loss(class_count: int) -> Loss:
    return LogisticLoss() if class_count == 2 else SoftmaxLoss(class_count)


def choose_classes(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """Return each row's predicted class index. `threshold` applies only to two classes."""
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] >= threshold).astype(int)
    return probabilities.argmax(axis=1)
