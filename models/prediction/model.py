"""The finished model: how it parses raw cells, its fit, its intervals, and what explains its predictions."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...data.parsers.column import ColumnParser
from ...data.rows import Labels, Rows
from ...data.target import Target
from ..fit import Fit
from .comparables import Comparables
from .intervals import PredictionIntervals

_MOMENT_SAMPLE_ROWS = 4000


@dataclass(frozen=True, eq=False)
class InputSpec:
    """How a model parses and validates raw cells."""

    target: Target
    parsers: dict[str, ColumnParser]  # of the columns that the fit uses
    schema: str = ""  # pandera's YAML
    has_user_schema: bool = False  # if so, the schema has rules beyond the parsers

    @cached_property
    def column_by_field(self) -> dict[str, str]:
        return {field.name: name for name, parser in self.parsers.items() for field in parser.field_parsers}

    @cached_property
    def field_parsers(self) -> dict[str, ColumnParser]:
        return {field.name: field for parser in self.parsers.values() for field in parser.field_parsers}


@dataclass(frozen=True, eq=False)
class ContributionMoments:
    """The mean and standard deviation of each field's contribution over training rows: (output_count, field_count)."""

    mean: np.ndarray
    std: np.ndarray

    @staticmethod
    def from_rows(fit: Fit, rows: Rows) -> ContributionMoments:
        encoded = fit.encoder.encode_rows(rows[:_MOMENT_SAMPLE_ROWS])
        contributions = np.array([fit.compute_contributions(encoded, k) for k in range(fit.coefficients.shape[1])])
        return ContributionMoments(contributions.mean(axis=1), contributions.std(axis=1))

    @property
    def importances(self) -> np.ndarray:
        return self.std.max(axis=0)


@dataclass(frozen=True, eq=False)
class Model:
    inputs: InputSpec
    fit: Fit
    contribution_moments: ContributionMoments
    intervals: PredictionIntervals | None  # None for a classifier
    description: str = ""
    threshold: float = 0.5
    comparables: Comparables | None = None
    validation_scores: dict[str, float] = field(default_factory=dict)  # before the refit, by metric name

    @property
    def target(self) -> Target:
        return self.inputs.target

    @property
    def predicted_statistic(self) -> str:
        if self.target.classes:
            return "class"
        return "median" if self.fit.target_transform and self.fit.target_transform.is_log else "mean"

    @cached_property
    def fields_by_importance(self) -> list[str]:
        return [self.fit.encoder.fields[j] for j in np.argsort(-self.contribution_moments.importances)]

    def format_leading_columns(self, rows: Rows, field_count: int) -> dict[str, list[str]]:
        """Return the target and the `field_count` most important fields of `rows`, as text."""
        target, classes = self.target, self.target.classes
        targets = [classes[int(y)] if classes else target.parser.format_value(y) for y in rows.target.tolist()]
        columns = {target.name: targets}
        for name in self.fields_by_importance[:field_count]:
            values = rows.columns[name]
            values = values.to_text() if isinstance(values, Labels) else values
            columns[name] = list(map(self.inputs.field_parsers[name].format_value, values.tolist()))
        return columns
