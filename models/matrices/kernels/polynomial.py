"""The compiled loops of `PolynomialMatrix`. Standardised column j is (x[:, j] − center[j])·inverse_scale[j]."""

import numpy as np

from ...losses.base import LossKernel
from ...parallel import compile_kernel


@compile_kernel
def fill_monomial_tile(
    x: np.ndarray,
    center: np.ndarray,
    inverse_scale: np.ndarray,
    parents: np.ndarray,
    last_columns: np.ndarray,
    tile: np.ndarray,
) -> None:
    """Write one row of `tile` per monomial. Each is its parent monomial times one standardised column."""
    row_count, column_count = x.shape
    for i in range(row_count):
        tile[0, i] = 1.0
    for j in range(column_count):
        for i in range(row_count):
            tile[1 + j, i] = (x[i, j] - center[j]) * inverse_scale[j]
    for term in range(1 + column_count, len(parents)):
        result, parent, factor = tile[term], tile[parents[term]], tile[1 + last_columns[term]]
        for i in range(row_count):
            result[i] = parent[i] * factor[i]


@compile_kernel
def fill_linear_tile(x: np.ndarray, center: np.ndarray, inverse_scale: np.ndarray, tile: np.ndarray) -> None:
    """Write one row of `tile` per row of x: the intercept, then the standardised columns."""
    for i in range(len(x)):
        tile[i, 0], row = 1.0, tile[i, 1:]
        for j in range(len(center)):
            row[j] = (x[i, j] - center[j]) * inverse_scale[j]


@compile_kernel
def add_column_moments(x: np.ndarray, center: np.ndarray, weights: np.ndarray, moments: np.ndarray) -> None:
    """Add each column's first and second weighted moments about `center`."""
    for i in range(len(x)):
        weight = weights[i]
        for j in range(len(center)):
            deviation = x[i, j] - center[j]
            moments[0, j] += weight * deviation
            moments[1, j] += weight * deviation * deviation


@compile_kernel
def fill_squared_norms(x: np.ndarray, center: np.ndarray, inverse_scale: np.ndarray, norms: np.ndarray) -> None:
    for i in range(len(x)):
        total = 0.0
        for j in range(len(center)):
            total += ((x[i, j] - center[j]) * inverse_scale[j]) ** 2
        norms[i] = total


@compile_kernel
def fill_weighted_tile(tile: np.ndarray, order: np.ndarray, weight_sets: np.ndarray, weighted: np.ndarray) -> None:
    """Write each monomial of `tile`, in `order`, times each set of weights."""
    set_count = len(weight_sets)
    for index in range(len(order)):
        for k in range(set_count):
            result, term, weights = weighted[index * set_count + k], tile[order[index]], weight_sets[k]
            for i in range(len(term)):
                result[i] = term[i] * weights[i]


@compile_kernel
def add_indicator_grams(z: np.ndarray, indicators: np.ndarray, weight_sets: np.ndarray, grams: np.ndarray) -> None:
    """Add to the indicator columns' rows of each Gram matrix. `z` holds the monomials, one row per table row."""
    monomial_count = z.shape[1]
    for k in range(len(weight_sets)):
        for i in range(len(z)):
            row, weight = z[i], weight_sets[k, i]
            for indicator in indicators[i]:
                gram_row = grams[k, indicator]
                for term in range(monomial_count):
                    gram_row[term] += weight * row[term]
                for other in indicators[i]:
                    gram_row[monomial_count + other] += weight


@compile_kernel
def add_linear_loss_gradient(
    loss_kernel: LossKernel,
    coefficients: np.ndarray,
    x: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Add the gradient for the design matrix [1, x], write the means, and return the loss. Empty `weights` mean 1.

    This pass is memory-bound, so each block of rows serves both matrix products while it is in cache.
    """
    output_count, block_size, total_loss = len(coefficients), max(8, 4000 // x.shape[1]), 0.0
    linear_predictor, losses = np.empty((block_size, output_count)), np.empty(block_size)
    row_buffer, column_buffer = np.empty(block_size), np.empty(x.shape[1])
    for start in range(0, len(x), block_size):
        block, block_target, block_means = x[start : start + block_size], target[start:], means[start:]
        row_count = len(block)
        for k in range(output_count):
            np.dot(block, coefficients[k, 1:], row_buffer[:row_count])
            for i in range(row_count):
                linear_predictor[i, k] = row_buffer[i] + coefficients[k, 0]
        loss_kernel(row_count, linear_predictor, block_target, losses, block_means)
        for k in range(output_count):
            for i in range(row_count):
                weight = weights[start + i] if len(weights) else 1.0
                row_buffer[i] = weight * (block_means[i, k] - block_target[i, k])
                gradient[k, 0] += row_buffer[i]
                total_loss += weight * losses[i] / output_count
            np.dot(row_buffer[:row_count], block, column_buffer)
            for j in range(len(column_buffer)):
                gradient[k, 1 + j] += column_buffer[j]
    return total_loss
