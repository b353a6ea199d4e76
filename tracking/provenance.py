"""Logs a run's inputs: its data, its settings and its libraries."""

import hashlib
import json
import platform
from importlib.metadata import version

from ..data.sources.files import Data, compute_sha256
from ..settings.errors import redact_credentials
from ..settings.run import Settings
from .runs import Run

_LIBRARIES = ("fitflow", "mlflow", "numba", "numpy", "pandas", "pandera", "prefect", "pyarrow", "scikit-learn", "scipy")


def hash_inputs(data_hash: str, settings: Settings) -> str:
    """Two runs have the same hash only if they would train the same model."""
    options = settings.to_options() | dict.fromkeys(("predict", "output", "dask", "data", "schema"))
    schema = compute_sha256(settings.schema_file) if settings.schema_file else ""
    return hashlib.sha256(json.dumps([data_hash, options, schema, version("fitflow")]).encode()).hexdigest()


def log_inputs(run: Run, data: Data, settings: Settings) -> None:
    """Requested settings get the prefix `settings.`. Unprefixed params describe the winner, as in the child runs."""
    options = settings.to_options()
    params = {f"settings.{name}": value for name, value in options.items() if value not in (None, [], {})}
    versions = {f"version.{name}": version(name) for name in _LIBRARIES} | {"version.python": platform.python_version()}
    run.log_batch(params | {"target": settings.target}, tags=versions)
    with run.open_artifact_directory() as directory:
        (directory / "settings.json").write_text(
            redact_credentials(json.dumps(options, ensure_ascii=False, indent=1)), "utf-8"
        )
    data_hash = compute_sha256(data)
    run.log_batch({"data_sha256": data_hash}, tags={"fitflow.inputs": hash_inputs(data_hash, settings)})
