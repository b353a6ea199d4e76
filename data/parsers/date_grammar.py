"""The grammar of a date cell."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cache

lazy import babel

from .compound import convert_chinese_numbers
from .text import clean_text

ORDERS = ("dmy", "mdy", "ymd")
UNAMBIGUOUS = ""
_ENGLISH_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: i for i, name in enumerate(_ENGLISH_MONTHS.split(), 1) for length in (3, 4, 9)}
# Babel supplies the month names of these languages.
_OTHER_LANGUAGES = "ca cs da de el es fi fr hu id it ms nb nl pl pt ro ru sv tr uk zh"
_WORD = r"[^\W\d_]{3,12}"
_MONTH_NAME = r"(?P<month_name>[^\W\d_]{3,12}|[一二三四五六七八九十]{1,2}月)\.?"
# An abbreviation such as CST denotes several zones, so it counts as local time.
_TIME = (
    r"(?: ?(?:星期|周)[1-6一二三四五六日天])?"
    r"(?:(?:,? |T|(?<=日))(?P<day_half>上午|下午)? ?(?P<hour>[0-9][0-9]?)"
    r"(?:(?:[:时]|(?=[0-9]{4}))(?P<minute>[0-9]{2})分?(?::?(?P<second>[0-9]{2}(?:\.[0-9]+)?)秒?)?|(?<=[ T][0-9]{2}))"
    r" ?(?P<meridiem>[AP]M)? ?(?:(?P<utc>Z|UTC|GMT)|[A-Z]{2,3}T)?"
    r"(?:(?P<zone_hour>[-+][0-9][0-9]?):?(?P<zone_minute>[0-9]{2})?)?)?"
)
_YEAR, _DAY, _MONTH = "(?P<year>[0-9]{4})", "(?P<day>[0-9][0-9]?)", "(?P<month>[0-9][0-9]?)"
_ANY_YEAR = "(?P<year>[0-9]{4}|[0-9]{2})"
_WEEKDAY, _ORDINAL = rf"(?:{_WORD}\.?,? )?", r"(?:st|nd|rd|th|er|\.)?"
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        rf"{_YEAR}(?P<mark>[-/.]){_MONTH}(?P=mark){_DAY}",
        rf"{_ANY_YEAR} ?年 ?{_MONTH} ?月(?: ?{_DAY} ?[日号]?)?",
        rf"{_YEAR}[-/]{_MONTH}",
        rf"{_MONTH}/(?P<year>(?:19|20)[0-9]{{2}})",
        r"(?P<year>(?:19|20)[0-9]{2})(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
        rf"(?P<first>[0-9][0-9]?)(?P<mark>[-/.])(?P<middle>[0-9][0-9]?)(?P=mark){_ANY_YEAR}",
        rf"{_WEEKDAY}{_DAY}{_ORDINAL}(?: de |[- /])?{_MONTH_NAME}(?: de |[-, /]*){_ANY_YEAR}",
        rf"{_WEEKDAY}{_MONTH_NAME}[- ](?:{_DAY}{_ORDINAL},?[- ])?{_ANY_YEAR}",
        rf"{_YEAR}[- /]{_MONTH_NAME}[- /]{_DAY}",
    )
]
# Finds, in Arrow, the cells whose meaning can depend on the order of day, month and year.
ORDER_DEPENDENT_PATTERN = r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d"
_MAX_DATE_CHARACTERS = 64
_CHINESE_YEAR = re.compile("[〇零一二三四五六七八九]{4}(?=年)")
_CHINESE_DIGITS = str.maketrans("〇零一二三四五六七八九", "00123456789")

type YearMonthDay = tuple[int, int, int]


@dataclass(frozen=True)
class DateCell:
    dates: dict[str, YearMonthDay]  # by each order that gives a valid date, or under UNAMBIGUOUS
    has_short_year: bool
    microseconds: int  # since midnight
    utc_offset_minutes: int | None


def match_date(text: str) -> DateCell | None:
    """Return the interpretations of cleaned `text` as a date, or None if it has none."""
    fields = _match_fields(text)
    if fields is None:
        return None
    year, has_short_year = int(fields["year"]), len(fields["year"]) == 2
    if "first" in fields:
        first, middle = int(fields["first"]), int(fields["middle"])
        dates = {"dmy": (year, middle, first), "mdy": (year, first, middle)}
        if has_short_year and len(fields["first"]) == 2:
            dates["ymd"] = first, middle, year
    elif "month_name" in fields:
        # `Gen 12` and `Set 10` are more often labels than Italian dates.
        is_specific = bool(fields["day"]) or not has_short_year
        dates = {UNAMBIGUOUS: (year, _get_month_number(fields["month_name"], is_specific), int(fields["day"] or 1))}
    else:
        dates = {UNAMBIGUOUS: (year, int(fields["month"]), int(fields.get("day") or 1))}
    dates = {order: each for order, each in dates.items() if _is_valid_date(each, has_short_year)}
    hour, minute, second = int(fields["hour"] or 0), int(fields["minute"] or 0), float(fields["second"] or 0)
    if half := (fields["meridiem"] or fields["day_half"] or "").upper():
        hour = hour % 12 + 12 * (half in ("PM", "下午"))
    if not dates or hour > 23 or minute > 59 or second >= 61:
        return None
    offset = 0 if fields["utc"] else None
    if zone_hour := fields["zone_hour"]:
        offset = 60 * int(zone_hour) + int(zone_hour[0] + (fields["zone_minute"] or "0"))
    if abs(offset or 0) > 18 * 60:
        return None
    return DateCell(dates, has_short_year, round((3600 * hour + 60 * minute + second) * 1e6), offset)


def find_unknown_month_name(text: str) -> str | None:
    """Return the word in the month's position, if `text` is a day, a word that is no known month, and a year."""
    fields = _match_fields(text)
    if not fields or not (fields.get("month_name") and fields["day"] and re.fullmatch(r"(19|20)\d\d", fields["year"])):
        return None
    is_unknown = 1 <= int(fields["day"]) <= 31 and not _get_month_number(fields["month_name"], allow_foreign=True)
    return fields["month_name"] if is_unknown else None


def _match_fields(text: str) -> dict[str, str] | None:
    if len(text) > _MAX_DATE_CHARACTERS:
        return None
    if "年" in text:
        text = convert_chinese_numbers(_CHINESE_YEAR.sub(lambda year: year[0].translate(_CHINESE_DIGITS), text))
    return next((match.groupdict() for form in _FORMS if (match := form.fullmatch(text))), None)


def _is_valid_date(year_month_day: YearMonthDay, has_short_year: bool) -> bool:
    year, month, day = year_month_day
    try:
        date(year + 2000 * has_short_year, month, day)
    except ValueError:
        return False
    return True


def _get_month_number(name: str, allow_foreign: bool) -> int:
    """Return 0 for an unknown name."""
    name = name.casefold()
    return _MONTH_NUMBERS.get(name) or (_load_foreign_months().get(name, 0) if allow_foreign else 0)


@cache
def _load_foreign_months() -> dict[str, int]:
    """Return the month names of other languages, except those that denote different months in two of them."""
    numbers: defaultdict[str, set[int]] = defaultdict(set)
    for language in _OTHER_LANGUAGES.split():
        for widths in babel.Locale(language).months.values():
            for number, name in [*widths["wide"].items(), *widths["abbreviated"].items()]:
                numbers[clean_text(name).casefold().removesuffix(".")].add(number)
    return {name: min(months) for name, months in numbers.items() if len(months) == 1}
