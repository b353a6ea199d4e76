"""The prediction flow."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..data.sources.files import compute_sha256
from ..models.prediction.batch import PredictionOptions, PredictionSummary
from ..tasks import prediction
from ..tasks.stage import run_stage
from .local import define_flow, start_tracked_run, unwrap_data

EXPERIMENT = "fitflow pricing"  # no model name contains a space, so this cannot collide


@define_flow("fitflow-predict")
def predict(
    data: Any,
    model: Any,
    output: Any = None,
    explain: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> PredictionSummary | pd.DataFrame:
    """Predict a path or a DataFrame. `model` is a name (its champion), a URI or a directory.

    Return the rows with their output columns. With `output`, stream them to that file and return a summary instead.
    """
    data = unwrap_data(data)
    options = PredictionOptions(explain=explain, sheet=sheet, encoding=encoding, decimal=decimal, date_order=date_order)
    source = "DataFrame" if isinstance(data, pd.DataFrame) else str(data)
    with start_tracked_run(EXPERIMENT, run_name=Path(source).name, kind="pricing") as run:
        run.log_batch(params={"model": model, "data": source, "explain": explain})
        run.log_batch(params={"data_sha256": compute_sha256(data)})  # separately, because it fails on a missing file
        loaded = run_stage(prediction.load_model, run, str(model))
        return run_stage(prediction.predict_rows, run, loaded, data, output and Path(output), options)
