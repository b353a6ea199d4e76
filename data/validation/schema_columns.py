"""Converts a column's raw cells to the values that the rules of a pandera column expect."""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..parsers.category import CategoryFormat
from ..parsers.column import ColumnParser, ParsedColumn, fill_empty_cells
from ..parsers.date import MICROSECONDS_PER_DAY
from ..parsers.text import factorize_cleaned_cells

_KIND_BY_DTYPE = {"int": "number", "uint": "number", "float": "number", "decimal": "number", "date": "date"}
_KIND_BY_DTYPE |= {"bool": "boolean", "str": "category", "category": "category", "object": "category"}
_TYPE_NAMES = {"number": "a number", "date": "a date", "boolean": "true or false", "category": "text"}


def get_dtype_kind(dtype: str) -> str | None:
    """Return the kind of parser for a lower-case pandera dtype, or None if it is unsupported."""
    return (
        None
        if dtype.startswith("interval")
        else next((k for start, k in _KIND_BY_DTYPE.items() if dtype.startswith(start)), None)
    )


@dataclass(frozen=True)
class ColumnRules:
    """The rules of one pandera column, as they apply to the table's column `name`."""

    name: str
    dtype: Any
    checks: list[Any]
    is_nullable: bool = True
    is_unique: bool = False
    default: str | None = None

    @property
    def dtype_name(self) -> str:
        return str(self.dtype or "").lower()

    @property
    def row_checks(self) -> list[Any]:
        """The checks that each row passes or fails by itself, set to report every failure."""
        checks = [copy.copy(check) for check in self.checks if "values" not in check.statistics]
        for check in checks:
            check.n_failure_cases, check.raise_warning = None, False
        return checks

    @property
    def value_sets(self) -> list[set[Any]]:
        """The arguments of `unique_values_eq`, which is a rule of the whole table."""
        return [set(check.statistics["values"]) for check in self.checks if "values" in check.statistics]

    def convert_cells(
        self, cells: pa.Array, parser: ColumnParser | None, parsed: ParsedColumn | None = None
    ) -> tuple[pd.Series, np.ndarray, str]:
        """Return the values, the mask of cells of the wrong type, and that rule's description.

        `parser` and `parsed` are the run's own, which are used if they give the kind that the rules expect.
        """
        kind = self._choose_kind(parser)
        if self.default is not None:
            cells = fill_empty_cells(cells, self.default)
        if kind == "category":
            texts, indices = factorize_cleaned_cells(cells)
            levels = list(map(CategoryFormat(parser.category.code_width if parser else 0).normalize_level, texts))
            return pd.Series(np.array(levels, object)[indices], dtype=object), np.zeros(len(cells), bool), ""
        if parser is None or parser.kind != kind:
            parser, parsed = ColumnParser(self.name, kind), None
        parsed = parsed or parser.parse(cells)
        values, is_wrong = np.asarray(parsed.fields[parser.name]), parsed.unreadable
        if kind == "date":
            return self._convert_dates(values, parser.date.time_zone), is_wrong, _TYPE_NAMES[kind]
        if integer := re.match(r"(u?)int(8|16|32|64)?", self.dtype_name):
            limits = np.iinfo(f"{integer[1]}int{integer[2] or 64}")
            is_wrong = is_wrong | (values % 1 > 0) | (values < limits.min) | (values > limits.max)
            return (
                pd.Series(values),
                is_wrong,
                "a whole number" + (f" of type {self.dtype}" * (integer[0] not in ("int", "int64"))),
            )
        if decimal := re.match(r"decimal\((\d+), ?(\d+)\)", self.dtype_name):
            precision, scale = int(decimal[1]), int(decimal[2])
            is_wrong = is_wrong | (np.abs(values) >= 10.0 ** (precision - scale))
            is_wrong |= np.abs(np.round(values, scale) - values) > 1e-12 * np.abs(values)
            return pd.Series(values), is_wrong, f"a number of type {self.dtype}"
        return pd.Series(values), is_wrong, _TYPE_NAMES[kind]

    def _choose_kind(self, parser: ColumnParser | None) -> str:
        """Where the dtype does not decide, the arguments of the checks do: `isin: [1, 2]` expects numbers."""
        if self.dtype_name not in ("", "category", "object"):
            return get_dtype_kind(self.dtype_name) or "category"
        arguments = list(self._iterate_check_arguments())
        if arguments and all(isinstance(each, bool) for each in arguments):
            return "boolean"
        if arguments and all(isinstance(each, int | float | Decimal) for each in arguments):
            return "number"
        has_text_checks = any(str(check.error).startswith(("str_", "isin", "notin")) for check in self.checks)
        is_typed = parser is not None and (parser.kind == "date" or (parser.kind == "number" and not self.checks))
        return parser.kind if parser and is_typed and not has_text_checks and not self.dtype_name else "category"

    def _iterate_check_arguments(self) -> Iterator[Any]:
        for check in self.checks:
            for key, value in check.statistics.items():
                if str(check.error).startswith("str_"):
                    yield ""
                elif not key.startswith("include_") and value is not None:
                    yield from value if isinstance(value, list | tuple | set | frozenset) else [value]

    def _convert_dates(self, days: np.ndarray, column_zone: str | None) -> pd.Series:
        # Days are floats, which hold a present-day instant to about a microsecond.
        dates = pd.Series(pd.to_datetime(np.round(days * MICROSECONDS_PER_DAY / 1000), unit="ms"))
        if schema_zone := getattr(self.dtype, "tz", None):
            is_summer_time = np.ones(len(dates), bool)
            local = dates.dt.tz_localize(
                column_zone or schema_zone, ambiguous=is_summer_time, nonexistent="shift_forward"
            )
            return local.dt.tz_convert(schema_zone)
        return dates.dt.date.where(dates.notna()) if self.dtype_name == "date" else dates
