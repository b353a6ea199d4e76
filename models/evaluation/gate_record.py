"""What the gate stores about a model's rows, for later challengers: hashes and percentiles, never the rows."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ...data.dataset import Dataset
from ...data.rows import Rows
from ..prediction.model import Model

_MAX_FINGERPRINTS = 1_000_000


@dataclass(frozen=True, eq=False)
class GateRecord:
    fitted_fingerprints: np.ndarray  # of the rows that the model was fitted on, up to `max_fingerprint`
    max_fingerprint: np.ndarray
    validation_fingerprints: np.ndarray
    percentiles: np.ndarray  # of each number

    @staticmethod
    def from_model(model: Model, fitted: Dataset, validation: Rows) -> GateRecord:
        encoder = model.fit.encoder
        max_fingerprint = np.array(min(2**64 - 1, 2**64 * _MAX_FINGERPRINTS // fitted.row_count), np.uint64)
        fingerprints = fitted.stream.iterate_results(partial(_sample_fingerprints, encoder.fields, max_fingerprint))
        return GateRecord(
            fitted_fingerprints=np.concatenate(list(fingerprints)),
            max_fingerprint=max_fingerprint,
            validation_fingerprints=validation.select_columns(encoder.fields).compute_fingerprints(),
            percentiles=np.quantile(encoder.encode_rows(fitted.sample).numbers, np.linspace(0, 1, 101), axis=0),
        )

    @staticmethod
    def load_file(path: Path) -> GateRecord:
        with np.load(path) as arrays:
            return GateRecord(arrays["fitted"], arrays["bound"], arrays["validation"], arrays["percentiles"])

    def save_file(self, path: Path) -> None:
        np.savez(
            path,
            fitted=self.fitted_fingerprints,
            bound=self.max_fingerprint,
            validation=self.validation_fingerprints,
            percentiles=self.percentiles,
        )

    def find_unseen_rows(self, fingerprints: np.ndarray) -> np.ndarray:
        """Return a mask of the rows that the model was certainly not fitted on."""
        return (fingerprints <= self.max_fingerprint) & ~np.isin(fingerprints, self.fitted_fingerprints)


def _sample_fingerprints(fields: list[str], max_fingerprint: np.ndarray, rows: Rows) -> np.ndarray:
    fingerprints = rows.select_columns(fields).compute_fingerprints()
    return fingerprints[fingerprints <= max_fingerprint]
