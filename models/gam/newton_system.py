"""The linear system of one penalised IRLS step: (ZᵀWZ + prior precision)·step = rhs.

There may be more columns than rows. The core's block is factored exactly. Together with the tail's diagonal it
preconditions conjugate gradients, which need only products with the rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..solvers.cholesky import lapack, solve_cholesky
from ..solvers.conjugate_gradient import LinearOperator, solve_conjugate_gradient
from .prior import Prior

# Collinear terms with huge prior variances make the matrix positive definite only up to rounding.
_RELATIVE_JITTERS = (0, 1e-13, 1e-10, 1e-7)


@dataclass(frozen=True, eq=False)
class NewtonSystem:
    prior: Prior
    core_hessian: np.ndarray
    hessian_diagonal: np.ndarray
    apply_hessian: LinearOperator

    def apply_matrix(self, vectors: np.ndarray) -> np.ndarray:
        return self.apply_hessian(vectors) + self.prior.apply_precision(vectors)

    def solve(self, rhs: np.ndarray, tolerance: np.ndarray, max_iterations: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the solution, and each column's squared error as `solve_conjugate_gradient` estimates it."""
        core_size = len(self.core_hessian)
        if core_size == len(rhs):
            return solve_cholesky(self._core_factor, rhs), np.zeros(rhs.shape[1])
        tail_inverse = 1 / (self.hessian_diagonal + self.prior.inverse_variances)[core_size:, None]

        def apply_preconditioner(vectors: np.ndarray) -> np.ndarray:
            core_part = solve_cholesky(self._core_factor, vectors[:core_size])
            return np.vstack([core_part, tail_inverse * vectors[core_size:]])

        return solve_conjugate_gradient(
            self.apply_matrix, apply_preconditioner, rhs, tolerance=tolerance, max_iterations=max_iterations
        )

    def compute_edf_bounds(self) -> np.ndarray:
        """Return an upper bound on each coefficient's effective degrees of freedom, diag((H + P)⁻¹·H).

        The core is treated as if there were no tail, and each tail column as if it were alone.
        """
        prior, core_size = self.prior, len(self.core_hessian)
        inverse_root = lapack.dtrtri(self._core_factor, lower=True)[0].T  # (H + P)⁻¹ = root·rootᵀ
        shrinkage = np.einsum("ij,ij->i", inverse_root, inverse_root)
        for i, precision in prior.unit_precisions.items():
            block = prior.get_term_slice(i)
            rows = inverse_root[block, block.start :]
            shrinkage[block] = np.einsum("ij,ij->i", rows @ rows.T, precision)
        tail_diagonal = self.hessian_diagonal[core_size:]
        tail_bounds = tail_diagonal / (tail_diagonal + prior.inverse_variances[core_size:])
        return np.r_[1 - shrinkage * prior.inverse_variances[:core_size], tail_bounds]

    @cached_property
    def _core_factor(self) -> np.ndarray:
        for jitter in _RELATIVE_JITTERS:
            matrix = self.prior.add_precision(self.core_hessian)
            matrix.flat[:: len(matrix) + 1] *= 1 + jitter
            factor, has_failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
            if not has_failed:
                return factor
        raise FloatingPointError("The penalised Hessian of the smooth terms is not positive definite.")
