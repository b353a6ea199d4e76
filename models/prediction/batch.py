"""Predicts a whole table, one batch at a time, so that memory does not grow with its length."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ...data.output import check_output_path, decode_dictionaries, write_tables
from ...data.parsers.column import ColumnParser
from ...data.parsers.conventions import ConventionEvidence, Conventions, adapt_parsers, collect_evidence
from ...data.parsers.text import pc
from ...data.sources.base import open_source
from ...data.sources.batch import RawBatch
from ...data.sources.files import Data, list_files
from ...data.streams.stream import Stream
from ...settings.errors import InputError
from ...settings.limits import MAX_CACHE_BYTES, TEXT_BATCH_BYTES
from .columns import match_columns, select_columns
from .model import Model
from .predict import predict_batch, predict_frame

_PREVIEW_ROWS = 5


@dataclass(frozen=True)
class PredictionOptions:
    explain: bool = False
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None


@dataclass
class PredictionSummary:
    """What `fitflow.flows.predict` returns when it writes a file. The attribute names are public."""

    output: Path | None = None
    rows: int = 0
    flagged: int = 0
    head: list[dict[str, object]] = field(default_factory=list)  # the first rows' output columns

    def to_json(self) -> dict[str, Any]:
        return {"output": str(self.output), "rows": self.rows, "flagged": self.flagged, "head": self.head}


def predict_to_file(model: Model, data: Data, output: Path, options: PredictionOptions) -> PredictionSummary:
    check_output_path(output, [] if isinstance(data, pd.DataFrame) else list_files(data))
    summary = PredictionSummary(output)
    write_tables(_iterate_output_tables(model, data, options, summary), output)
    return summary


def predict_to_frame(model: Model, data: Data, options: PredictionOptions) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame):
        tables = _iterate_output_tables(model, data, options, PredictionSummary())
        return pd.concat([table.to_pandas() for table in tables], ignore_index=True)
    outputs = predict_frame(model, data, options.explain, Conventions(options.decimal, options.date_order))
    renamed = {name: _rename_input_column(name, list(outputs)) for name in data.columns if name in outputs}
    return pd.concat([data.rename(columns=renamed), outputs], axis=1)


def _iterate_output_tables(
    model: Model, data: Data, options: PredictionOptions, summary: PredictionSummary
) -> Iterator[pa.Table]:
    """Yield every input row in order, with its output columns, and update `summary`."""
    source, trained = open_source(data, options.sheet, options.encoding), model.inputs.parsers
    conventions = Conventions(options.decimal, options.date_order, source.has_semicolons)
    names = match_columns(trained, source.column_names, source.name, source.aliases)
    batches = Stream(source.batch_loaders)
    if len(batches) * TEXT_BATCH_BYTES <= MAX_CACHE_BYTES:
        batches = batches.cache_batches("Reading")
    # The whole table decides its conventions, so that no result depends on where the batches are cut.
    parsers = adapt_parsers(trained, conventions, batches.sum_batches(partial(_collect_evidence, trained, names)))
    for batch, outputs in batches.iterate_results(partial(_predict_table, model, parsers, names, options.explain)):
        summary.rows += len(outputs)
        summary.flagged += pc.sum(pc.not_equal(outputs["flags"], "")).as_py() or 0
        summary.head += outputs[: _PREVIEW_ROWS - len(summary.head)].to_pylist()
        inputs = {_rename_input_column(name, outputs.column_names): batch.columns[name] for name in source.column_names}
        yield from decode_dictionaries(pa.table(inputs | dict(zip(outputs.column_names, outputs.columns, strict=True))))
    if not summary.rows:
        raise InputError(f"{source.name} has no rows to predict.")


def _collect_evidence(parsers: dict[str, ColumnParser], names: dict[str, str], batch: RawBatch) -> ConventionEvidence:
    return collect_evidence(parsers, select_columns(parsers, names, batch))


def _predict_table(
    model: Model, parsers: dict[str, ColumnParser], names: dict[str, str], explain: bool, batch: RawBatch
) -> tuple[RawBatch, pa.Table]:
    outputs = predict_batch(model, parsers, names, batch, explain=explain)
    return batch, pa.table({name: pa.array(values, from_pandas=True) for name, values in outputs.items()})


def _rename_input_column(name: object, output_names: list[str]) -> str:
    return f"{name} (input)" if name in output_names else str(name)
