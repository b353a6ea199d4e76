"""Placeholder prices, such as the 0 or 1 that a register gives a transfer which was no sale.

The rule is a threshold on the target alone, learnt on the training rows. It never looks at a residual.
"""

import math
from functools import partial

import numpy as np

from ...settings.errors import InputError
from ..parsers.names import contains_keyword
from ..rows import Rows
from ..target import Target
from .exclusion import RowExclusion

_PRICE_NAMES = "price prices saleprice soldprice consideration rent 价 價 租金 成交"
_AMOUNT_NAMES, _PROPERTY_NAMES = "value amount amt", "sale sold house home property market assessed"
# Zero is an ordinary value of these.
_ZERO_INFLATED_NAMES = (
    "claim claims loss losses count cnt number num units quantity qty sales demand visits visitors spend spending "
    "revenue profit change diff difference tip tips donation refund balance 数 量 赔 损失 涨 差"
)
# A placeholder is this many times smaller than the median, and this many standard deviations below it in logs.
_MIN_MEDIAN_RATIO, _MIN_DEVIATIONS = 200, 5
# The largest share of zeros that can be placeholders: for a price, and for a target that may be anything.
_MAX_ZERO_SHARE_OF_PRICES, _MAX_ZERO_SHARE = 0.7, 0.02
# Below these medians, a price can really be zero, and any other target is unlikely to be money.
_MIN_PRICE_MEDIAN, _MIN_AMOUNT_MEDIAN = 20, 1000


def find_placeholder_targets(
    training_target: np.ndarray, target: Target, min_target: float | None
) -> RowExclusion | None:
    """`min_target` is the user's threshold, which replaces the learnt one."""
    if min_target is not None:
        if target.classes:
            raise InputError("--min-target is for regression. If the task is wrong, give --task.")
        return RowExclusion(
            partial(_is_below, min_target), f"with a '{target.name}' below {min_target:,g}", override=""
        )
    threshold = None if target.classes else _learn_threshold(training_target, target.name)
    if threshold is None:
        return None
    description = f"with a placeholder '{target.name}', below {threshold:,g}"
    return RowExclusion(partial(_is_below, threshold), description, override="--min-target 0, or a lower limit")


def _is_below(threshold: float, rows: Rows) -> np.ndarray:
    return rows.target < threshold


def _learn_threshold(values: np.ndarray, name: str) -> float | None:
    positive, negative = values[values > 0], values[values < 0]
    if contains_keyword(name, _ZERO_INFLATED_NAMES) or len(positive) < 5 or len(np.unique(negative)) > 2:
        return None
    is_price = contains_keyword(name, _PRICE_NAMES)
    is_price |= contains_keyword(name, _AMOUNT_NAMES) and contains_keyword(name, _PROPERTY_NAMES)
    median, lowest_plausible = _measure_real_prices(positive)
    threshold = min(median / _MIN_MEDIAN_RATIO, lowest_plausible)
    if _is_population(positive[positive < threshold], len(values)):  # such as rents in a file of sales
        median, lowest_plausible = _measure_real_prices(positive[positive < threshold])
        threshold = min(median / _MIN_MEDIAN_RATIO, lowest_plausible)
    zero_share = np.mean(values <= 0)
    if is_price:
        applies = zero_share <= (_MAX_ZERO_SHARE_OF_PRICES if median >= _MIN_PRICE_MEDIAN else _MAX_ZERO_SHARE)
    else:
        applies = zero_share <= _MAX_ZERO_SHARE and median >= _MIN_AMOUNT_MEDIAN and lowest_plausible > 100
    # Prices that really reach zero, as those of electricity do, have many values near it.
    if not applies or (_is_population(positive[positive < median / 30], len(values)) and median < _MIN_AMOUNT_MEDIAN):
        return None
    scale = 10 ** math.floor(math.log10(threshold))
    # Where prices are in 万 or in thousands, 1 is still a placeholder.
    return max(math.floor(threshold / scale) * scale, 1.01 if min(lowest_plausible, median / 30) > 1 else 0)


def _measure_real_prices(positive: np.ndarray) -> tuple[float, float]:
    """Return the median and the lowest plausible value of a log-normal fit to the upper half of the real prices."""
    logs = np.log(positive[positive > np.quantile(positive, 0.9) / 1000])
    median, upper = np.quantile(logs, [0.5, 0.84]).tolist()
    return math.exp(median), math.exp(median - _MIN_DEVIATIONS * max(upper - median, 0.1))


def _is_population(values: np.ndarray, row_count: int) -> bool:
    """Return whether `values` are many and varied. Placeholders repeat a few round numbers."""
    counts = np.sort(np.unique(values, return_counts=True)[1])
    return len(values) >= max(8, 0.005 * row_count) and int(counts[-3:].sum()) < len(values) / 2
