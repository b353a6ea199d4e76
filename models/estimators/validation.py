"""Validates the estimators' parameters and inputs. On a small table, scikit-learn's checks take longer than the fit."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import validation

from ...settings.limits import MAX_DEGREE
from ..parallel import map_row_ranges
from ..solvers.sgd_kernels import UPDATE_RULES

validate_data: Any = validation.validate_data  # its defaults are strings, which misleads a type checker
_TRANSPOSE_BLOCK_ROWS = 256


class _Constraint(NamedTuple):
    is_satisfied: Callable[[Any], bool]
    description: str


def _require_choice(*choices: str | None) -> _Constraint:
    return _Constraint(lambda value: isinstance(value, str | None) and value in choices, f"one of {choices}")


def _require_number(is_valid: Callable[[Any], bool], description: str, number_type: type = Real) -> _Constraint:
    return _Constraint(lambda value: isinstance(value, int | number_type) and is_valid(value), description)


def _allow_none(inner: _Constraint) -> _Constraint:
    return _Constraint(lambda value: value is None or inner.is_satisfied(value), f"{inner.description}, or None")


_POSITIVE_INTEGER = _require_number(lambda value: value >= 1, "an integer of at least 1", Integral)
_NON_NEGATIVE = _require_number(lambda value: 0 <= value < inf, "a number of at least 0")
_CONSTRAINTS = {
    "degree": _require_number(lambda value: 1 <= value <= MAX_DEGREE, f"an integer from 1 to {MAX_DEGREE}", Integral),
    "alpha": _NON_NEGATIVE,
    "l1_ratio": _require_number(lambda value: 0 <= value <= 1, "a number from 0 to 1"),
    "scaler": _require_choice("standard", "minmax", "maxabs", "none", None),
    "learning_rate": _require_choice(*UPDATE_RULES, "ladder"),
    "eta0": _allow_none(_require_number(lambda value: 0 < value < inf, "a number above 0")),
    "max_iter": _allow_none(_POSITIVE_INTEGER),
    "tol": _allow_none(_NON_NEGATIVE),
    "batch_size": _POSITIVE_INTEGER,
    "n_iter_no_change": _POSITIVE_INTEGER,
    "validation_fraction": _require_number(lambda value: 0 < value < 1, "a number between 0 and 1"),
}


def validate_parameters(estimator: BaseEstimator) -> None:
    for name, (is_satisfied, description) in _CONSTRAINTS.items():
        if not is_satisfied(value := getattr(estimator, name)):
            owner = type(estimator).__name__
            raise ValueError(f"The '{name}' parameter of {owner} must be {description}, not {value!r}.")


def validate_features(estimator: BaseEstimator, X: Any) -> np.ndarray:
    """Return X, for a fitted estimator, as a C-contiguous array of doubles."""
    if _is_finite_array(X, 2) and _match_feature_count(estimator, X, reset=False):
        return _to_row_major(X)
    return _to_row_major(validate_data(estimator, X, reset=False, dtype=np.float64))


def validate_rows(
    estimator: BaseEstimator, X: Any, y: Any, reset: bool, **options: Any
) -> tuple[np.ndarray, np.ndarray]:
    """`options` are those of scikit-learn's `validate_data`."""
    are_valid = _is_finite_array(X, 2) and _is_finite_array(y, 1) and len(X) == len(y) > 1
    if are_valid and _match_feature_count(estimator, X, reset):
        return _to_row_major(X), y
    x, y = validate_data(estimator, X, y, reset=reset, dtype=np.float64, **options)
    return _to_row_major(x), y


def _is_finite_array(array: Any, dimension_count: int) -> bool:
    if not (type(array) is np.ndarray and array.ndim == dimension_count and array.size and array.flags.forc):
        return False
    if array.dtype != np.float64:
        return dimension_count == 1 and array.dtype.kind in "ib"
    values = array.ravel("K")
    squares = map_row_ranges(lambda start, stop: float(np.vdot(values[start:stop], values[start:stop])), len(values), 1)
    return sum(squares) < inf


def _match_feature_count(estimator: Any, x: np.ndarray, reset: bool) -> bool:
    """With `reset`, record the count. Return False if scikit-learn must report a mismatch of count or names."""
    if reset:
        estimator.n_features_in_ = x.shape[1]
    return x.shape[1] == estimator.n_features_in_ and not hasattr(estimator, "feature_names_in_")


def _to_row_major(x: np.ndarray) -> np.ndarray:
    """A DataFrame's array is column-major. Copying it in cache-sized blocks is faster than `ascontiguousarray`."""
    if x.flags.c_contiguous:
        return x
    result = np.empty(x.shape)

    def copy_range(start: int, stop: int) -> None:
        for first in range(start, stop, _TRANSPOSE_BLOCK_ROWS):
            rows = slice(first, min(first + _TRANSPOSE_BLOCK_ROWS, stop))
            result[rows] = x[rows]

    map_row_ranges(copy_range, *x.shape)
    return result
