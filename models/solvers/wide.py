"""Solvers for one in-memory batch whose Gram matrix is too expensive. Each reduces it to a problem with fewer terms."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from ...data.streams.stream import Stream
from ..matrices.base import DesignMatrix
from ..matrices.polynomial import PolynomialMatrix
from ..matrices.scaling import TermScaling
from ..parallel import map_row_ranges
from .cholesky import lapack
from .newton import get_default_tolerance, solve_newton
from .normal_equations import solve_normal_equations
from .penalty import Penalty
from .problem import Problem
from .result import MAX_ITERATIONS, Solution

_MAX_WORKING_SET_ROUNDS = 200


def solve_in_row_space(problem: Problem, penalty: Penalty) -> Solution:
    """Solve a ridge problem with one unknown per row: by the representer theorem, θ is a combination of the rows."""
    (batch,) = problem.batches
    x = problem.scaling.scale_rows(batch.matrix.to_dense(slice(None)))[:, 1:]
    kernel = np.sum(map_row_ranges(lambda start, stop: (block := x[:, start:stop]) @ block.T, *x.T.shape), axis=0)
    # Pivoted Cholesky: kernel = factor·factorᵀ, so the factor holds the rows' coordinates in the space they span.
    factor, pivots, rank, _ = lapack.dpstrf(kernel, tol=1e-13 * kernel.diagonal().max(), lower=True)
    factor, pivots = np.tril(factor[:, :rank]), pivots - 1
    unscaled = TermScaling(np.zeros(rank + 1), np.r_[problem.scaling.inverse_scale[0], np.ones(rank)])
    solution = _solve_reduced(problem, PolynomialMatrix.from_columns(factor[np.argsort(pivots)]), unscaled, penalty)
    dual = np.zeros((len(x), problem.shape[1]))
    dual[pivots[:rank]] = solve_triangular(factor[:rank], solution.theta[1:], trans=1, lower=True)
    return replace(solution, theta=np.vstack([solution.theta[0], x.T @ dual]))


def solve_working_set(problem: Problem, penalty: Penalty, max_terms: int) -> Solution | None:
    """Solve a lasso on its non-zero terms and the worst KKT violators, until no other term violates.

    Return None if the working set would exceed `max_terms`.
    """
    (batch,) = problem.batches
    theta, solution, working_set = problem.get_initial_coefficients(), None, np.zeros(1, int)
    growth_factor = 1 if problem.row_count < len(theta) else 3
    for _ in range(_MAX_WORKING_SET_ROUNDS):
        gradient_norms = np.abs(problem.compute_gradient(theta)[1]).max(axis=1)
        gradient_norms[working_set] = 0
        if gradient_norms.max() <= penalty.l1 * (1 + 1e-7):
            return replace(solution, theta=theta) if solution else Solution(theta)
        nonzero = np.flatnonzero(theta[1:].any(axis=1)) + 1
        candidates = np.flatnonzero(gradient_norms > 0.8 * penalty.l1)
        entering = candidates[np.argsort(-gradient_norms[candidates])[: max(50, growth_factor * len(nonzero))]]
        working_set = np.sort(np.r_[0, nonzero, entering])
        if len(working_set) > max_terms:
            return None
        matrix, scaling = batch.matrix.select_columns(working_set[1:]), problem.scaling.select_terms(working_set)
        solution = _solve_reduced(problem, matrix, scaling, penalty, initial=theta[working_set])
        theta[working_set] = solution.theta
    return Solution(theta, MAX_ITERATIONS)


def _solve_reduced(
    problem: Problem, matrix: DesignMatrix, scaling: TermScaling, penalty: Penalty, initial: np.ndarray | None = None
) -> Solution:
    """Solve the same loss and penalty on another design matrix."""
    (batch,), loss = problem.batches, problem.loss
    batches = Stream.from_batches(batch._replace(matrix=matrix))
    reduced = Problem.from_scaling(batches, loss, scaling, with_gram=loss.is_quadratic)
    if loss.is_quadratic:
        return solve_normal_equations(reduced, penalty, initial)
    return solve_newton(reduced, penalty, tolerance=get_default_tolerance(problem), initial=initial)
