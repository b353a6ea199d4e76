"""A fitted linear model: a basis of terms, their coefficients, and the map back to the target's units."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..data.rows import Rows
from .encoding import EncodedBatch, Encoder
from .losses.base import Loss
from .matrices.base import DesignMatrix
from .target_transform import TargetTransform


class Basis(Protocol):
    """Maps encoded rows to a design matrix. `PolynomialBasis` and `GamBasis` implement it."""

    @property
    def encoder(self) -> Encoder: ...

    @property
    def column_count(self) -> int: ...

    def build_matrix(self, encoded: EncodedBatch) -> DesignMatrix: ...

    def format_column_names(self) -> list[str]: ...

    def convert_to_raw_units(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the coefficients of the terms as `format_column_names` names them."""
        ...

    def compute_contributions(self, encoded: EncodedBatch, coefficients: np.ndarray) -> np.ndarray:
        """Return each field's contribution to each row. With the intercept, they sum to the linear predictor."""
        ...

    def compute_interaction_effects(
        self, encoded: EncodedBatch, coefficients: np.ndarray
    ) -> dict[tuple[str, ...], np.ndarray]:
        """Return what each set of interacting fields adds to each row beyond their main effects, up to a constant."""
        ...


@dataclass(frozen=True, eq=False)
class Fit:
    basis: Basis
    coefficients: np.ndarray  # (column_count, output_count)
    loss: Loss
    target_transform: TargetTransform | None  # only under a quadratic loss
    # The design matrix times this vector approximates the variance of the fit at a row, relative to the noise.
    variance_coefficients: np.ndarray

    @property
    def encoder(self) -> Encoder:
        return self.basis.encoder

    def compute_linear_predictor(self, encoded: EncodedBatch) -> np.ndarray:
        return self.basis.build_matrix(encoded).matvec(self.coefficients)

    def predict_encoded(self, encoded: EncodedBatch) -> np.ndarray:
        """Return a value in the target's units, or a row of class probabilities, for each row."""
        linear_predictor, transform = self.compute_linear_predictor(encoded), self.target_transform
        if transform is None:
            return self.loss.compute_predictions(linear_predictor)
        return transform.inverse_transform(transform.clip(linear_predictor[:, 0]))

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.predict_encoded(self.encoder.encode_rows(rows))

    def compute_contributions(self, encoded: EncodedBatch, output_index: int = 0) -> np.ndarray:
        return self.basis.compute_contributions(encoded, np.ascontiguousarray(self.coefficients[:, output_index]))

    def compute_interaction_effects(self, encoded: EncodedBatch) -> dict[tuple[str, ...], np.ndarray]:
        return self.basis.compute_interaction_effects(encoded, np.ascontiguousarray(self.coefficients[:, -1]))
