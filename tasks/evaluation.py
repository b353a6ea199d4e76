"""The one stage that opens the test rows."""

import hashlib

import numpy as np

from ..data.dataset import Dataset
from ..data.rows import Rows
from ..data.splitting import HoldoutSet
from ..models.evaluation.error_analysis import analyze_errors
from ..models.evaluation.median_rule import find_best_median_rule
from ..models.evaluation.scores import compute_scores
from ..models.prediction.model import Model
from ..models.selection.plan import SearchPlan
from ..reports.results import EvaluationResult
from .stage import define_stage


@define_stage("evaluate", "Testing the winner, once")
def evaluate_model(model: Model, plan: SearchPlan, holdout: HoldoutSet) -> tuple[EvaluationResult, Dataset]:
    """Return the test results, and all rows of the table, which `refit_all` may use from here on."""
    task, development = plan.task, plan.split.development.sample
    test, all_rows = (dataset.select_columns(development.columns) for dataset in holdout.open_datasets())
    if plan.settings.refits_all and model.predicted_statistic == "median":
        all_rows = all_rows.filter_rows(_select_positive_targets)  # a test row's target may have no log
    result = EvaluationResult(
        scores=compute_scores(model.fit, test, task, baseline=task.metric.compute_best_constant(development.target)),
        errors=analyze_errors(model, test.sample, task),
        median_rule=None if task.is_classification else find_best_median_rule(model, development, test.sample, task),
        scored_rows_hash=_hash_partitions([test.sample, *plan.validation_rows]),
    )
    return result, all_rows


def _select_positive_targets(rows: Rows) -> Rows:
    return rows if (rows.target > 0).all() else rows[rows.target > 0]


def _hash_partitions(partitions: list[Rows]) -> str:
    keys = (np.sort(rows.group_keys + rows.target.astype(np.float32).view(np.uint32)) for rows in partitions)
    return hashlib.sha256(b"".join(each.tobytes() for each in keys)).hexdigest()[:8]
