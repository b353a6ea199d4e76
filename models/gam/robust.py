"""Row weights that limit the influence of gross errors in a regression target."""

import numpy as np

from . import constants

_NORMAL_80TH_PERCENTILE_OF_MAGNITUDE = 1.2816


def compute_robust_weights(residuals: np.ndarray, scale: float) -> np.ndarray:
    """Return Huber's weights, which redescend far out, so that a target that is off by digits has no influence."""
    z = np.abs(residuals) / scale + 1e-300
    return np.minimum(1, constants.HUBER_THRESHOLD / z) * np.minimum(1, constants.REDESCENDING_THRESHOLD / z) ** 2


def estimate_robust_scale(residuals: np.ndarray) -> float:
    """Estimate the standard deviation from the 80th percentile of |residuals|, so a fifth of them may be outliers.

    The 90th percentile gives a lower bound, for a target such as claims where most rows are fitted exactly.
    """
    percentile_80, percentile_90 = np.quantile(np.abs(residuals), [0.8, 0.9]).tolist()
    return max(percentile_80 / _NORMAL_80TH_PERCENTILE_OF_MAGNITUDE, 0.3 * percentile_90, 1e-150)


def compute_initial_weights(target: np.ndarray) -> np.ndarray:
    """Before any fit, only a target that is far from the median can be recognised as an outlier."""
    deviations = target - np.median(target)
    return compute_robust_weights(deviations, max(estimate_robust_scale(deviations), 0.01 * target.std()))
