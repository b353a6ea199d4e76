"""Saves a model in MLflow's format, with a copy of the code that it needs, because fitflow is not on PyPI."""

import hashlib
import platform
import shutil
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import yaml
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.types.schema import ColSpec, ParamSchema, ParamSpec, Schema

from ..models.prediction.model import Model
from ..models.prediction.predict import get_class_labels
from ..models.prediction.serialization import save_model
from ..settings.model_paths import MLFLOW_DATA_DIRECTORY

_ROOT = Path(__file__).parent.parent
_COPIED_PACKAGES = ("settings", "data", "models")
_REQUIREMENTS = ("mlflow", "babel", "numba", "numpy", "pandas", "pandera", "pyarrow", "pydantic")
_REQUIREMENTS += ("pyyaml", "scipy", "threadpoolctl")


@cache
def _list_code_files() -> tuple[str, list[Path]]:
    """Return a package name derived from the files' content, so that versions cannot collide; and the files."""
    files = sorted(file for package in _COPIED_PACKAGES for file in (_ROOT / package).rglob("*.py"))
    return f"fitflow_{hashlib.sha256(b''.join(file.read_bytes() for file in files)).hexdigest()[:12]}", files


def _build_signature(model: Model) -> ModelSignature:
    """Declare only the outputs. MLflow would enforce an input type for each column, and raw cells have none: an area
    may be 89.5 or '89.5㎡', and integers with missing values are floats. The model checks its columns itself."""
    if model.target.classes:
        kind = {"int64": "long", "double": "double", "bool": "boolean"}.get(str(get_class_labels(model).type), "string")
        columns = [("prediction", kind), *((f"probability_{label}", "double") for label in model.target.classes)]
    else:
        columns = [(name, "double") for name in ("prediction", "lower", "upper")]
    outputs = Schema([ColSpec(kind, name) for name, kind in [*columns, ("flags", "string")]])
    return ModelSignature(outputs=outputs, params=ParamSchema([ParamSpec("explain", "boolean", False)]))


def save_mlflow_model(model: Model, directory: Path, run_id: str) -> None:
    """MLflow's own `save_model` would scan every installed package, and copy any uv project that it finds."""
    name, files = _list_code_files()
    for file in files:
        copy = directory / "code" / name / file.relative_to(_ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    (directory / "code" / name / "__init__.py").touch()
    save_model(model, directory / MLFLOW_DATA_DIRECTORY)

    python, pins = platform.python_version(), [f"{each}=={version(each)}" for each in _REQUIREMENTS]
    conda = {
        "name": "fitflow-model",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": pins}],
    }
    venv = {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    (directory / "requirements.txt").write_text("\n".join(pins))
    (directory / "conda.yaml").write_text(yaml.safe_dump(conda))
    (directory / "python_env.yaml").write_text(yaml.safe_dump(venv))

    metadata = {
        "target": model.target.name,
        "columns": list(model.inputs.parsers),
        "predicts": model.predicted_statistic,
    }
    mlflow_model = MlflowModel(run_id=run_id, signature=_build_signature(model), metadata=metadata)
    environments: dict[str, Any] = {"conda_env": "conda.yaml", "python_env": "python_env.yaml"}
    mlflow.pyfunc.add_to_model(
        mlflow_model, f"{name}.models.prediction.pyfunc", MLFLOW_DATA_DIRECTORY, "code", **environments
    )
    mlflow_model.save(str(directory / "MLmodel"))
