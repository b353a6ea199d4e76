"""The parser of one column. A model stores its parsers, so training and prediction read cells alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..rows import Values
from .category import CategoryFormat, parse_booleans
from .compound import split_compound_cell
from .date import SERIAL_EPOCH, SERIAL_RANGE, DateFormat, format_date
from .number import NumberFormat
from .text import cast_to_text, factorize_cleaned_cells, is_absent, is_temporal

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class ParsedColumn(NamedTuple):
    fields: dict[str, Values]
    unreadable: np.ndarray
    unit_assumed: np.ndarray | None = None


@dataclass(frozen=True)
class ColumnParser:
    name: str
    kind: str  # number, date, boolean, category or compound; or identifier or ignore, which give no fields
    number: NumberFormat = field(default_factory=NumberFormat)
    date: DateFormat = field(default_factory=DateFormat)
    category: CategoryFormat = field(default_factory=CategoryFormat)
    blank_is_false: bool = False
    compound_style: str = ""
    parts: dict[str, ColumnParser] = field(default_factory=dict)
    default: str | None = None  # from the user's schema; replaces an empty cell
    is_optional: bool = False  # from the user's schema; a table may lack the column
    exclusion_reason: str = ""

    @property
    def unit(self) -> str:
        multiplier, unit = self.number.multiplier, self.number.unit
        return f"{multiplier} {unit}".strip() if multiplier.isascii() else multiplier + unit

    @property
    def field_parsers(self) -> list[ColumnParser]:
        """The parsers of the fields that this column gives: itself, its parts, or none."""
        if self.kind == "compound":
            return [parser for part in self.parts.values() for parser in part.field_parsers]
        return [] if self.kind in ("identifier", "ignore") else [self]

    def parse(self, cells: pa.Array) -> ParsedColumn:
        if self.default is not None:
            cells = fill_empty_cells(cells, self.default)
        match self.kind:
            case "compound":
                return self._parse_compound(cells)
            case "number":
                return self._parse_numbers(cells)
            case "date":
                values, unreadable = self.date.parse(cells)
            case "boolean":
                values, unreadable = parse_booleans(cells, self.blank_is_false)
            case _:
                values, unreadable = self.category.parse(cells)
        return ParsedColumn({self.name: values}, unreadable)

    def _parse_numbers(self, cells: pa.Array) -> ParsedColumn:
        values, unreadable, unit_assumed = self.number.parse(cells)
        low, high = self.number.magnitude_range or (0, 0)
        could_be_serial_dates = SERIAL_RANGE[0] <= low <= high <= SERIAL_RANGE[1] and not self.number.is_money
        if could_be_serial_dates and not self.unit and unreadable.any():
            # The training cells were a spreadsheet's day numbers under a name that did not show it.
            days, _ = self.date.parse(cells if is_temporal(cells) else cast_to_text(cells))
            values = np.where(unreadable, days + SERIAL_EPOCH, values)
            unreadable = unreadable & np.isnan(values)
        return ParsedColumn({self.name: values}, unreadable, unit_assumed if unit_assumed.any() else None)

    def _parse_compound(self, cells: pa.Array) -> ParsedColumn:
        texts, indices = factorize_cleaned_cells(cells)
        split_cells = [split_compound_cell(self.compound_style, text) for text in texts]
        has_known_part = np.array([not self.parts.keys().isdisjoint(parts) for parts in split_cells], bool)
        unreadable = ~has_known_part & ~np.array([is_absent(text) for text in texts], bool)
        fields: dict[str, Values] = {}
        for key, part in self.parts.items():
            parsed = part.parse(select_part_cells(self.compound_style, split_cells, key))
            fields |= {name: values[indices] for name, values in parsed.fields.items()}
            unreadable |= parsed.unreadable
        return ParsedColumn(fields, unreadable[indices])

    def format_value(self, value: Any) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        if np.isnan(value):
            return ""
        if self.kind == "date":
            return format_date(value)
        if self.kind == "boolean":
            return "yes" if value else "no"
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.6g}"

    def format_description(self) -> str:
        match self.kind:
            case "compound":
                return "parts: " + ", ".join(part.name.removeprefix(f"{self.name}: ") for part in self.field_parsers)
            case "number":
                details = [f"number in {self.unit}" if self.unit else "number"]
                details += ["decimal comma"] * (self.number.decimal == ",")
            case "date":
                details = ["date", _ORDER_NAMES.get(self.date.order or ""), self.date.time_zone]
            case _:
                details = [self.kind] + ["blank is no"] * self.blank_is_false
        return ", ".join(filter(None, details))


def fill_empty_cells(cells: pa.Array, default: str) -> pa.Array:
    return cast_to_text(cells).fill_null(default) if cells.null_count else cells


def select_part_cells(style: str, split_cells: Sequence[dict[str, str]], key: str) -> pa.Array:
    """Return the part `key` of each cell. An absent token is false; any other absent part is missing."""
    absent = "0" if style == "tokens" else None
    return pa.array([parts.get(key, absent) if parts else None for parts in split_cells], pa.string())
