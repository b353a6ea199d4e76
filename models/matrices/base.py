"""The interface through which solvers use a batch of rows."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from ..losses.base import Loss


class DesignMatrix(ABC):
    """A matrix Z with one row per table row and one column per term. Column 0 is the intercept.

    Vectors are passed as 2-D arrays with one column per output. Weights of None mean 1 for every row.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def column_count(self) -> int: ...

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The size of the inputs from which the matrix is generated."""

    @abstractmethod
    def matvec(self, coefficients: np.ndarray) -> np.ndarray:
        """Return Z·coefficients."""

    @abstractmethod
    def rmatvec(self, values: np.ndarray) -> np.ndarray:
        """Return Zᵀ·values."""

    @abstractmethod
    def compute_grams(self, weight_sets: np.ndarray | None, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return Zᵀ·diag(w)·Z for each row w of `weight_sets`, stacked; and Zᵀ·values, from the same pass."""

    @abstractmethod
    def compute_column_moments(self, weights: np.ndarray) -> np.ndarray:
        """Return two rows: each column's weighted sum, and its weighted sum of squares."""

    @abstractmethod
    def select_rows(self, row_indices: np.ndarray) -> Self: ...

    @abstractmethod
    def to_dense(self, rows: np.ndarray | slice) -> np.ndarray: ...

    def apply_gram(self, weights: np.ndarray | None, vectors: np.ndarray) -> np.ndarray:
        """Return Zᵀ·diag(weights)·Z·vectors."""
        return self.rmatvec(apply_weights(self.matvec(vectors), weights))

    def compute_gram_diagonal(self, weights: np.ndarray) -> np.ndarray:
        return self.compute_column_moments(weights)[1]

    def select_columns(self, column_indices: np.ndarray) -> DesignMatrix:
        """Return the intercept and the given other columns. Only the working-set solver needs this."""
        raise NotImplementedError(f"{type(self).__name__} does not support select_columns")

    def compute_column_ranges(self) -> np.ndarray:
        """Return two rows: each column's minimum and maximum."""
        dense = self.to_dense(slice(None))
        return np.array([dense.min(axis=0), dense.max(axis=0)])

    @property
    def approximate_leverages(self) -> np.ndarray | None:
        """Importance weights for subsampling a Hessian, or None if every row must be used."""
        return None

    def compute_loss_gradient(
        self, loss: Loss, coefficients: np.ndarray, target: np.ndarray, weights: np.ndarray | None
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the weighted sum of the rows' losses, its gradient, and each row's means."""
        losses, means = loss.compute_losses_and_means(self.matvec(coefficients), target)
        gradient = self.rmatvec(apply_weights(means - target, weights))
        return float(apply_weights(losses, weights).sum()), gradient, means


class Batch(NamedTuple):
    matrix: DesignMatrix
    target: np.ndarray  # as `Loss.encode_target` returns it
    weights: np.ndarray | None = None

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes + self.target.nbytes + (0 if self.weights is None else self.weights.nbytes)

    @property
    def total_weight(self) -> float:
        return float(len(self.matrix) if self.weights is None else self.weights.sum())


def apply_weights(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Multiply each row of `values` by its weight."""
    return values if weights is None else values * weights.reshape((-1,) + (1,) * (values.ndim - 1))
