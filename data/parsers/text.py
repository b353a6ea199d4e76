"""Text normalisation, missing-value markers, and Arrow columns as text."""

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

# Arrow generates its compute functions at import, so a type checker cannot see them.
pc: Any = pyarrow.compute

# The text of a workbook cell whose formula has no computed value. Every parser reports it as unreadable.
UNCALCULATED = "#UNCALCULATED!"
_MISSING_MARKERS = {"", "?", "??", "-", "--", "---", "—", "——", "/", ".", "n/a", "#n/a", "n.a.", "nan", "null", "<na>"}
_MISSING_MARKERS |= {"nat", "\\n", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!"}
_MISSING_MARKERS |= {"暂无数据", "暂无", "暂无信息", "暫無資料", "暫無"}
# Missing among numbers and dates, but a level among categories, where NA can mean "has none".
_ABSENCE_WORDS = {"na", "none", "nil", "unknown", "missing", "无", "無", "未知", "不详"}
CHINESE_CHARACTER = re.compile(r"[\u3400-\u9fff]")
_TRANSLATION = dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff")) | {ord("−"): "-", ord("’"): "'"}


def clean_text(text: str) -> str:
    """Apply NFKC, remove padding, and remove a spreadsheet's text guard: `="007"` or `'007`."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TRANSLATION)
    text = " ".join(text.strip("\0").split())
    if text.startswith('="') and text.endswith('"'):
        return text[2:-1]
    return text[1:] if text[:1] == "'" and text[1:2] in "0123456789=+-@" else text


def is_missing_marker(text: str) -> bool:
    """Return whether cleaned `text` is a missing value in every kind of column."""
    return text.casefold() in _MISSING_MARKERS


def is_absent(text: str) -> bool:
    """Return whether cleaned `text` is a missing value among numbers, dates or booleans."""
    return is_missing_marker(text) or text.casefold() in _ABSENCE_WORDS


def is_text(cells: pa.Array) -> bool:
    value_type = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return pa.types.is_string(value_type) or pa.types.is_large_string(value_type)


def is_numeric(cells: pa.Array) -> bool:
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)


def is_temporal(cells: pa.Array) -> bool:
    return pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)


def cast_to_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return cells.dictionary_decode()
    if is_text(cells):
        return cells
    if pa.types.is_floating(cells.type) and cells.null_count < len(cells):
        # An integer code that pandas stored as a float must not become 1.2e+10.
        values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_integer = (values == np.round(values)) & (np.abs(values) < 2**63)
        digits = pa.array(np.where(is_integer, values, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(is_integer, digits, cells.cast(pa.string()))
    return cells.cast(pa.string())


def factorize_cells(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct cells as text, null included, and each row's index into them."""
    if pa.types.is_dictionary(cells.type):
        encoded = cells.indices.dictionary_encode(null_encoding="encode")
        return cells.dictionary.take(encoded.dictionary), encoded.indices.to_numpy()
    encoded = cast_to_text(cells).dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def factorize_cleaned_cells(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """Like `factorize_cells`, with each distinct cell cleaned. A null becomes the empty string."""
    texts, indices = factorize_cells(cells)
    return [clean_text(text or "") for text in texts.to_pylist()], indices


def may_contain(texts: pa.Array, character: bytes) -> bool:
    """Search the data buffer of `texts`. A slice shares its parent's buffer, so a false positive is possible."""
    if pa.types.is_dictionary(texts.type):
        texts = texts.dictionary
    return character in bytes(texts.buffers()[2] or b"")


def hash_text_suffixes(cells: pa.Array) -> np.ndarray:
    """Hash the last eight bytes of each cell. This is fast, and sufficient for drawing a sample."""
    if pa.types.is_dictionary(cells.type):
        texts, indices = factorize_cells(cells)
        return hash_text_suffixes(texts)[indices]
    cells = cast_to_text(cells)
    if not len(cells):
        return np.zeros(0, np.uint64)
    _, offset_buffer, data_buffer = cells.buffers()
    offset_type = np.int64 if pa.types.is_large_string(cells.type) else np.int32
    offsets = np.frombuffer(offset_buffer, offset_type)[cells.offset : cells.offset + len(cells) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    padded = np.concatenate([np.zeros(8, np.uint8), data])
    # An overlapping view gives the eight bytes that end at each offset. The shift removes the previous cell's bytes.
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))[offsets[1:] - offsets[0]]
    words >>= (8 * np.maximum(8 - np.diff(offsets), 0)).astype(np.uint8)
    words *= np.uint64(0x9E3779B97F4A7C15)
    words ^= words >> np.uint64(32)
    return words
