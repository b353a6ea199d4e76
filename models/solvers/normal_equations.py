"""Penalised least squares from the Gram matrix."""

import numpy as np

from .cholesky import SymmetricSolver
from .penalty import Penalty
from .problem import Problem
from .quadratic import Quadratic
from .result import CONVERGED, MAX_ITERATIONS, Solution

# One step of iterative refinement is taken for each such factor in the condition number.
_CONDITION_PER_REFINEMENT = 1e6


def solve_normal_equations(problem: Problem, penalty: Penalty, initial: np.ndarray | None = None) -> Solution:
    """`initial` warm-starts a lasso. A ridge is refined against the rows, to recover the digits that ZᵀZ loses."""
    statistics = problem.get_statistics()
    gram, products = statistics.gram, statistics.products
    if penalty.l1:
        initial = np.zeros(len(gram)) if initial is None else initial[:, 0]
        theta, is_optimal = Quadratic(gram, products[:, 0]).solve_lasso(penalty, initial)
        return Solution(theta, CONVERGED if is_optimal else MAX_ITERATIONS)
    ridge = penalty.l2 * (np.arange(len(gram)) > 0)
    solver = SymmetricSolver(gram + np.diag(ridge))
    theta = solver.solve(products)
    for _ in range(int(np.log(solver.condition_number) / np.log(_CONDITION_PER_REFINEMENT))):
        _, gradient = problem.compute_gradient(theta, from_rows=True)
        theta -= solver.solve(gradient + ridge[:, None] * theta)
    return Solution(theta)
