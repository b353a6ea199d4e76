"""The stages of the prediction flow."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..data.sources.files import Data
from ..models.prediction.batch import PredictionOptions, PredictionSummary, predict_to_file, predict_to_frame
from ..models.prediction.model import Model
from ..tracking.artifacts import fetch_model
from ..tracking.runs import Run
from .stage import define_stage


@define_stage("load", "Loading the model")
def load_model(run: Run, reference: str) -> Model:
    model, uri = fetch_model(run.store, reference)
    run.log_batch(params={"model_uri": uri, "target": model.target.name})
    return model


@define_stage("predict", "Predicting")
def predict_rows(
    run: Run, model: Model, data: Data, output: Path | None, options: PredictionOptions
) -> PredictionSummary | pd.DataFrame:
    if output:
        summary = predict_to_file(model, data, output, options)
        run.log_batch(params={"output": output}, metrics={"rows": summary.rows, "rows_flagged": summary.flagged})
        return summary
    frame = predict_to_frame(model, data, options)
    run.log_batch(metrics={"rows": len(frame), "rows_flagged": int(np.count_nonzero(frame["flags"] != ""))})
    return frame
