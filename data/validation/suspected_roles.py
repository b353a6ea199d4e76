"""Decides whether a column that looks like a row number or a serial number is one, by its effect on the target."""

from collections.abc import Mapping

import numpy as np

from ..rows import Labels, Rows
from .linear_probe import PROBE_ROWS, build_probe_matrix, compute_probe_residuals, transform_target

# A measurement must explain this share of what the other columns leave, with at least this F statistic.
_MIN_EXPLAINED_SHARE, _MIN_F_STATISTIC = 0.02, 5
_MIN_AUTOCORRELATION = 0.4


def confirm_suspected_roles(train: Rows, suspected_roles: Mapping[str, str], has_classes: bool) -> dict[str, str]:
    """Return those of `suspected_roles` that the training rows do not refute."""
    train, suspects = train[:PROBE_ROWS], [name for name in suspected_roles if name in train.columns]
    others = [name for name in train.columns if name not in suspects]
    if not others:
        return {}
    return {name: suspected_roles[name] for name in suspects if not _is_measurement(train, name, others, has_classes)}


def _is_measurement(train: Rows, name: str, others: list[str], has_classes: bool) -> bool:
    values = np.asarray(train.columns[name])
    rows = train[np.argsort(values)[: np.count_nonzero(~np.isnan(values))]]
    values = np.asarray(rows.columns[name])
    if len(rows) < 6 or _is_sorted_by_target(values, rows.target, has_classes):
        return False
    for other in (rows.columns[each] for each in others):
        if not isinstance(other, Labels) and _is_monotonic(other) and len(np.unique(other)) > 20:
            return False  # it only repeats the order of another column, such as a date
    response = (rows.target == np.median(rows.target)).astype(float) if has_classes else transform_target(rows.target)
    matrix = build_probe_matrix(rows, others)
    degree = 3 if len(rows) >= 30 else 1
    curve = np.polynomial.legendre.legvander(2 * (values - values[0]) / (np.ptp(values) or 1.0) - 1, degree)[:, 1:]
    residuals = compute_probe_residuals(matrix, response)
    error, reduced_error = (
        residuals @ residuals,
        np.sum(compute_probe_residuals(np.hstack([matrix, curve]), response) ** 2),
    )
    f_statistic = (error - reduced_error) / degree / (reduced_error / (len(rows) - matrix.shape[1] - degree) + 1e-300)
    # A wave is no cubic, but it makes the residuals of neighbouring values alike.
    autocorrelation = residuals[1:] @ residuals[:-1] / (error or 1.0)
    has_trend = f_statistic >= _MIN_F_STATISTIC and reduced_error <= (1 - _MIN_EXPLAINED_SHARE) * error
    return bool(has_trend or autocorrelation >= max(_MIN_AUTOCORRELATION, 3 / np.sqrt(len(rows))))


def _is_monotonic(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_sorted_by_target(values: np.ndarray, target: np.ndarray, has_classes: bool) -> bool:
    """The row numbers of a table that is sorted by its target are ranks. Unlike a law, they rise in irregular steps."""
    if has_classes:
        return int(np.count_nonzero(np.diff(target))) < len(np.unique(target))
    if not _is_monotonic(target):
        return False
    slopes = np.abs(np.diff(target) / np.maximum(np.diff(values), 1))
    return bool(
        np.median(np.abs(np.diff(slopes)) / (slopes[1:] + slopes[:-1] + 1e-300)) > 0.2 or np.median(slopes) == 0
    )
