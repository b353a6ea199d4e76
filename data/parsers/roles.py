"""Recognises columns that are not measurements: codes, identifiers, row numbers, links and free text."""

import re

import numpy as np

from ...settings.limits import MAX_COMPOUND_CHARACTERS
from .column import ColumnParser
from .names import contains_keyword, ends_with_keyword, is_money_name, is_postcode_name, is_size_name, split_name
from .profile import ColumnProfile
from .text import CHINESE_CHARACTER

ROW_NUMBER, IDENTIFIER, CONSTANT = "a row number", "an identifier", "the same in every row"
_CODES = "code fips tract 编码 代码 代碼"
_IDENTIFIERS = "id pid uuid guid apn mls pin uprn bbl folio sku vin 编号 編號"
# These end the name of a count as often as that of an identifier.
_WEAK_IDENTIFIERS = "no nr num number nbr ref reference key 号 號"
# An identifier of one of these denotes the row's subject, however often it repeats.
_SUBJECTS = (
    "house home property parcel listing flat unit sale customer client patient user subject doc document deed account "
    "transaction contract title 房源 房屋 宗地 合同"
)
_ROW_NUMBER_NAME = re.compile(r"|#|no\.?|index|idx|row(_? ?(id|no|number))?|unnamed: \d+|level_0|序号|序號|行号")
_COUNTER_NAMES = f"{_IDENTIFIERS} order number num serial seq sequence record"
_QUANTITIES = (
    "x y t n time timestamp epoch day days week month year years age hour step dose level count temperature temp "
    "speed distance depth population gdp northing easting 年 天 月 温度 时间"
)


def has_leading_zeros(profile: ColumnProfile) -> bool:
    return profile.compute_share({text for text in profile.value_counts if re.fullmatch(r"0\d+", text)}) >= 0.01


def is_code_column(profile: ColumnProfile) -> bool:
    """Return whether the column holds digits that are labels, so that their magnitude means nothing."""
    has_code_name = ends_with_keyword(profile.name, _CODES) or _is_identifier_name(profile.name)
    return is_postcode_name(profile.name) or (
        _holds_integers(profile) and (has_code_name or has_leading_zeros(profile))
    )


def find_exclusion(profile: ColumnProfile, parser: ColumnParser, row_count: int) -> ColumnParser | None:
    """Return a parser that excludes the column, if it cannot help to predict a new row."""

    def make_excluded_parser(reason: str, kind: str = "ignore") -> ColumnParser:
        return ColumnParser(profile.name, kind, exclusion_reason=reason)

    if not profile.filled_count:
        return make_excluded_parser("formulas without computed values" if profile.uncalculated_count else "empty")
    if profile.distinct_count == 1 and profile.filled_count == len(profile.cells):
        return make_excluded_parser(CONSTANT)
    # One placeholder can fill most cells of an identifier.
    uniqueness = profile.distinct_count / profile.filled_count
    other_count = profile.filled_count - profile.largest_count + 1
    is_mostly_unique = uniqueness >= 0.5 or (profile.distinct_count >= max(20, 0.5 * other_count))
    links = [text for text in profile.value_counts if re.match(r"(?i)https?://|www\.", text)]
    if links and (profile.compute_share(set(links)) >= 0.8 or len(links) >= max(10, 0.9 * len(profile.value_counts))):
        return make_excluded_parser("a link", "identifier" if is_mostly_unique else "ignore")
    if parser.kind != "date" and _holds_integers(profile) and _is_named_row_number(profile, row_count):
        return make_excluded_parser(ROW_NUMBER)
    if parser.kind != "date" and _is_named_identifier(profile, parser, is_mostly_unique):
        return make_excluded_parser(IDENTIFIER, "identifier")
    if parser.kind == "category" and uniqueness > 0.5 and _is_prose(profile):
        return make_excluded_parser("free text")
    if profile.filled_count >= 20 and not is_postcode_name(profile.name):
        if parser.kind == "category" and (uniqueness > 0.95 or (is_mostly_unique and _holds_long_codes(profile))):
            return make_excluded_parser(IDENTIFIER, "identifier")
        if parser.kind == "number" and is_mostly_unique and _holds_serial_numbers(profile, min_width=9):
            return make_excluded_parser(IDENTIFIER, "identifier")
    return None


def find_suspected_role(profile: ColumnProfile, is_edge_column: bool, row_count: int) -> str | None:
    """Return the role that a numeric column's values suggest and its name does not confirm.

    A temperature from 0 to 100 looks like a row number, so screening decides by the column's effect on the target.
    """
    if _is_quantity_name(profile.name) or not _holds_integers(profile):
        return None
    if is_edge_column and _is_counter(profile, row_count):
        return ROW_NUMBER
    is_mostly_unique = profile.distinct_count >= max(20, 0.5 * profile.filled_count)
    min_width = 4 if _is_weak_identifier_name(profile.name) else 7
    return IDENTIFIER if is_mostly_unique and _holds_serial_numbers(profile, min_width) else None


def _is_quantity_name(name: str) -> bool:
    return contains_keyword(name, _QUANTITIES) or is_size_name(name) or is_money_name(name)


def _is_identifier_name(name: str) -> bool:
    return ends_with_keyword(name, _IDENTIFIERS) or split_name(name)[:1] == ["id"]


def _is_weak_identifier_name(name: str) -> bool:
    return (ends_with_keyword(name, _WEAK_IDENTIFIERS) or name.endswith("#")) and not is_postcode_name(name)


def _holds_integers(profile: ColumnProfile) -> bool:
    return profile.compute_share({text for text in profile.value_counts if re.fullmatch(r"\d+(\.0+)?", text)}) >= 0.95


def _is_named_row_number(profile: ColumnProfile, row_count: int) -> bool:
    if _ROW_NUMBER_NAME.fullmatch(profile.name.casefold()):
        return profile.distinct_count > 0.2 * profile.filled_count
    return contains_keyword(profile.name, _COUNTER_NAMES) and _is_counter(profile, row_count)


def _is_named_identifier(profile: ColumnProfile, parser: ColumnParser, is_mostly_unique: bool) -> bool:
    name = profile.name
    if parser.kind == "number" and not _holds_integers(profile):
        return False
    if _is_identifier_name(name):
        is_bare = set(split_name(name)) <= set(_IDENTIFIERS.split())
        is_bare &= not CHINESE_CHARACTER.search(re.sub("编号|編號", "", name))
        return is_mostly_unique or (profile.distinct_count > 20 and (is_bare or contains_keyword(name, _SUBJECTS)))
    if not _is_weak_identifier_name(name) or profile.distinct_count <= 20:
        return False
    # `house_no` 12 is part of an address. `view_num` may be a count, so screening decides.
    is_long = min(map(len, profile.value_counts)) >= 5
    return is_long and (contains_keyword(name, _SUBJECTS) or (is_mostly_unique and parser.kind != "number"))


def _is_counter(profile: ColumnProfile, row_count: int) -> bool:
    """Return whether the values are distinct, nearly consecutive integers."""
    if profile.distinct_count < 0.98 * len(profile.cells):
        return False
    values = ColumnParser("", "number").number.parse(profile.cells).values
    low, span = np.nanmin(values), np.nanmax(values) - np.nanmin(values)
    starts_at_one = span < 1.05 * row_count and low <= 1 + 20 * (row_count / len(values) - 1)
    # Hundreds of distinct integers this close together are a counter from which some rows were filtered.
    is_filtered = row_count == len(values) >= 200 and span < 5 * row_count
    return bool((starts_at_one or is_filtered) and span >= 0.9 * (row_count - 1))


def _is_prose(profile: ColumnProfile) -> bool:
    sentences = {
        text
        for text in profile.value_counts
        if len(text) > MAX_COMPOUND_CHARACTERS or text.count(" ") >= 3 or len(CHINESE_CHARACTER.findall(text)) >= 12
    }
    return profile.compute_share(sentences) >= 0.5


def _holds_long_codes(profile: ColumnProfile) -> bool:
    codes = [text for text in profile.value_counts if " " not in text and len(re.findall(r"\d", text)) >= 6]
    return len(codes) >= 0.9 * len(profile.value_counts)


def _holds_serial_numbers(profile: ColumnProfile, min_width: int) -> bool:
    """Return whether the values are long integers of nearly fixed width. Rounded amounts end in zeros."""
    texts = list(profile.value_counts)
    widths = {len(text) for text in texts}
    is_round = sum(text.endswith("00") for text in texts) > 0.5 * len(texts)
    is_fixed_width = all(text.isdigit() for text in texts) and len(widths) == 1 and min(widths) >= min_width
    return is_fixed_width and not _is_quantity_name(profile.name) and not (is_round and min(widths) < 10)
