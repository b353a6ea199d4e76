"""Penalised IRLS: minimises Σᵢ weightᵢ·lossᵢ + ½·wᵀPw over a stream of batches, for a fixed prior precision P.

See Wood, Generalized Additive Models (2017), section 6.1.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...data.streams.stream import Stream
from ..losses.base import Loss
from ..matrices.base import Batch
from ..solvers.batch_sums import sum_gradient
from ..solvers.result import CONVERGED, MAX_ITERATIONS
from . import constants
from .prior import Prior

# Takes the coefficients and the flattened negative gradient. Returns the Newton step, and whether it is accurate.
type StepSolver = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, bool]]


def run_irls(
    batches: Stream[Batch], loss: Loss, prior: Prior, coefficients: np.ndarray, solve_step: StepSolver
) -> tuple[np.ndarray, str]:
    """Return the coefficients and a status. A quadratic loss takes a single step."""

    def evaluate_objective(trial: np.ndarray) -> tuple[float, np.ndarray]:
        total_loss, gradient = batches.sum_batches(partial(sum_gradient, loss, trial))
        penalty_gradient = prior.apply_precision(trial.reshape(-1, 1))
        return total_loss + float(np.vdot(trial, penalty_gradient)) / 2, gradient.reshape(-1, 1) + penalty_gradient

    objective, gradient = evaluate_objective(coefficients)
    for _ in range(constants.MAX_IRLS_ITERATIONS):
        step, is_accurate = solve_step(coefficients, -gradient)
        predicted_decrease, step = -float(np.vdot(gradient, step)) / 2, step.reshape(coefficients.shape)
        if loss.is_quadratic or predicted_decrease <= constants.IRLS_TOLERANCE * objective:
            return coefficients + step, CONVERGED if is_accurate else MAX_ITERATIONS
        for _ in range(constants.MAX_STEP_HALVINGS):
            trial_objective, trial_gradient = evaluate_objective(coefficients + step)
            if trial_objective < objective:
                coefficients, objective, gradient = coefficients + step, trial_objective, trial_gradient
                break
            step = step / 2
        else:
            break
    return coefficients, MAX_ITERATIONS


def compute_working_weights(loss: Loss, coefficients: np.ndarray, batch: Batch) -> np.ndarray:
    """Return the row weights times each set of Fisher weights at `coefficients`."""
    assert batch.weights is not None
    if loss.is_quadratic:
        return batch.weights[None]
    return loss.compute_fisher_weights(loss.apply_inverse_link(batch.matrix.matvec(coefficients))) * batch.weights


def is_solve_accurate(
    squared_error: float, tolerance: float, coefficients: np.ndarray, hessian_diagonal: np.ndarray
) -> bool:
    """On noise-free data `tolerance` is unattainable, so an error that is tiny beside the fitted values also passes."""
    signal = float(hessian_diagonal @ coefficients.ravel() ** 2)
    return squared_error <= max(10 * tolerance, 1e-6 * signal)
