"""The epoch loop of batch, stochastic and mini-batch descent: stopping rules, and the status of each fit."""

from dataclasses import replace

import numpy as np

from ...data.streams.stream import Stream
from ..matrices.base import Batch
from .options import SolverOptions
from .penalty import Penalty
from .problem import Problem
from .quasi_newton import make_quadratic_model
from .result import CONVERGED, DIVERGED, RATE_TOO_HIGH, RATE_TOO_LOW, STOPPED_EARLY, Solution
from .sgd import Optimizer
from .sgd_kernels import ADAPTIVE, AUTO

LADDER_RATES = tuple(float(f"{digit}e{exponent}") for exponent in range(-6, 1) for digit in (1, 3))
_LADDER_TRIAL_EPOCHS = {"batch": 50, "stochastic": 3, "minibatch": 5}
_DEFAULT_MAX_EPOCHS = {"batch": 20_000, "stochastic": 1_000, "minibatch": 2_000}
# A fit that stops within this fraction of the minimum objective counts as converged.
_MAX_SUBOPTIMALITY = 0.01


def solve_descent(
    problem: Problem, penalty: Penalty, options: SolverOptions, validation: Stream[Batch] | None = None
) -> tuple[Solution, Optimizer]:
    """With `validation`, stop after `n_iter_no_change` epochs without a lower loss on it, and return the best epoch."""
    with np.errstate(over="ignore", invalid="ignore"):
        if options.learning_rate == "ladder":
            options = replace(options, eta0=_search_learning_rate(problem, penalty, options))
        optimizer = Optimizer(problem, penalty, options)
        return _run_epochs(problem, optimizer, validation), optimizer


def _search_learning_rate(problem: Problem, penalty: Penalty, options: SolverOptions) -> float:
    """Try ascending rates until one diverges, and return the one with the lowest objective after a few epochs."""
    objective_by_rate = {}
    for rate in LADDER_RATES:
        trial = replace(options, eta0=rate, max_iter=_LADDER_TRIAL_EPOCHS[options.solver])
        solution = _run_epochs(problem, Optimizer(problem, penalty, trial), None, check_convergence=False)
        if solution.status == DIVERGED:
            break
        objective_by_rate[rate] = solution.objective_history[-1]
    return min(objective_by_rate, key=objective_by_rate.__getitem__, default=LADDER_RATES[0])


def _run_epochs(
    problem: Problem, optimizer: Optimizer, validation: Stream[Batch] | None, check_convergence: bool = True
) -> Solution:
    options, penalty = optimizer.options, optimizer.penalty
    max_epochs = options.max_iter or _DEFAULT_MAX_EPOCHS[options.solver]
    objectives, running_minima, validation_losses, checkpoint = [], [], [], None
    best_theta, best_epoch, stalled_epochs = optimizer.theta, 0, 0
    next_check = options.n_iter_no_change if check_convergence else max_epochs + 1
    # SVRG's rate comes from all rows, and can be too high for one batch of a sorted file.
    can_roll_back = optimizer.rule == AUTO and options.rows_per_step

    def make_solution(status: str) -> Solution:
        iteration_count = max(1, best_epoch if validation else len(objectives) - 1)
        return Solution(
            best_theta, status, objectives, validation_losses, iteration_count, float(optimizer.initial_rate)
        )

    for epoch in range(max_epochs + 1):
        theta = optimizer.theta
        loss, gradient = problem.compute_gradient(theta)
        objective = loss + penalty.compute_value(theta)
        rounding_error = 1e-13 * (objectives[0] if objectives else objective)
        if can_roll_back and checkpoint:  # noqa: SIM102
            if not objective <= (1 + _MAX_SUBOPTIMALITY) * running_minima[-1] + rounding_error:
                theta, objective, gradient = checkpoint
                optimizer.roll_back(theta)
        checkpoint = theta, objective, gradient
        objectives.append(objective)
        if not np.isfinite(theta).all() or not objective < 1e6 * objectives[0] + 1e-12:
            return make_solution(DIVERGED)
        has_stalled = running_minima and objective > running_minima[-1] * (1 - options.tol)
        stalled_epochs = stalled_epochs + 1 if has_stalled else 0
        running_minima.append(minimum := min([*running_minima[-1:], objective]))

        if validation:
            validation_losses.append(problem.compute_loss(theta, validation))
        if validation_losses[-1] <= validation_losses[best_epoch] if validation else objective <= minimum:
            best_theta, best_epoch = theta, epoch
        elif validation and epoch - best_epoch >= options.n_iter_no_change and best_epoch:
            return make_solution(STOPPED_EARLY)

        # An ill-conditioned fit gains little per epoch but much in total, so progress is measured over half the run.
        is_on_plateau = running_minima[epoch // 2] - minimum <= options.tol * minimum or minimum <= rounding_error
        if epoch >= next_check and is_on_plateau:
            tolerance = max(2 * options.tol, _MAX_SUBOPTIMALITY if optimizer.has_noise_floor else 0.0)
            if (
                _estimate_suboptimality(problem, theta if validation else best_theta, penalty, rounding_error)
                <= tolerance
            ):
                return make_solution(CONVERGED)
            next_check = 2 * epoch

        if optimizer.rule == ADAPTIVE and stalled_epochs >= options.n_iter_no_change:
            optimizer.divide_learning_rate(5)
            stalled_epochs = 0
        if epoch < max_epochs:
            optimizer.run_epoch(problem, gradient)

    if objectives[-1] > 2 * objectives[0]:
        return make_solution(DIVERGED)
    minimum = running_minima[-1]
    can_verify = problem.can_store_hessian or running_minima[max_epochs // 2] - minimum <= _MAX_SUBOPTIMALITY * minimum
    if check_convergence and can_verify:  # noqa: SIM102
        if _estimate_suboptimality(problem, best_theta, penalty, 1e-6 * objectives[0]) <= _MAX_SUBOPTIMALITY:
            return make_solution(CONVERGED)
    # With too high a rate the objective oscillates. With too low a rate it decreases monotonically.
    increases = np.diff(objectives[len(objectives) // 2 :]) > 1e-9 * minimum
    is_oscillating = increases.sum() > 0.25 * len(increases) and optimizer.rule != AUTO
    return make_solution(RATE_TOO_HIGH if is_oscillating else RATE_TOO_LOW)


def _estimate_suboptimality(problem: Problem, theta: np.ndarray, penalty: Penalty, absolute_tolerance: float) -> float:
    """Return a Newton step's predicted decrease, relative to the minimum. It tells a plateau from the optimum."""
    if not problem.can_store_hessian:
        return 0.0
    loss, gradient, hessian = problem.compute_hessian(theta)
    if not problem.loss.is_quadratic:
        absolute_tolerance = max(absolute_tolerance, 1e-3)  # with separable classes, the infimum of 0 is never reached
    _, decrease = make_quadratic_model(hessian, penalty, problem.shape).compute_step(theta, gradient)
    minimum = loss + penalty.compute_value(theta) - decrease
    return (decrease - absolute_tolerance) / max(minimum, absolute_tolerance, 1e-300)
