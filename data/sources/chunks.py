"""Cuts a text file, compressed or plain, into chunks of whole records."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

from ...settings.errors import InputError
from ...settings.limits import MAX_CACHE_BYTES, MAX_LINE_BYTES, TEXT_BATCH_BYTES
from ...settings.progress import throttle_progress
from ..streams.cache import check_temporary_space
from .records import Dialect, report_decoding_errors

DECOMPRESSION_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile, zstd.ZstdError)
_LINE_END = re.compile(rb"\r*\n|\r")


def _open_zip_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [item for item in archive.infolist() if not item.is_dir() and "__MACOSX" not in item.filename]
    if len(members) != 1:
        raise InputError(
            f"{Path(file.name).name} holds {len(members)} files. Unpack it, and give the file or directory."
        )
    return archive.open(members[0])


DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip_member,
    ".zst": zstd.open,
}


@contextmanager
def open_decompressed(path: Path) -> Iterator[tuple[Any, IO[bytes]]]:
    """Yield the content, and the file on disk, whose offset shows how much has been consumed."""
    with path.open("rb") as file:
        decompress = DECOMPRESSORS.get(path.suffix.lower())
        yield decompress(file) if decompress else file, file


def make_long_line_error(file_name: str) -> InputError:
    return InputError(f"{file_name} has a line of over {MAX_LINE_BYTES:,} bytes, which is the limit.")


def _is_inside_quotes(data: bytes, offset: int, delimiter: bytes) -> bool:
    """Return whether `offset` lies inside a quoted cell, from the runs of quotes before it.

    A run of even length changes nothing. An odd run that does not start a cell leaves the state outside, whether it
    closes a cell or is stray. An odd run that starts a cell toggles the state, and opens it if more text follows.
    """
    is_toggled, separators = False, (b"", b"\n", b"\r", delimiter)
    while (end := data.rfind(b'"', 0, offset) + 1) > 0:
        offset = end - 1
        while offset and data[offset - 1] == ord('"'):
            offset -= 1
        if (end - offset) % 2 == 0:
            continue
        if data[max(0, offset - 8) : offset].rstrip(b" ")[-1:] not in separators:
            return is_toggled
        if data[end : end + 1] not in separators:
            return not is_toggled
        is_toggled = not is_toggled
    return is_toggled


def _find_record_start(data: bytes, offset: int, dialect: Dialect) -> int:
    """Return the first start of a record after `offset`. `data` begins with a record."""
    first_line_end = _LINE_END.search(data, offset)
    if first_line_end is None:
        if len(data) - offset >= MAX_LINE_BYTES:
            raise make_long_line_error(dialect.file_name)
        return len(data)
    line_end = first_line_end
    for _ in range(1000):
        if not _is_inside_quotes(data, line_end.start(), dialect.delimiter.encode()):
            return line_end.end()
        next_quote = data.find(b'"', line_end.end())
        if next_quote < 0 or not (line_end := _LINE_END.search(data, next_quote)):
            break
    return first_line_end.end()  # the quote is never closed, so it is stray


def find_chunk_ranges(path: Path, dialect: Dialect) -> list[tuple[int, int]]:
    file_size, cuts = path.stat().st_size, [0]
    # An even number of equal batches keeps two cores busy to the end.
    step = file_size // (2 * -(-file_size // (2 * TEXT_BATCH_BYTES))) if file_size > TEXT_BATCH_BYTES else file_size
    with path.open("rb") as file:
        while cuts[-1] + step * 1.5 < file_size:
            file.seek(cuts[-1])
            cuts.append(cuts[-1] + _find_record_start(file.read(step + MAX_LINE_BYTES), step, dialect))
    return list(pairwise([*cuts, file_size]))


def read_range(path: Path, start: int, end: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(end - start)


def read_sequential_chunks(path: Path, dialect: Dialect) -> Iterator[bytes]:
    """Yield UTF-8 chunks of a file that has no random access, because of its compression or its encoding."""
    pending, total_bytes, file_size, report = bytearray(), 0, path.stat().st_size, throttle_progress()
    with open_decompressed(path) as (content, file), report_decoding_errors(dialect):
        text = io.TextIOWrapper(content, dialect.encoding, newline="")
        while block := text.read(MAX_LINE_BYTES).encode():
            if len(block) >= MAX_LINE_BYTES and b"\n" not in block and b"\r" not in block:
                raise make_long_line_error(dialect.file_name)
            pending += block
            total_bytes += len(block)
            if len(pending) > TEXT_BATCH_BYTES + MAX_LINE_BYTES:
                data = bytes(pending)
                cut = _find_record_start(data, TEXT_BATCH_BYTES, dialect)
                yield data[:cut]
                del pending[:cut]
                report(f"Unpacking {dialect.file_name}: {file.tell() / file_size:.0%}")
                if total_bytes > MAX_CACHE_BYTES:  # the ratio so far predicts the size of the rest
                    check_temporary_space(total_bytes * (file_size / file.tell() - 1))
    yield bytes(pending)
