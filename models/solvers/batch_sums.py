"""The sums over one batch that each pass of a `Problem` adds up. They are in the design matrix's unscaled terms."""

from functools import reduce

import numpy as np

from ...data.streams.stream import add_results
from ..losses.base import Loss
from ..matrices.base import Batch, apply_weights
from ..parallel import compile_kernel

# Above this fraction of the rows, subsampling a Hessian saves too little to be worth its noise.
_MAX_SAMPLE_FRACTION = 0.6


def sum_gram(batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int]:
    """Return ZᵀWZ, ZᵀWy, yᵀWy, the total weight and the row count: the sufficient statistics of least squares."""
    weighted_target = apply_weights(batch.target, batch.weights)
    weight_sets = None if batch.weights is None else batch.weights[None]
    grams, products = batch.matrix.compute_grams(weight_sets, weighted_target)
    target_squares = np.einsum("ij,ij->j", weighted_target, batch.target)
    return grams[0], products, target_squares, batch.total_weight, len(batch.target)


def sum_moments(batch: Batch) -> tuple[np.ndarray, np.ndarray, float, int]:
    """Return the terms' first and second moments, the target's sum, the total weight and the row count."""
    weights = np.ones(len(batch.matrix)) if batch.weights is None else batch.weights
    return batch.matrix.compute_column_moments(weights), weights @ batch.target, batch.total_weight, len(weights)


def sum_loss(loss: Loss, coefficients: np.ndarray, batch: Batch) -> tuple[float, float]:
    """Return the weighted loss and the total weight."""
    return _sum_weighted_loss(loss, batch.matrix.matvec(coefficients), batch), batch.total_weight


def sum_line_losses(loss: Loss, start_and_step: np.ndarray, step_sizes: np.ndarray, batch: Batch) -> np.ndarray:
    start, step = np.hsplit(batch.matrix.matvec(start_and_step), 2)
    return np.array([_sum_weighted_loss(loss, start + size * step, batch) for size in step_sizes])


def sum_gram_product(vectors: np.ndarray, batch: Batch) -> np.ndarray:
    return batch.matrix.apply_gram(batch.weights, vectors)


def sum_gradient(loss: Loss, coefficients: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
    """Return the weighted loss and its gradient."""
    return batch.matrix.compute_loss_gradient(loss, coefficients, batch.target, batch.weights)[:2]


def sum_hessian(
    loss: Loss, coefficients: np.ndarray, sample_fraction: float, batch: Batch
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the exact loss and gradient, and the Hessian's Gram matrices from about `sample_fraction` of the rows.

    Rows are sampled in proportion to Fisher weight times leverage, and reweighted (Horvitz–Thompson).
    """
    matrix = batch.matrix
    total_loss, gradient, means = matrix.compute_loss_gradient(loss, coefficients, batch.target, batch.weights)
    weight_sets = apply_weights(loss.compute_fisher_weights(means).T, batch.weights).T
    should_sample = sample_fraction <= _MAX_SAMPLE_FRACTION and len(matrix) > 0
    if should_sample and (leverages := matrix.approximate_leverages) is not None:
        probabilities, rows = reduce(add_results, weight_sets) * leverages, np.empty(len(matrix), np.int64)
        rows = rows[: _draw_systematic_sample(probabilities, sample_fraction * len(matrix), rows)]
        matrix, weight_sets = matrix.select_rows(rows), weight_sets[:, rows] / probabilities[rows]
    return total_loss, gradient, matrix.compute_grams(weight_sets, np.zeros((len(matrix), 0)))[0]


def _sum_weighted_loss(loss: Loss, linear_predictor: np.ndarray, batch: Batch) -> float:
    losses, _ = loss.compute_losses_and_means(linear_predictor, batch.target)
    return float(apply_weights(losses, batch.weights).sum())


@compile_kernel
def _draw_systematic_sample(probabilities: np.ndarray, sample_size: float, rows: np.ndarray) -> int:
    """Normalise `probabilities` in place to inclusion probabilities, write the sampled `rows`, and count them."""
    for _ in range(3):  # capping at 1 loses mass, which the next round redistributes
        total = 1e-300
        for i in range(len(probabilities)):
            total += probabilities[i]
        for i in range(len(probabilities)):
            probabilities[i] = min(1.0, probabilities[i] * (sample_size / total))
    count, cumulative = 0, 0.5
    for i in range(len(probabilities)):
        cumulative += probabilities[i]
        if cumulative >= count + 1 and probabilities[i] > 0:
            rows[count] = i
            count += 1
    return count
