"""The paths within a saved model. The command looks for them before it imports any library."""

from pathlib import Path

MODEL_FILE, MLFLOW_DATA_DIRECTORY = "model.json", "data/model"


def find_model_directory(path: Path) -> Path | None:
    """Return `path` if it holds a model, or the data directory within it if it is an MLflow model."""
    return next((each for each in (path, path / MLFLOW_DATA_DIRECTORY) if (each / MODEL_FILE).is_file()), None)
