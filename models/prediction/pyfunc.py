"""MLflow's loader module for a logged model. A copy of the package is logged with each model."""

from pathlib import Path
from typing import Any

import pandas as pd

from .model import Model
from .predict import predict_frame
from .serialization import load_model


class PyfuncModel:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        if isinstance(model_input, dict) and all(pd.api.types.is_scalar(cell) for cell in model_input.values()):
            model_input = [model_input]
        frame = model_input if isinstance(model_input, pd.DataFrame) else pd.DataFrame(model_input)
        return predict_frame(self.model, frame, explain=bool(params and params.get("explain")))


def _load_pyfunc(path: str) -> PyfuncModel:
    return PyfuncModel(load_model(Path(path)))
