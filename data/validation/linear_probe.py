"""A quick ridge regression, with which screening asks what the other columns already explain."""

from collections.abc import Iterable

import numpy as np

from ..rows import Labels, Rows

PROBE_ROWS = 4000
_MAX_LEVELS, _MAX_TERMS, _RIDGE_PENALTY = 20, 200, 1e-3


def build_probe_matrix(rows: Rows, fields: Iterable[str]) -> np.ndarray:
    """Return an intercept, the numbers (their logs if positive), and indicators of the commonest levels."""
    numbers, indicators = [np.ones(len(rows))], []
    for name in sorted(fields):
        values = rows.columns[name]
        if isinstance(values, Labels):
            indicators += [values.codes == level for level in np.argsort(-values.count_levels())[:_MAX_LEVELS]]
        elif len(known := values[~np.isnan(values)]) and np.ptp(known) > 0:
            values = np.where(np.isnan(values), np.median(known), values)
            values = np.log(values) if known.min() > 0 else values
            numbers.append((values - values.mean()) / (values.std() or 1.0))
    return np.column_stack([*numbers, *indicators][: min(_MAX_TERMS, max(2, len(rows) // 3))])


def transform_target(target: np.ndarray) -> np.ndarray:
    return np.log(target) if target.min() > 0 else target


def compute_probe_residuals(matrix: np.ndarray, response: np.ndarray, fitted: np.ndarray | None = None) -> np.ndarray:
    """Fit on the rows in the mask `fitted`, or on all, and return the residuals of all rows."""
    x, y = (matrix, response) if fitted is None else (matrix[fitted], response[fitted])
    coefficients = np.linalg.solve(x.T @ x + _RIDGE_PENALTY * np.eye(x.shape[1]), x.T @ (y - y.mean()))
    return response - y.mean() - matrix @ coefficients
