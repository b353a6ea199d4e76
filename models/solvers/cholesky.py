"""Solves symmetric positive semidefinite systems, whether or not they have full rank."""

from typing import Any

import numpy as np
import scipy.linalg

# SciPy generates these modules' routines at import, so a type checker cannot see them.
blas: Any = scipy.linalg.blas
lapack: Any = scipy.linalg.lapack
_EPSILON = float(np.finfo(float).eps)


def solve_cholesky(lower_factor: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    if rhs.shape[1] > 1:
        return lapack.dpotrs(lower_factor, rhs, lower=True)[0]
    # For one column, two triangular solves are several times faster than dpotrs.
    forward = blas.dtrsv(lower_factor, rhs[:, 0], lower=True)
    return blas.dtrsv(lower_factor, forward, lower=True, trans=True)[:, None]


class SymmetricSolver:
    """Factors a matrix once, after equilibrating it to a unit diagonal.

    It uses Cholesky. A numerically singular matrix gets an eigendecomposition instead, and minimum-norm solutions.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        diagonal = matrix.diagonal()
        self._scale = np.divide(1, np.sqrt(np.abs(diagonal)), out=np.zeros(len(matrix)), where=diagonal > 0)[:, None]
        equilibrated = matrix * self._scale
        equilibrated *= self._scale.T
        equilibrated.flat[:: len(matrix) + 1] = 1.0
        self._factor, has_failed = lapack.dpotrf(equilibrated.T, lower=True) if len(matrix) else (equilibrated, 0)
        self._pseudoinverse_root = None
        # The smallest pivot gives a cheap lower bound. LAPACK's estimate replaces it when it is large.
        self.condition_number = np.inf if has_failed else float(self._factor.diagonal().min(initial=1) ** -2)
        if self.condition_number > 1e5 and not has_failed:
            norm = np.abs(equilibrated).sum(axis=0).max()
            self.condition_number = 1 / max(lapack.dpocon(self._factor, norm, "L")[0], 1e-300)
        if self.condition_number > 0.01 / _EPSILON:
            eigenvalues, eigenvectors = np.linalg.eigh(equilibrated)
            is_nonzero = eigenvalues > 50 * _EPSILON * eigenvalues[-1]
            self._pseudoinverse_root = eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])
            self.condition_number = float(eigenvalues[-1] / eigenvalues[is_nonzero][0])

    def solve(self, rhs: np.ndarray) -> np.ndarray:
        rhs = rhs * self._scale
        if (root := self._pseudoinverse_root) is not None:
            return root @ (root.T @ rhs) * self._scale
        return solve_cholesky(self._factor, rhs) * self._scale if len(rhs) else rhs

    def compute_inverse_diagonal(self) -> np.ndarray:
        root = self._pseudoinverse_root
        if root is None:
            root = lapack.dtrtri(self._factor, lower=True)[0].T
        return np.einsum("ij,ij->i", root, root) * self._scale[:, 0] ** 2
