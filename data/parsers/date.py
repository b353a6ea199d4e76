"""The parser of a date column. Values are days since 1970-01-01 on the clock of the column's time zone."""

import math
import re
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from .date_grammar import UNAMBIGUOUS, DateCell, match_date
from .text import cast_to_text, factorize_cleaned_cells, is_absent, is_temporal

MICROSECONDS_PER_DAY = 86_400_000_000
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
# A spreadsheet's serial number for 1970-01-01, and the serial numbers of the years 1927 to 2099.
SERIAL_EPOCH, SERIAL_RANGE = 25_569, (10_000, 73_050)
# Unix time in seconds, milliseconds, microseconds and nanoseconds. Smaller magnitudes are not taken for Unix time.
_UNIX_UNITS_IN_MICROSECONDS, _MIN_UNIX_TIME = (1e6, 1e3, 1.0, 1e-3), 1e8
_DEFAULT_YEAR_RANGE = (1950, 2049)
_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)


@dataclass(frozen=True)
class DateFormat:
    order: str | None = None  # dmy, mdy or ymd. With None, a cell that depends on the order is unreadable.
    year_range: tuple[int, int] = _DEFAULT_YEAR_RANGE  # of the training values; decides the century of `15/06/35`
    time_zone: str | None = None  # an offset or an IANA name. With None, every cell is read by its own clock.

    def parse(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Return the values, and the mask of cells that are neither a date nor missing."""
        if (timestamps := self._cast_timestamps(cells)) is not None:
            microseconds = timestamps.cast(pa.int64()).to_numpy(zero_copy_only=False)
            if timestamps.type.tz:
                microseconds = convert_utc_to_local(microseconds, self.time_zone or timestamps.type.tz)
            return microseconds / MICROSECONDS_PER_DAY, np.zeros(len(cells), bool)
        texts, indices = factorize_cleaned_cells(cells)
        microseconds, is_utc = np.array([self._parse_text(text) for text in texts], float).reshape(-1, 2).T
        if self.time_zone and is_utc.any():
            microseconds[is_utc > 0] = convert_utc_to_local(microseconds[is_utc > 0], self.time_zone)
        unreadable = np.isnan(microseconds) & ~np.array([is_absent(text) for text in texts], bool)
        return (microseconds / MICROSECONDS_PER_DAY)[indices], unreadable[indices]

    def _cast_timestamps(self, cells: pa.Array) -> pa.Array | None:
        """Cast typed dates, and text that is all ISO 8601, in Arrow."""
        if is_temporal(cells):
            return cells.cast(pa.timestamp("us", getattr(cells.type, "tz", None)), safe=False)
        if not pa.types.is_dictionary(cells.type):
            texts = cast_to_text(cells)
            for timestamp_type in [pa.timestamp("us")] + [pa.timestamp("us", "UTC")] * bool(self.time_zone):
                try:
                    texts[:50].cast(timestamp_type)  # Arrow is slow to fail on a whole column
                    return texts.cast(timestamp_type)
                except pa.ArrowInvalid:
                    continue
        return None

    def _parse_text(self, text: str) -> tuple[float, bool]:
        """Return microseconds since 1970, and whether they count in UTC rather than by the local clock."""
        if cell := match_date(text):
            microseconds = self._resolve_day(cell) * MICROSECONDS_PER_DAY + cell.microseconds
            if self.time_zone and cell.utc_offset_minutes is not None:
                return microseconds - 60e6 * cell.utc_offset_minutes, True
            return microseconds, False
        number = float(text) if _NUMBER.fullmatch(text) else 0.0
        if SERIAL_RANGE[0] <= number <= SERIAL_RANGE[1]:
            return round((number - SERIAL_EPOCH) * 86_400) * 1e6, False
        return self._parse_unix_time(number), True

    def _parse_unix_time(self, number: float) -> float:
        """Every finer unit gives a date near 1970, so the coarsest unit with a plausible year is chosen."""
        if abs(number) < _MIN_UNIX_TIME:
            return math.nan
        if number % 86_400_000 == 0 and abs(number) < 1e10 and self._measure_distance(1970) == 0:
            return number * 1e3  # a midnight within months of 1970, in milliseconds
        candidates = (number * unit for unit in _UNIX_UNITS_IN_MICROSECONDS)
        return next((each for each in candidates if abs(each) < 130 * 365.25 * MICROSECONDS_PER_DAY), math.nan)

    def _resolve_day(self, cell: DateCell) -> float:
        dates = {each for order, each in cell.dates.items() if self.order is None or order in (self.order, UNAMBIGUOUS)}
        if len(dates) != 1:
            return math.nan
        year, month, day = dates.pop()
        if cell.has_short_year:
            years = sorted(range(1600 + year, 2300, 100), key=self._measure_distance)
            if self._measure_distance(years[1]) == 0:  # the training years span both centuries
                return math.nan
            year = years[0]
        try:
            return date(year, month, day).toordinal() - _EPOCH_ORDINAL
        except ValueError:  # 29 February 1900
            return math.nan

    def _measure_distance(self, year: float) -> float:
        """Return the years by which `year` lies outside `year_range`."""
        return max(self.year_range[0] - year, year - self.year_range[1], 0)


def convert_utc_to_local(microseconds: np.ndarray, time_zone: str) -> np.ndarray:
    """Convert microseconds since 1970 from UTC to the clock of `time_zone`. NaN stays NaN."""
    instants = pd.DatetimeIndex(np.nan_to_num(microseconds).astype("datetime64[us]"), tz="UTC")
    offsets = instants.tz_convert(time_zone).tz_localize(None) - instants.tz_localize(None)
    return microseconds + np.asarray(offsets, "timedelta64[us]").astype(np.int64)


def format_date(days: float) -> str:
    return str(np.datetime64(math.floor(days), "D"))
