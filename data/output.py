"""Writes results as CSV that Excel opens correctly, as xlsx or as Parquet. A file appears whole or not at all."""

import codecs
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
lazy import xlsxwriter

from ..runtime.scratch import open_scratch_directory, write_atomically
from ..settings.errors import InputError
from ..settings.limits import TYPED_BATCH_BYTES
from .parsers.text import is_text, pc

_MAX_SHEET_ROWS, _MAX_SHEET_CELL_CHARACTERS, _SHEET_DIGITS = 1_048_576, 32_767, 15
_FIRST_SHEET_DATE = date(1900, 3, 1)  # programs disagree about earlier serial numbers
_NUMBER = r"^[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?%?$"


def check_output_path(path: Path, input_paths: Sequence[Path]) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path.name}: the output must end in .csv, .xlsx or .parquet.")
    if path.exists() and any(path.samefile(file) for file in input_paths):
        raise InputError(f"{path} is the input, which is never overwritten. Give another --output.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(
            f"Cannot write {path}: {'it is a directory' if path.is_dir() else 'its directory is missing'}."
        )
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write in the directory {path.parent}. Give another --output.")


def write_tables(tables: Iterable[pa.Table], path: Path) -> None:
    tables = iter(tables)
    first = next(tables)
    with write_atomically(path) as temporary_path:
        write = _WRITERS[path.suffix.lower()]
        write(chain([first], (table.cast(first.schema) for table in tables)), first.schema, temporary_path)


def decode_dictionaries(table: pa.Table) -> Iterator[pa.Table]:
    """Yield `table` with plain text columns, in slices that are bounded in bytes."""
    encoded = [chunk for column in table.columns if pa.types.is_dictionary(column.type) for chunk in column.chunks]
    if not encoded:
        yield table
        return
    row_bytes = sum(pc.max(pc.binary_length(chunk.dictionary)).as_py() or 0 for chunk in encoded)
    slice_rows = max(1, TYPED_BATCH_BYTES // max(1, row_bytes))
    schema = pa.schema(
        each.with_type(each.type.value_type) if pa.types.is_dictionary(each.type) else each for each in table.schema
    )
    for start in range(0, max(1, len(table)), slice_rows):
        yield table.slice(start, slice_rows).cast(schema)


def _escape_formulas(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would evaluate. A negative number is not such text."""
    if not is_text(cells):
        return cells
    is_formula = pc.match_substring_regex(cells, r"^[\s]*[=+\-@＝＋－＠]|^[\t\r]")
    if not pc.any(is_formula).as_py():
        return cells
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, _NUMBER + "|^-+$"))
    return pc.if_else(is_formula, pc.binary_replace_slice(cells, 0, 0, "'"), cells)


def _write_csv(tables: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    names = _escape_formulas(pa.array(schema.names)).to_pylist()
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # without it, Excel assumes the system's code page
        for i, table in enumerate(tables):
            escaped = pa.table([_escape_formulas(cells) for cells in table.columns], names=names)
            pyarrow.csv.write_csv(escaped, file, pyarrow.csv.WriteOptions(include_header=i == 0))


def _write_parquet(tables: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    with pq.ParquetWriter(path, schema) as writer:
        for table in tables:
            writer.write_table(table)


def _write_xlsx(tables: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    options = {"constant_memory": True, "use_zip64": True, "strings_to_formulas": False, "strings_to_urls": False}
    options |= {"nan_inf_to_errors": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd"}
    with open_scratch_directory() as directory, xlsxwriter.Workbook(str(path), options | {"tmpdir": directory}) as book:
        sheet, row_index = book.add_worksheet(), 0
        time_format = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

        def write_datetime(sheet, row: int, column: int, moment: datetime, _) -> int:  # noqa: ANN001
            return sheet.write_datetime(
                row, column, moment, time_format if moment.time() != datetime.min.time() else None
            )

        sheet.add_write_handler(datetime, write_datetime)
        # XlsxWriter would still take {=…} for an array formula.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, schema.names)
        for table in tables:
            if row_index + len(table) >= _MAX_SHEET_ROWS:
                raise InputError(f"A sheet holds {_MAX_SHEET_ROWS:,} rows. Write .csv or .parquet instead.")
            columns = [_convert_for_sheet(name, table[name]) for name in table.column_names]
            for row in zip(*columns, strict=True):
                sheet.write_row(row_index := row_index + 1, 0, row)


def _convert_for_sheet(name: str, cells: pa.ChunkedArray) -> list[object]:
    """Write plain numbers as numbers, and as text whatever a sheet would change, such as leading zeros."""
    if pa.types.is_floating(cells.type):
        return cells.to_pylist()
    if not is_text(cells):
        return [_convert_typed_value(value) for value in cells.to_pylist()]
    if (length := pc.max(pc.utf8_length(cells)).as_py() or 0) > _MAX_SHEET_CELL_CHARACTERS:
        raise InputError(
            f"A cell of '{name}' has {length:,} characters, and a cell of a sheet holds "
            f"{_MAX_SHEET_CELL_CHARACTERS:,}. Write .csv or .parquet instead."
        )
    is_number = pc.match_substring_regex(cells, r"^-?(0|[1-9]\d{0,10})(\.\d+)?$").to_pylist()
    return [float(text) if number else text or None for text, number in zip(cells.to_pylist(), is_number, strict=True)]


def _convert_typed_value(value: object) -> object:
    if isinstance(value, int | Decimal) and len(Decimal(value).normalize().as_tuple().digits) > _SHEET_DIGITS:
        return str(value)
    if isinstance(value, date):
        if value.toordinal() < _FIRST_SHEET_DATE.toordinal():
            return str(value).removesuffix(" 00:00:00")
        return datetime.combine(value.date(), value.time()) if isinstance(value, datetime) else value
    return value


_WRITERS = {".csv": _write_csv, ".xlsx": _write_xlsx, ".parquet": _write_parquet}
