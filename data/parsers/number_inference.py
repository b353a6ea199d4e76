"""Infers whether a column is numeric, and its multiplier and unit."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from ...settings.errors import InputError, format_list
from .names import is_money_name
from .number import NumberFormat
from .number_grammar import Quantity, match_quantity
from .profile import ColumnProfile
from .text import pc
from .units import (
    ABBREVIATIONS,
    MONEY_MULTIPLIER_SPELLINGS,
    MULTIPLIERS,
    ColumnUnit,
    find_unit_in_name,
    get_currency,
    get_measure,
)

# A minority of cells at least this large that contradicts the rest makes the column ambiguous. A smaller one is
# counted as unreadable.
_AMBIGUOUS_UNIT_SHARE, _AMBIGUOUS_CURRENCY_SHARE = 0.1, 0.02
# Two sets of cells are in the same unit if their medians differ by less than this factor.
_SAME_UNIT_RATIO = 2.5
# Bare numbers have an implied multiplier if the cells with a multiplier would otherwise be this many times larger.
_IMPLIED_MULTIPLIER_GAP = 30


def is_numeric_column(profile: ColumnProfile) -> bool:
    quantities = _match_quantities(profile)
    dimensions = {text: _get_dimension(quantity.affix.unit) for text, quantity in quantities.items()}
    counts: Counter[str] = Counter()
    for text, dimension in dimensions.items():
        counts[dimension] += profile.value_counts[text] * bool(dimension)
    main_dimension = max(sorted(counts), key=counts.__getitem__, default="")
    if re.fullmatch("[a-z]", main_dimension) and main_dimension != "l":  # 174A is a block number, not 174 amperes
        main_dimension = ""
    if all(re.fullmatch(r"\d[-+]?", text) for text in quantities) and any(text[-1] == "-" for text in quantities):
        return False  # the grades 2+, 2 and 2-
    readable = {text for text, dimension in dimensions.items() if dimension in ("", main_dimension)}
    share, others = profile.compute_share(readable), profile.value_counts.keys() - readable
    if len(readable) < 10:
        if any(each.affix.is_range or each.affix.has_label for each in quantities.values()):
            return False  # a few bands, such as `under $50k` and `$50k-$100k`
        has_one_typo = sum(profile.value_counts[text] for text in others) == 1 and share >= 0.85
        return share >= 0.98 or has_one_typo
    # Words such as "on request" can be common among numbers. Many other cells with digits indicate codes.
    return share >= 0.9 or (share >= 0.3 and len(others) <= 5 and not re.search(r"\d", "".join(others)))


def _get_dimension(unit: str) -> str:
    """All currencies count as one dimension here, so that a mixture of them is reported as such."""
    currency, dimension = get_currency(unit), get_measure(unit).dimension
    return dimension.replace(currency, "money", 1) if currency else dimension


def _is_money_column(profile: ColumnProfile) -> bool:
    affixes = [quantity.affix for quantity in profile.quantities.values()]
    if is_money_name(profile.name) or any(get_currency(affix.unit) for affix in affixes):
        return True
    # Among cells such as `850k`, `1.2m` is 1.2 million.
    abbreviated = [each for each in profile.quantities.values() if each.affix.unit in MONEY_MULTIPLIER_SPELLINGS]
    has_multipliers = any(affix.multiplier not in ("", "%") for affix in affixes)
    return has_multipliers and all(quantity.compute_value(".") < 100 for quantity in abbreviated)


def _match_quantities(profile: ColumnProfile) -> dict[str, Quantity]:
    if not _is_money_column(profile):
        return profile.quantities
    return {text: quantity for text in profile.value_counts if (quantity := match_quantity(text, is_money=True))}


def infer_number_format(profile: ColumnProfile, decimal: str, stated_unit: ColumnUnit | None) -> NumberFormat:
    """`stated_unit` comes from --unit. Without it, the column's name and then its cells decide."""
    by_text = _match_quantities(profile)
    quantities = [by_text[text] for text in profile.weighted_values if text in by_text]
    heading = stated_unit or find_unit_in_name(profile.name)
    commonest_multiplier = _find_commonest(
        [each.affix.multiplier for each in quantities if each.affix.multiplier not in ABBREVIATIONS]
    )
    multiplier = heading.multiplier or commonest_multiplier or _infer_implied_multiplier(quantities, decimal)
    unit = stated_unit.unit if stated_unit else _infer_unit(profile, quantities, decimal, heading.unit)
    number_format = NumberFormat(
        decimal=decimal,
        multiplier=multiplier,
        unit=unit,
        is_money=_is_money_column(profile),
        bare_may_be_unscaled=bool(commonest_multiplier) and heading.multiplier != "%",
    )
    return replace(number_format, magnitude_range=_measure_magnitude_range(profile, number_format))


def _find_commonest(words: Sequence[str]) -> str:
    counts = Counter(words)
    return min(counts, key=lambda word: (-counts[word], word), default="")


def _get_magnitudes(quantities: Sequence[Quantity], decimal: str) -> list[float]:
    return [abs(value) for quantity in quantities if (value := quantity.compute_value(decimal))]


def _infer_implied_multiplier(quantities: Sequence[Quantity], decimal: str) -> str:
    """Among bare 650 and 9000, the cell `1.2亿` shows that the column is in 万."""
    scaled = [each for each in quantities if MULTIPLIERS[each.affix.multiplier] > 1]
    if not scaled:
        return ""
    bare = _get_magnitudes([each for each in quantities if not each.affix.multiplier + each.affix.unit], decimal)
    explicit = _get_magnitudes(scaled, decimal)
    if not bare or not explicit or min(explicit) < _IMPLIED_MULTIPLIER_GAP * max(bare):
        return ""
    written = {each.affix.multiplier for each in scaled}
    candidates = written | {implied for larger, implied in (("亿", "万"), ("crore", "lakh")) if larger in written}
    for multiplier in sorted(candidates, key=MULTIPLIERS.__getitem__):
        low, high = min(explicit) / MULTIPLIERS[multiplier], max(explicit) / MULTIPLIERS[multiplier]
        # Cells written in a larger multiplier than the implied one are expected to lie above the bare cells.
        margin = 3 if multiplier in written else _IMPLIED_MULTIPLIER_GAP
        if low <= margin * max(bare) and min(bare) <= 3 * high:
            return multiplier
    return ""


def _infer_unit(profile: ColumnProfile, quantities: Sequence[Quantity], decimal: str, heading_unit: str) -> str:
    units = [each.affix.unit for each in quantities if each.affix.unit]
    _check_single_currency(profile.name, units)
    unit = _find_commonest(units)
    with_unit = [each for each in quantities if each.affix.unit == unit]
    without_unit = [each for each in quantities if not each.affix.unit]
    is_majority = len(units) > len(without_unit)
    if heading_unit and not (is_majority and get_measure(unit).dimension != get_measure(heading_unit).dimension):
        return heading_unit
    if not unit or get_currency(unit) or not without_unit:
        return unit
    magnitudes = [_get_magnitudes(group, decimal) for group in (with_unit, without_unit)]
    if not all(magnitudes):
        return unit
    if abs(math.log(median(magnitudes[0]) / median(magnitudes[1]))) < math.log(_SAME_UNIT_RATIO):
        return unit
    minority_count = min(len(units), len(without_unit))
    is_count = all(value == round(value) < 100 for group in magnitudes for value in group)
    if minority_count >= max(5, _AMBIGUOUS_UNIT_SHARE * len(quantities)) and not is_count:
        raise InputError(
            f"'{profile.name}' mixes numbers without a unit, typically {median(magnitudes[1]):g}, with numbers in "
            f"{unit}, typically {median(magnitudes[0]):g}. Give the unit of the former with --unit "
            f"'{profile.name}=UNIT', or exclude the column with --drop."
        )
    return unit if is_majority or is_count else ""


def _check_single_currency(name: str, units: Sequence[str]) -> None:
    counts = Counter(currency for unit in units if (currency := get_currency(unit)))
    minority_count = counts.total() - max(counts.values(), default=0)
    if minority_count >= max(2, _AMBIGUOUS_CURRENCY_SHARE * counts.total()):
        currencies = [currency for currency, _ in counts.most_common()]
        raise InputError(
            f"'{name}' mixes the currencies {format_list(currencies)}. Convert them to one, or use only the cells in "
            f"one with --unit '{name}={currencies[0]}'."
        )


def _measure_magnitude_range(profile: ColumnProfile, number_format: NumberFormat) -> tuple[float, float] | None:
    """Measure over the cells that have one interpretation. The range decides between two for the other cells."""
    texts = profile.distinct_texts
    if any(each.affix.multiplier or each.affix.unit for each in profile.quantities.values()):
        has_affix = pc.match_substring_regex(texts, r"[^\d\s.,+-]")
        if number_format.bare_may_be_unscaled:
            texts = texts.filter(has_affix)
        elif pc.sum(has_affix).as_py() < len(texts) / 2:
            texts = texts.filter(pc.invert(has_affix))
    parsed = number_format.parse(texts)
    magnitudes = np.abs(parsed.values[(parsed.values != 0) & ~np.isnan(parsed.values)])
    return (float(magnitudes.min()), float(magnitudes.max())) if len(magnitudes) else None
