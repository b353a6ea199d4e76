"""The logistic loss, for two classes."""

import numpy as np

from .base import Loss

# Keeps the initial intercept finite when a class has no rows.
MIN_PROBABILITY = 1e-9


class LogisticLoss(Loss):
    """log(1 + exp(η)) − yη, with the logit link. y is 1 for the second class."""

    @staticmethod
    def fill_losses_and_means(
        row_count: int, linear_predictor: np.ndarray, target: np.ndarray, losses: np.ndarray, means: np.ndarray
    ) -> None:
        for i in range(row_count):
            losses[i] = np.exp(-abs(linear_predictor[i, 0]))  # at most 1, so nothing overflows
        for i in range(row_count):
            logit, exponential = linear_predictor[i, 0], losses[i]
            means[i, 0] = (1.0 if logit > 0 else exponential) / (1 + exponential)
            # log takes half the time of log1p, and is as accurate unless its argument is close to 1.
            softplus = np.log(1 + exponential) if exponential > 1e-3 else np.log1p(exponential)
            losses[i] = max(logit, 0.0) - logit * target[i, 0] + softplus

    def bound_curvature(self, target: np.ndarray) -> float:
        return 0.25

    def compute_initial_intercept(self, target_mean: np.ndarray) -> np.ndarray:
        probability = np.clip(target_mean, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        return np.log(probability / (1 - probability))

    def compute_fisher_weights(self, means: np.ndarray) -> np.ndarray:
        return (means * (1 - means)).T

    def compute_predictions(self, linear_predictor: np.ndarray) -> np.ndarray:
        # Unlike 1 − p, this keeps the digits of a small probability of the first class.
        return np.hstack([self.apply_inverse_link(-linear_predictor), self.apply_inverse_link(linear_predictor)])
