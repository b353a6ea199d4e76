"""The GAM's Gaussian prior, which is its penalty: ½·Σₜ wₜᵀ·Sₜ·wₜ / sₜ, where sₜ is term t's prior variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .basis import GamBasis


@dataclass(frozen=True, eq=False)
class Prior:
    """Coefficients are flattened by column and then by output. The intercepts are not penalised."""

    offsets: np.ndarray  # of each term's coefficients, followed by the total count
    unit_precisions: dict[int, np.ndarray]  # Sₜ, for the terms where it is not the identity
    variances: np.ndarray

    @staticmethod
    def from_basis(basis: GamBasis, variances: np.ndarray, output_count: int = 1) -> Prior:
        unit_precisions = {}
        for i, term in enumerate(basis.terms):
            if (covariance := term.compute_prior_covariance(basis.encoder)) is not None:
                unit_precisions[i] = np.kron(np.linalg.inv(covariance), np.eye(output_count))
        return Prior(basis.column_offsets * output_count, unit_precisions, variances)

    @cached_property
    def inverse_variances(self) -> np.ndarray:
        """1/sₜ for each coefficient."""
        return np.r_[np.zeros(self.offsets[0]), np.repeat(1 / self.variances, np.diff(self.offsets))]

    def get_term_slice(self, term_index: int) -> slice:
        return slice(self.offsets[term_index], self.offsets[term_index + 1])

    def apply_unit_precision(self, vectors: np.ndarray) -> np.ndarray:
        result = vectors.copy()
        for i, precision in self.unit_precisions.items():
            result[self.get_term_slice(i)] = precision @ vectors[self.get_term_slice(i)]
        return result

    def apply_precision(self, vectors: np.ndarray) -> np.ndarray:
        return self.inverse_variances[:, None] * self.apply_unit_precision(vectors)

    def add_precision(self, core_hessian: np.ndarray) -> np.ndarray:
        """Return a copy of `core_hessian` plus the core's prior precision."""
        matrix, diagonal = core_hessian.copy(), self.inverse_variances[: len(core_hessian)].copy()
        for i, precision in self.unit_precisions.items():
            block = self.get_term_slice(i)
            matrix[block, block] += precision / self.variances[i]
            diagonal[block] = 0
        matrix.flat[:: len(matrix) + 1] += diagonal
        return matrix

    def sum_by_term(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.offsets[:-1]) if len(self.variances) else values[:0]
