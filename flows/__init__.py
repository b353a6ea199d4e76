"""The Prefect flows."""

from ..settings.environment import set_environment_defaults

set_environment_defaults()  # Prefect and MLflow read these as they are imported

from .prediction import predict  # noqa: E402
from .retraining import retrain  # noqa: E402
from .training import train  # noqa: E402

__all__ = ["predict", "retrain", "train"]
