"""Maps a regression target to the scale that a model is fitted in, and predictions back."""

from dataclasses import dataclass

import numpy as np

# How far predictions may leave the training targets' range, as a fraction of that range.
_MARGIN, _LOG_MARGIN, _NARROW_MARGIN = 0.5, 0.05, 0.02


@dataclass(frozen=True)
class TargetTransform:
    """y ↦ y − center, or log y − center. `low` and `high` bound predictions, before centering."""

    is_log: bool
    center: float
    low: float
    high: float
    cap: float | None  # the value at which the target is top-coded, as in a census

    @staticmethod
    def from_target(target: np.ndarray, is_log: bool, can_extrapolate: bool = True) -> TargetTransform:
        y = np.log(target) if is_log else target
        low, high = float(y.min()), float(y.max())
        margin = (_NARROW_MARGIN if not can_extrapolate else _LOG_MARGIN if is_log else _MARGIN) * (high - low)
        is_top_coded = bool((y == high).sum() >= max(10, 0.01 * len(y)) and len(np.unique(y)) > 100)
        floor = -np.inf if is_log or low < 0 else low / 2
        return TargetTransform(
            is_log=is_log,
            center=float(y.mean()),
            low=max(low - margin, floor),
            high=high if is_top_coded else high + margin,
            cap=float(target.max()) if is_top_coded else None,
        )

    def transform(self, target: np.ndarray) -> np.ndarray:
        return (np.log(target) if self.is_log else target) - self.center

    def clip(self, linear_predictor: np.ndarray) -> np.ndarray:
        return np.clip(linear_predictor, self.low - self.center, self.high - self.center)

    def inverse_transform(self, linear_predictor: np.ndarray) -> np.ndarray:
        y = linear_predictor + self.center
        values = np.exp(y) if self.is_log else y
        # Exactly the cap, not exp(log(cap)), so that an interval which reaches the cap contains a top-coded target.
        return np.where(linear_predictor >= self.high - self.center, self.cap, values) if self.cap else values
