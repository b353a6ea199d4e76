"""A worksheet as its non-empty cells, and the text that a spreadsheet shows for typed values."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

from ...settings.errors import InputError
from ...settings.limits import MAX_WORKBOOK_CELLS, MAX_WORKBOOK_CHARACTERS

_FLUSH_CELLS, _FLUSH_CHARACTERS = 200_000, 2**24


@dataclass(frozen=True)
class MergedRange:
    first_row: int
    first_column: int
    last_row: int
    last_column: int


@dataclass(frozen=True)
class Sheet:
    """Parallel arrays with one entry per non-empty cell, so that the size follows the data and not its extent."""

    row_indices: np.ndarray
    column_indices: np.ndarray
    texts: pa.Array
    merged_ranges: list[MergedRange]


class SheetBuilder:
    """Collects cells row by row, and refuses a sheet as soon as it passes a limit."""

    def __init__(self, file_name: str) -> None:
        self.merged_ranges: list[MergedRange] = []
        self._file_name = file_name
        self._rows: list[int] = []
        self._columns: list[int] = []
        self._texts: list[str] = []
        self._chunks: list[tuple[np.ndarray, np.ndarray, pa.Array]] = []
        self._last_row = self._last_column = self._character_count = self._flushed_characters = 0

    def check_extent(self, row: int, column: int) -> None:
        self._last_row, self._last_column = max(self._last_row, row), max(self._last_column, column)
        if (cell_count := (self._last_row + 1) * (self._last_column + 1)) > MAX_WORKBOOK_CELLS:
            raise InputError(
                f"{self._file_name} has values as far as {format_cell_reference(self._last_row, self._last_column)}, "
                f"which spans {cell_count:,} cells; the limit is {MAX_WORKBOOK_CELLS:,}. Delete any stray cell, or "
                "save the sheet as CSV, which may be of any length."
            )

    def add_row(self, row: int, columns: list[int], texts: list[str]) -> None:
        if not columns:
            return
        self.check_extent(row, max(columns))
        self._character_count += sum(map(len, texts))
        if self._character_count > MAX_WORKBOOK_CHARACTERS:
            raise InputError(
                f"The cells of {self._file_name} hold over {MAX_WORKBOOK_CHARACTERS:,} characters, which is the limit. "
                "Save the sheet as CSV, which may be of any length."
            )
        self._rows += [row] * len(columns)
        self._columns += columns
        self._texts += texts
        if len(self._texts) > _FLUSH_CELLS or self._character_count - self._flushed_characters > _FLUSH_CHARACTERS:
            self._flush_cells()

    def _flush_cells(self) -> None:
        texts = pa.array(self._texts, pa.string())
        self._chunks.append((np.array(self._rows, np.int32), np.array(self._columns, np.int32), texts))
        self._rows, self._columns, self._texts, self._flushed_characters = [], [], [], self._character_count

    def build_sheet(self) -> Sheet:
        self._flush_cells()
        rows, columns, texts = zip(*self._chunks, strict=True)
        return Sheet(np.concatenate(rows), np.concatenate(columns), pa.concat_arrays(texts), self.merged_ranges)


def format_cell_reference(row: int, column: int) -> str:
    letters, number = "", column + 1
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"


def format_number(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e20 else disambiguate_decimal(repr(value))


def disambiguate_decimal(literal: str) -> str:
    """A typed number must never look as if it had a thousands separator, so 1.234 becomes 1.2340."""
    return literal + "0" if literal[-4:-3] == "." and literal[-3:].isdigit() else literal


def format_percentage(fraction: float) -> str:
    return format_number(float(f"{100 * fraction:.15g}")) + "%"


def format_datetime(moment: datetime) -> str:
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def format_duration(duration: timedelta) -> str:
    """Return hours, minutes and seconds, such as 36:00:00. A time of day is the duration since midnight."""
    milliseconds = round(abs(duration) / timedelta(milliseconds=1))
    minutes, seconds = milliseconds // 60_000, milliseconds % 60_000 / 1000
    text = f"{minutes // 60}:{minutes % 60:02}:{seconds:06.3f}".removesuffix(".000")
    return "-" + text if duration < timedelta(0) else text
