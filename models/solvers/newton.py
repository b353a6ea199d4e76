"""Newton's method for any loss, proximal under an L1 penalty.

Hessians may be approximate. The objective and its gradient are exact, and they alone determine the solution.
"""

import numpy as np

from .hessian_schedule import HessianSchedule
from .penalty import Penalty
from .problem import Problem
from .quasi_newton import make_quadratic_model
from .result import CONVERGED, MAX_ITERATIONS, Solution

# With separable classes the unpenalised loss has no minimum. This ridge keeps the coefficients finite.
MIN_RIDGE = 1e-9
SCORING_TOLERANCE = 1e-5  # for a fit that is only scored, and never saved
_DEFAULT_MAX_ITERATIONS = 1000
_BACKTRACKING_STEP_SIZES = np.outer(8.0 ** -np.arange(10), [0.125, 0.25, 0.5])


def get_default_tolerance(problem: Problem) -> float:
    """A large problem stops when its probabilities have about six correct digits."""
    return 1e-13 if problem.row_count * problem.shape[0] < 100_000 else 1e-10


def solve_newton(
    problem: Problem,
    penalty: Penalty,
    *,
    tolerance: float,
    initial: np.ndarray | None = None,
    max_iter: int | None = None,
    schedule: HessianSchedule | None = None,
) -> Solution:
    """Stop when a step's predicted decrease is at most `tolerance` times the objective."""
    if penalty.l2 < MIN_RIDGE:
        penalty = Penalty(penalty.l1 + MIN_RIDGE, penalty.l1 / (penalty.l1 + MIN_RIDGE))
    theta = problem.get_initial_coefficients() if initial is None else initial
    schedule = schedule or HessianSchedule(problem)
    loss, gradient, hessian = schedule.evaluate_initial(theta, penalty, is_intercept_only=initial is None)
    model, is_hessian_current = make_quadratic_model(hessian, penalty, problem.shape), False
    history = [loss + penalty.compute_value(theta)]
    for _ in range(max_iter or _DEFAULT_MAX_ITERATIONS):
        objective = history[-1]
        step, predicted_decrease = model.compute_step(theta, gradient)
        trial, absolute_tolerance = theta + step, tolerance * objective + 1e-20
        if predicted_decrease <= absolute_tolerance:
            return Solution(trial, CONVERGED, history, iteration_count=len(history))
        loss, new_gradient, hessian = schedule.evaluate_after_step(
            trial, predicted_decrease, objective, absolute_tolerance
        )
        new_objective = loss + penalty.compute_value(trial)
        if not new_objective <= objective * (1 + 1e-13):
            step_size = _search_line(problem, penalty, theta, step, objective)
            if not step_size and not schedule.can_improve_hessian(is_hessian_current):
                is_rounding_error = predicted_decrease < 1e-7 * objective + 1e-14
                status = CONVERGED if is_rounding_error else MAX_ITERATIONS
                return Solution(theta, status, history, iteration_count=len(history))
            trial = theta + step_size * step
            loss, new_gradient, hessian = schedule.evaluate_after_overshoot(trial, step_size)
            new_objective = loss + penalty.compute_value(trial)
        if hessian is None:
            model.add_curvature_pair(trial - theta, new_gradient - gradient)
        else:
            model = make_quadratic_model(hessian, penalty, problem.shape)
        theta, gradient, is_hessian_current = trial, new_gradient, hessian is not None
        history.append(new_objective)
    return Solution(theta, MAX_ITERATIONS, history, iteration_count=len(history) - 1)


def _search_line(problem: Problem, penalty: Penalty, theta: np.ndarray, step: np.ndarray, objective: float) -> float:
    """Backtrack, three step sizes per pass. Return the best of the first that lower `objective`, or zero."""
    for step_sizes in _BACKTRACKING_STEP_SIZES:
        penalties = [penalty.compute_value(theta + size * step) for size in step_sizes]
        objectives = problem.compute_line_losses(theta, step, step_sizes) + penalties
        if objectives.min() < objective:
            return float(step_sizes[objectives.argmin()])
    return 0.0
