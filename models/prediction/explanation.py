"""The output columns that explain predictions: each input column's effect, and comparable training rows."""

import numpy as np
import pyarrow as pa

from ..encoding import EncodedBatch
from .comparables import embed_rows
from .model import Model

type OutputColumns = dict[str, np.ndarray | pa.Array]


def explain_rows(model: Model, encoded: EncodedBatch, class_indices: np.ndarray, clipping: np.ndarray) -> OutputColumns:
    """Effects are relative to the average training row. A classifier's are in the predicted class's logit.

    `clipping` is the change that the target's bounds made to each linear predictor.
    """
    fit, moments, inputs = model.fit, model.contribution_moments, model.inputs
    output_indices = class_indices if len(moments.mean) > 1 else np.zeros(len(class_indices), int)
    field_effects = np.zeros((len(class_indices), len(fit.encoder.fields)))
    for k in np.unique(output_indices):
        field_effects[output_indices == k] = (fit.compute_contributions(encoded, k) - moments.mean[k])[
            output_indices == k
        ]
    field_columns = np.array([inputs.column_by_field[name] for name in fit.encoder.fields], object)
    membership = field_columns[:, None] == np.array(list(inputs.parsers), object)
    effects = dict(zip(inputs.parsers, (field_effects @ membership).T, strict=True))
    base = (fit.coefficients[0] + moments.mean.sum(axis=1))[output_indices]
    if transform := fit.target_transform:
        base, effects = transform.inverse_transform(base), effects | {"(limit)": clipping}

    columns: OutputColumns = {"base": base}
    if transform and transform.is_log:
        columns |= {f"effect %: {name}": 100 * np.expm1(effect) for name, effect in effects.items()}
    else:
        columns |= {f"effect: {name}": np.ascontiguousarray(effect) for name, effect in effects.items()}
    if model.comparables:
        nearest = model.comparables.find_nearest(embed_rows(fit.encoder, moments.importances, encoded))
        descriptions = pa.array(model.comparables.descriptions)
        columns |= {f"comparable {rank}": descriptions.take(rows.copy()) for rank, rows in enumerate(nearest.T, 1)}
    return columns
