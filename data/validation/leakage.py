"""Finds columns that give the target away, from the training rows alone.

A column that can only have been computed from the target is excluded. One that may be known before the target, or that
is only close to it, raises a question, because the data cannot tell.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..parsers.column import ColumnParser
from ..parsers.names import contains_keyword, is_money_name, is_size_name, split_name
from ..parsers.units import get_currency, get_measure
from ..rows import Labels, Rows
from ..target import Target
from .identities import Formula, Term, find_formula
from .linear_probe import build_probe_matrix, compute_probe_residuals
from .matching import MIN_MATCHING_ROWS, TargetMatcher, estimate_rounding_error, round_to_unit_factor
from .restatements import find_restatement, quotes_target, relabels_classes

_EXAMINED_ROWS, _SCREENED_ROWS, _MAX_IDENTITIES = 2000, 64, 5
# A column is suspiciously close if the standard deviation of its log ratio to the target is below this.
_MAX_CLOSE_DEVIATION = 0.075
_RATE_NAMES = "per unit psf psm ppsf ppsm ppsqm ppsqft rate avg average 单价 單價 均价 每"
_PRIOR_NAMES = (
    "ask asking list listed listing guide reserve prev previous prior last lag lagged yesterday estimate estimated "
    "forecast appraisal appraised assessed budget 挂牌 报价 要价 上次 上期 上月 去年 评估 预估"
)


@dataclass(frozen=True)
class Leaks:
    reasons: dict[str, str] = field(default_factory=dict)  # by excluded field
    questions: list[str] = field(default_factory=list)  # what only the user can settle


def find_leaks(rows: Rows, parsers: Mapping[str, ColumnParser], target: Target, kept: set[str]) -> Leaks:
    """`parsers` is by field, and `kept` holds the fields that --keep names."""
    search = _LeakSearch(rows[:_EXAMINED_ROWS], parsers, target, kept)
    with np.errstate(all="ignore"):
        search.check_single_columns()
        if not target.classes and len(rows.columns) > 1:
            products = list(_screen_products(search.numbers, search.matcher))
            search.check_exact_products(products)
            search.check_identities()
            search.ask_about_near_restatements()
            search.check_close_products(products)
            search.check_close_columns()
    leaks = search.leaks
    if leaks.reasons and len(leaks.reasons) == len(rows.columns):
        options = " ".join(f"--keep '{name}'" for name in leaks.reasons)
        reason = next(iter(leaks.reasons.values()))
        leaks.questions.append(f"No column is left, because of {reason}. To train anyway, give {options}.")
    return leaks


class _LeakSearch:
    def __init__(self, rows: Rows, parsers: Mapping[str, ColumnParser], target: Target, kept: set[str]) -> None:
        self.leaks = Leaks()
        self._rows, self._parsers, self._target, self._kept = rows, parsers, target, kept
        self.matcher = TargetMatcher(rows.target)
        self._near_restatements: dict[str, str] = {}  # by field; an identity may yet explain them
        self._is_money_target = _is_money(target.parser)
        # The numeric fields that no check has excluded or asked about yet.
        self.numbers = {name: np.asarray(rows.columns[name]) for name in rows.columns if parsers[name].kind == "number"}

    def check_single_columns(self) -> None:
        is_only_column = len(self._rows.columns) == 1
        for name, values in self._rows.columns.items():
            if name in self._kept:
                continue
            if self._target.classes:
                if not is_only_column and relabels_classes(values, self._rows.target):
                    self._exclude_leak(name, f"a relabelling of '{self._target.name}'")
            elif isinstance(values, Labels):
                if quotes_target(values, self.matcher):
                    self._exclude_leak(name, f"text that quotes '{self._target.name}'")
            elif is_only_column:  # the x of a calibration line may follow its y as closely as it likes
                if self.matcher.is_match(values, tolerance=0.0):
                    self._exclude_leak(name, f"a copy of '{self._target.name}'")
            elif name in self.numbers:
                self._check_restatement(name, values)

    def _check_restatement(self, name: str, values: np.ndarray) -> None:
        restatement = find_restatement(values, self.matcher)
        if restatement is None:
            return
        is_related = self._is_money_target or bool(set(split_name(name)) & set(split_name(self._target.name)))
        is_size = _is_size(self._parsers[name])
        if np.isfinite(restatement.slope) and not _is_unit_factor(restatement.slope) and (is_size or not is_related):
            return  # a law, such as y = 2x + 3, or a price of 2,000 per square metre
        relation = f"{restatement.description} '{self._target.name}'"
        if restatement.is_exact and not _may_be_known_earlier(name):
            self._exclude_leak(name, relation)
        else:
            self._near_restatements[name] = relation if restatement.is_exact else f"in many rows nearly {relation}"

    def ask_about_near_restatements(self) -> None:
        for name, relation in self._near_restatements.items():
            if name in self.numbers:
                self._ask_about([name], f"'{name}' is {relation}")

    def check_exact_products(self, products: Sequence[Term]) -> None:
        """Unlike a longer identity, a product with a price in it may have any constant, such as a rate of exchange."""
        for term, (first, second) in self._iterate_factors(products):
            coefficient = self.matcher.estimate_factor(first * second)
            is_identity = self._has_money_factor(term) or _is_unit_factor(coefficient)
            if is_identity and self.matcher.is_match(coefficient * first * second):
                self._resolve_formula(Formula([term], [1.0]))

    def check_close_products(self, products: Sequence[Term]) -> None:
        """A unit price that is coarsely rounded, or a little off, gives the price away almost as an exact one does."""
        for term, factors in self._iterate_factors(products) if self._is_money_target else ():
            deviation = self.matcher.measure_log_deviation(factors[0] * factors[1])
            if deviation > 3 * _MAX_CLOSE_DEVIATION:
                continue
            ratios = (self._rows.target / (factors[0] * factors[1]))[self.matcher.is_informative]
            coefficient = float(np.median(ratios[np.isfinite(ratios)]))
            formula = Formula([term], [round_to_unit_factor(coefficient)])
            is_close = deviation <= min(
                _MAX_CLOSE_DEVIATION, 0.6 * min(map(self.matcher.measure_log_deviation, factors))
            )
            if self._has_money_factor(term):
                values, tolerance = formula.compute_values(self.numbers), self._bound_rounding_error(formula)
                is_suspect = is_close or self.matcher.compute_matching_share(values, tolerance) >= 0.97
            else:
                is_suspect = is_close and _is_unit_factor(coefficient, tolerance=0.03)
            if is_suspect:
                self._ask_about(
                    self._choose_culprits(term) or formula.columns, f"'{self._target.name}' is nearly {formula}"
                )

    def _iterate_factors(self, products: Sequence[Term]) -> Iterator[tuple[Term, list[np.ndarray]]]:
        """Yield the products whose columns are still unresolved, and do not give the target without the other."""
        for term in products:
            if all(name in self.numbers for name, _ in term):
                factors = [self.numbers[name] ** exponent for name, exponent in term]
                if not any(self.matcher.is_match(self.matcher.estimate_factor(each) * each) for each in factors):
                    yield term, factors

    def _has_money_factor(self, term: Term) -> bool:
        return any(_is_money(self._parsers[name]) for name, _ in term)

    def check_identities(self) -> None:
        informative = np.flatnonzero(self.matcher.is_informative)
        searched = dict(self.numbers)
        for _ in range(_MAX_IDENTITIES):
            searched = {name: values for name, values in searched.items() if name in self.numbers}
            if len(searched) < 2 or len(informative) < MIN_MATCHING_ROWS:
                return
            formula = find_formula(
                {name: v[informative] for name, v in searched.items()}, self._rows.target[informative]
            )
            if formula is None or len(formula.columns) < 2:
                return
            is_money = [self._has_money_factor(term) for term in formula.terms]
            # An accounting identity has the coefficients 1 and -1, up to the units of its amounts.
            pairs = zip(formula.coefficients, is_money, strict=True)
            identity = Formula(formula.terms, [round_to_unit_factor(c) if money else np.sign(c) for c, money in pairs])
            tolerance = self.matcher.tolerance
            if not all(is_money):
                tolerance = np.minimum(self._bound_rounding_error(identity), tolerance)
            if self.matcher.is_match(identity.compute_values(self.numbers), tolerance):
                self._resolve_formula(identity)
                searched.pop(identity.columns[0])  # even if the user keeps all its columns
            else:
                if (
                    all(is_money)
                    and self._is_money_target
                    and self.matcher.is_match(formula.compute_values(self.numbers))
                ):
                    amounts = [name for name in formula.columns if _is_money(self._parsers[name])]
                    self._ask_about(amounts, f"'{self._target.name}' is a weighted sum of the terms of {formula}")
                return

    def _bound_rounding_error(self, formula: Formula) -> np.ndarray:
        """Return how far the rounding of the target and of each column can move the formula from the target."""
        values, bound = formula.compute_values(self.numbers), self.matcher.rounding_error
        for name in formula.columns:
            shifted = self.numbers[name] + estimate_rounding_error(self.numbers[name])
            bound = bound + np.abs(formula.compute_values(self.numbers | {name: shifted}) - values)
        return 1.05 * bound

    def check_close_columns(self) -> None:
        """Ask about a column that is the target times a constant, give or take a few per cent, as a tax is."""
        spread = self.matcher.measure_log_deviation(np.ones(len(self._rows)))
        for name, values in list(self.numbers.items()):
            deviation, parser = self.matcher.measure_log_deviation(values), self._parsers[name]
            if deviation > min(_MAX_CLOSE_DEVIATION, 0.3 * spread) or not np.isfinite(deviation) or _is_size(parser):
                continue
            if (
                _is_money(parser)
                or _may_be_known_earlier(name)
                or (self._is_money_target and self._supersedes_others(name))
            ):
                self._ask_about(
                    [name],
                    f"'{name}' is proportional to '{self._target.name}' to within about {max(deviation, 0.01):.0%}",
                )

    def _supersedes_others(self, name: str) -> bool:
        """Return whether the other columns predict the target, but add nothing to `name`: the mark of an effect."""
        rows = self._rows[self._rows.target / self.numbers[name] > 0]
        log_target = np.log(np.abs(rows.target))
        log_ratio = log_target - np.log(np.abs(np.asarray(rows.columns[name])))
        others = build_probe_matrix(rows, rows.columns.keys() - {name} - self.leaks.reasons.keys())
        target_share, ratio_share = (
            compute_probe_residuals(others, y).var() / y.var() for y in (log_target, log_ratio)
        )
        return bool(target_share < 0.5 and ratio_share > 0.9 * (1 - others.shape[1] / len(rows)))

    def _resolve_formula(self, formula: Formula) -> None:
        """Exclude one column of each term, or ask where the names do not show which."""
        relation = f"'{self._target.name}' is {formula}"
        culprits = []
        for term in formula.terms:
            names = [name for name, _ in term]
            if chosen := self._choose_culprits(term) or (names if self._kept & set(names) else []):
                culprits += [name for name in chosen if name not in self._kept]
            elif all(name in self.numbers for name in names):
                options = " or ".join(f"--drop '{name}'" for name in names)
                self.leaks.questions.append(
                    f"There is a leak: {relation}, and nothing shows which factor is unknown for a new row. "
                    f"Leave that one out, with {options}; or --keep them all."
                )
                self.numbers.pop(names[0])
        self._ask_about([name for name in dict.fromkeys(culprits) if _may_be_known_earlier(name)], relation)
        for name in culprits:
            if not _may_be_known_earlier(name):
                self._exclude_leak(name, relation)

    def _choose_culprits(self, term: Term) -> list[str]:
        """Return the factor that looks most like a price, or nothing if there is a tie."""
        scores = {name: _score_price_likeness(self._parsers[name]) for name, _ in term}
        best = [name for name, score in scores.items() if score == max(scores.values())]
        return best if len(best) == 1 else []

    def _exclude_leak(self, name: str, relation: str) -> None:
        self.leaks.reasons.setdefault(name, f"a leak: {relation}")
        self.numbers.pop(name, None)

    def _ask_about(self, names: Sequence[str], observation: str) -> None:
        if names := [name for name in names if name not in self._kept]:
            keep, drop = (" ".join(f"--{option} '{name}'" for name in names) for option in ("keep", "drop"))
            self.leaks.questions.append(
                f"{observation}, which may be a leak. If the value is known before '{self._target.name}' is, give "
                f"{keep}; if not, give {drop}."
            )
        for name in names:
            self.numbers.pop(name, None)


def _screen_products(numbers: dict[str, np.ndarray], matcher: TargetMatcher) -> Iterator[Term]:
    """Yield the products and quotients of two columns whose log ratio to the target is steady on a few rows."""
    names, rows = list(numbers), np.flatnonzero(matcher.is_informative)[:_SCREENED_ROWS]
    if len(names) < 2 or len(rows) < MIN_MATCHING_ROWS:
        return
    # Differences between consecutive rows cancel the unknown constant.
    steps = np.diff(np.log(np.abs([numbers[name][rows] for name in names])), axis=1).astype(np.float32)
    target_steps = np.diff(np.log(np.abs(matcher.target[rows])))
    threshold = min(0.2, 0.4 * np.median(np.abs(target_steps)))
    candidates = []
    for i, first in enumerate(names):
        for exponent, start in ((1, i + 1), (-1, 0)):
            errors = np.abs(target_steps - steps[i] - exponent * steps[start:])
            known_counts = np.isfinite(errors).sum(axis=1)
            shares = np.where(known_counts < MIN_MATCHING_ROWS, 0.0, (errors <= threshold).sum(axis=1) / known_counts)
            exact_shares = (errors <= 0.02).sum(axis=1) / np.maximum(known_counts, 1)
            # Too few of these rows can tell for a sparse column, so it goes on to the full check.
            for j in np.flatnonzero((shares >= 0.6) | (exact_shares >= 0.2) | (known_counts < MIN_MATCHING_ROWS)):
                if start + j != i:
                    candidates.append((-exact_shares[j], -shares[j], ((first, 1), (names[start + j], exponent))))
    yield from (term for *_, term in sorted(candidates)[:200])


def _is_unit_factor(coefficient: float, tolerance: float = 0.005) -> bool:
    return bool(0 < abs(coefficient) < np.inf and abs(coefficient / round_to_unit_factor(coefficient) - 1) <= tolerance)


def _may_be_known_earlier(name: str) -> bool:
    return contains_keyword(name, _PRIOR_NAMES)


def _is_money(parser: ColumnParser) -> bool:
    return is_money_name(parser.name) or bool(get_currency(parser.number.unit))


def _is_size(parser: ColumnParser) -> bool:
    has_size_unit = get_measure(parser.number.unit).dimension in ("AREA", "LENGTH", "MASS")
    return not _is_money(parser) and (is_size_name(parser.name) or has_size_unit)


def _score_price_likeness(parser: ColumnParser) -> int:
    if not _is_money(parser):
        return -1 if _is_size(parser) else 0
    return 3 if contains_keyword(parser.name, _RATE_NAMES) or "/" in parser.unit else 2
