"""Scaling of input columns before the polynomial expansion, and implicit scaling of terms after it."""

from dataclasses import dataclass

import numpy as np

from ...data.streams.stream import Stream
from .base import Batch
from .kernels.polynomial import add_column_moments

# The standard deviation of a balanced indicator. With one scale for all, a penalty shrinks rare levels more.
_INDICATOR_SCALE = 0.5


def compute_column_scaling(x: np.ndarray, scaler: str, fit_intercept: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's center and scale. Without an intercept to absorb it, the center is zero."""
    if scaler == "standard" and fit_intercept:
        # Moments about the first row: the plain mean of a constant such as 14.62 has a rounding error, which
        # standardising would magnify to 1.
        moments = np.zeros((2, x.shape[1]))
        add_column_moments(np.ascontiguousarray(x), x[0].copy(), np.full(len(x), 1 / len(x)), moments)
        center, scale = x[0] + moments[0], np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0))
    elif scaler == "minmax" and fit_intercept:
        center, scale = x.min(axis=0), np.ptp(x, axis=0)
    else:
        center = np.zeros(x.shape[1])
        scale = center if scaler == "none" else np.maximum(-x.min(axis=0), x.max(axis=0))
    return center, np.where(scale > 0, scale, 1.0)


@dataclass(frozen=True, eq=False)
class TermScaling:
    """Solvers penalise θ, the coefficients of (z − center)·inverse_scale. A constant term's inverse scale is zero."""

    center: np.ndarray
    inverse_scale: np.ndarray

    @staticmethod
    def from_moments(
        mean: np.ndarray,
        mean_square: np.ndarray,
        batches: Stream[Batch],
        *,
        scaler: str,
        fit_intercept: bool,
        indicator_count: int = 0,
    ) -> TermScaling:
        """The last `indicator_count` terms are category indicators. `minmax` and `maxabs` take one more pass."""
        variance = mean_square - mean**2
        is_varying = variance > 1e-13 * mean_square
        center, scale = np.zeros(len(mean)), np.ones(len(mean))
        if scaler == "standard":
            center, scale = mean, np.sqrt(np.where(is_varying, variance, mean_square))
            scale[len(scale) - indicator_count :] = _INDICATOR_SCALE
        elif scaler in ("minmax", "maxabs"):
            ranges = np.array(list(batches.iterate_results(_compute_column_ranges)))
            low, high = ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)
            if scaler == "minmax" and fit_intercept:
                center, scale = low, high - low
            else:
                scale = np.maximum(-low, high)
        is_active = (is_varying if fit_intercept else mean_square > 0) & (scale > 0)
        inverse_scale = np.divide(1, scale, out=np.zeros(len(scale)), where=is_active)
        center = center * fit_intercept
        center[0], inverse_scale[0] = 0, fit_intercept
        return TermScaling(center, inverse_scale)

    @property
    def is_active(self) -> np.ndarray:
        return self.inverse_scale > 0

    def select_terms(self, indices: np.ndarray) -> TermScaling:
        return TermScaling(self.center[indices], self.inverse_scale[indices])

    def unscale_coefficients(self, theta: np.ndarray) -> np.ndarray:
        """Return the coefficients of the unscaled terms."""
        coefficients = theta * self.inverse_scale[:, None]
        coefficients[0] -= self.center @ coefficients
        return coefficients

    def scale_products(self, products: np.ndarray) -> np.ndarray:
        """Return Zᵀ·V for the scaled terms, given it for the unscaled ones."""
        scaled = self.center[:, None] * -products[0]  # row 0 is the intercept's: the column sums of V
        scaled += products
        scaled *= self.inverse_scale[:, None]
        return scaled

    def scale_gram(self, gram: np.ndarray) -> np.ndarray:
        return self.scale_products(self.scale_products(gram).T)

    def scale_rows(self, z: np.ndarray) -> np.ndarray:
        """Scale rows of terms in place."""
        z -= self.center
        z *= self.inverse_scale
        return z

    def scale_mean_squares(self, mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
        return np.abs(mean_square + self.center * (self.center - 2 * mean)) * self.inverse_scale**2


def _compute_column_ranges(batch: Batch) -> np.ndarray:
    return batch.matrix.compute_column_ranges()
