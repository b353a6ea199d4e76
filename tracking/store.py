"""Opens the MLflow store: one process at a time, failing fast if it is unreachable, and closing orphaned runs."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ..runtime.locks import make_process_lock
from ..runtime.mlflow_database import DIRECTORY_TAG, create_database, relocate_artifact_paths
from ..runtime.processes import OWNER_TAG, has_process_exited
from ..settings.errors import InputError, ServiceError, format_error, redact_credentials
from .health import check_store, strip_credentials

_SQLITE_PREFIX = "sqlite:///"


def get_tracking_uri() -> str:
    """Return the URI that MLflow itself would use, with a SQLite path made absolute."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or (mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else "")
    if uri and (not uri.startswith(_SQLITE_PREFIX) or "?" in uri):
        return uri
    path = Path(unquote(uri.removeprefix(_SQLITE_PREFIX)) or "mlflow.db").resolve()
    return _SQLITE_PREFIX + quote(path.as_posix(), safe="/: ")


def _get_database_path(uri: str) -> Path | None:
    if not uri.startswith(_SQLITE_PREFIX):
        return None
    return Path(unquote(uri.removeprefix(_SQLITE_PREFIX).partition("?")[0]))


def open_store(create: bool = True) -> Store:
    uri = get_tracking_uri()
    database = _get_database_path(uri)
    if database is None:
        check_store(uri)
    elif not create and not database.exists():
        raise InputError(f"There are no runs in {database.parent}. Train a model here first, with fitflow train.")
    try:
        with make_process_lock("open", uri):
            if database and database.exists():
                relocate_artifact_paths(database)
            elif database:
                create_database(database)
            store = Store(uri, MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri))
            store.close_orphaned_runs()
    except Exception as error:  # each database driver has its own exception types
        raise ServiceError(
            f"Cannot open the MLflow store at {redact_credentials(uri)}. {format_error(error)}"
        ) from None
    return store


@dataclass(frozen=True)
class Store:
    uri: str
    client: MlflowClient

    def list_experiments(self) -> dict[str, str]:
        """Return the names of fitflow's experiments, by ID."""
        experiments = self.client.search_experiments(filter_string=f"tags.`{DIRECTORY_TAG}` LIKE '%'")
        return {experiment.experiment_id: experiment.name for experiment in experiments}

    def get_or_create_experiment(self, name: str) -> str:
        with make_process_lock("open", self.uri):
            if (experiment := self.client.get_experiment_by_name(name)) is None:
                database = _get_database_path(self.uri)
                tags = {
                    DIRECTORY_TAG: str(database.parent) if database else "-",
                    "mlflow.experimentKind": "custom_model_development",
                }
                try:
                    return self.client.create_experiment(name, tags=tags)
                except MlflowException:  # another machine may have created it meanwhile
                    if (experiment := self.client.get_experiment_by_name(name)) is None:
                        raise
        if experiment.lifecycle_stage == "deleted":
            raise InputError(f"The MLflow experiment '{name}' was deleted. Restore it, or give another --name.")
        return experiment.experiment_id

    def close_orphaned_runs(self) -> None:
        experiment_ids = list(self.list_experiments())
        for run in self.client.search_runs(experiment_ids, "attributes.status = 'RUNNING'") if experiment_ids else []:
            if OWNER_TAG in run.data.tags and has_process_exited(run.data.tags[OWNER_TAG]):
                self.client.set_tag(run.info.run_id, "fitflow.cause", "Its process was killed.")
                self.client.set_terminated(run.info.run_id, "KILLED")

    def format_run_url(self, experiment_id: str, run_id: str) -> str:
        """Return the run's page on the tracking server, or on the default address of `fitflow ui`."""
        base = strip_credentials(self.uri) if self.uri.startswith("http") else "http://127.0.0.1:5000"
        return f"{base}/#/experiments/{experiment_id}/runs/{run_id}"
