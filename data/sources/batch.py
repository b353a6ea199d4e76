"""A batch of raw cells, as every kind of source produces it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from ...settings.errors import InputError
from ...settings.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS
from ..parsers.text import factorize_cells, is_numeric, is_temporal, is_text, pc

LINE_BITS = 32
DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True, eq=False)
class RawBatch:
    columns: dict[str, pa.Array]
    # The batch's index in the high bits, and the line within it in the low: a batch cannot know the lines before it.
    row_ids: np.ndarray
    line_count: int  # of the source, including blank and skipped lines
    # Malformed rows by index, with the reason. Their cells are kept for the output of `predict`.
    faults: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.row_ids)

    @property
    def nbytes(self) -> int:
        return sum(cells.nbytes for cells in self.columns.values())

    def get_valid_mask(self) -> np.ndarray:
        is_valid = np.ones(len(self), bool)
        is_valid[list(self.faults)] = False
        return is_valid

    def select_rows(self, indices: np.ndarray) -> RawBatch:
        faults = {}
        if self.faults:
            faults = {i: self.faults[row] for i, row in enumerate(indices.tolist()) if row in self.faults}
        columns = {name: _drop_unused_entries(cells.take(indices)) for name, cells in self.columns.items()}
        return RawBatch(columns, self.row_ids[indices], self.line_count, faults)

    @staticmethod
    def concatenate(batches: Sequence[RawBatch]) -> RawBatch:
        """Join `batches`, without their faults."""
        columns = {}
        for name in batches[0].columns:
            pieces = [batch.columns[name] for batch in batches]
            if len({piece.type for piece in pieces}) > 1:  # sources unify types, up to the encoding of text
                pieces = [piece.dictionary_encode().cast(DICTIONARY_TYPE) for piece in pieces]
            columns[name] = pa.concat_arrays(pieces)
        return RawBatch(columns, np.concatenate([batch.row_ids for batch in batches]), line_count=0)


def _drop_unused_entries(cells: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(cells.type):
        return cells
    texts, indices = factorize_cells(cells)
    is_null = cells.is_null().to_numpy(zero_copy_only=False)
    return pa.DictionaryArray.from_arrays(indices, texts.fill_null(""), mask=is_null)


def make_row_ids(batch_index: int, lines: np.ndarray) -> np.ndarray:
    return lines.astype(np.int64) + (batch_index << LINE_BITS)


def make_typed_batch(columns: dict[str, pa.Array], row_count: int, batch_index: int) -> RawBatch:
    check_cell_sizes(columns)
    return RawBatch(columns, make_row_ids(batch_index, np.arange(row_count)), row_count)


def make_unique_names(raw_names: Iterable[object]) -> list[str]:
    """Collapse whitespace, name the unnamed columns, and call a second `area` `area (2)`."""
    counts: Counter[str] = Counter()
    names = []
    for index, raw_name in enumerate(raw_names):
        name = " ".join(str(raw_name).replace("\ufeff", "").split()) or f"Unnamed: {index}"
        counts[name] += 1
        while counts[name] > 1:
            name = f"{name} ({counts[name]})"
            counts[name] += 1
        names.append(name)
    check_column_count(len(names))
    return names


def check_column_count(column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise InputError(f"The table has {column_count:,} columns; the limit is {MAX_COLUMNS:,}.")


def normalize_column(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return one array of numbers, booleans, dates or text. Text may be dictionary-encoded, to bound its size."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    cell_type = cells.type
    if pa.types.is_dictionary(cell_type):
        entries = normalize_column(cells.dictionary)
        if not is_text(entries):
            return entries.take(cells.indices)
        return pa.DictionaryArray.from_arrays(cells.indices.cast(pa.int32()), entries.cast(pa.string()))
    if pa.types.is_float16(cell_type):
        return cells.cast(pa.float32())
    if is_text(cells) or is_numeric(cells) or is_temporal(cells) or pa.types.is_boolean(cell_type):
        return cells
    if pa.types.is_duration(cell_type):
        days = pa.array(cells.to_pandas() / pd.Timedelta(days=1)).cast(pa.string())
        # The exponent keeps 1.125 from looking like a number with a thousands separator.
        days = pc.replace_substring_regex(days, r"(\.\d{3})$", r"\1e0")
        return pc.binary_join_element_wise(days, "days", " ")
    return convert_to_text(cells.to_pylist())


def convert_to_text(values: Iterable[object]) -> pa.Array:
    return pa.array([_format_object(value) for value in values], pa.string())


def _format_object(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if pd.isna(value) is True else str(value)


def check_cell_sizes(columns: dict[str, pa.Array]) -> None:
    for name, cells in columns.items():
        texts = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
        if is_text(texts) and (pc.max(pc.binary_length(texts)).as_py() or 0) > MAX_CELL_CHARACTERS:
            length = pc.max(pc.utf8_length(texts)).as_py()
            if length > MAX_CELL_CHARACTERS:
                raise InputError(f"A cell of '{name}' has {length:,} characters; the limit is {MAX_CELL_CHARACTERS:,}.")
