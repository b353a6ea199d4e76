"""Tables of multipliers and units, and the unit that a column's name states."""

import math
import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from .names import contains_keyword, is_money_name, split_name
from .text import clean_text

# A whole column can be expressed in one of these.
COLUMN_MULTIPLIERS = {"%": 0.01, "千": 1e3, "万": 1e4, "lakh": 1e5, "百万": 1e6, "千万": 1e7, "crore": 1e7, "亿": 1e8}
# These usually abbreviate single cells, so `$300k` is 300,000 unless the column's name states the multiplier.
ABBREVIATIONS = {"百": 1e2, "k": 1e3, "M": 1e6, "bn": 1e9}
MULTIPLIERS = {"": 1.0} | COLUMN_MULTIPLIERS | ABBREVIATIONS


def _invert_spellings(spellings: dict[str, str]) -> dict[str, str]:
    return {spelling: name for name, words in spellings.items() for spelling in words.split()}


MULTIPLIER_SPELLINGS = {name: name for name in MULTIPLIERS if name} | _invert_spellings(
    {
        "万": "萬",
        "亿": "億",
        "百万": "百萬",
        "千万": "千萬",
        "lakh": "Lakh lakhs Lakhs lac Lac lacs Lacs LAKH LAKHS LAC",
        # Not CR, which marks a credit in accounting exports.
        "crore": "Crore crores Crores cr Cr CRORE CRORES",
        "k": "K thousand Thousand thousands Thousands",
        "M": "million Million millions Millions mn Mn mln mil Mil Mio",
        "bn": "B Bn billion Billion billions Billions",
    }
)
# In an amount of money these are multipliers. Elsewhere they are metres, litres and watts.
MONEY_MULTIPLIER_SPELLINGS = _invert_spellings({"M": "m MM", "bn": "b", "lakh": "L", "万": "w W"})

_CURRENCIES = _invert_spellings(
    {
        "¥": "¥ 元 円 圆 块 rmb cny jpy yuan 人民币",
        "$": "$ us$ usd dollar dollars 美元",
        "€": "€ eur euro euros 欧元",
        "£": "£ gbp 英镑",
        "₹": "₹ rs inr rupees",
        "₩": "₩ krw",
        "HK$": "hk$ hkd 港元 港币",
        "NT$": "nt$ twd 新台币",
        "S$": "s$ sg$ sgd",
        "A$": "a$ au$ aud",
        "C$": "c$ ca$ cad",
        "NZ$": "nz$ nzd",
        "R$": "r$ brl",
        "CHF": "chf",
    }
)
# The dimension, the size in that dimension's base unit, and the spellings without spaces or full stops.
_MEASURES = [
    ("AREA", 1.0, "m2 m^2 sqm sqmt sqmetre sqmeter squaremetre squaremeter 平 平米 平方 平方米 平方公尺"),
    ("AREA", 0.09290304, "sqft ft2 ft^2 sf sqfeet squarefeet squarefoot 平方英尺 平方呎"),
    ("AREA", 0.83612736, "sqyd sqyard squareyard yd2"),
    ("AREA", 400 / 121, "坪 ping"),
    ("AREA", 2000 / 3, "亩 畝"),
    ("AREA", 4046.8564224, "acre ac 英亩"),
    ("AREA", 1e4, "ha hectare 公顷"),
    ("AREA", 1e6, "km2 sqkm 平方公里"),
    ("LENGTH", 1.0, "m metre meter 米 公尺"),
    ("LENGTH", 1e3, "km kilometre kilometer 公里 千米"),
    ("LENGTH", 0.01, "cm 厘米"),
    ("LENGTH", 0.001, "mm 毫米"),
    ("LENGTH", 0.0254, "in inch inches 英寸"),
    ("LENGTH", 0.3048, "ft foot feet 英尺"),
    ("LENGTH", 0.9144, "yd yard"),
    ("LENGTH", 1609.344, "mi mile 英里"),
    ("MASS", 1.0, "g gram 克"),
    ("MASS", 1e3, "kg kilogram 公斤 千克"),
    ("MASS", 500.0, "斤"),
    ("MASS", 1e6, "tonne 吨"),
    ("MASS", 453.59237, "lb 磅"),
    ("MASS", 28.349523125, "oz"),
    ("DURATION", 1.0, "s sec second 秒"),
    ("DURATION", 60.0, "min minute 分钟"),
    ("DURATION", 3600.0, "h hr hour 小时"),
    ("DURATION", 86_400.0, "day 天"),
    ("DURATION", 604_800.0, "week wk 周"),
    ("DURATION", 2_629_800.0, "month mo 月 个月"),
    ("DURATION", 31_557_600.0, "year yr 年"),
    ("ROOMS", 1.0, "bhk bed bedroom br bd bdrm bdr 室 房 居 居室"),
    ("BATHROOMS", 1.0, "bath bathroom ba 卫"),
    ("FLOORS", 1.0, "floor storey story stories 层 層 楼 樓"),
]


class Measure(NamedTuple):
    dimension: str  # each currency is a dimension, and so is each unknown word, in lower case
    size: float


_UNITS = {word: Measure(dimension, size) for dimension, size, words in _MEASURES for word in words.split()}
_UNITS |= {word: Measure(currency, 1.0) for word, currency in _CURRENCIES.items()}
_DIMENSIONS = {measure.dimension for measure in _UNITS.values()}


@lru_cache(1024)
def get_measure(unit: str) -> Measure:
    """Return the dimension and size of `unit`, which may be a quotient such as `$/sqft`."""
    words = re.sub(r" ?\bper\b ?|每", "/", unit.lower()).replace(" ", "").replace(".", "").split("/")
    numerator, *denominators = (_look_up_unit(word) for word in words)
    dimension = "/".join(measure.dimension for measure in [numerator, *denominators])
    return Measure(dimension, numerator.size / math.prod(measure.size for measure in denominators))


def _look_up_unit(word: str) -> Measure:
    singular = word.removesuffix("s") if len(word) > 2 else word
    return _UNITS.get(word) or _UNITS.get(singular) or Measure(singular, 1.0)


def is_known_unit(unit: str) -> bool:
    return all(dimension in _DIMENSIONS for dimension in get_measure(unit).dimension.split("/"))


def get_currency(unit: str) -> str | None:
    """Return the currency of `unit`, such as `$` for `USD` and for `$/sqft`."""
    dimension = get_measure(unit).dimension.partition("/")[0]
    return dimension if dimension in _CURRENCIES.values() else None


def is_currency(unit: str) -> bool:
    return get_measure(unit).dimension in _CURRENCIES.values()


# In a column's name, these words are more often something other than a unit.
_AMBIGUOUS_NAME_WORDS = {"in", "min", "second", "sec", "ac", "mo", "month", "year", "yr", "day", "week", "hr", "hour"}
_AMBIGUOUS_NAME_WORDS |= {"yard", "foot", "ping", "meter", "mil", "mn", "cr", "bn", "rs"}


class ColumnUnit(NamedTuple):
    multiplier: str = ""
    unit: str = ""


def parse_column_unit(text: str) -> ColumnUnit | None:
    """Parse the notation of a heading, such as `m²`, `万元`, `%`, `$000` or `in thousands`."""
    text = re.sub(r"^in |^单位:? ?", "", clean_text(text))
    text = re.sub(r"'?000s?$", " k", text).strip()
    if text in MULTIPLIER_SPELLINGS:
        return ColumnUnit(MULTIPLIER_SPELLINGS[text])
    if is_known_unit(text):
        return ColumnUnit("", text)
    for spelling in sorted(MULTIPLIER_SPELLINGS, key=len, reverse=True):
        for unit in {text.removeprefix(spelling).strip(), text.removesuffix(spelling).strip()} - {text}:
            if get_currency(unit) or (not spelling.isascii() and is_known_unit(unit)):
                return ColumnUnit(MULTIPLIER_SPELLINGS[spelling], unit)
    for spelling, multiplier in MONEY_MULTIPLIER_SPELLINGS.items():
        if is_currency(unit := text.removesuffix(spelling).strip()):
            return ColumnUnit(multiplier, unit)
    return None


def find_unit_in_name(name: str) -> ColumnUnit:
    """Return the unit that `name` states: `价格(万元)`, `面积/㎡`, `vacancy %`, `living_sqft`, `sqft_lot`."""
    name = clean_text(name)
    if (brackets := re.search(r"[(\[【]([^()\[\]]+)[)\]】]$", name)) and (stated := parse_column_unit(brackets[1])):
        return stated
    if contains_keyword(name, "pct percent percentage 百分比") or "%" in name:
        return ColumnUnit("%")
    if contains_keyword(name, "per 每 单价 單價 均价"):
        return ColumnUnit()
    multiplier = unit = ""
    for candidate in _list_unit_candidates(name):
        if (stated := parse_column_unit(candidate)) and _is_plausible_for_name(stated, name):
            multiplier, unit = multiplier or stated.multiplier, unit or stated.unit
    return ColumnUnit(multiplier, unit)


def _list_unit_candidates(name: str) -> list[str]:
    """Return the English word pairs and words of `name`, then its Chinese endings from the longest down."""
    words = re.sub(r"\b(m|ft) 2\b", r"\g<1>2", " ".join(split_name(name))).split()
    pairs = [first + second for first, second in pairwise(words) if first in ("sq", "square")]
    singles = [word for word in words if len(word) > 1 and not word.isdigit()]
    last_letter = [word for word in words[1:][-1:] if word in ("m", "g", "k")]
    endings = [name[-length:] for length in (4, 3, 2, 1) if length < len(name) and not name[-length:].isascii()]
    return [word for word in pairs + singles + last_letter if word not in _AMBIGUOUS_NAME_WORDS] + endings


def _is_plausible_for_name(stated: ColumnUnit, name: str) -> bool:
    """`price_sqft` is not an area, and `bedrooms` or `水平` does not state a unit."""
    if not stated.unit or is_currency(stated.unit):
        return is_money_name(name)
    dimension = get_measure(stated.unit).dimension
    if len(stated.unit) == 1 and not stated.unit.isascii():
        return False
    return dimension in ("AREA", "LENGTH", "MASS", "DURATION") and not is_money_name(name)
