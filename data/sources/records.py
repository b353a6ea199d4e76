"""Parses a chunk of delimited text: in Arrow where every line is one record, and otherwise record by record."""

import codecs
import csv
import re
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...settings.errors import InputError
from ...settings.limits import MAX_CELL_CHARACTERS
from .batch import RawBatch, make_row_ids, normalize_column
from .cleanup import remove_non_data_rows
from .header import Header

_NEWLINE = ord("\n")


@dataclass(frozen=True)
class Dialect:
    file_name: str
    encoding: str
    delimiter: str
    header: Header


class _ParsedChunk(NamedTuple):
    columns: list[pa.Array]
    lines: np.ndarray  # on which each row starts, from 0
    faults: dict[int, str]


def normalize_newlines(data: bytes) -> bytes:
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


@contextmanager
def report_decoding_errors(dialect: Dialect) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{dialect.file_name} is not all {dialect.encoding}. Give its --encoding, or save it as UTF-8."
        ) from None


def read_records(text: str, delimiter: str, widths: Container[int] | None = None) -> Iterator[tuple[int, list[str]]]:
    """Yield each record with the line that it starts on.

    A quoted cell may span lines if its record has one of `widths`. Otherwise its quote is stray, and affects one line.
    """
    # Blank lines stay attached to the line before them, so that millions of them cost nothing.
    lines = re.findall(r"[^\n]+\n*", text)
    line_numbers = list(accumulate((line.count("\n") for line in lines), initial=len(text) - len(text.lstrip("\n"))))
    start = 0
    while start < len(lines):
        base, remaining = start, (lines[i] for i in range(start, len(lines)))
        reader = csv.reader(remaining, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for record in reader:
                if base + reader.line_num > start + 1 and widths is not None and len(record) not in widths:
                    break
                yield line_numbers[start], record
                start = base + reader.line_num
        except csv.Error:
            pass
        if start < len(lines):
            yield line_numbers[start], _read_single_line(lines[start], delimiter)
            start += 1


def _read_single_line(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        raise InputError(f"A cell has over {MAX_CELL_CHARACTERS:,} characters, which is the limit.") from None


def parse_chunk(
    load_chunk: Callable[[], bytes], batch_index: int, *, dialect: Dialect, skipped_lines: int, is_last: bool
) -> RawBatch:
    data = load_chunk()
    with report_decoding_errors(dialect):
        if not dialect.encoding.startswith("utf-8"):  # Arrow validates UTF-8 as it reads
            data = data.decode(dialect.encoding).encode()
        data = normalize_newlines(data.removeprefix(codecs.BOM_UTF8)).removesuffix(b"\x1a")
        start = 0
        for _ in range(skipped_lines):
            start = data.find(b"\n", start) + 1 or len(data)
        body = pa.py_buffer(data).slice(start)
        is_newline = np.frombuffer(body, np.uint8) == _NEWLINE
        parsed = _parse_regular(body, is_newline, dialect, data.isascii()) or _parse_irregular(body, dialect)
    names = dialect.header.names
    columns = parsed.columns + [pa.nulls(len(parsed.lines), pa.string())] * (len(names) - len(parsed.columns))
    batch = RawBatch(
        columns=dict(zip(names, columns, strict=True)),
        row_ids=make_row_ids(batch_index, parsed.lines + skipped_lines),
        line_count=skipped_lines + int(np.count_nonzero(is_newline)),
        faults=parsed.faults,
    )
    return remove_non_data_rows(batch, dialect.header.rows, is_last)


def _parse_regular(body: pa.Buffer, is_newline: np.ndarray, dialect: Dialect, is_ascii: bool) -> _ParsedChunk | None:
    """Parse in Arrow. Return None unless every line is blank or one whole record."""
    names = dialect.header.names[: dialect.header.row_width]
    if re.search(f'{re.escape(dialect.delimiter)} +"'.encode(), body[:20_000].to_pybytes()):
        return None  # Arrow does not recognise a quote after a space
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(body) + 1),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, ignore_empty_lines=True, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=not is_ascii,
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.arange(len(table))
    if len(table) != np.count_nonzero(is_newline) + (not is_newline[-1]):
        is_line_start = ~is_newline & np.r_[True, is_newline[:-1]]
        lines = np.cumsum(is_newline, dtype=np.int32)[is_line_start]
    return _ParsedChunk(list(map(normalize_column, table.columns)), lines, {}) if len(lines) == len(table) else None


def _parse_irregular(body: pa.Buffer, dialect: Dialect) -> _ParsedChunk:
    width = len(dialect.header.names)
    valid_widths = range(dialect.header.row_width, width + 1)
    text = re.sub(r"(?m)^[ \t]+$", "", body.to_pybytes().decode())
    rows, lines, faults = [], [], {}
    for line, record in read_records(text, dialect.delimiter, valid_widths):
        if any(record):
            if len(record) not in valid_widths:
                faults[len(rows)] = f"{len(record)} cells, not {dialect.header.row_width}"
            rows.append((record + [""] * width)[:width])
            lines.append(line)
    columns = [pa.array([row[j] or None for row in rows], pa.string()) for j in range(width)]
    return _ParsedChunk(columns, np.array(lines, int), faults)
