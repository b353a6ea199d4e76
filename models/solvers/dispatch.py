"""Chooses the solver, by name or by the shape of the problem."""

from dataclasses import replace

import numpy as np

from ...data.streams.stream import Stream
from ...settings.limits import MAX_TERMS
from ..losses.base import Loss
from ..matrices.base import Batch
from .descent import solve_descent
from .hessian_schedule import HessianSchedule, requires_hessian
from .newton import get_default_tolerance, solve_newton
from .normal_equations import solve_normal_equations
from .options import SolverOptions
from .penalty import Penalty
from .problem import Problem, is_wide
from .result import Solution
from .wide import solve_in_row_space, solve_working_set

# Above this many terms, a lasso's working set costs less than the Gram matrix.
_MAX_TERMS_FOR_LASSO_GRAM = 600
_MIN_LBFGS_ITERATIONS, _MAX_LBFGS_ITERATIONS = 20, 2000


def should_compute_gram(row_count: int, term_count: int, loss: Loss, penalty: Penalty, options: SolverOptions) -> bool:
    """Whether the first pass over an in-memory matrix should compute its Gram matrix."""
    if is_wide(row_count, term_count) or not (loss.is_quadratic or options.is_descent):
        return False
    return options.solver != "auto" or term_count <= _MAX_TERMS_FOR_LASSO_GRAM or not penalty.l1


def solve_problem(
    problem: Problem,
    penalty: Penalty,
    options: SolverOptions,
    *,
    validation: Stream[Batch] | None = None,
    initial: np.ndarray | None = None,
    tolerance: float | None = None,
) -> Solution:
    """`validation` is for descent's early stopping. `initial` and `tolerance` are for Newton's method."""
    if options.is_descent:
        return solve_descent(problem, penalty, options, validation)[0]
    (term_count, output_count), is_quadratic = problem.shape, problem.loss.is_quadratic
    can_store_hessian, has_gram = problem.can_store_hessian, problem.statistics is not None

    if penalty.l1 and not has_gram and (term_count > _MAX_TERMS_FOR_LASSO_GRAM or not can_store_hessian):
        max_terms = term_count // 3 if can_store_hessian else term_count
        if solution := solve_working_set(problem, penalty, max_terms):
            return solution
    if can_store_hessian and is_quadratic:
        return solve_normal_equations(problem, penalty)
    if can_store_hessian:
        tolerance = tolerance or get_default_tolerance(problem)
        return solve_newton(problem, penalty, tolerance=tolerance, initial=initial, max_iter=options.max_iter)

    # L-BFGS gets as many iterations as the row-space solver would cost, which takes over if they do not suffice.
    fits_row_space = not has_gram and problem.row_count * output_count <= MAX_TERMS
    max_iter = problem.row_count // (30 if is_quadratic else 20) if fits_row_space else _MAX_LBFGS_ITERATIONS
    if not requires_hessian(penalty) and max_iter >= _MIN_LBFGS_ITERATIONS:
        solution = solve_newton(
            problem,
            penalty,
            tolerance=1e-16 if is_quadratic else get_default_tolerance(problem),
            max_iter=max_iter,
            schedule=HessianSchedule(problem, diagonal_only=True),
        )
        if solution.is_successful:
            return solution
    if fits_row_space:
        return solve_in_row_space(problem, penalty)
    return solve_descent(problem, penalty, replace(options, solver="batch"))[0]
