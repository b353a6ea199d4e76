"""The GAM's initial terms: a linear term and a spline per number, a random effect per category, and spatial grids."""

import numpy as np

from ...settings.limits import MAX_CLASSIFIER_COEFFICIENTS
from ..coordinates import Coordinates
from ..encoding import EncodedBatch, Encoder
from ..matrices.layout import BasisKind
from . import constants
from .marginals import get_locations, make_grid_marginals, make_linear_marginal, make_number_marginal, place_knots
from .terms import MarginalBasis, Term, TermKind


def build_main_effects(encoder: Encoder, encoded: EncodedBatch, coordinates: Coordinates | None) -> list[Term]:
    total_knots = min(constants.MAX_TOTAL_KNOTS, max(60, len(encoded.codes)))
    knot_count = min(constants.MAX_KNOTS, total_knots // max(1, len(encoder.numbers)))
    terms, core_level_count = _build_number_terms(encoder, encoded, knot_count), 0
    for column in sorted(encoder.coded_columns, key=lambda each: len(each.levels)):
        core_level_count += len(column.levels)
        is_small = len(column.levels) <= constants.MAX_CORE_LEVELS_PER_CATEGORY
        marginal = MarginalBasis((column.name,), BasisKind.INDICATOR)
        terms.append(Term(TermKind.CATEGORY, (marginal,), is_small and core_level_count <= constants.MAX_CORE_LEVELS))
    return terms + (_build_spatial_terms(encoder, encoded, coordinates) if coordinates else [])


def build_classifier_main_effects(encoder: Encoder, encoded: EncodedBatch, output_count: int) -> list[Term]:
    """Return terms that all fit in the core, because a softmax Hessian couples every output's coefficients."""
    column_budget = MAX_CLASSIFIER_COEFFICIENTS // output_count
    level_counts = encoder.count_frequent_levels(max(10, column_budget // 2)).tolist()
    knot_count = (column_budget - sum(level_counts)) // max(1, len(encoder.numbers)) - 1
    terms = _build_number_terms(encoder, encoded, min(knot_count, constants.MAX_CLASSIFIER_KNOTS))
    for column, level_count in zip(encoder.coded_columns, level_counts, strict=True):
        marginal = MarginalBasis((column.name,), BasisKind.INDICATOR, knots=(max(1, level_count),))
        terms.append(Term(TermKind.CATEGORY, (marginal,)))
    return terms


def _build_number_terms(encoder: Encoder, encoded: EncodedBatch, max_knots: int) -> list[Term]:
    knot_count = max(2, min(max_knots, max(4, len(encoded.codes) // constants.MIN_ROWS_PER_KNOT)))
    terms = []
    for number in encoder.numbers:
        marginal = make_number_marginal(encoder, number.name)
        values = marginal.compute_input(encoder, encoded)
        if np.ptp(values) > 0:
            terms.append(Term(TermKind.LINEAR, (make_linear_marginal(marginal, values),)))
            spline = place_knots(marginal, BasisKind.SPLINE, values, knot_count)
            if len(spline.knots) > 2:  # a spline with two knots only repeats the linear term
                terms.append(Term(TermKind.SPLINE, (spline,)))
    return terms


def _build_spatial_terms(encoder: Encoder, encoded: EncodedBatch, coordinates: Coordinates) -> list[Term]:
    """Return grids of doubling resolution, until a cell holds about one location."""
    locations, terms = get_locations(encoder, encoded, coordinates), []
    location_count = _count_distinct_points(locations)
    for resolution in constants.GRID_RESOLUTIONS:
        marginals = make_grid_marginals(encoder, encoded, coordinates, resolution)
        is_in_core = resolution <= constants.MAX_CORE_GRID_RESOLUTION
        terms.append(Term(TermKind.SPATIAL, marginals, is_in_core, keeps_occupied_cells=True))
        cell_count = _count_distinct_points(locations // [marginal.knots[1] for marginal in marginals])
        if cell_count >= constants.MAX_CELLS_PER_LOCATION * location_count:
            break
    return terms


def _count_distinct_points(points: np.ndarray) -> int:
    return len(np.unique(points @ [1, 1j]))  # as complex numbers, which is much faster than unique rows
