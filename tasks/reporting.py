"""The stages that log a run's results: its report, its metrics and its model."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ..data.preparation import PreparedData
from ..models.evaluation import partial_dependence
from ..models.metrics import ErrorRate
from ..models.selection.plan import SearchPlan
from ..reports.page import write_report
from ..reports.results import ModelExplanation, TrainingResult
from ..tracking import candidates
from ..tracking.packaging import save_mlflow_model
from ..tracking.registry import MODEL_ARTIFACT_PATH
from ..tracking.runs import Run
from .stage import define_stage

REPORT_FILE = "report.html"


@define_stage("report", "Writing the report")
def log_report(run: Run, result: TrainingResult, plan: SearchPlan) -> None:
    model, rows = result.model, plan.split.development.sample
    location_effect = None
    if plan.coordinates and not plan.task.is_classification:
        location_effect = partial_dependence.compute_location_effect(model, rows, plan.coordinates)
    explanation = ModelExplanation(
        dependences=partial_dependence.compute_partial_dependences(model, rows),
        interactions=partial_dependence.find_strongest_interactions(model, rows),
        location_effect=location_effect,
    )
    with run.open_artifact_directory() as directory:
        write_report(result, explanation, directory / REPORT_FILE, directory / "figures")


@define_stage("log", "Logging to MLflow")
def log_results(run: Run, result: TrainingResult) -> None:
    winner, metric, diagnosis, model = result.selection.winner, result.metric, result.diagnosis, result.model
    candidates.log_child_runs(run, result.selection, metric)
    row_counts, train_scores, validation_scores = zip(*diagnosis.learning_curve, strict=True)
    run.log_batch(
        params=candidates.get_candidate_params(winner, metric) | {"task": model.target.task},
        metrics=candidates.get_candidate_metrics(winner, metric) | _collect_test_metrics(result),
        tags={
            "verdict": diagnosis.verdict,
            "advice": diagnosis.advice,
            "predicts": model.predicted_statistic,
            "fitflow.selected": winner.hyperparameters,
            "fitflow.scored_on": result.evaluation.scored_rows_hash,
            "mlflow.runName": winner.hyperparameters,
        },
        curves={
            "curve_rows": row_counts,
            "curve_train_error": train_scores,
            "curve_validation_error": validation_scores,
            "cost": winner.solution.objective_history if winner.solution else [],
        },
    )
    with run.open_artifact_directory() as directory:
        (directory / "schema.yaml").write_text(model.inputs.schema, encoding="utf-8")
        write_json(result.inspection.to_json(), directory / "columns.json")
        candidates.write_candidates(result.selection, metric, directory / "candidates.csv")
        candidates.write_coefficients(model, directory / "coefficients.csv")
        save_mlflow_model(model, directory / MODEL_ARTIFACT_PATH, run.id)


def write_json(content: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(content, ensure_ascii=False, indent=1), "utf-8")


def count_partition_rows(prepared: PreparedData) -> dict[str, int]:
    split = prepared.split
    return {"train": split.train.row_count, "validation": split.validation.row_count, "test": split.test.row_count}


def format_plan_notes(plan: SearchPlan) -> list[str]:
    settings, development, notes = plan.settings, plan.split.development, []
    if settings.fold_count:
        notes.append(
            f"Selection is by {settings.fold_count}-fold cross-validation over the training and validation rows."
        )
    if not development.is_fully_sampled:
        sample_size = len(development.sample)
        notes.append(f"The search saw a sample of {sample_size:,} rows; the final fit and the test use every row.")
    if settings.refits_all:
        notes.append("After the test, the saved model was refitted on every row, the test rows included.")
    return notes


def _collect_test_metrics(result: TrainingResult) -> dict[str, float]:
    scores, coverage = result.evaluation.scores, result.evaluation.errors.overall.coverage
    test_score = scores.model.get(result.metric.name, np.nan)
    return {
        **{f"rows_{partition}": count for partition, count in result.row_counts.items()},
        **{f"test_{name}": value for name, value in scores.model.items()},
        **{f"baseline_{name}": value for name, value in scores.baseline.items()},
        "test_error": 1 - test_score if isinstance(result.metric, ErrorRate) else test_score,
        "test_coverage": np.nan if coverage is None else coverage,  # NaN is not logged
    }
