"""Opens text separated by commas, semicolons, tabs or bars, and detects its encoding, delimiter and header."""

import codecs
import re
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

lazy import chardet

from ...settings.errors import InputError
from ...settings.limits import MAX_LINE_BYTES
from ..streams.cache import cache_batches
from .chunks import (
    DECOMPRESSORS,
    find_chunk_ranges,
    make_long_line_error,
    open_decompressed,
    read_range,
    read_sequential_chunks,
)
from .header import HEADER_SEARCH_RECORDS, find_header
from .part import SourcePart
from .records import Dialect, normalize_newlines, parse_chunk, read_records

# In these encodings a newline or a quote is one byte that no other character contains, so a file can be cut anywhere.
_RANDOM_ACCESS_ENCODINGS = ("utf-8", "ascii", "cp125", "cp9", "iso8859", "gb", "big5", "shift", "euc")
_ENCODING_SEARCH_BLOCKS, _HEAD_LINES = 256, 2000
# One Latin code page only: a lone £ would fit several others as well.
_DETECTED_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5hkscs"]
_DETECTED_ENCODINGS += ["cp932", "euc-jp", "cp949", "cp1251", "cp1252"]


def open_delimited(path: Path, stated_encoding: str | None) -> SourcePart:
    encoding = _normalize_encoding(stated_encoding or _detect_encoding(path))
    head = _read_head(path, encoding)
    delimiter = _detect_delimiter(head)
    numbered_records = list(islice(read_records(head, delimiter), 2 * HEADER_SEARCH_RECORDS))
    if not any(cell.strip() for _, record in numbered_records for cell in record):
        raise InputError(f"{path.name} is empty, or starts with over {MAX_LINE_BYTES:,} bytes of blank lines.")
    header = find_header([record for _, record in numbered_records])
    start_lines = [*(line for line, _ in numbered_records), head.count("\n") + 1]
    dialect = Dialect(path.name, encoding, delimiter, header)
    if path.suffix.lower() in DECOMPRESSORS or not encoding.startswith(_RANDOM_ACCESS_ENCODINGS):
        chunks, dialect = cache_batches(read_sequential_chunks(path, dialect)), replace(dialect, encoding="utf-8")
    else:
        chunks = [partial(read_range, path.resolve(), *chunk_range) for chunk_range in find_chunk_ranges(path, dialect)]
    loaders = [
        partial(
            parse_chunk,
            chunk,
            dialect=dialect,
            skipped_lines=start_lines[header.first_data_record] if i == 0 else 0,
            is_last=i == len(chunks) - 1,
        )
        for i, chunk in enumerate(chunks)
    ]
    is_unicode = encoding.startswith("utf")
    notes = header.format_notes(start_lines[header.first_data_record - len(header.rows)] + 1)
    return SourcePart(
        name=path.name,
        column_names=header.names,
        loaders=loaders,
        row_noun="line",
        notes=notes if is_unicode else [*notes, f"It is read as {encoding}."],
        has_header=bool(header.rows),
        has_semicolons=delimiter == ";",
        detected_encoding=None if is_unicode or stated_encoding else encoding,
        aliases=header.aliases,
    )


def _normalize_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding '{encoding}'. Try utf-8, gbk, big5 or windows-1252.") from None
    return codecs.lookup(encoding).name


def _detect_encoding(path: Path) -> str:
    # ASCII is no evidence, and much of it outweighs a Chinese header, so the sample is the text that is not ASCII.
    with open_decompressed(path) as (content, _):
        blocks = islice(iter(partial(content.read, 2**20), b""), _ENCODING_SEARCH_BLOCKS)
        block = next((block for block in blocks if not block.isascii() or b"\0" in block[:2]), b"")
    sample = re.sub(rb"([\t-~]{64})[\t-~]+", rb"\1", block[:1_000_000])
    if encoding := chardet.detect(sample, max_bytes=2**20, include_encodings=_DETECTED_ENCODINGS)["encoding"]:
        return encoding
    raise InputError(
        f"{path.name} is not a text table, a Parquet file or a workbook. If it is text, give its --encoding."
    )


def _read_head(path: Path, encoding: str) -> str:
    """Return the first whole lines."""
    with open_decompressed(path) as (content, _):
        data = content.read(MAX_LINE_BYTES)
    head = normalize_newlines(data.decode(encoding, "replace").lstrip("\ufeff").encode()).decode()
    if len(data) == MAX_LINE_BYTES:
        if "\n" not in head:
            raise make_long_line_error(path.name)
        head = head[: head.rindex("\n")]
    line_ends = [match.end() for match in islice(re.finditer(r"[^\n]+", head), _HEAD_LINES)]
    return head[: max(line_ends, default=0)]


def _detect_delimiter(head: str) -> str:
    """Return the delimiter that gives most lines one width. A comma loses ties, since it may be a decimal mark."""
    if stated := re.match(r' *"?sep=(.)"? *(\n|$)', head):
        return stated[1]

    def score_delimiter(delimiter: str) -> tuple[int, bool]:
        records = islice(read_records(head, delimiter), HEADER_SEARCH_RECORDS)
        widths = Counter(len(record) for _, record in records if len(record) > 1)
        return max(widths.values(), default=0), delimiter in "\t;"

    return max(",\t;|", key=score_delimiter)
