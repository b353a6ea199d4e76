"""The GAM as a scikit-learn estimator on DataFrames."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from ...data.dataset import Dataset
from ...data.parsers.type_inference import InferenceOptions, infer_parsers
from ...data.rows import Rows, Values
from ...data.sources.dataframe import convert_dataframe
from ...data.streams.stream import Stream
from ...data.validation.suspected_roles import confirm_suspected_roles
from ...settings.errors import InputError, format_list
from ...settings.limits import SAMPLE_ROWS
from ..coordinates import Coordinates, find_coordinates
from ..encoding import EncodedBatch, Encoder
from ..gam.spec import search_terms
from ..losses.regression import make_regression_loss
from ..parallel import limit_blas_threads
from ..solvers.result import CONVERGED
from ..task import LearningTask, is_right_skewed
from .validation import validate_data


class SmoothRegressor(RegressorMixin, BaseEstimator):
    """A generalised additive model with splines, random effects for categories, spatial grids and interactions.

    It minimises Σᵢ uᵢ·loss(yᵢ, ŷᵢ) + ½·Σₜ wₜᵀSₜwₜ / sₜ. The robust row weights u and each term's prior variance sₜ
    are estimated from the data; docs/gam.md gives the details.

    Columns are parsed as `fitflow train` parses them, and identifiers are excluded; leaks are not detected.
    `log_target=None` fits the log of a positive, right-skewed target. `coordinates` names the latitude and the
    longitude columns, if their names are not recognised.
    """

    def __init__(
        self, log_target: bool | None = None, coordinates: tuple[str, str] | None = None, *, loss: str = "squared"
    ) -> None:
        self.log_target, self.coordinates, self.loss = log_target, coordinates, loss

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    @limit_blas_threads()
    def fit(self, X: Any, y: Any) -> Self:
        cells = self._convert_to_cells(X, reset=True)
        target = check_array(column_or_1d(y, warn=True), ensure_2d=False, input_name="y").astype(float)
        if any(len(column) != len(target) for column in cells.values()) or len(target) < 2:
            raise InputError(f"X and y must have the same number of rows, and more than 1 sample; y has {len(target)}.")
        loss = make_regression_loss(self.loss)
        loss.validate_target(target)
        if self.log_target and not loss.is_quadratic:
            raise InputError(f"log_target=True needs loss='squared', not {self.loss!r}.")
        if self.log_target and target.min() <= 0:
            raise InputError(f"log_target=True needs a positive y, and its minimum is {target.min():g}.")
        category_names = map(str, X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else ()
        dataset = self._learn_parsers(cells, target, InferenceOptions(kinds=dict.fromkeys(category_names, "category")))

        encoder, task = Encoder.from_columns(dataset.sample.columns), LearningTask.for_regression(loss=loss)
        if self.coordinates and not set(self.coordinates) <= encoder.number_indices.keys():
            raise InputError(f"coordinates must name two numeric columns, not {self.coordinates!r}.")
        coordinates = Coordinates(*self.coordinates) if self.coordinates else find_coordinates(encoder)
        self.log_target_ = loss.is_quadratic and is_right_skewed(target) if self.log_target is None else self.log_target
        result = search_terms(dataset.sample, task, self.log_target_, coordinates)
        assert result is not None
        self.status_, self.degrees_of_freedom_ = result.status, result.edf
        if result.status != CONVERGED:
            warnings.warn(f"The fit {result.status}.", ConvergenceWarning, stacklevel=3)
        self.fit_ = result.spec.pilot if dataset.is_fully_sampled else result.spec.fit_dataset(dataset, task)
        return self

    def predict(self, X: Any) -> np.ndarray:
        encoded = self._encode_features(X)
        return self.fit_.predict_encoded(encoded)

    def contributions(self, X: Any) -> pd.DataFrame:
        """Return each field's contribution to each linear predictor, which may be a log, up to one constant."""
        encoded = self._encode_features(X)
        return pd.DataFrame(self.fit_.compute_contributions(encoded), columns=self.fit_.encoder.fields)

    def _learn_parsers(self, cells: dict[str, pa.Array], target: np.ndarray, options: InferenceOptions) -> Dataset:
        """Set `parsers_` and `excluded_`, and return the parsed rows."""
        sample_indices = np.random.default_rng(0).permutation(len(target))[:SAMPLE_ROWS]
        inferred = infer_parsers(
            {name: each.take(sample_indices) for name, each in cells.items()}, len(target), options
        )
        self.parsers_ = {name: parser for name, parser in inferred.parsers.items() if parser.field_parsers}
        self.excluded_ = {
            name: each.exclusion_reason for name, each in inferred.parsers.items() if not each.field_parsers
        }
        if self.parsers_:
            rows = Rows.from_columns(self._parse_cells(cells), target)
            self.excluded_ |= confirm_suspected_roles(rows[sample_indices], inferred.suspected_roles, has_classes=False)
            self.parsers_ = {name: parser for name, parser in self.parsers_.items() if name not in self.excluded_}
            rows = rows.select_columns(name for name in rows.columns if name not in self.excluded_)
            if self.parsers_:
                return Dataset(Stream.from_batches(rows), rows[sample_indices].drop_unused_levels(), len(rows))
        raise InputError("X has no column that varies and is not an identifier.")

    def _convert_to_cells(self, X: Any, reset: bool) -> dict[str, pa.Array]:
        if not isinstance(X, pd.DataFrame):
            array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")
            X = pd.DataFrame(array).add_prefix("x")
        elif reset:
            validate_data(self, X, skip_check_array=True)
        return convert_dataframe(X)

    def _parse_cells(self, cells: dict[str, pa.Array]) -> dict[str, Values]:
        if missing := [name for name in self.parsers_ if name not in cells]:
            raise InputError(f"X has no column {format_list(missing)}, which the model uses.")
        parsed = [parser.parse(cells[name]) for name, parser in self.parsers_.items()]
        return {field: values for column in parsed for field, values in column.fields.items()}

    def _encode_features(self, X: Any) -> EncodedBatch:
        check_is_fitted(self, "fit_")
        cells = self._convert_to_cells(X, reset=False)
        return self.fit_.encoder.encode_columns(self._parse_cells(cells), len(next(iter(cells.values()))))
