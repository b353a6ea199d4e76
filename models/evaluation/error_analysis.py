"""Breaks a model's test errors down by predicted value and by category level."""

from dataclasses import dataclass

import numpy as np

from ...data.rows import Labels, Rows
from ..metrics import Metric, RootMeanSquaredError
from ..prediction.intervals import HeldOutErrors
from ..prediction.model import Model
from ..task import LearningTask
from .ratio_study import RatioStudy, compute_ratio_study

_MIN_GROUP_ROWS, _MAX_BANDS, _WORST_ROW_COUNT = 20, 5, 10


@dataclass(frozen=True)
class GroupErrors:
    name: str
    row_count: int
    score: float
    ratios: RatioStudy | None  # for a positive target
    coverage: float | None  # for regression


@dataclass(frozen=True, eq=False)
class ErrorAnalysis:
    rows: Rows
    predictions: np.ndarray
    metric: Metric
    worst_row_indices: np.ndarray
    overall: GroupErrors
    bands: list[GroupErrors]  # by predicted value
    levels: list[GroupErrors]  # the worst first
    held_out_errors: HeldOutErrors | None


def analyze_errors(model: Model, rows: Rows, task: LearningTask) -> ErrorAnalysis:
    fit, target, transform = model.fit, rows.target, model.fit.target_transform
    # A test row's target may be zero or negative although no training row's was. It then has no log and no ratio.
    is_positive = task.has_positive_target and target.min() > 0
    metric = RootMeanSquaredError() if task.metric.name == "rmsle" and not is_positive else task.metric
    predictions, is_covered, errors = fit.predict_rows(rows), None, None
    losses = metric.compute_row_losses(predictions, target)
    if transform and model.intervals:
        errors = HeldOutErrors.from_rows(fit, rows)
        lower, upper = model.intervals.compute_bounds(
            transform, errors.predictions - transform.center, errors.fit_variances
        )
        is_covered = (lower <= target) & (target <= upper)

    def summarize_group(name: str, indices: np.ndarray) -> GroupErrors:
        return GroupErrors(
            name=name,
            row_count=len(indices),
            score=metric.compute_score(float(losses[indices].mean())),
            ratios=compute_ratio_study(predictions[indices], target[indices]) if is_positive else None,
            coverage=None if is_covered is None else float(is_covered[indices].mean()),
        )

    bands, levels = [], []
    if transform:
        for indices in np.array_split(np.argsort(predictions), max(1, min(_MAX_BANDS, len(rows) // _MIN_GROUP_ROWS))):
            bounds = (model.target.parser.format_value(float(f"{each:.3g}")) for each in predictions[indices[[0, -1]]])
            bands.append(summarize_group(" to ".join(bounds), indices))
    for name, values in rows.columns.items():
        if isinstance(values, Labels):
            counts = values.count_levels()
            for code in np.flatnonzero((counts >= _MIN_GROUP_ROWS) & (counts < len(rows))):
                levels.append(summarize_group(f"{name} = {values.levels[code]}", np.flatnonzero(values.codes == code)))
    return ErrorAnalysis(
        rows=rows,
        predictions=predictions,
        metric=metric,
        worst_row_indices=np.argsort(-losses)[:_WORST_ROW_COUNT],
        overall=summarize_group("all", np.arange(len(rows))),
        bands=bands,
        levels=sorted(levels, key=lambda group: -group.score),
        held_out_errors=errors,
    )
