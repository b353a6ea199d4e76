"""Opens the sheet of a workbook that holds the table."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa

from ...settings.errors import InputError, format_count, format_list, format_suggestion
from ...settings.limits import MAX_WORKBOOK_BYTES
from ..parsers.text import UNCALCULATED, pc
from .batch import RawBatch, check_column_count, make_row_ids
from .cleanup import remove_non_data_rows
from .header import HEADER_SEARCH_RECORDS, Header, find_header
from .part import SourcePart
from .sheet import Sheet, format_cell_reference
from .xlsx import XlsxWorkbook
lazy from .ods import OdsWorkbook
lazy from .xls import XlsWorkbook


class Workbook(Protocol):
    sheet_names: list[str]
    visible_sheet_names: list[str]

    def read_sheet(self, name: str) -> Sheet: ...


def open_workbook(path: Path, sheet_reference: str | None) -> SourcePart:
    """Open the sheet that `sheet_reference` names or numbers, or else the only one with a table."""
    with _load_workbook(path) as workbook:
        sheet_name, sheet = _choose_sheet(workbook, path.name, sheet_reference)
    if not len(sheet.texts):
        raise InputError(f"The sheet '{sheet_name}' of {path.name} is empty.")
    row_numbers, column_numbers, columns = _arrange_cells(sheet)
    records = zip(*(cells[:HEADER_SEARCH_RECORDS].fill_null("").to_pylist() for cells in columns), strict=True)
    header = find_header(list(records), _find_horizontal_spans(sheet, row_numbers, column_numbers))
    start = header.first_data_record
    body = {name: cells[start:] for name, cells in zip(header.names, columns, strict=True)}
    notes = header.format_notes(int(row_numbers[start - len(header.rows)]) + 1) + _describe_uncalculated_formulas(sheet)
    if sheet_reference is None and len(workbook.visible_sheet_names) > 1:
        notes.insert(0, f"Of its sheets, '{sheet_name}' is read.")
    return SourcePart(
        name=path.name,
        column_names=header.names,
        loaders=[partial(_load_batch, body, row_numbers[start:], header)],
        notes=notes,
        has_header=bool(header.rows),
        aliases=header.aliases,
    )


@contextmanager
def _load_workbook(path: Path) -> Iterator[Workbook]:
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    try:
        if not is_zip:
            yield XlsWorkbook(path)
            return
        with zipfile.ZipFile(path) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > MAX_WORKBOOK_BYTES:
                raise InputError(
                    f"{path.name} unpacks to {size:,} bytes; the limit is {MAX_WORKBOOK_BYTES:,}. "
                    "Save the sheet as CSV, which may be of any length."
                )
            yield (OdsWorkbook if "content.xml" in archive.namelist() else XlsxWorkbook)(archive, path.name)
    except InputError:
        raise
    except (ParseError, ValueError, LookupError, OverflowError, StopIteration) as error:
        raise InputError(f"{path.name} is not a workbook that can be read: {error}.") from None


def _choose_sheet(workbook: Workbook, file_name: str, reference: str | None) -> tuple[str, Sheet]:
    names = workbook.sheet_names
    if reference is not None:
        if reference not in names and reference.isdecimal() and 1 <= int(reference) <= len(names):
            reference = names[int(reference) - 1]
        if reference not in names:
            raise InputError(f"{file_name} has no sheet '{reference}'. {format_suggestion(reference, names)}")
        return reference, workbook.read_sheet(reference)
    sheets = {name: workbook.read_sheet(name) for name in workbook.visible_sheet_names or names}
    row_counts = {name: len(np.unique(sheet.row_indices)) for name, sheet in sheets.items()}
    longest = max(row_counts, key=row_counts.__getitem__)
    # A cover sheet or a summary is much shorter than the table.
    if others := [name for name in sheets if name != longest and row_counts[name] > row_counts[longest] / 5]:
        raise InputError(
            f"{file_name} has tables on the sheets {format_list([longest, *others])}. Choose with --sheet."
        )
    return longest, sheets[longest]


def _arrange_cells(sheet: Sheet) -> tuple[np.ndarray, np.ndarray, list[pa.Array]]:
    """Return the sheet's indices of the table's rows and columns, and the columns. Empty rows are omitted."""
    row_numbers, rows = np.unique(sheet.row_indices, return_inverse=True)
    cell_counts = np.bincount(sheet.column_indices)
    # Empty columns before and inside the table are kept, so that a column's number is the one in the sheet.
    is_inside = np.arange(len(cell_counts)) < np.flatnonzero(cell_counts > 1).max(initial=0)
    column_numbers = np.flatnonzero((cell_counts > 0) | is_inside)
    check_column_count(len(column_numbers))
    cells_by_column = np.split(np.argsort(sheet.column_indices, kind="stable"), np.cumsum(cell_counts))
    merges_by_column = defaultdict(list)
    for merged in sheet.merged_ranges:
        merges_by_column[merged.first_column].append((merged.first_row, merged.last_row + 1))
    columns = []
    for column in column_numbers.tolist():
        indices = np.full(len(row_numbers), -1)
        indices[rows[cells_by_column[column]]] = cells_by_column[column]
        # A district that is merged down over its homes belongs to each of them.
        for start, stop in np.searchsorted(row_numbers, merges_by_column[column]).reshape(-1, 2).tolist():
            indices[start:stop] = indices[start : min(start + 1, stop)]
        columns.append(sheet.texts.take(pa.array(indices, mask=indices < 0)))
    return row_numbers, column_numbers, columns


def _find_horizontal_spans(
    sheet: Sheet, row_numbers: np.ndarray, column_numbers: np.ndarray
) -> dict[int, dict[int, int]]:
    spans: defaultdict[int, dict[int, int]] = defaultdict(dict)
    records = {row: index for index, row in enumerate(row_numbers[:HEADER_SEARCH_RECORDS].tolist())}
    for merged in sheet.merged_ranges:
        if merged.last_column > merged.first_column and merged.first_row in records:
            first, stop = np.searchsorted(column_numbers, [merged.first_column, merged.last_column + 1]).tolist()
            spans[records[merged.first_row]][first] = stop - 1
    return spans


def _describe_uncalculated_formulas(sheet: Sheet) -> list[str]:
    indices = np.flatnonzero(pc.equal(sheet.texts, UNCALCULATED).to_numpy(zero_copy_only=False))
    if not len(indices):
        return []
    first = format_cell_reference(int(sheet.row_indices[indices[0]]), int(sheet.column_indices[indices[0]]))
    return [
        f"The sheet has {format_count(len(indices), 'formula')} without a computed value, the first in {first}. "
        "To compute them, open the workbook in a spreadsheet program and save it."
    ]


def _load_batch(columns: dict[str, pa.Array], row_numbers: np.ndarray, header: Header, batch_index: int) -> RawBatch:
    batch = RawBatch(columns, make_row_ids(batch_index, row_numbers), line_count=len(row_numbers))
    return remove_non_data_rows(batch, header.rows, is_last=True)
