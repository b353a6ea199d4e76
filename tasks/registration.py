"""The stage that registers a model version, and promotes it if it passes the gate."""

from functools import partial

import numpy as np
from prefect.artifacts import create_markdown_artifact

from ..data.dataset import Dataset
from ..data.rows import Rows
from ..data.sources.batch import RawBatch
from ..models.evaluation.gate_record import GateRecord
from ..models.evaluation.promotion import Challenger, PromotionDecision, decide_promotion
from ..models.selection.plan import SearchPlan
from ..models.selection.skill import compute_baseline_losses
from ..reports.markdown import format_run_markdown
from ..reports.results import TrainingResult
from ..reports.summary import TrainingSummary, build_summary
from ..tracking import registry
from ..tracking.artifacts import GATE_RECORD_PATH, fetch_gate_record, fetch_model
from ..tracking.runs import Run
from ..tracking.store import Store
from .preparation import IngestedData
from .reporting import REPORT_FILE, write_json
from .stage import define_stage


@define_stage("register", "Registering the model")
def register_model(
    run: Run, result: TrainingResult, plan: SearchPlan, ingested: IngestedData, fitted_rows: Dataset
) -> TrainingSummary:
    name, record = (
        result.model_name,
        GateRecord.from_model(result.model, fitted_rows, Rows.concatenate(plan.validation_rows)),
    )
    with registry.lock_model(run.store, name):
        decision = _run_gate(run.store, result, plan, ingested)
        run.log_batch(metrics={f"gate_{key}": value for key, value in decision.evidence.items()})
        with run.open_artifact_directory() as directory:
            (directory / GATE_RECORD_PATH).parent.mkdir()
            record.save_file(directory / GATE_RECORD_PATH)
            write_json(decision.to_json(), directory / "gate/decision.json")
        version = registry.register_version(run, name, result.model)
        if decision.is_promoted:
            registry.promote_version(run.store, name, version)
    run.log_batch(
        tags={
            "fitflow.version": version,
            "promoted": decision.is_promoted,
            "decision": decision.reason,
            "mlflow.runName": f"v{version} {result.selection.winner.hyperparameters}",
        }
    )
    report_location = run.format_artifact_location(REPORT_FILE)
    summary = build_summary(result, decision, run_id=run.id, version=version, report_location=report_location)
    create_markdown_artifact(
        format_run_markdown(summary, run.url), description="The leaderboard and the gate's decision"
    )
    return summary


def _run_gate(store: Store, result: TrainingResult, plan: SearchPlan, ingested: IngestedData) -> PromotionDecision:
    if not result.diagnosis.has_skill:
        return PromotionDecision(False, "it does not beat the trivial baseline beyond chance")
    if (version := registry.get_champion(store, result.model_name)) is None:
        return PromotionDecision(True, "it is the first model under this name")
    challenger = Challenger(
        task=plan.task,
        cells=_read_cells(ingested, np.concatenate([rows.row_ids for rows in plan.validation_rows])),
        losses=result.selection.compute_validation_losses(result.metric),
        baseline_losses=compute_baseline_losses(plan.folds, result.metric),
    )
    champion, _ = fetch_model(store, f"{result.model_name}/{version.version}")
    return decide_promotion(challenger, champion, fetch_gate_record(store, version))


def _read_cells(ingested: IngestedData, row_ids: np.ndarray) -> RawBatch:
    """Return the raw cells of `row_ids`, in that order."""
    cells = RawBatch.concatenate(list(ingested.table.batches.iterate_results(partial(_select_cells, row_ids))))
    ingested.require_unchanged()
    return cells.select_rows(np.searchsorted(cells.row_ids, row_ids))


def _select_cells(row_ids: np.ndarray, cells: RawBatch) -> RawBatch:
    return cells.select_rows(np.flatnonzero(np.isin(cells.row_ids, row_ids)))
