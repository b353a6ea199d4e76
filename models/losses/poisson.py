"""The Poisson loss, for counts and other non-negative targets."""

import numpy as np

from .base import Loss

# Bounding the linear predictor keeps the loss and its gradient finite during a line search.
_MAX_LOG_MEAN = 200.0
_MIN_MEAN = 1e-9


class PoissonLoss(Loss):
    """μ − y + y·log(y/μ), with the log link μ = exp(η). The GAM estimates a dispersion, as quasi-Poisson does."""

    has_dispersion = True

    @staticmethod
    def fill_losses_and_means(
        row_count: int, linear_predictor: np.ndarray, target: np.ndarray, losses: np.ndarray, means: np.ndarray
    ) -> None:
        for i in range(row_count):
            log_mean, y = min(linear_predictor[i, 0], _MAX_LOG_MEAN), target[i, 0]
            means[i, 0] = np.exp(log_mean)
            losses[i] = means[i, 0] - y + (y * (np.log(y) - log_mean) if y > 0 else 0.0)

    def validate_target(self, target: np.ndarray) -> None:
        if target.min() < 0:
            raise ValueError(f"loss='poisson' needs a non-negative y, and its minimum is {target.min():g}.")

    def bound_curvature(self, target: np.ndarray) -> float:
        return float(target.max(initial=_MIN_MEAN))  # the curvature is μ, and fitted means rarely exceed every target

    def compute_initial_intercept(self, target_mean: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(target_mean, _MIN_MEAN))

    def compute_fisher_weights(self, means: np.ndarray) -> np.ndarray:
        return means.T
