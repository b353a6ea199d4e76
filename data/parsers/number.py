"""The parser of a numeric column. A cell's value depends only on its text and on the column's stored format."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .number_grammar import NUMERAL_PATTERNS, NUMERAL_REPLACEMENTS, OTHER_MARK, find_numeral_span, parse_affix
from .text import clean_text, factorize_cells, is_absent, is_numeric, is_text, may_contain, pc
from .units import MULTIPLIERS, get_measure, is_currency

_AFFIX_SEPARATOR = "0"  # a prefix contains no digit
_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class ParsedNumbers(NamedTuple):
    values: np.ndarray  # NaN where missing or unreadable
    unreadable: np.ndarray
    unit_assumed: np.ndarray  # the cell has a unit, and the column's own unit is unknown


class _Conversion(NamedTuple):
    """From a numeral to the column's unit, for the cells with one affix."""

    slope: float = math.nan
    offset: float = 0.0
    max_numeral: float = math.inf
    alternative_factor: float = math.nan  # the value times this factor is a second possible interpretation
    unit_assumed: bool = False


@dataclass(frozen=True)
class NumberFormat:
    """How one column writes its numbers. Values are returned in `multiplier` and `unit`."""

    decimal: str = "."
    multiplier: str = ""
    unit: str = ""
    is_money: bool = False
    # True if most training cells spell out the multiplier, so that a bare 6500000 among `650万` may be in yuan.
    bare_may_be_unscaled: bool = False
    magnitude_range: tuple[float, float] | None = None  # of the non-zero training values

    def parse(self, cells: pa.Array) -> ParsedNumbers:
        numerals = cast_plain_numbers(cells, self.decimal)
        if numerals is not None:
            is_infinite = np.isinf(numerals)
            values = np.where(is_infinite, np.nan, numerals) if is_infinite.any() else numerals
            if self.bare_may_be_unscaled:
                values = self._choose_plausible_values(values, self._get_conversion("", "").alternative_factor)
                return ParsedNumbers(values, np.isnan(values) & ~np.isnan(numerals), np.zeros(len(cells), bool))
            return ParsedNumbers(values, is_infinite, np.zeros(len(cells), bool))
        texts, indices = factorize_cells(cells)
        values, unit_assumed = self._parse_texts(texts)
        unreadable = np.isnan(values)
        # Cleaning is slow, and changes the numeral of few cells, such as one with full-width digits.
        if len(failed := np.flatnonzero(unreadable)):
            cleaned = [clean_text(text or "") for text in texts.take(failed).to_pylist()]
            unreadable[failed] = [not is_absent(text) for text in cleaned]
            if unreadable.any():
                values[failed], unit_assumed[failed] = self._parse_texts(pa.array(cleaned, pa.string()))
                unreadable &= np.isnan(values)
        return ParsedNumbers(values[indices], unreadable[indices], unit_assumed[indices])

    def _parse_texts(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        prefixes, numeral_texts, suffixes = split_at_numerals(texts)
        numerals = _convert_numerals(numeral_texts, self.decimal)
        affixes = pc.binary_join_element_wise(prefixes, suffixes, _AFFIX_SEPARATOR).dictionary_encode()
        conversions = [
            self._get_conversion(*affix.split(_AFFIX_SEPARATOR, 1)) for affix in affixes.dictionary.to_pylist()
        ]
        by_cell = np.array(conversions, float).reshape(-1, len(_Conversion._fields))[affixes.indices.to_numpy()]
        slope, offset, max_numeral, alternative_factor, unit_assumed = by_cell.T
        with np.errstate(all="ignore"):
            values = slope * numerals + offset
        values[(numerals > max_numeral) | np.isinf(values)] = np.nan
        values = self._choose_plausible_values(values, alternative_factor)
        is_assumed = (unit_assumed > 0) & (self.magnitude_range is not None)
        if is_assumed.any():
            values[is_assumed & (self._compute_range_distance(values) > 0)] = np.nan
        return values, is_assumed & ~np.isnan(values)

    def _get_conversion(self, prefix: str, suffix: str) -> _Conversion:
        affix = parse_affix(prefix, suffix, self.decimal, self.is_money)
        if affix is None:
            return _Conversion()
        factor, alternative_factor = MULTIPLIERS[affix.multiplier] / MULTIPLIERS[self.multiplier], math.nan
        if not affix.multiplier and not affix.unit:
            factor, alternative_factor = 1.0, factor if self.bare_may_be_unscaled else math.nan
        elif affix.multiplier == "%" and not self.multiplier:
            alternative_factor = 100.0  # the column's bare values may be fractions or percentage points
        if affix.unit and self.unit:
            cell_measure, column_measure = get_measure(affix.unit), get_measure(self.unit)
            if cell_measure.dimension != column_measure.dimension:
                return _Conversion()
            factor *= cell_measure.size / column_measure.size
        if prefix and affix.unit and not affix.multiplier and self.multiplier and not self.bare_may_be_unscaled:
            # Under the heading `price ($000)`, the cell `$650` is 650.
            factor, alternative_factor = factor * MULTIPLIERS[self.multiplier], 1 / MULTIPLIERS[self.multiplier]
        unit_assumed = bool(affix.unit) and not self.unit and not is_currency(affix.unit)
        return _Conversion(
            affix.slope * factor, affix.offset * factor, affix.max_numeral, alternative_factor, unit_assumed
        )

    def _choose_plausible_values(self, values: np.ndarray, alternative_factor: np.ndarray | float) -> np.ndarray:
        """Of two interpretations, choose the one nearer the training range. If both lie inside it, choose neither."""
        if self.magnitude_range is None or np.isnan(alternative_factor).all():
            return values
        alternatives = values * alternative_factor
        distance, alternative_distance = map(self._compute_range_distance, (values, alternatives))
        is_ambiguous = (distance == 0) & (alternative_distance == 0) & (values != 0)
        return np.where(is_ambiguous, np.nan, np.where(alternative_distance < distance, alternatives, values))

    def _compute_range_distance(self, values: np.ndarray) -> np.ndarray:
        """Return the log ratio by which each magnitude lies outside `magnitude_range`. Zero counts as inside."""
        low, high = self.magnitude_range or (0.0, math.inf)
        with np.errstate(all="ignore"):
            return np.where(values == 0, 0.0, np.abs(np.log(np.abs(values) / np.abs(values).clip(low, high))))


def cast_plain_numbers(cells: pa.Array, decimal: str) -> np.ndarray | None:
    """Return the values if every cell is null, a typed number or a float literal."""
    if pa.types.is_float32(cells.type) or pa.types.is_decimal(cells.type):
        cells, decimal = cells.cast(pa.string()), "."  # through text, a float32 0.1 stays 0.1
    if is_numeric(cells) or pa.types.is_boolean(cells.type):
        return cells.to_numpy(zero_copy_only=False).astype(float, copy=False)
    if is_text(cells) and not pa.types.is_dictionary(cells.type) and (decimal == "." or not may_contain(cells, b".")):
        try:
            cells[:50].cast(pa.float64())  # Arrow is slow to fail on a whole column
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
    return None


def split_at_numerals(texts: pa.Array) -> list[pa.Array]:
    """Return the prefixes, the numerals and the suffixes. A cell without a numeral is all suffix.

    Cells that differ only in their digits split at the same offsets, so the grammar runs once for each such shape.
    """
    texts = pa.concat_arrays([texts.fill_null("").cast(pa.string())])  # the copy starts at offset 0
    _, offset_buffer, data = texts.buffers()
    shapes = pa.StringArray.from_buffers(
        len(texts), offset_buffer, pa.py_buffer(bytes(data).translate(_DIGITS_TO_ZEROS))
    )
    shapes = shapes.dictionary_encode()
    spans = np.array([(0, *find_numeral_span(shape)) for shape in shapes.dictionary.to_pylist()], np.int32).reshape(
        -1, 3
    )
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1)
    piece_offsets = np.append(offsets[:-1, None] + spans[shapes.indices.to_numpy()], offsets[-1])
    pieces = pa.StringArray.from_buffers(3 * len(texts), pa.py_buffer(piece_offsets), data)
    return [pieces.take(np.arange(start, len(pieces), 3)) for start in range(3)]


def _convert_numerals(numerals: pa.Array, decimal: str) -> np.ndarray:
    """Convert by the mark `decimal`, or by the other mark where only that is well formed. Otherwise return NaN."""
    values, pending = np.full(len(numerals), np.nan), np.arange(len(numerals))
    for mark in (decimal, OTHER_MARK[decimal]):
        is_valid = pc.match_substring_regex(numerals, NUMERAL_PATTERNS[mark])
        literals = numerals.filter(is_valid)
        for old, new in NUMERAL_REPLACEMENTS[mark].items():
            if may_contain(literals, old.encode()):
                literals = pc.replace_substring(literals, old, new)
        valid_mask = is_valid.to_numpy(zero_copy_only=False)
        values[pending[valid_mask]] = literals.cast(pa.float64()).to_numpy()
        numerals, pending = numerals.filter(pc.invert(is_valid)), pending[~valid_mask]
        if not len(pending):
            break
    return values
