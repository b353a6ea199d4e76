"""Prediction intervals from the quantiles of normalised errors on held-out rows.

This resembles normalised split conformal prediction, without its guarantee: the same rows also select the model and
fit the error scale, and the model is refitted afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from ...data.rows import Rows
from ..encoding import EncodedBatch
from ..fit import Fit
from ..target_transform import TargetTransform

# With fewer held-out rows, the error scale does not depend on the prediction, and intervals are symmetric.
_MIN_ROWS_FOR_SCALE_CURVE = 200
_VARIANCE_INFLATIONS = (0.5, 1, 2, 4, 8)


def predict_with_variance(fit: Fit, encoded: EncodedBatch) -> tuple[np.ndarray, np.ndarray]:
    """Return the linear predictor, and its variance over the noise: from rare levels, empty cells and leverage."""
    both = np.column_stack([fit.coefficients[:, 0], fit.variance_coefficients])
    linear_predictor, variances = fit.basis.build_matrix(encoded).matvec(both).T
    return linear_predictor, np.maximum(variances, 0) + fit.encoder.estimate_leverages(encoded)


class HeldOutErrors(NamedTuple):
    """On the scale that the model is fitted in."""

    predictions: np.ndarray  # not centered, so that those of different fits are comparable
    fit_variances: np.ndarray
    residuals: np.ndarray

    @staticmethod
    def from_rows(fit: Fit, rows: Rows) -> HeldOutErrors:
        transform = fit.target_transform
        assert transform is not None
        linear_predictor, fit_variances = predict_with_variance(fit, fit.encoder.encode_rows(rows))
        clipped = transform.clip(linear_predictor)
        with np.errstate(all="ignore"):  # a test row's target may have no log
            return HeldOutErrors(clipped + transform.center, fit_variances, transform.transform(rows.target) - clipped)

    @staticmethod
    def concatenate(parts: Sequence[HeldOutErrors]) -> HeldOutErrors:
        return HeldOutErrors(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class PredictionIntervals:
    """error = scale·ε, where scale = exp(polynomial(prediction))·√(1 + variance_inflation·fit variance)."""

    coverage: float
    prediction_range: tuple[float, float]  # maps to [0, 1], the polynomial's domain
    log_scale_polynomial: tuple[float, ...]
    variance_inflation: float
    lower_quantile: float  # of ε
    upper_quantile: float

    @staticmethod
    def calibrate(errors: HeldOutErrors, coverage: float) -> PredictionIntervals:
        predictions, fit_variances, residuals = (each[np.isfinite(errors.residuals)] for each in errors)
        magnitudes = np.abs(residuals) + 0.1 * np.abs(residuals).mean() + 1e-300  # the offset bounds their logs
        low, high = map(float, np.quantile(predictions, [0.01, 0.99]))
        has_curve = len(residuals) >= _MIN_ROWS_FOR_SCALE_CURVE and high > low
        powers = np.vander(_normalize_predictions(predictions, (low, high)), 3 if has_curve else 1)

        def fit_scale(inflation: float) -> PredictionIntervals:
            polynomial = np.linalg.lstsq(powers, np.log(magnitudes / np.sqrt(1 + inflation * fit_variances)))[0]
            return PredictionIntervals(coverage, (low, high), tuple(polynomial.tolist()), inflation, 0, 0)

        def compute_laplace_deviance(intervals: PredictionIntervals) -> float:
            scales = intervals._compute_scales(predictions, fit_variances)
            return float(np.log(scales).mean() + np.log((magnitudes / scales).mean()))

        best = min(map(fit_scale, _VARIANCE_INFLATIONS if has_curve else (1,)), key=compute_laplace_deviance)
        lower, upper = _compute_quantiles(
            residuals / best._compute_scales(predictions, fit_variances), coverage, has_curve
        )
        return replace(best, lower_quantile=min(float(lower), 0), upper_quantile=max(float(upper), 0))

    def compute_bounds(
        self,
        transform: TargetTransform,
        linear_predictor: np.ndarray,
        fit_variances: np.ndarray,
        imputation_variances: np.ndarray | float = 0.0,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the bounds in the target's units. `imputation_variances` are those of imputed fields' effects."""
        scales = self._compute_scales(linear_predictor + transform.center, fit_variances)
        normal_quantile = NormalDist().inv_cdf((1 + self.coverage) / 2)
        epsilon_std = (self.upper_quantile - self.lower_quantile) / (2 * normal_quantile) or 1.0
        scales = np.sqrt(scales**2 + imputation_variances / epsilon_std**2)
        lower = transform.inverse_transform(linear_predictor + self.lower_quantile * scales)
        upper = transform.inverse_transform(linear_predictor + self.upper_quantile * scales)
        return np.maximum(lower, 0) if transform.low >= 0 else lower, upper

    def _compute_scales(self, predictions: np.ndarray, fit_variances: np.ndarray) -> np.ndarray:
        log_scales = np.polyval(self.log_scale_polynomial, _normalize_predictions(predictions, self.prediction_range))
        return np.exp(log_scales) * np.sqrt(1 + self.variance_inflation * fit_variances)


def _normalize_predictions(predictions: np.ndarray, prediction_range: tuple[float, float]) -> np.ndarray:
    low, high = prediction_range
    return np.clip((predictions - low) / (high - low or 1.0), 0, 1)


def _compute_quantiles(errors: np.ndarray, coverage: float, allow_asymmetry: bool) -> tuple[float, float]:
    count = len(errors)
    outside_count, ranks = (count + 1) * (1 - coverage), np.arange(count)
    if allow_asymmetry and outside_count >= 10:
        lower, upper = np.interp([outside_count / 2 - 1, count - outside_count / 2], ranks, np.sort(errors))
        return lower, upper
    if outside_count >= 2:
        upper = float(np.interp(count - outside_count, ranks, np.sort(np.abs(errors))))
    else:  # too few rows for an empirical quantile, so assume Student's t
        upper = stdtrit(count, (1 + coverage) / 2) * np.sqrt(np.mean(errors**2))
    return -upper, upper
