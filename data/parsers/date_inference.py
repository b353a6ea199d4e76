"""Infers whether a column holds dates, and their order, century and time zone."""

import math
import re
import zoneinfo
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ...settings.errors import InputError, format_list
from .date import SERIAL_RANGE, DateFormat
from .date_grammar import ORDER_DEPENDENT_PATTERN, ORDERS, UNAMBIGUOUS, DateCell, find_unknown_month_name, match_date
from .names import ends_with_keyword, is_date_name
from .profile import ColumnProfile
from .text import clean_text, pc

_CODE_NAMES = "code id no number version ref lot plot block parcel unit room 编号 编码 代码 号"
# An order is ruled out if it fails on this many times more cells than another order.
_DECISIVE_FAILURE_RATIO = 9
_DECISIVE_LOG_LIKELIHOOD = math.log(1000)


def is_date_column(profile: ColumnProfile) -> bool:
    texts, has_date_name = profile.value_counts, is_date_name(profile.name)
    commonest = [text for text, _ in texts.most_common(20)]
    cells = {text: cell for text in texts if (cell := match_date(text))} if any(map(match_date, commonest)) else {}
    numbers = {text for text in texts.keys() - cells if _is_numeric_date(text)} if has_date_name else set()
    if profile.compute_share(cells.keys() | numbers) < 0.9:
        _check_month_names(profile, cells)
        return False
    if has_date_name:
        return True
    if all(text.isdigit() for text in cells):  # 20141013
        return len(cells) == len(texts) >= 10
    if all(cell.has_short_year and UNAMBIGUOUS not in cell.dates for cell in cells.values()):  # 16-1-11
        return not ends_with_keyword(profile.name, _CODE_NAMES) and _has_calendar_days(list(cells.values()))
    return True


def _is_numeric_date(text: str) -> bool:
    """Return whether `text` is a spreadsheet's serial number, or Unix time from 1973 to 2033."""
    if not re.fullmatch(r"\d+(\.\d+)?", text, re.ASCII):
        return False
    number = float(text)
    return SERIAL_RANGE[0] <= number <= SERIAL_RANGE[1] or any(1e8 <= number / 1000**i < 2e9 for i in range(4))


def _has_calendar_days(cells: Sequence[DateCell]) -> bool:
    """Days of the month are spread out, or fixed as in monthly data. The parts of a code cover a short range."""
    if len(cells) < 20:
        return True
    for order in ORDERS:
        days = {cell.dates[order][2] for cell in cells if order in cell.dates}
        is_valid = sum(order in cell.dates for cell in cells) >= 0.5 * len(cells)
        if is_valid and (max(days) - min(days) >= 20 or len(days) <= 2 or min(days) >= 28):
            return True
    return False


def _check_month_names(profile: ColumnProfile, cells: Iterable[str]) -> None:
    """Refuse dates in an unknown language, which would otherwise be split into a field for each month's name."""
    if not any(find_unknown_month_name(text) for text in list(profile.value_counts)[:40]):
        return
    unknown = {text: name for text in profile.value_counts if (name := find_unknown_month_name(text))}
    names = sorted(set(unknown.values()))
    if 2 <= len(names) <= 24 and profile.compute_share({*cells, *unknown}) >= 0.9:
        raise InputError(
            f"'{profile.name}' has dates such as '{next(iter(unknown))}' with unknown month names: "
            f"{format_list(names)}. Save them as 2024-12-31, or exclude the column with --drop."
        )


def select_order_dependent_texts(texts: pa.Array) -> set[str]:
    """Return the distinct dates among `texts` that are written like 01/02/2024, without their times."""
    candidates = texts.filter(pc.match_substring_regex(texts, ORDER_DEPENDENT_PATTERN))
    dates = pc.unique(pc.replace_substring_regex(candidates, r"(\d)[,T ].*", r"\1"))
    return {clean_text(text) for text in dates.to_pylist()}


def find_valid_orders(texts: Iterable[str]) -> list[str]:
    """Return the orders that `texts` do not rule out. The list is empty if they contradict each other."""
    cells = [cell for text in texts if (cell := match_date(text))]
    orders = ORDERS if all(cell.has_short_year for cell in cells) else ORDERS[:2]
    failures = {order: sum(order not in cell.dates for cell in cells) for order in orders}
    fewest = min(failures.values())
    valid = [order for order in orders if failures[order] <= _DECISIVE_FAILURE_RATIO * fewest]
    return [] if len(valid) > 1 and fewest > 0.02 * len(cells) else valid


def find_likely_orders(texts: Iterable[str]) -> list[str]:
    """Narrow the valid orders by the position of the year, where the spread of the dates shows it."""
    texts = list(texts)
    orders = find_valid_orders(texts)
    if "ymd" not in orders or len(orders) == 1:
        return orders
    cells = [cell for text in texts if (cell := match_date(text))]
    likelihoods = {order: _compute_log_likelihood(cells, order) for order in orders}
    advantage = likelihoods.pop("ymd") - max(likelihoods.values())
    if abs(advantage) < _DECISIVE_LOG_LIKELIHOOD:
        return orders
    return ["ymd"] if advantage > 0 else list(likelihoods)


def _compute_log_likelihood(cells: Sequence[DateCell], order: str) -> float:
    """The model: months are uniform over their span, and days are constant or uniform over the month."""
    dates = [cell.dates[order] for cell in cells if order in cell.dates]
    if not dates:
        return 0.0
    first_year = _find_first_year({year for year, _, _ in dates})
    months = [12 * ((year - first_year) % 100) + month for year, month, _ in dates]
    day_choices = 1 if len({day for _, _, day in dates}) == 1 else 31
    return -len(cells) * math.log((max(months) - min(months) + 1) * day_choices)


def find_ambiguous_text(texts: Iterable[str], orders: Sequence[str]) -> str | None:
    """Return a text that is two different dates under `orders`."""
    for text in sorted(texts):
        if (cell := match_date(text)) and len({each for order, each in cell.dates.items() if order in orders}) > 1:
            return text
    return None


def infer_date_format(profile: ColumnProfile, stated_order: str | None, table_order: str | None) -> DateFormat:
    """`stated_order` comes from --date-order, and `table_order` from the other columns."""
    texts = select_order_dependent_texts(profile.distinct_texts)
    order = stated_order or (_infer_order(profile.name, texts, table_order) if texts else None)
    cells = [cell for text in profile.value_counts if (cell := match_date(text))]
    date_format = DateFormat(order, time_zone=_infer_time_zone(profile.cells, cells))
    dates = [(cell, cell.dates.get(order or UNAMBIGUOUS) or min(cell.dates.values())) for cell in cells]
    short_years = {year for cell, (year, _, _) in dates if cell.has_short_year}
    long_years = [year for cell, (year, _, _) in dates if not cell.has_short_year]
    if len(long_years) > len(dates) / 2:
        # A rare typing error or sentinel, such as the year 9999, must not make every century plausible.
        low, high = np.quantile(long_years, [0.01, 0.99], method="nearest").tolist()
        return replace(date_format, year_range=(low, high))
    if short_years:
        first_year = _find_first_year(short_years)
        return replace(
            date_format, year_range=(first_year, max(first_year + (y - first_year) % 100 for y in short_years))
        )
    return date_format


def _infer_order(name: str, texts: set[str], table_order: str | None) -> str | None:
    orders = find_likely_orders(texts)
    if len(orders) == 1:
        return orders[0]
    if table_order in orders:
        return table_order
    if example := find_ambiguous_text(texts, orders or ORDERS):
        options = " or ".join(f"--date-order {order}" for order in orders or ORDERS[:2])
        cause = "the cells do not show" if orders else "the cells contradict each other about"
        raise InputError(f"'{name}' has dates such as {example}, and {cause} the order of their parts. Give {options}.")
    return None


def _find_first_year(short_years: set[int]) -> int:
    """Return the earliest full year of two-digit `short_years`.

    The century changes inside a run of unused years, preferably a long one near the present.
    """
    years, present = sorted(short_years), date.today().year % 100

    def score_gap(neighbours: tuple[int, int]) -> float:
        before, after = neighbours
        distance = min(max(before - year, year - after + 1, 0) for year in (present - 100, present, present + 100))
        return (after - before - 0.9) / (1 + distance / 5)

    last, first = max(pairwise([*years, years[0] + 100]), key=score_gap)
    span = (last - first) % 100
    # Of the possible centuries, choose the one that puts the middle of the span between 1950 and 2049.
    return 1950 + (first + span // 2 - 1950) % 100 - span // 2


def _infer_time_zone(cells: pa.Array, dates: Sequence[DateCell]) -> str | None:
    if pa.types.is_timestamp(cells.type):
        return cells.type.tz
    zoned = [cell for cell in dates if cell.utc_offset_minutes is not None]
    offsets = Counter(cell.utc_offset_minutes or 0 for cell in zoned)
    if not offsets:
        return None
    if len(offsets) == 2 and max(offsets) - min(offsets) == 60:  # daylight saving time
        observations = [
            (datetime(*cell.dates[UNAMBIGUOUS]) + timedelta(microseconds=cell.microseconds), cell.utc_offset_minutes)
            for cell in zoned
            if UNAMBIGUOUS in cell.dates and not cell.has_short_year
        ]
        for name in sorted(zoneinfo.available_timezones()) if observations else ():
            if all(_has_offset(zoneinfo.ZoneInfo(name), clock, offset or 0) for clock, offset in observations):
                return name
    offset = min(offsets, key=lambda each: (-offsets[each], each))
    return f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"


def _has_offset(zone: zoneinfo.ZoneInfo, clock: datetime, offset_minutes: int) -> bool:
    return any(zone.utcoffset(clock.replace(fold=fold)) == timedelta(minutes=offset_minutes) for fold in (0, 1))
