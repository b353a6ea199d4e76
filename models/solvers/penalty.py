"""The elastic-net penalty that every solver uses."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Penalty:
    """α·(ρ‖w‖₁ + ½(1−ρ)‖w‖²) on the scaled terms, where ρ is `l1_ratio`. The intercept is not penalised."""

    alpha: float = 0.0
    l1_ratio: float = 0.0

    @property
    def l1(self) -> float:
        return self.alpha * self.l1_ratio

    @property
    def l2(self) -> float:
        return self.alpha * (1 - self.l1_ratio)

    @property
    def name(self) -> str:
        return "none" if self.alpha == 0 else {0.0: "ridge", 1.0: "lasso"}.get(self.l1_ratio, "elastic-net")

    def compute_value(self, theta: np.ndarray) -> float:
        w = theta[1:].ravel()
        l1_value = self.l1 * np.abs(w).sum() if self.l1 else 0.0
        return float(l1_value + self.l2 / 2 * (w @ w))
