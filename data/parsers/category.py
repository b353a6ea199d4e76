"""The parsers of categorical and boolean columns."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..rows import Labels
from .text import UNCALCULATED, factorize_cleaned_cells, is_absent, is_missing_marker

BOOLEANS = dict.fromkeys(["true", "yes", "y", "t", "是", "1", "1.0"], 1.0)
BOOLEANS |= dict.fromkeys(["false", "no", "n", "f", "否", "0", "0.0"], 0.0)
# A column that marks its true rows and leaves the others blank accepts these too.
MARKS = BOOLEANS | dict.fromkeys(["有", "x", "✓", "✔", "√", "✅", "●", "○", "*"], 1.0)
MARKS |= dict.fromkeys(["", "-", "—", "无", "無", "none"], 0.0)
FULL_STOPS = ".。"
_INTEGER = re.compile(r"(\d+)(?:\.0+)?", re.ASCII)
_GROUPED_INTEGER = re.compile(r"\d{1,3}[,. ']\d{3}", re.ASCII)


@dataclass(frozen=True)
class CategoryFormat:
    code_width: int = 0  # restores the leading zeros that a spreadsheet removes from a code
    ignores_full_stop: bool = False  # whether `North.` is `North`

    def parse(self, cells: pa.Array) -> tuple[Labels, np.ndarray]:
        """Return the labels, and the mask of unreadable cells."""
        texts, indices = factorize_cleaned_cells(cells)
        unreadable = np.array([text == UNCALCULATED for text in texts], bool)
        return Labels.from_texts(list(map(self.normalize_level, texts)), indices), unreadable[indices]

    def normalize_level(self, text: str) -> str | None:
        """Return the level of cleaned `text`, or None if it is missing."""
        if is_missing_marker(text) or text == UNCALCULATED:
            return None
        if self.ignores_full_stop:
            text = text.rstrip(FULL_STOPS) or text
        if self.code_width and _GROUPED_INTEGER.fullmatch(text):  # a postcode that a spreadsheet formatted as 98,178
            text = text[:-4] + text[-3:]
        return integer[1].zfill(self.code_width) if (integer := _INTEGER.fullmatch(text)) else text


def parse_booleans(cells: pa.Array, blank_is_false: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return 1, 0 or NaN for each cell, and the mask of unreadable cells."""
    texts, indices = factorize_cleaned_cells(cells)
    table = MARKS if blank_is_false else BOOLEANS
    values = np.array([table.get(text.casefold(), np.nan) for text in texts], float)
    unreadable = np.isnan(values) & ~np.array([is_absent(text) for text in texts], bool)
    return values[indices], unreadable[indices]
