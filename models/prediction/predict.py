"""Predicts from raw cells: a prediction, an interval and flags for each row, independent of the other rows."""

import re
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from ...data.parsers.column import ColumnParser, ParsedColumn
from ...data.parsers.conventions import Conventions, adapt_parsers, collect_evidence
from ...data.sources.base import match_column_name
from ...data.sources.batch import RawBatch, make_unique_names
from ...data.sources.dataframe import DATAFRAME_NAME, convert_dataframe
from ..losses.classification import choose_classes
from .columns import match_columns, parse_columns, select_columns
from .explanation import OutputColumns, explain_rows
from .flags import Flags, flag_inputs, format_flags
from .intervals import predict_with_variance
from .model import Model
lazy from ...data.validation.schema import Schema


def predict_frame(
    model: Model, frame: pd.DataFrame, explain: bool = False, conventions: Conventions | None = None
) -> pd.DataFrame:
    """With `conventions`, `frame` is a whole table, and its cells may show another decimal mark or date order.

    Without them it is a request to a served model, whose rows are parsed as in training whatever the others hold.
    """
    trained = model.inputs.parsers
    names = match_columns(trained, make_unique_names(frame.columns), DATAFRAME_NAME)
    cells = convert_dataframe(frame, None if model.inputs.has_user_schema else names.values())
    batch = RawBatch(cells, np.arange(len(frame)), len(frame))
    columns = select_columns(trained, names, batch)
    adapted = adapt_parsers(trained, conventions or Conventions(), collect_evidence(trained, columns))
    if conventions:
        outputs = predict_batch(model, adapted, names, batch, explain=explain)
    else:
        flags = _flag_ambiguous_cells(trained, adapted, columns)
        outputs = predict_batch(model, trained, names, batch, explain=explain, extra_flags=flags)
    arrays = {name: each if isinstance(each, np.ndarray) else each.to_pandas().array for name, each in outputs.items()}
    return pd.DataFrame(arrays, frame.index)


def predict_batch(
    model: Model,
    parsers: Mapping[str, ColumnParser],
    names: Mapping[str, str],
    batch: RawBatch,
    *,
    explain: bool,
    extra_flags: Flags | None = None,
) -> OutputColumns:
    fit, row_count = model.fit, len(batch)
    parsed, fields = parse_columns(parsers, names, batch)
    encoded = fit.encoder.encode_columns(fields, row_count)
    flags, is_imputed = flag_inputs(model, parsed, fields, encoded)
    flags |= extra_flags or {}
    if model.inputs.has_user_schema:
        flags |= _flag_schema_violations(model, parsers, names, batch, parsed)

    outputs: OutputColumns
    if (transform := fit.target_transform) and model.intervals:
        unclipped, fit_variances = predict_with_variance(fit, encoded)
        linear_predictor = transform.clip(unclipped)
        clipping, class_indices = linear_predictor - unclipped, np.zeros(row_count, int)
        flags["prediction: held near the training prices"] = (clipping > 0) | ((clipping < 0) & (not transform.cap))
        imputation_variances = is_imputed @ model.contribution_moments.std[0] ** 2
        lower, upper = model.intervals.compute_bounds(transform, linear_predictor, fit_variances, imputation_variances)
        outputs = {"prediction": transform.inverse_transform(linear_predictor), "lower": lower, "upper": upper}
    else:
        probabilities = fit.predict_encoded(encoded)
        clipping, class_indices = np.zeros(row_count), choose_classes(probabilities, model.threshold)
        outputs = {"prediction": get_class_labels(model).take(class_indices)}
        outputs |= {f"probability_{label}": probabilities[:, k].copy() for k, label in enumerate(model.target.classes)}
    explanations = explain_rows(model, encoded, class_indices, clipping) if explain else {}

    if batch.faults:  # malformed rows get only the reason why
        is_malformed = ~batch.get_valid_mask()
        flags = {message: mask & ~is_malformed for message, mask in flags.items()}
        for row, fault in batch.faults.items():
            flags.setdefault(f"not priced: {fault}", np.zeros(row_count, bool))[row] = True
        outputs, explanations = _set_null(outputs, is_malformed), _set_null(explanations, is_malformed)
    return outputs | {"flags": format_flags(flags, row_count)} | explanations


def get_class_labels(model: Model) -> pa.Array:
    """Numeric and Boolean classes keep their type, so that predictions compare equal to the target column."""
    labels = model.target.classes
    if all(label.lstrip("-").isdecimal() and str(int(label)) == label and len(label) < 19 for label in labels):
        return pa.array([int(label) for label in labels])
    is_decimal = all(re.fullmatch(r"-?(0|[1-9]\d{0,9})(\.\d+)?(e-\d+)?", label, re.ASCII) for label in labels)
    if is_decimal and len(set(map(float, labels))) == len(labels):
        return pa.array([float(label) for label in labels])
    return pa.array([False, True] if [label.casefold() for label in labels] == ["false", "true"] else labels)


def _flag_ambiguous_cells(
    trained: Mapping[str, ColumnParser], adapted: Mapping[str, ColumnParser], columns: Mapping[str, pa.Array]
) -> Flags:
    """Flag the cells that would have another value under the conventions which their neighbours show."""
    flags = {}
    for name, parser in trained.items():
        if adapted[name] != parser:
            values, alternatives = (
                np.asarray(each.parse(columns[name]).fields[name]) for each in (parser, adapted[name])
            )
            flags[f"{name}: ambiguous, so read as in training"] = ~np.isnan(values) & (values != alternatives)
    return flags


def _flag_schema_violations(
    model: Model,
    parsers: Mapping[str, ColumnParser],
    names: Mapping[str, str],
    batch: RawBatch,
    parsed: Mapping[str, ParsedColumn],
) -> Flags:
    violations = _load_schema(model.inputs.schema).find_row_violations(
        batch=batch,
        parsers={column: parsers[name] for name, column in names.items()},
        parsed={column: parsed[name] for name, column in names.items()},
    )
    target_column = match_column_name(model.target.name, batch.columns)
    return {f"{name}: fails {rule}": mask for (name, rule), mask in violations.items() if name != target_column}


@lru_cache(4)
def _load_schema(text: str) -> Schema:
    return Schema(text)


def _set_null(columns: OutputColumns, mask: np.ndarray) -> OutputColumns:
    indices = pa.array(np.arange(len(mask)), mask=mask)
    return {
        name: np.where(mask, np.nan, values) if isinstance(values, np.ndarray) else values.take(indices)
        for name, values in columns.items()
    }
