"""What every solver returns."""

from dataclasses import dataclass, field

import numpy as np

# Users see these texts in the leaderboard, in MLflow and in `status_`.
CONVERGED = "converged"
STOPPED_EARLY = "stopped early"
DIVERGED = "diverged: rate too high"
RATE_TOO_HIGH = "stalled: rate too high"
RATE_TOO_LOW = "stalled: rate too low"
MAX_ITERATIONS = "stalled: out of iterations"
SUCCESS_STATUSES = (CONVERGED, STOPPED_EARLY)


@dataclass(frozen=True, eq=False)
class Solution:
    theta: np.ndarray  # coefficients of the scaled terms: (term_count, output_count)
    status: str = CONVERGED
    objective_history: list[float] = field(default_factory=list)  # at the start, and after each iteration
    validation_loss_history: list[float] = field(default_factory=list)
    iteration_count: int = 1  # of the iterations that led to theta
    learning_rate: float | None = None

    @property
    def is_successful(self) -> bool:
        return self.status in SUCCESS_STATUSES
