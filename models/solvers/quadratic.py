"""Minimises a penalised quadratic: all of least squares, and each step of the proximal Newton method."""

from collections.abc import Sequence

import numpy as np

from .active_set import solve_lasso_path
from .cholesky import SymmetricSolver
from .coordinate_descent import run_coordinate_descent
from .penalty import Penalty

_MIN_TERMS_FOR_COORDINATE_DESCENT = 31
_MIN_RIDGES_FOR_EIGENDECOMPOSITION = 9


class Quadratic:
    """½θᵀHθ − bᵀθ. The first `intercept_count` coordinates are unpenalised, and a Schur complement eliminates them."""

    def __init__(self, hessian: np.ndarray, linear_term: np.ndarray, intercept_count: int = 1) -> None:
        n = self._intercept_count = intercept_count
        intercept_rows = np.concatenate([hessian[:n, n:], linear_term[:n, None]], axis=1)
        if n == 1:
            self._elimination = intercept_rows / (hessian[0, 0] or np.inf)
        else:
            self._elimination = SymmetricSolver(hessian[:n, :n]).solve(intercept_rows)
        self._hessian = np.dot(hessian[n:, :n], -self._elimination[:, :-1])
        self._hessian += hessian[n:, n:]
        self._linear_term = linear_term[n:] - hessian[n:, :n] @ self._elimination[:, -1]

    def solve_lasso(self, penalty: Penalty, initial: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return θ as a column, and whether it is optimal."""
        initial, l1, l2 = initial[self._intercept_count :], float(penalty.l1), float(penalty.l2)
        if len(initial) >= _MIN_TERMS_FOR_COORDINATE_DESCENT:
            w = initial.copy()
            if run_coordinate_descent(self._hessian, self._linear_term, l1, l2, w):
                return self._prepend_intercepts(w[:, None]), True
        path, is_optimal = solve_lasso_path(self._hessian, self._linear_term, np.array([[l1, l2]]), initial)
        return self._prepend_intercepts(path.T), bool(is_optimal[0])

    def solve_path(self, penalties: Sequence[Penalty]) -> tuple[np.ndarray, np.ndarray]:
        """Return a column of θ for each of the descending `penalties`, and which columns are optimal."""
        hessian, linear_term, size = self._hessian, self._linear_term, len(self._linear_term)
        strengths = np.array([(penalty.l1, penalty.l2) for penalty in penalties], float)
        has_l1, l2 = strengths[:, 0] > 0, strengths[:, 1]
        w, is_optimal = np.empty((size, len(penalties))), np.ones(len(penalties), bool)
        if has_l1.any():
            path, is_optimal[has_l1] = solve_lasso_path(hessian, linear_term, strengths[has_l1], np.zeros(size))
            w[:, has_l1] = path.T
        # One eigendecomposition serves a whole ridge path, down to the strength at which its rounding error shows.
        is_spectral = ~has_l1 & (l2 > 1e-11 * np.trace(hessian))
        is_spectral &= is_spectral.sum() >= _MIN_RIDGES_FOR_EIGENDECOMPOSITION
        if is_spectral.any():
            values, vectors = np.linalg.eigh(hessian)
            w[:, is_spectral] = vectors @ ((vectors.T @ linear_term)[:, None] / (values[:, None] + l2[is_spectral]))
        for k in np.flatnonzero(~has_l1 & ~is_spectral):
            w[:, [k]] = SymmetricSolver(hessian + l2[k] * np.eye(size)).solve(linear_term[:, None])
        return self._prepend_intercepts(w), is_optimal

    def _prepend_intercepts(self, w: np.ndarray) -> np.ndarray:
        return np.concatenate([self._elimination[:, -1:] - self._elimination[:, :-1] @ w, w])
