"""Attributes a GAM's linear predictor to its fields.

An interaction term also absorbs part of each side's main effect. For example, almost no home is on the waterfront, so
longitude × waterfront is mostly a curve in longitude, and halving the term would credit the waterfront with that curve.
Each side therefore gets its Shapley value against a reference row r:

    φ(first) = ½·[f(x₁, x₂) − f(r₁, x₂) + f(x₁, r₂)], up to a constant
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..encoding import EncodedBatch, Encoder
from ..matrices.layout import FIRST_MARGINAL, INPUT_INDEX
from .terms import Term

if TYPE_CHECKING:
    from .basis import GamBasis

type Fields = tuple[str, ...]
# A category's reference is its most frequent level if that has this share of the rows, and otherwise an unseen level.
_MIN_REFERENCE_SHARE = 0.3


def compute_contributions(basis: GamBasis, encoded: EncodedBatch, coefficients: np.ndarray) -> np.ndarray:
    fields = basis.encoder.fields
    sides = [[[(name in side) / len(side) for name in fields] for side in _get_sides(term)] for term in basis.terms]
    first, second = np.reshape(sides, (-1, 2, len(fields))).transpose(1, 0, 2) / 2
    return _sum_terms(basis, encoded, coefficients, (first + second, second - first, first - second))


def compute_interaction_effects(
    basis: GamBasis, encoded: EncodedBatch, coefficients: np.ndarray
) -> dict[Fields, np.ndarray]:
    term_fields = [tuple(sorted(term.fields)) for term in basis.terms]
    field_sets = list(dict.fromkeys(fields for fields in term_fields if len(fields) > 1))
    membership = np.array([[own == fields for fields in field_sets] for own in term_fields], float)
    membership = membership.reshape(len(basis.terms), len(field_sets))
    margins = -membership * np.array([term.is_interaction for term in basis.terms])[:, None]
    effects = _sum_terms(basis, encoded, coefficients, (membership, margins, margins))
    return dict(zip(field_sets, effects.T, strict=True))


def _get_sides(term: Term) -> tuple[Fields, Fields]:
    """Return the fields of all marginals but the last, and of the last. Other terms have their fields on both sides."""
    if not term.is_interaction:
        return term.fields, term.fields
    return replace(term, marginals=term.marginals[:-1]).fields, term.marginals[-1].fields


def _make_reference_row(encoder: Encoder) -> EncodedBatch:
    codes = [
        0 if not column.counts or column.counts[0] > _MIN_REFERENCE_SHARE * sum(column.counts) else len(column.levels)
        for column in encoder.coded_columns
    ]
    return EncodedBatch(np.array([[number.median for number in encoder.numbers]]), np.array([codes], np.int32))


def _sum_terms(
    basis: GamBasis, encoded: EncodedBatch, coefficients: np.ndarray, term_weights: tuple[np.ndarray, ...]
) -> np.ndarray:
    """Return weighted sums of f(x₁, x₂), f(r₁, x₂) and f(x₁, r₂), with one matrix of `term_weights` for each."""
    # The appended row of zeros is for the intercept, whose term index is −1.
    entry_weights = [np.vstack([each, np.zeros(each.shape[1])])[basis.entry_terms] for each in term_weights]
    matrix = basis.build_matrix(encoded)
    total = matrix.sum_entries(coefficients, entry_weights[0])
    interactions = [i for i, term in enumerate(basis.terms) if term.is_interaction]
    if not interactions:
        return total
    # Append the reference row's inputs, and a copy of each marginal that reads them.
    reference = np.broadcast_to(basis.build_matrix(_make_reference_row(basis.encoder)).inputs, matrix.inputs.shape)
    inputs, marginals = np.vstack([matrix.inputs, reference]), np.tile(matrix.layout.marginals, (2, 1))
    marginal_count = len(matrix.layout.marginals)
    marginals[marginal_count:, INPUT_INDEX] += len(reference)
    for is_second_side, weights in zip((False, True), entry_weights[1:], strict=True):
        terms = matrix.layout.terms.copy()
        for i in interactions:
            last = FIRST_MARGINAL + len(basis.terms[i].marginals) - 1
            terms[i, slice(last, last + 1) if is_second_side else slice(FIRST_MARGINAL, last)] += marginal_count
        layout = matrix.layout._replace(marginals=marginals, terms=terms)
        total += replace(matrix, inputs=inputs, layout=layout).sum_entries(coefficients, weights)
    return total
