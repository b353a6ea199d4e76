"""Single columns that restate the target: as a number, inside text, or as a class under another name."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..rows import Labels, Values, get_missing_mask
from .matching import TargetMatcher, estimate_mode, estimate_rounding_error

_MIN_EXACT_SHARE, _MAX_QUOTED_NUMBERS = 0.97, 6


@dataclass(frozen=True)
class Restatement:
    description: str
    is_exact: bool  # it holds to rounding in nearly every row, rather than to 1% in half of them
    slope: float  # of the target in the column, or NaN for a logarithm


def find_restatement(values: np.ndarray, matcher: TargetMatcher) -> Restatement | None:
    for description, transform, tolerance, slope in _list_transforms(values, matcher):
        if matcher.is_match(restated := transform(values), tolerance):
            # The fitted constant is itself off by about one rounding error.
            rounding = np.abs(transform(values + estimate_rounding_error(values)) - restated) + matcher.rounding_error
            is_exact = matcher.compute_matching_share(restated, 2 * rounding) >= _MIN_EXACT_SHARE
            return Restatement(description, is_exact, slope)
    return None


def _list_transforms(
    values: np.ndarray, matcher: TargetMatcher
) -> Iterator[tuple[str, Callable[[np.ndarray], np.ndarray], np.ndarray, float]]:
    """Yield each description, fitted function from the column to the target, tolerance and slope."""
    target, tolerance = matcher.target, matcher.tolerance
    yield "a copy of", lambda x: x, tolerance, 1.0
    factor = matcher.estimate_factor(values)
    yield "a rescaling of", lambda x: factor * x, tolerance, factor
    slope = estimate_mode(np.diff(target) / np.diff(values))
    intercept = estimate_mode(target - slope * values)
    # An honest column can be nearly linear in the target, so with an intercept the match must be almost exact.
    yield "a rescaling of", lambda x: slope * x + intercept, np.minimum(tolerance, 2e-4 * np.std(target)), slope
    for log_base in np.log([np.e, 10, 2]):
        scale = matcher.estimate_factor(np.exp(log_base * values))
        yield "the log of", lambda x, b=log_base, scale=scale: scale * np.exp(b * x), tolerance, np.nan
        yield "the log of", lambda x, b=log_base: np.expm1(b * x), tolerance, np.nan
        for log in (np.log, np.log1p):
            offset = estimate_mode(target - log(values) / log_base)
            log_tolerance = np.minimum(tolerance, 0.01 / log_base)
            yield "the exponential of", lambda x, log=log, b=log_base, c=offset: log(x) / b + c, log_tolerance, np.nan


def quotes_target(labels: Labels, matcher: TargetMatcher) -> bool:
    """Return whether a number in the text is the target, as in `Sold for 320k`."""
    labels = labels.drop_unused_levels()
    numbers = np.full((len(labels.levels) + 1, _MAX_QUOTED_NUMBERS), np.nan)
    for row, level in zip(numbers, labels.levels, strict=False):
        found = re.findall(r"\d+(?:\.\d+)?", level[:1000].replace(",", ""))[:_MAX_QUOTED_NUMBERS]
        row[: len(found)] = list(map(float, found))
    numbers = numbers[labels.codes]
    for scale in (1, 1e3, 1e4, 1e6, 1e-4):
        errors = np.nan_to_num(np.abs(numbers * scale - matcher.target[:, None]), nan=np.inf)
        nearest = np.nan_to_num(numbers[np.arange(len(numbers)), errors.argmin(axis=1)] * scale)
        # A price quoted as 32万 or 320k is as near as its last digit allows.
        tolerance = np.maximum(matcher.tolerance, np.minimum(scale / 2, 3 * matcher.tolerance))
        if matcher.is_match(np.where(labels.codes < 0, np.nan, nearest), tolerance):
            return True
    return False


def relabels_classes(values: Values, classes: np.ndarray) -> bool:
    """Return whether the column is the class under other names: no more values than classes, each in one class."""
    is_known = ~get_missing_mask(values)
    levels, codes = np.unique((values.codes if isinstance(values, Labels) else values)[is_known], return_inverse=True)
    classes = classes[is_known].astype(int)
    if not 2 <= len(levels) <= len(np.unique(classes)) or is_known.sum() < 4 * len(levels):
        return False
    counts = np.zeros((len(levels), classes.max() + 1))
    np.add.at(counts, (codes, classes), 1)
    error_count, majority_error_count = len(classes) - counts.max(axis=1).sum(), len(classes) - counts.sum(axis=0).max()
    return bool(error_count <= 0.02 * majority_error_count)
