"""Opens a DataFrame as a source."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ...settings.limits import BATCH_ROWS, TYPED_BATCH_BYTES
from .batch import RawBatch, convert_to_text, make_typed_batch, make_unique_names, normalize_column
from .part import SourcePart

DATAFRAME_NAME = "The DataFrame"


def open_dataframe(frame: pd.DataFrame) -> SourcePart:
    # A column of objects is converted as a whole, so that every batch has the same type.
    columns = convert_dataframe(frame)
    row_bytes = max(1, sum(cells.nbytes for cells in columns.values()) / max(1, len(frame)))
    batch_rows = int(np.clip(TYPED_BATCH_BYTES // row_bytes, 1, BATCH_ROWS))
    loaders = []
    for start in range(0, max(1, len(frame)), batch_rows):
        batch_columns = {name: cells[start : start + batch_rows] for name, cells in columns.items()}
        loaders.append(partial(_load_batch, pa.record_batch(batch_columns)))
    types = {name: cells.type for name, cells in columns.items()}
    return SourcePart(DATAFRAME_NAME, list(columns), loaders, column_types=types)


def _load_batch(batch: pa.RecordBatch, batch_index: int) -> RawBatch:
    return make_typed_batch(dict(zip(batch.schema.names, batch.columns, strict=True)), len(batch), batch_index)


def convert_dataframe(frame: pd.DataFrame, names: Iterable[str] | None = None) -> dict[str, pa.Array]:
    """Return the raw cells of the columns `names`, or of every column."""
    selected = None if names is None else set(names)
    columns = {}
    for name, (_, series) in zip(make_unique_names(frame.columns), frame.items(), strict=True):
        if selected is None or name in selected:
            try:
                values = series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
                cells = pa.array(values, from_pandas=True)
                # Arrow gives datetime objects one time zone, and ignores theirs once pandera has been imported.
                has_datetime_objects = series.dtype == object and pa.types.is_timestamp(cells.type)
                columns[name] = convert_to_text(series) if has_datetime_objects else normalize_column(cells)
            except pa.ArrowException, OverflowError:  # objects of mixed types
                columns[name] = convert_to_text(series)
    return columns
