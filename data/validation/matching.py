"""Robust comparisons of a formula's values with the target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MIN_MATCHING_ROWS = 5
_RELATIVE_TOLERANCE, _MIN_MATCHING_SHARE = 0.01, 0.5
# Factors between the units in which two columns may state one amount: per cent, thousands, 万, lakh and so on.
_UNIT_FACTORS = np.array([10.0**exponent for size in (0, 2, 3, 4, 5, 6, 7, 8) for exponent in {size, -size}])


@dataclass(frozen=True, eq=False)
class TargetMatcher:
    target: np.ndarray

    @cached_property
    def tolerance(self) -> np.ndarray:
        """1% of each value, but less where the target hardly varies, since any steady column is then within 1%."""
        spread = np.median(np.abs(self.target - np.median(self.target))) or np.std(self.target)
        return np.minimum(_RELATIVE_TOLERANCE * np.abs(self.target), 0.2 * spread)

    @cached_property
    def is_informative(self) -> np.ndarray:
        """Matching a value that many rows share, such as zero, proves nothing."""
        values, counts = np.unique(self.target, return_counts=True)
        is_common = (self.target == values[counts.argmax()]) & (counts.max() >= 0.2 * len(self.target))
        return (self.target != 0) & ~is_common

    @cached_property
    def rounding_error(self) -> np.ndarray:
        return estimate_rounding_error(self.target)

    def compute_matching_share(self, values: np.ndarray, tolerance: np.ndarray | float | None = None) -> float:
        """Return the share of the rows that have a value in which it is within `tolerance` of the target."""
        is_known = self.is_informative & np.isfinite(values)
        is_match = is_known & (np.abs(values - self.target) <= (self.tolerance if tolerance is None else tolerance))
        if is_match.sum() < MIN_MATCHING_ROWS or len(np.unique(self.target[is_match])) < 3:
            return 0.0
        return float(is_match.sum() / is_known.sum())

    def is_match(self, values: np.ndarray, tolerance: np.ndarray | float | None = None) -> bool:
        return self.compute_matching_share(values, tolerance) >= _MIN_MATCHING_SHARE

    def estimate_factor(self, values: np.ndarray) -> float:
        return estimate_mode((self.target / values)[self.is_informative])

    def measure_log_deviation(self, values: np.ndarray) -> float:
        """Return the robust standard deviation of log(target / values), or infinity if too few rows have it."""
        logs = np.log(self.target / values)[self.is_informative]
        logs = logs[np.isfinite(logs)]
        is_sufficient = len(logs) >= max(2 * MIN_MATCHING_ROWS, 0.5 * np.isfinite(values[self.is_informative]).sum())
        return float(1.4826 * np.median(np.abs(logs - np.median(logs)))) if is_sufficient else np.inf


def estimate_mode(values: np.ndarray) -> float:
    """Return the middle of the shortest interval that holds a fifth of the finite values."""
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return np.nan
    span = len(values) // 5 + (len(values) > 1)
    return values[(values[span:] - values[: len(values) - span]).argmin() + span // 2]


def estimate_rounding_error(values: np.ndarray) -> np.ndarray:
    """Return half the coarsest decimal step (1, 2 or 5 times a power of ten) that nearly all `values` lie on."""
    nonzero = np.abs(values[np.isfinite(values) & (values != 0)])[:200]
    if not len(nonzero):
        return np.zeros(len(values))
    steps = np.outer(10.0 ** (np.floor(np.log10(np.median(nonzero))) - np.arange(7)), [5, 2, 1]).ravel()
    quotients = nonzero / steps[:, None]
    is_on_grid = np.mean((np.abs(quotients - np.round(quotients)) < 1e-6) & (quotients > 0.5), axis=1) >= 0.95
    # Six significant digits are a common export precision.
    return steps[is_on_grid].max(initial=0) / 2 + 5e-6 * np.abs(values)


def round_to_unit_factor(coefficient: float) -> float:
    """Return the factor between units that is nearest to `coefficient`, with its sign."""
    return float(np.sign(coefficient) * _UNIT_FACTORS[np.abs(np.log(np.abs(coefficient) / _UNIT_FACTORS)).argmin()])
