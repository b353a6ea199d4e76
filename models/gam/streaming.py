"""Continues a GAM fit from a sample to all rows of a stream. Only vectors leave a batch.

The sample's basis, prior and robust scale stay fixed. Its Newton system, scaled to the stream's weight,
preconditions conjugate gradients on the stream, so that few passes are needed.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ...data.streams.stream import Stream
from ..losses.base import Loss
from ..matrices.base import Batch, apply_weights
from ..solvers.conjugate_gradient import LinearOperator, solve_conjugate_gradient
from . import constants
from .irls import compute_working_weights, is_solve_accurate, run_irls
from .marginal_likelihood import GamSolution
from .newton_system import NewtonSystem
from .robust import compute_robust_weights, estimate_robust_scale


def fit_stream(batches: Stream[Batch], row_count: int, loss: Loss, sample_solution: GamSolution) -> GamSolution:
    """The result has the stream's coefficients, status and Hessian diagonal. All else remains the sample's."""
    prior, initial, dispersion = sample_solution.prior, sample_solution.coefficients, sample_solution.dispersion
    robust_scale = max(dispersion**0.5, estimate_robust_scale(sample_solution.residuals))
    batches = batches.map(partial(_fill_weights, loss, initial, robust_scale)).cache_batches()
    diagonal = np.repeat(batches.sum_batches(partial(_sum_hessian_diagonal, loss, initial)), loss.output_count)
    tolerance = 0.1 * constants.CG_TOLERANCE * row_count * dispersion
    apply_preconditioner = _build_preconditioner(sample_solution.system, diagonal, tolerance)

    def solve_step(coefficients: np.ndarray, rhs: np.ndarray) -> tuple[np.ndarray, bool]:
        def apply_matrix(vector: np.ndarray) -> np.ndarray:
            product = batches.sum_batches(partial(_sum_hessian_product, loss, coefficients, vector))
            return product + prior.apply_precision(vector)

        step, squared_errors = solve_conjugate_gradient(
            apply_matrix,
            apply_preconditioner,
            rhs,
            tolerance=np.array(tolerance),
            max_iterations=constants.MAX_STREAM_PASSES,
        )
        return step, is_solve_accurate(squared_errors[0], tolerance, coefficients, diagonal)

    coefficients, status = run_irls(batches, loss, prior, initial, solve_step)
    system = replace(sample_solution.system, hessian_diagonal=diagonal)
    return replace(sample_solution, coefficients=coefficients, status=status, system=system)


def _build_preconditioner(sample: NewtonSystem, stream_diagonal: np.ndarray, tolerance: float) -> LinearOperator:
    weight_ratio = stream_diagonal[0] / sample.hessian_diagonal[0]
    # The sample underestimates the curvature of a column on which it has few rows, so add the stream's.
    thinness = constants.THIN_COLUMN_WEIGHT / (constants.THIN_COLUMN_WEIGHT + sample.hessian_diagonal)
    correction = stream_diagonal / weight_ratio * thinness
    system = NewtonSystem(
        prior=replace(sample.prior, variances=sample.prior.variances * weight_ratio),
        core_hessian=sample.core_hessian + np.diag(correction[: len(sample.core_hessian)]),
        hessian_diagonal=sample.hessian_diagonal + correction,
        apply_hessian=lambda vectors: sample.apply_hessian(vectors) + correction[:, None] * vectors,
    )
    # So many iterations on the sample take about as long as one pass over the stream.
    max_iterations = min(constants.MAX_PRECONDITIONER_ITERATIONS, round(2 * weight_ratio))
    inner_tolerance = np.array(1e-3 * tolerance * weight_ratio)
    return lambda residual: system.solve(residual, inner_tolerance, max_iterations)[0] / weight_ratio


def _fill_weights(loss: Loss, coefficients: np.ndarray, robust_scale: float, batch: Batch) -> Batch:
    if loss.is_quadratic:
        residuals = (batch.target - batch.matrix.matvec(coefficients))[:, 0]
        return batch._replace(weights=compute_robust_weights(residuals, robust_scale))
    return batch._replace(weights=apply_weights(np.ones(len(batch.target)), batch.weights))


def _sum_hessian_diagonal(loss: Loss, coefficients: np.ndarray, batch: Batch) -> np.ndarray:
    return batch.matrix.compute_gram_diagonal(compute_working_weights(loss, coefficients, batch).sum(axis=0))


def _sum_hessian_product(loss: Loss, coefficients: np.ndarray, vector: np.ndarray, batch: Batch) -> np.ndarray:
    if loss.is_quadratic:
        return batch.matrix.apply_gram(batch.weights, vector)
    both = np.hstack([coefficients, vector.reshape(coefficients.shape)])
    linear_predictor, direction = np.hsplit(batch.matrix.matvec(both), 2)
    row_products = loss.apply_row_hessians(loss.apply_inverse_link(linear_predictor), direction)
    return batch.matrix.rmatvec(apply_weights(row_products, batch.weights)).reshape(vector.shape)
