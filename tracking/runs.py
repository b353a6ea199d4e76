"""One MLflow run, which ends as FINISHED, or as FAILED or KILLED with its cause."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunTag
from mlflow.utils.file_utils import local_file_uri_to_path

from ..runtime.processes import OWNER_TAG, get_process_identity
from ..runtime.scratch import open_scratch_directory
from ..settings.errors import format_error, redact_credentials
from .store import Store

_MAX_CURVE_STEPS = 150
_MAX_VALUE_CHARACTERS = 5000


@dataclass(frozen=True)
class Run:
    store: Store
    experiment_id: str
    id: str
    artifact_uri: str

    @property
    def url(self) -> str:
        return self.store.format_run_url(self.experiment_id, self.id)

    def log_batch(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        tags: Mapping[str, Any] | None = None,
        curves: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        """A curve is a metric with one step per value. A long curve is subsampled geometrically."""
        timestamp = int(time.time() * 1000)
        points = [(key, value, 0) for key, value in (metrics or {}).items()]
        for key, values in (curves or {}).items():
            points += [(key, values[step], step) for step in _subsample_steps(len(values))]
        self.store.client.log_batch(
            self.id,
            [Metric(key, float(value), timestamp, step) for key, value, step in points if math.isfinite(value)],
            [Param(key, _format_value(value)) for key, value in (params or {}).items()],
            [RunTag(key, _format_value(value)) for key, value in (tags or {}).items()],
        )

    @contextmanager
    def open_artifact_directory(self) -> Iterator[Path]:
        """Yield a directory whose content becomes the run's artifacts."""
        if local_directory := get_local_path(self.artifact_uri):
            local_directory.mkdir(parents=True, exist_ok=True)
            yield local_directory
            return
        with open_scratch_directory() as directory:
            yield directory
            self.store.client.log_artifacts(self.id, str(directory))

    def format_artifact_location(self, artifact_path: str) -> str:
        """Return a local path, or else a URL."""
        local_directory = get_local_path(self.artifact_uri)
        return str(local_directory / artifact_path) if local_directory else f"{self.url}/artifacts/{artifact_path}"


def get_local_path(artifact_uri: str) -> Path | None:
    return Path(local_file_uri_to_path(artifact_uri)) if artifact_uri.startswith(("/", "file:")) else None


@contextmanager
def start_run(store: Store, experiment_id: str, name: str, tags: Mapping[str, str]) -> Iterator[Run]:
    info = store.client.create_run(experiment_id, tags={OWNER_TAG: get_process_identity(), **tags}, run_name=name).info
    try:
        yield Run(store, experiment_id, info.run_id, str(info.artifact_uri))
    except BaseException as error:
        has_failed = isinstance(error, Exception)
        with suppress(Exception):  # if the store itself has failed, the next start closes the run
            cause = format_error(error) if has_failed else "It was interrupted."
            store.client.set_tag(info.run_id, "fitflow.cause", _format_value(cause))
            store.client.set_terminated(info.run_id, "FAILED" if has_failed else "KILLED")
        raise
    store.client.set_terminated(info.run_id)


def _format_value(value: Any) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return redact_credentials(text)[:_MAX_VALUE_CHARACTERS]


def _subsample_steps(count: int) -> Sequence[int]:
    if count <= _MAX_CURVE_STEPS:
        return range(count)
    return sorted({*range(30), *(round((count - 1) ** (i / _MAX_CURVE_STEPS)) for i in range(_MAX_CURVE_STEPS + 1))})
