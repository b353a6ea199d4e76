"""Bounds the size of a polynomial expansion, by giving the higher degrees only to the most relevant columns."""

from math import comb
from typing import NamedTuple

import numpy as np

from ...data.rows import Rows
from ...settings.errors import InputError, format_list
from ...settings.limits import MAX_CLASSIFIER_COEFFICIENTS, MAX_TERMS
from ..encoding import Encoder
from ..task import LearningTask
from .basis import Expansion, find_binary_columns

# How many terms a degree may add, unless the user asked for that degree.
_MAX_QUADRATIC_TERMS, _MAX_TERMS_PER_HIGHER_DEGREE = 250, 220
_MAX_LEVELS = 400
_RANKING_ROWS = 20_000


class LimitNote(NamedTuple):
    degree: int  # the lowest degree that the note applies to
    text: str


def plan_expansion(
    rows: Rows, task: LearningTask, *, max_degree: int, complete_degree: int, interaction_only: bool
) -> tuple[Expansion, list[LimitNote]]:
    """Return the expansion up to `max_degree`, with all monomials up to `complete_degree`; and what it omits."""
    encoder, output_count = Encoder.from_columns(rows.columns), task.loss.output_count
    numbers = encoder.encode_rows(rows).numbers
    ranked, binary = _rank_columns(numbers, rows.target, task), find_binary_columns(numbers)
    term_budget = MAX_TERMS if task.loss.is_quadratic else MAX_CLASSIFIER_COEFFICIENTS // output_count
    max_levels = max(min(_MAX_LEVELS, term_budget // 2), 10)
    level_counts = encoder.count_frequent_levels(max_levels)
    notes = [
        LimitNote(1, f"Polynomials use the {count} commonest of the {len(each.levels):,} levels of '{each.name}'.")
        for each, count in zip(encoder.categories, level_counts, strict=False)
        if count < len(each.levels)
    ]

    def count_terms(columns: list[int], degree: int) -> int:
        """Count the monomials of exactly `degree`, by how many of their factors cannot repeat."""
        single_count = len(columns) if interaction_only else len(binary.intersection(columns))
        repeatable_count = len(columns) - single_count
        return sum(
            comb(single_count, k) * (comb(repeatable_count + degree - k - 1, degree - k) if k < degree else 1)
            for k in range(min(degree, single_count) + 1)
        )

    term_count = len(ranked) + int(level_counts.sum()) + len(level_counts)
    requested_count = term_count + sum(count_terms(ranked, degree) for degree in range(2, complete_degree + 1))
    if complete_degree > 1 and requested_count * output_count > MAX_TERMS:
        raise InputError(
            f"Degree {complete_degree} on {len(ranked)} numeric columns makes {requested_count:,} terms; the limit is "
            f"{MAX_TERMS // output_count:,}. Lower the degree, drop columns, or leave the degree to the search."
        )
    columns_by_degree, columns = [], ranked
    for degree in range(2, max_degree + 1):
        if degree > complete_degree:
            limit = min(_MAX_QUADRATIC_TERMS if degree == 2 else _MAX_TERMS_PER_HIGHER_DEGREE, term_budget - term_count)
            while columns and count_terms(columns, degree) > limit:
                columns = columns[:-1]
            if not count_terms(columns, degree):
                break
        term_count += count_terms(columns, degree)
        columns_by_degree.append(tuple(encoder.numbers[j].name for j in columns))
        if omitted := [f"'{encoder.numbers[j].name}'" for j in ranked[len(columns) :]]:
            text = f"Degree {degree} is limited to {len(columns)} columns, and leaves out {format_list(omitted, 4)}."
            notes.append(LimitNote(degree, text))
    return Expansion(tuple(columns_by_degree), max_levels, interaction_only=interaction_only), notes


def _rank_columns(numbers: np.ndarray, target: np.ndarray, task: LearningTask) -> list[int]:
    """Rank by the standardised ridge coefficient plus half the correlation ratio η over six quantile bins."""
    numbers, y = numbers[:_RANKING_ROWS], task.loss.encode_target(target[:_RANKING_ROWS])
    if not task.is_classification:
        y = np.argsort(np.argsort(y, axis=0, kind="stable"), axis=0)
    y = (y - y.mean(axis=0)) / (np.linalg.norm(y - y.mean(axis=0)) or 1.0)
    z = (numbers - numbers.mean(axis=0)) / (numbers.std(axis=0) * np.sqrt(len(y)) + 1e-300)
    scores = np.linalg.norm(np.linalg.solve(z.T @ z + 0.05 * np.eye(z.shape[1]), z.T @ y), axis=1)
    for j, column in enumerate(numbers.T):
        bins = np.searchsorted(np.quantile(column, np.linspace(0, 1, 7)[1:-1]), column)
        between_bins = sum((np.bincount(bins, output) ** 2 / np.bincount(bins).clip(1)).sum() for output in y.T)
        scores[j] += 0.5 * np.sqrt(between_bins)
    return np.argsort(-scores.round(9), kind="stable").tolist()
