"""The squared error, for regression."""

import numpy as np

from .base import Loss


class SquaredLoss(Loss):
    """½(η − y)², with the identity link."""

    is_quadratic = True
    has_dispersion = True

    @staticmethod
    def fill_losses_and_means(
        row_count: int, linear_predictor: np.ndarray, target: np.ndarray, losses: np.ndarray, means: np.ndarray
    ) -> None:
        for i in range(row_count):
            means[i, 0] = linear_predictor[i, 0]
            losses[i] = 0.5 * (linear_predictor[i, 0] - target[i, 0]) ** 2

    def apply_inverse_link(self, linear_predictor: np.ndarray) -> np.ndarray:
        return linear_predictor

    def bound_curvature(self, target: np.ndarray) -> float:
        return 1.0

    def compute_initial_intercept(self, target_mean: np.ndarray) -> np.ndarray:
        return target_mean

    def compute_fisher_weights(self, means: np.ndarray) -> np.ndarray:
        return np.ones((1, len(means)))
