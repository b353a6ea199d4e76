"""Logs a search: a child run for each family, all with the same keys, and tables of candidates and coefficients."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..data.output import write_tables
from ..models.candidate import Candidate, get_best_per_family, get_regularization_path
from ..models.metrics import Metric
from ..models.prediction.model import Model
from ..models.selection.winner import Selection
from .runs import Run, start_run


def get_candidate_params(candidate: Candidate, metric: Metric) -> dict[str, Any]:
    """`degree` and `alpha` are always numbers, so that MLflow plots them on a numeric axis. A GAM has degree 0."""
    hyperparameters = candidate.hyperparameters
    return {
        "family": hyperparameters.family,
        **hyperparameters.to_json(),
        "degree": hyperparameters.degree or 0,
        "alpha": float(f"{hyperparameters.alpha or 0:.6g}"),
        "learning_rate": hyperparameters.learning_rate or "none",
        "metric": metric.name,
    }


def get_candidate_metrics(candidate: Candidate, metric: Metric) -> dict[str, float]:
    return {
        "train_error": metric.compute_score(candidate.train_loss),
        "validation_error": metric.compute_score(candidate.validation_loss),
        "size": candidate.size,
        "fit_seconds": candidate.fit_seconds,
        "iterations": candidate.solution.iteration_count if candidate.solution else 1,
    }


def log_child_runs(parent: Run, selection: Selection, metric: Metric) -> None:
    eligible = [each for each in selection.candidates if each.is_eligible]
    for best in get_best_per_family(eligible):
        path, curves = get_regularization_path(best, eligible), {}
        if len(path) > 1:
            curves["path_alpha"] = [each.hyperparameters.alpha or 0 for each in path]
            curves["path_train_error"] = [metric.compute_score(each.train_loss) for each in path]
            curves["path_validation_error"] = [metric.compute_score(each.validation_loss) for each in path]
        if best.solution:
            curves["cost"] = best.solution.objective_history
            curves["validation_cost"] = best.solution.validation_loss_history
        is_winner = best.hyperparameters == selection.winner.hyperparameters
        tags = {"mlflow.parentRunId": parent.id, "status": best.status, "selected": str(is_winner)}
        with start_run(parent.store, parent.experiment_id, best.hyperparameters.family, tags) as child:
            child.log_batch(get_candidate_params(best, metric), get_candidate_metrics(best, metric), curves=curves)


def write_candidates(selection: Selection, metric: Metric, path: Path) -> None:
    rows = [
        {
            **get_candidate_params(each, metric),
            **get_candidate_metrics(each, metric),
            "status": each.status,
            "eligible": each.is_eligible,
            "selected": each.is_eligible and each.hyperparameters == selection.winner.hyperparameters,
        }
        for each in selection.candidates
    ]
    write_tables([pa.Table.from_pandas(pd.DataFrame(rows))], path)


def write_coefficients(model: Model, path: Path) -> None:
    """A polynomial's are in the columns' own units. Under a log target, the terms sum to the log of the prediction."""
    fit = model.fit
    values = fit.basis.convert_to_raw_units(fit.coefficients)
    values[0] += fit.target_transform.center if fit.target_transform else 0
    names = ["coefficient"] if values.shape[1] == 1 else [f"coefficient_{label}" for label in model.target.classes]
    columns = {"term": fit.basis.format_column_names()} | dict(zip(names, values.T.copy(), strict=True))
    write_tables([pa.table(columns)], path)
