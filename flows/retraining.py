"""The flow that a schedule runs. It skips unchanged data, waits for writers, and retries transient errors."""

import os
import sys
from pathlib import Path
from typing import Any

from filelock import Timeout
from prefect import State, get_run_logger
from prefect.states import Completed

from ..data.sources.files import compute_sha256
from ..reports.summary import TrainingSummary
from ..runtime.locks import make_process_lock
from ..runtime.processes import exit_with_process
from ..settings.errors import InputError, format_error
from ..settings.run import Settings, load_settings
from ..tasks.preconditions import wait_until_files_stable
from ..tasks.stage import define_stage, run_stage
from ..tracking.history import get_last_inputs_hash
from ..tracking.prefect_runs import claim_flow_run
from ..tracking.provenance import hash_inputs
from ..tracking.store import get_tracking_uri, open_store
from .local import define_flow, start_tracked_run, track_failures, unwrap_data
from .training import predict_with_champion, run_training

SCHEDULER_VARIABLE = "FITFLOW_SCHEDULER"
if SCHEDULER_VARIABLE in os.environ:  # at import, so that this process cannot outlive the scheduler that started it
    exit_with_process(os.environ[SCHEDULER_VARIABLE])


@define_flow("fitflow-retrain")
def retrain(config: str) -> TrainingSummary | State:
    """Train a challenger from the settings file `config`, which is read again for each run."""
    claim_flow_run()
    try:
        with track_failures(Path(config).stem):
            settings = load_settings(config)
        with make_process_lock("retrain", get_tracking_uri(), settings.model_name).acquire(timeout=0):
            summary = run_stage(train_if_changed, settings)
            predict_with_champion(settings)
    except Timeout:
        return _skip_run("The last run has not finished.")
    except Exception as error:
        _log_message(f"Failed, and the champion still serves: {format_error(error)}")
        raise
    if summary is None:
        return _skip_run("The data and the settings are unchanged since the last run.")
    for line in [*summary.gate["drift"], summary.decision]:
        _log_message(line)
    return summary


def _is_retryable(task: Any, task_run: Any, state: State) -> bool:
    return not isinstance(state.result(raise_on_failure=False), InputError)


@define_stage("attempt", "Retraining", retries=2, retry_delay_seconds=[10, 60], retry_condition_fn=_is_retryable)
def train_if_changed(settings: Settings) -> TrainingSummary | None:
    name = settings.model_name
    with track_failures(name):
        data = Path(str(unwrap_data(settings.data)))
        run_stage(wait_until_files_stable, data)
        if get_last_inputs_hash(open_store(), name) == hash_inputs(compute_sha256(data), settings):
            return None
    with start_tracked_run(name) as run:
        return run_training(run, data, settings, is_scheduled=True)


def _skip_run(reason: str) -> State:
    _log_message(f"Skipped. {reason}")
    return Completed(name="Skipped", message=reason)


def _log_message(text: str) -> None:
    get_run_logger().info("%s", text)
    if SCHEDULER_VARIABLE in os.environ:
        print(text, file=sys.stderr, flush=True)
