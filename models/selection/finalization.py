"""Refits the winner, and adds its prediction intervals and everything else that a saved model holds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...data.dataset import Dataset
from ..prediction.comparables import Comparables, embed_rows
from ..prediction.intervals import HeldOutErrors, PredictionIntervals
from ..prediction.model import ContributionMoments, InputSpec, Model
from .plan import SearchPlan, make_cross_validation_folds
from .winner import Selection

_DESCRIBED_FIELD_COUNT = 4
_MIN_CALIBRATION_ROWS, _CALIBRATION_FOLDS = 50, 10
# The winner was also selected on the n cross-validated rows, so their errors are multiplied by 1 + this / n. The value
# gives nominal coverage in simulations with 10 to 50 rows.
_SELECTION_OPTIMISM_ROWS = 2.5


def finalize_model(
    plan: SearchPlan,
    selection: Selection,
    dataset: Dataset,
    *,
    inputs: InputSpec,
    format_row_location: Callable[[int], str],
    test_errors: HeldOutErrors | None = None,
) -> Model:
    """A refit after the test also calibrates on `test_errors`, which come from a fit more like itself."""
    settings, task = plan.settings, plan.task
    fit, intervals = selection.winner.spec.fit_dataset(dataset, task), None
    if not task.is_classification:
        errors = _collect_held_out_errors(plan, selection, dataset, test_errors)
        intervals = PredictionIntervals.calibrate(errors, settings.coverage)
    model = Model(
        inputs=inputs,
        fit=fit,
        contribution_moments=ContributionMoments.from_rows(fit, dataset.sample),
        intervals=intervals,
        description=str(selection.winner.hyperparameters),
        threshold=task.threshold,
        # In every metric, so that a later challenger can be compared whichever it is selected by.
        validation_scores={
            metric.name: metric.compute_score(float(selection.compute_validation_losses(metric).mean()))
            for metric in task.valid_metrics
        },
    )
    if not settings.comparables:
        return model
    rows, descriptions = dataset.sample, []
    columns = model.format_leading_columns(rows, _DESCRIBED_FIELD_COUNT)
    for row_id, *values in zip(rows.row_ids.tolist(), *columns.values(), strict=True):
        cells = ", ".join(f"{name} {value}" for name, value in zip(columns, values, strict=True) if value)
        descriptions.append(f"{cells} ({format_row_location(row_id)})")
    points = embed_rows(fit.encoder, model.contribution_moments.importances, fit.encoder.encode_rows(rows))
    return replace(model, comparables=Comparables(points, descriptions))


def _collect_held_out_errors(
    plan: SearchPlan, selection: Selection, dataset: Dataset, test_errors: HeldOutErrors | None
) -> HeldOutErrors:
    """The winner was chosen for its small errors on the validation rows, which matters when those are few. Then all
    of `dataset`, which includes any test rows, is predicted by cross-validation instead."""
    fold_count = min(_CALIBRATION_FOLDS, len(np.unique(dataset.sample.group_keys)))
    if len(selection.validation_target) >= _MIN_CALIBRATION_ROWS or fold_count < 3:
        errors = list(map(HeldOutErrors.from_rows, selection.fold_fits, plan.validation_rows, strict=True))
        return HeldOutErrors.concatenate([*errors, test_errors] if test_errors else errors)
    errors_by_fold = []
    for fold in make_cross_validation_folds(dataset.sample, fold_count, plan.settings.seed, plan.task):
        fit = selection.winner.spec.fit_dataset(Dataset.from_rows(fold.train), plan.task, approximate=True)
        errors_by_fold.append(HeldOutErrors.from_rows(fit, fold.validation))
    pooled = HeldOutErrors.concatenate(errors_by_fold)
    return pooled._replace(residuals=pooled.residuals * (1 + _SELECTION_OPTIMISM_ROWS / len(pooled.residuals)))
