"""The grammar of a numeric cell.

A cell is a prefix, a numeral and a suffix: `-$1,200.5k` is `-$`, `1,200.5` and `k`. The prefix and the suffix together
are its affix, and the cell's value is an affine function of the numeral. A column has few distinct affixes, so each is
interpreted once, in Python, and the numerals are converted by Arrow.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache

from .text import clean_text
from .units import MONEY_MULTIPLIER_SPELLINGS, MULTIPLIER_SPELLINGS, MULTIPLIERS, is_currency

_NUMERAL = r"(?:\d(?:[.,]?\d|[ ']\d{3})*|[.,]\d+)(?:\.?[eE][-+]?\d+)?"
# The full stop of `Rs.500` belongs to the prefix.
_CELL = re.compile(rf"(?s)(?P<prefix>\D*[A-Za-z]\.|\D*[^\d.,]|)(?P<numeral>{_NUMERAL})(?P<suffix>.*)", re.ASCII)
_EXPONENT = r"(?:[eE][-+]?\d+)?"
# The well-formed numerals under each decimal mark. Both Python and Arrow (RE2) match these.
NUMERAL_PATTERNS = {
    ".": rf"^(?:(?:\d+|[1-9]\d{{0,2}}(?:[, ']\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d*)?|\.\d+){_EXPONENT}$",
    ",": rf"^(?:(?:\d+|[1-9]\d{{0,2}}(?:[. ']\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}$",
}
# For each decimal mark, the replacements that turn a numeral into a float literal, in order.
NUMERAL_REPLACEMENTS = {".": {",": "", " ": "", "'": ""}, ",": {".": "", " ": "", "'": "", ",": "."}}
OTHER_MARK = {".": ",", ",": "."}
_MAX_AFFIX_CHARACTERS = 80

_NUMERALS = {mark: re.compile(pattern, re.ASCII) for mark, pattern in NUMERAL_PATTERNS.items()}
_TRANSLATIONS = {mark: str.maketrans(replacements) for mark, replacements in NUMERAL_REPLACEMENTS.items()}
_CURRENCY = r"(?:US|HK|NT|NZ|AU|CA|SG|[ACSR])?\$|[€£¥₹₩]|\b(?:USD|EUR|GBP|RMB|CNY|CHF|SGD|HKD|AUD|CAD|INR|JPY|Rs\.?)"
_PREFIX = re.compile(
    r"(?:(?:约|約|大约|~|≈|(?i:approx\.?|about|circa|ca?\.)) ?|(?P<label>[^\W\d_](?:[^\W\d_]|[ .:])*?)(?: - )?)?? ?"
    rf"(?P<bracket>\(?)(?P<sign>[-–+±负負]?) ?(?P<currency>{_CURRENCY})? ?(?P<late_sign>[-(]?)"
)
_RANGE = re.compile(rf"(?P<low>\D*?(?:[mt]2)?) ?(?:[-~–—至到]|(?i:to)) ?(?:{_CURRENCY})? ?(?P<high>\d.*)", re.ASCII)
_CLOCK = re.compile(r":([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", re.ASCII)
_TERM = re.compile(rf"零? ?({_NUMERAL})", re.ASCII)
_WORD = re.compile(r"[mM][23^]|[A-Za-z]+|[百千][万萬]|千[米克瓦]|.")
_UNIT = re.compile(r"(?:-(?=[A-Za-z]{3}))?((?:[^\d\s,.:|()~-](?:[^\d,|()~-]|(?<=[mMt^])[23]){0,19})?)", re.ASCII)
# These qualify an amount without changing it: `5+`, `300万左右`, `5000/-`, `280.000,-`.
_QUALIFIER = re.compile(r" ?(?:\+|\*|以上|左右|[余多起]|[.,/]-|[.,])$")


@dataclass(frozen=True)
class Affix:
    """A cell's value is `slope` × numeral + `offset`, expressed in `multiplier` and `unit`."""

    slope: float = 1.0
    offset: float = 0.0
    multiplier: str = ""
    unit: str = ""
    max_numeral: float = math.inf  # a range must ascend, and only zero may follow ±
    is_range: bool = False
    has_label: bool = False


@dataclass(frozen=True)
class Quantity:
    """One numeric cell, as type inference sees it."""

    numeral: str
    affix: Affix

    @property
    def decimal_marks(self) -> str:
        """The decimal marks under which the numeral is well formed."""
        return "".join(mark for mark, pattern in _NUMERALS.items() if pattern.match(self.numeral))

    @property
    def is_ambiguous(self) -> bool:
        return len(self.decimal_marks) == 2 and ("." in self.numeral or "," in self.numeral)

    def compute_value(self, decimal: str) -> float:
        """Return the value with its multiplier applied."""
        value = self.affix.slope * _convert_numeral(self.numeral, decimal) + self.affix.offset
        return value * MULTIPLIERS[self.affix.multiplier]


def find_numeral_span(text: str) -> tuple[int, int]:
    """Return the byte offsets of the first numeral in `text` as UTF-8, or an empty span."""
    match = _CELL.match(text)
    start = len(match["prefix"].encode()) if match else 0
    return start, start + len(match["numeral"]) if match else 0


def match_quantity(text: str, is_money: bool = False) -> Quantity | None:
    """Return the parts of cleaned `text`, if it is a number under either decimal mark."""
    if match := _CELL.match(text):
        numeral = match["numeral"]
        for decimal in ".,":
            affix = parse_affix(match["prefix"], match["suffix"], decimal, is_money)
            if affix and _convert_numeral(numeral, decimal) <= affix.max_numeral:
                return Quantity(numeral, affix)
    return None


def _convert_numeral(numeral: str, decimal: str) -> float:
    for mark in (decimal, OTHER_MARK[decimal]):
        if _NUMERALS[mark].match(numeral):
            return float(numeral.translate(_TRANSLATIONS[mark]))
    return math.nan


@lru_cache(4096)
def parse_affix(prefix: str, suffix: str, decimal: str, is_money: bool) -> Affix | None:
    """Interpret the text around a numeral. `is_money` makes `m` a million rather than metres."""
    if len(prefix) + len(suffix) > _MAX_AFFIX_CHARACTERS:
        return None
    prefix, _, suffix = clean_text(f"{prefix}0\x01{suffix}").partition("0\x01")
    start = _PREFIX.fullmatch(prefix)
    if not start:
        return None
    signs = start["bracket"] + start["sign"] + start["late_sign"]
    if "(" in signs:
        if suffix.count(")") != 1:
            return None
        suffix = suffix.replace(")", "")
    suffix, currency = _QUALIFIER.sub("", suffix), start["currency"] or ""
    if suffix.endswith("-"):
        suffix, signs = suffix[:-1], signs + "-"
    affix = _parse_suffix(suffix, decimal, is_money or bool(currency))
    if affix is None or len(signs) > 1 or (signs and affix.is_range):
        return None
    # `Sold for $280,000` and `售价280万` are amounts. `Zone 3` is a label.
    is_amount = currency or is_currency(affix.unit) or affix.multiplier in ("万", "亿", "lakh", "crore")
    if start["label"] and (signs or not (is_amount or (is_money and start["label"].endswith(":")))):
        return None
    sign = 1 if signs in ("", "+", "±") else -1
    separator = " " if currency and affix.unit[:1].isalpha() else ""
    return replace(
        affix,
        slope=sign * affix.slope,
        offset=sign * affix.offset,
        unit=affix.unit if is_currency(affix.unit) else currency + separator + affix.unit,
        max_numeral=0.0 if signs == "±" else affix.max_numeral,
        has_label=bool(start["label"]),
    )


def _parse_suffix(suffix: str, decimal: str, is_money: bool) -> Affix | None:
    if clock := _CLOCK.fullmatch(suffix):
        return Affix(offset=int(clock[1]) / 60 + float(clock[2] or 0) / 3600, unit="h")
    if ends := _RANGE.fullmatch(suffix):
        return _parse_range(ends["low"], ends["high"], decimal, is_money)
    return _parse_amount(suffix, decimal, is_money)


def _parse_range(low_suffix: str, high_text: str, decimal: str, is_money: bool) -> Affix | None:
    """The midpoint. In `100-120万`, the lower end takes the multiplier of the upper end."""
    match = _CELL.match(high_text)
    low, high = (
        _parse_amount(low_suffix, decimal, is_money),
        match and _parse_amount(match["suffix"], decimal, is_money),
    )
    if not (match and low and high) or (low.unit and low.unit != high.unit):
        return None
    multiplier = low.multiplier or high.multiplier
    high_value = Quantity(match["numeral"], high).compute_value(decimal) / MULTIPLIERS[multiplier]
    if math.isnan(high_value):
        return None
    return Affix(0.5, high_value / 2, multiplier, high.unit, max_numeral=high_value, is_range=True)


def _parse_amount(suffix: str, decimal: str, is_money: bool) -> Affix | None:
    """Parse the multipliers, further numerals and unit after the first numeral, as in `1亿2千300万元`."""
    multiplier, rest = _take_multiplier(suffix, is_money)
    # Each term is the factor of the first numeral, a constant, and the scale that both are expressed in.
    terms = [(1.0, 0.0, MULTIPLIERS[multiplier])]
    while multiplier not in ("", "%", "k", "M", "bn") and (term := _TERM.match(rest)):
        value, previous_scale = _convert_numeral(term[1], decimal), terms[-1][2]
        next_multiplier, rest = _take_multiplier(rest[term.end() :], is_money)
        scale = MULTIPLIERS[next_multiplier]
        if len(term[0]) == 1 and not (next_multiplier or rest) and not multiplier.isascii():
            value *= previous_scale / 10  # 1万5 is 15,000
        factor = 0.0
        while terms and terms[-1][2] < scale:  # 万 also multiplies the 2千 of 2千300万
            lower_factor, lower_value, lower_scale = terms.pop()
            factor, value = factor + lower_factor * lower_scale, value + lower_value * lower_scale
        if math.isnan(value) or next_multiplier == "%" or (terms and value * scale >= terms[-1][2]):
            return None
        terms.append((factor, value, scale))
        if not next_multiplier:
            break
        multiplier = next_multiplier if scale >= 1e4 or multiplier.isascii() else multiplier
    unit = _UNIT.fullmatch(rest.strip())
    if unit is None:
        return None
    slope = sum(factor * scale for factor, _, scale in terms) / MULTIPLIERS[multiplier]
    offset = sum(value * scale for _, value, scale in terms) / MULTIPLIERS[multiplier]
    return Affix(slope, offset, multiplier, unit[1])


def _take_multiplier(text: str, is_money: bool) -> tuple[str, str]:
    """Return the multiplier that `text` starts with, or the empty string, and the remaining text."""
    text = text.lstrip()
    spelling = word[0] if (word := _WORD.match(text)) else ""
    multiplier = MULTIPLIER_SPELLINGS.get(spelling) or (is_money and MONEY_MULTIPLIER_SPELLINGS.get(spelling))
    return (multiplier, text.removeprefix(spelling).lstrip(". ")) if multiplier else ("", text)
