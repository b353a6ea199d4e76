"""Loads and exports what a run has logged: its model and its gate record."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..models.evaluation.gate_record import GateRecord
from ..models.prediction.model import Model
from ..models.prediction.serialization import load_model
from ..runtime.scratch import open_scratch_directory
from ..settings.errors import InputError
from ..settings.model_paths import MLFLOW_DATA_DIRECTORY, find_model_directory
from .registry import MODEL_ARTIFACT_PATH, resolve_version
from .runs import get_local_path
from .store import Store

GATE_RECORD_PATH = "gate/record.npz"


def fetch_model(store: Store, reference: str) -> tuple[Model, str]:
    """Return the model and its URI. Only its data is loaded; the code that was logged with it does not run."""
    if directory := find_model_directory(Path(reference)):
        return load_model(directory), reference
    run_id, path, uri = _resolve_artifact_location(store, reference)
    with _open_artifact(store, run_id, f"{path}/{MLFLOW_DATA_DIRECTORY}") as directory:
        return load_model(directory), uri


def fetch_gate_record(store: Store, version: ModelVersion) -> GateRecord:
    with _open_artifact(store, str(version.run_id), GATE_RECORD_PATH) as path:
        return GateRecord.load_file(path)


def export_model(store: Store, reference: str, output_directory: Path) -> str:
    """Atomically write a directory that both `fitflow predict` and MLflow can load. Return the model's URI."""
    if output_directory.exists() and (output_directory.is_file() or any(output_directory.iterdir())):
        raise InputError(f"{output_directory} already exists. Give a new folder.")
    run_id, path, uri = _resolve_artifact_location(store, reference)
    temporary_directory = output_directory.resolve().with_name(f".{uuid.uuid4().hex}.part")
    try:
        with _open_artifact(store, run_id, path) as source:
            load_model(source)  # fails if the model is damaged
            shutil.copytree(source, temporary_directory, ignore=shutil.ignore_patterns("__pycache__"))
        if output_directory.exists():
            output_directory.rmdir()
        temporary_directory.rename(output_directory)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)
    return uri


def _resolve_artifact_location(store: Store, reference: str) -> tuple[str, str, str]:
    """Return the run ID and artifact path of a model, and an immutable URI for it."""
    if reference.startswith("runs:/"):
        run_id, _, path = reference.removeprefix("runs:/").partition("/")
        return run_id, path or MODEL_ARTIFACT_PATH, reference
    version = resolve_version(store, reference)
    return str(version.run_id), MODEL_ARTIFACT_PATH, f"models:/{version.name}/{version.version}"


@contextmanager
def _open_artifact(store: Store, run_id: str, path: str) -> Iterator[Path]:
    try:
        artifact_uri = str(store.client.get_run(run_id).info.artifact_uri)
    except MlflowException:
        raise InputError(f"There is no run {run_id}.") from None
    if local_directory := get_local_path(artifact_uri):
        yield local_directory / path
    else:
        with open_scratch_directory() as directory:
            yield Path(store.client.download_artifacts(run_id, path, str(directory)))
