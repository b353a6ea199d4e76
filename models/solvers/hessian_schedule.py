"""Decides when Newton's method evaluates a new Hessian, and on what fraction of the rows.

A Hessian only guides the steps, so it may be stale or subsampled. Costs are counted in gradient evaluations. A new
Hessian is evaluated once the slow steps since the last one have cost a fraction of it, and the steps that remain at the
current convergence rate would cost more than it does.
"""

import numpy as np

from .penalty import Penalty
from .problem import Problem

type Derivatives = tuple[float, np.ndarray, np.ndarray | None]  # the loss, its gradient, and a Hessian if it is new

_SAMPLE_ROWS_PER_TERM = 25
# Below this many matrix entries, a Hessian costs no more than the overhead of a step, so every step gets one.
_MAX_ENTRIES_FOR_FULL_NEWTON = 15_000
# A step is slow if its predicted decrease exceeds these fractions of the previous one, or of the objective.
_SLOW_CONTRACTION, _SLOW_RELATIVE_DECREASE = 0.15, 1e-2
# The cost of a step that overshoots: its own gradient, the line search, and the new gradient.
_OVERSHOOT_COST = 3
_RATE_WINDOW = 10


def requires_hessian(penalty: Penalty) -> bool:
    """Without a Hessian, only a sufficient ridge bounds the distance to the minimum."""
    return bool(penalty.l1) or penalty.l2 < 1e-6


class HessianSchedule:
    """One schedule can serve a whole regularization path. With `diagonal_only`, it never evaluates a Hessian."""

    def __init__(self, problem: Problem, diagonal_only: bool = False) -> None:
        (term_count, output_count), row_count = problem.shape, problem.row_count
        self._problem, self._diagonal_only, self._hessian = problem, diagonal_only, None
        sample_size = max(_SAMPLE_ROWS_PER_TERM * term_count, min(5000, 2e7 / term_count**2), row_count / 50)
        self._sample_fraction = min(1.0, sample_size / row_count)
        self._recent_decreases: list[float] = []
        self._slow_step_cost, self._evaluation_count = 0.0, 0
        # The constants of this cost model are measured ratios of BLAS-3 to BLAS-2 throughput.
        gram_count = output_count * (output_count - 1) / 2 or 1
        sampling_cost = self._sample_fraction < 1
        gram_cost = gram_count / output_count * self._sample_fraction * (2 + term_count / 25)
        factoring_cost = (term_count * output_count) ** 2 / (60 * row_count)
        is_small = row_count * term_count * gram_count <= _MAX_ENTRIES_FOR_FULL_NEWTON
        self._hessian_cost = 0.0 if is_small else sampling_cost + gram_cost + factoring_cost

    def evaluate_initial(
        self, theta: np.ndarray, penalty: Penalty, is_intercept_only: bool
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Start a fit. Return the loss, its gradient, and a Hessian or only a diagonal."""
        problem, loss = self._problem, self._problem.loss
        self._recent_decreases, self._slow_step_cost, self._evaluation_count = [], 0.0, 0
        prefers_diagonal = is_intercept_only and self._hessian_cost > 3 and not requires_hessian(penalty)
        if not self._diagonal_only and is_intercept_only and problem.statistics:
            # Every row has the same Fisher weights, so the Hessian is made of multiples of the Gram matrix.
            weights = loss.compute_fisher_weights(loss.apply_inverse_link(theta[:1]))
            self._hessian = loss.assemble_hessian(list(weights[:, :, None] * problem.statistics.gram))
        elif self._diagonal_only or prefers_diagonal:
            diagonal = np.repeat(problem.compute_curvature_bound() * problem.term_mean_squares, theta.shape[1])
            return *problem.compute_gradient(theta), diagonal
        elif self._hessian is None or not self._hessian_cost:
            return self._evaluate_hessian(theta)
        return *problem.compute_gradient(theta), self._hessian

    def evaluate_after_step(
        self, theta: np.ndarray, predicted_decrease: float, objective: float, tolerance: float
    ) -> Derivatives:
        """The fit ends when a step's predicted decrease of `objective` falls to `tolerance`."""
        recent = self._recent_decreases = [*self._recent_decreases, predicted_decrease][-_RATE_WINDOW:]
        contracts_slowly = len(recent) > 1 and predicted_decrease > _SLOW_CONTRACTION * recent[-2]
        self._slow_step_cost += contracts_slowly or predicted_decrease > _SLOW_RELATIVE_DECREASE * objective
        convergence_rate = np.log(recent[0] / predicted_decrease) / max(1, len(recent) - 1)
        is_far_from_end = np.log(predicted_decrease / tolerance) > convergence_rate * self._hessian_cost
        # The more Hessians a fit has needed, the sooner it gets the next.
        is_due = self._slow_step_cost > self._hessian_cost / (2 + self._evaluation_count / 2) and is_far_from_end
        return self._evaluate_derivatives(theta, with_hessian=is_due or not self._hessian_cost)

    def evaluate_after_overshoot(self, theta: np.ndarray, step_size: float) -> Derivatives:
        """The line search accepted only `step_size` of the step, so the Hessian or its sample is inadequate."""
        self._sample_fraction = min(1.0, self._sample_fraction * (1.5 if step_size < 0.4 else 1))
        self._slow_step_cost += _OVERSHOOT_COST
        return self._evaluate_derivatives(
            theta, with_hessian=self._slow_step_cost > self._hessian_cost or not step_size
        )

    def can_improve_hessian(self, is_current: bool) -> bool:
        return not self._diagonal_only and (self._sample_fraction < 1 or not is_current)

    def _evaluate_derivatives(self, theta: np.ndarray, with_hessian: bool) -> Derivatives:
        if with_hessian and not self._diagonal_only:
            return self._evaluate_hessian(theta)
        return *self._problem.compute_gradient(theta), None

    def _evaluate_hessian(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        loss, gradient, self._hessian = self._problem.compute_hessian(theta, self._sample_fraction)
        self._recent_decreases, self._slow_step_cost = [], 0.0
        self._evaluation_count += 1
        return loss, gradient, self._hessian
