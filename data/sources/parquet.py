"""Opens a Parquet file as batches that are bounded in rows and in bytes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...settings.errors import InputError
from ...settings.limits import BATCH_ROWS, TYPED_BATCH_BYTES
from ..streams.cache import cache_batches
from .batch import RawBatch, make_typed_batch, make_unique_names, normalize_column
from .part import SourcePart

_PANDAS_INDEX_NAME = re.compile(r"__index_level_\d+__")
_PROBED_ROWS = 64


@dataclass(frozen=True)
class _Reader:
    path: Path
    # Repeated strings stay dictionary-encoded, because a small file can hold gigabytes of them.
    dictionary_columns: list[str]

    def open_file(self) -> pq.ParquetFile:
        # Without these buffer options, Arrow holds whole columns in memory.
        return pq.ParquetFile(self.path, read_dictionary=self.dictionary_columns, buffer_size=2**20, pre_buffer=False)

    def read_slice(self, row_groups: list[int], start: int, row_count: int) -> pa.Table:
        file, pieces = self.open_file(), []
        for batch in file.iter_batches(row_count, row_groups, use_threads=False) if row_count else ():
            if start < len(batch):
                pieces.append(batch[max(0, start) : start + row_count])
            if (start := start - len(batch)) + row_count <= 0:
                break
        return pa.Table.from_batches(pieces, file.schema_arrow)


def open_parquet(path: Path) -> SourcePart:
    try:
        metadata = pq.read_metadata(path)
    except pa.ArrowInvalid:
        raise InputError(f"{path.name} is not a whole Parquet file.") from None
    row_groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    reader = _Reader(path.resolve(), _find_dictionary_columns(metadata, row_groups))
    file = reader.open_file()
    schema = file.schema_arrow
    indices = [j for j, name in enumerate(schema.names) if not _PANDAS_INDEX_NAME.fullmatch(name)]
    names = make_unique_names(schema.names[j] for j in indices)
    batch_rows = int(np.clip(TYPED_BATCH_BYTES // _estimate_row_bytes(file, row_groups), 1, BATCH_ROWS))
    row_counts = np.array([group.num_rows for group in row_groups], int)
    # A row group has no random access. A long one is read up to each slice in turn, and a very long one only once.
    if row_counts.max(initial=0) > 6 * batch_rows:
        table_loaders = cache_batches(file.iter_batches(batch_rows))
    else:
        batch_indices, table_loaders = (np.cumsum(row_counts) - row_counts) // batch_rows, []
        for groups in [np.flatnonzero(batch_indices == i).tolist() for i in np.unique(batch_indices)] or [[]]:
            row_count = int(row_counts[groups].sum())
            slice_count = max(1, round(row_count / (2 * batch_rows)))
            slice_rows = -(-row_count // slice_count)
            table_loaders += [
                partial(reader.read_slice, groups, i * slice_rows, slice_rows) for i in range(slice_count)
            ]
    columns = dict(zip(names, indices, strict=True))
    types = {name: schema.field(j).type for name, j in columns.items()}
    return SourcePart(
        name=path.name,
        column_names=names,
        loaders=[partial(_load_batch, load_table, columns) for load_table in table_loaders],
        column_types={
            name: each if each == pa.null() else normalize_column(pa.nulls(0, each)).type
            for name, each in types.items()
        },
    )


def _find_dictionary_columns(metadata: pq.FileMetaData, row_groups: list[pq.RowGroupMetaData]) -> list[str]:
    """Return the string columns whose dictionary is small in every row group."""
    names = []
    for j in range(metadata.num_columns):
        column, chunks = metadata.schema.column(j), (group.column(j) for group in row_groups)
        if column.physical_type == "BYTE_ARRAY" and column.max_repetition_level == 0:
            is_compact = (
                chunk.has_dictionary_page and chunk.total_uncompressed_size < TYPED_BATCH_BYTES / 4 for chunk in chunks
            )
            names += [column.path] * all(is_compact)
    return names


def _estimate_row_bytes(file: pq.ParquetFile, row_groups: list[pq.RowGroupMetaData]) -> float:
    """The metadata gives encoded sizes, which prefix and run-length encoding shrink, so the first rows count too."""
    encoded = max((group.total_byte_size / group.num_rows for group in row_groups if group.num_rows), default=0)
    probe = next(file.iter_batches(_PROBED_ROWS, use_threads=False), None)
    if probe is None or not len(probe):
        return 1
    decoded = sum(4 * len(probe) if pa.types.is_dictionary(cells.type) else cells.nbytes for cells in probe.columns)
    return max(encoded, decoded / len(probe), 1)


def _load_batch(load_table: Callable[[], pa.Table], columns: dict[str, int], batch_index: int) -> RawBatch:
    table = load_table()
    cells = {name: normalize_column(table.column(j)) for name, j in columns.items()}
    return make_typed_batch(cells, len(table), batch_index)
