"""The training flow: from a raw table to a tested, logged and registered model."""

from typing import Any, NamedTuple

import pandas as pd

from ..data.dataset import Dataset
from ..data.inspection import describe_prepared_data
from ..data.sources.files import Data
from ..data.streams.dask_stream import open_stream_factory
from ..data.streams.thread_pool import submit_background_task
from ..data.validation.screening import resolve_fields
from ..models.selection.plan import SearchPlan
from ..reports.renderer_process import start_renderer
from ..reports.results import TrainingResult
from ..reports.summary import TrainingSummary
from ..settings.run import Settings, get_default_output_path, load_settings
from ..tasks import evaluation, fitting, preconditions, preparation, registration, reporting
from ..tasks.stage import run_stage
from ..tracking.provenance import log_inputs
from ..tracking.registry import check_model_target
from ..tracking.runs import Run
from .local import define_flow, start_tracked_run, unwrap_data
from .prediction import predict


class TrainedModel(NamedTuple):
    result: TrainingResult
    plan: SearchPlan
    fitted_rows: Dataset


@define_flow("fitflow-train")
def train(data: Any = None, target: str | int | None = None, config: Any = None, **options: Any) -> TrainingSummary:
    """Train on a path or a DataFrame. `config` is a TOML file, and `options` are those of `fitflow train`."""
    data = None if data is None else unwrap_data(data)
    settings = load_settings(config, data=None if isinstance(data, pd.DataFrame) else data, target=target, **options)
    data = unwrap_data(settings.data if data is None else data)
    with start_tracked_run(settings.model_name) as run:
        summary = run_training(run, data, settings)
    predict_with_champion(settings)
    return summary


def run_training(run: Run, data: Data, settings: Settings, is_scheduled: bool = False) -> TrainingSummary:
    start_renderer()
    log_inputs(run, data, settings)
    with open_stream_factory(settings.dask) as make_stream:
        ingested = run_stage(preparation.ingest_table, data, settings, make_stream)
        check_model_target(run.store, settings.model_name, ingested.table.plan.target)
        if is_scheduled:
            run_stage(preconditions.check_champion_schema, run.store, settings.model_name, ingested)

        result, plan, fitted_rows = fit_and_evaluate(ingested, settings)

        wait_for_report = submit_background_task(lambda: run_stage(reporting.log_report, run, result, plan))
        run_stage(reporting.log_results, run, result)
        wait_for_report()
        return run_stage(registration.register_model, run, result, plan, ingested, fitted_rows)


def fit_and_evaluate(ingested: preparation.IngestedData, settings: Settings) -> TrainedModel:
    """Run the stages that do not touch MLflow."""
    validated = run_stage(preparation.validate_rows, ingested)
    prepared = run_stage(preparation.split_rows, validated, settings)
    is_pruned = not settings.prune
    while True:
        plan = run_stage(fitting.plan_search, prepared, settings)
        search = run_stage(fitting.train_candidates, plan)
        selection = run_stage(fitting.select_model, plan, search)
        if is_pruned:
            break
        unhelpful = run_stage(fitting.prune_fields, plan, selection, resolve_fields(prepared.table, settings.keep))
        prepared, is_pruned = prepared.exclude_fields(unhelpful, fitting.PRUNED_REASON), True
    diagnosis = run_stage(fitting.diagnose_model, plan, selection)

    inputs, locate_row = fitting.build_input_spec(prepared, ingested.user_schema), prepared.table.format_row_location
    fitted_rows = plan.split.development
    model = run_stage(fitting.refit_model, plan, selection, fitted_rows, inputs, locate_row)
    test_result, all_rows = run_stage(evaluation.evaluate_model, model, plan, prepared.split.test)
    if settings.refits_all:
        fitted_rows, test_errors = all_rows, test_result.errors.held_out_errors
        model = run_stage(fitting.refit_model, plan, selection, fitted_rows, inputs, locate_row, test_errors)

    inspection = describe_prepared_data(prepared)
    result = TrainingResult(
        model_name=settings.model_name,
        inspection=inspection,
        row_counts=inspection.row_counts | reporting.count_partition_rows(prepared),
        notes=inspection.notes + search.notes + reporting.format_plan_notes(plan),
        metric=plan.task.metric,
        selection=selection,
        diagnosis=diagnosis,
        model=model,
        evaluation=test_result,
        format_row_location=locate_row,
    )
    return TrainedModel(result, plan, fitted_rows)


def predict_with_champion(settings: Settings) -> None:
    if settings.predict:
        output = settings.output or settings.predict.parent / get_default_output_path(settings.predict)
        predict(settings.predict, settings.model_name, output)
