"""Learns marginal bases from rows: their scale, their knots, and the geometry of spatial grids."""

from dataclasses import replace

import numpy as np

from ..coordinates import Coordinates
from ..encoding import EncodedBatch, Encoder
from ..matrices.layout import BasisKind
from . import constants
from .terms import MarginalBasis, Term


def make_number_marginal(encoder: Encoder, *names: str) -> MarginalBasis:
    """Return a basis without knots for one number or the ratio of two. Positive numbers get a log scale."""
    floors = tuple(encoder.numbers[encoder.number_indices[name]].minimum / 2 for name in names)
    return MarginalBasis(names, BasisKind.LINEAR, log_floors=floors if min(floors) > 0 else ())


def place_knots(marginal: MarginalBasis, kind: BasisKind, values: np.ndarray, knot_count: int) -> MarginalBasis:
    """Place knots at evenly spaced quantiles of `values`, or at every distinct value if there are few."""
    knots = np.unique(values)
    if len(knots) > knot_count:
        quantiles = np.unique(np.quantile(values, np.linspace(0, 1, knot_count), method="nearest"))
        if len(quantiles) < 0.7 * knot_count:  # one value, such as zero, takes most quantiles
            extra = np.quantile(knots, np.linspace(0, 1, knot_count - len(quantiles) + 2), method="nearest")
            quantiles = np.union1d(quantiles, extra)
        knots = quantiles
    return replace(marginal, kind=kind, knots=tuple(knots.tolist()), max_knots=knot_count)


def make_linear_marginal(marginal: MarginalBasis, values: np.ndarray) -> MarginalBasis:
    """Return a standardised linear basis that is flat in the tails, so that outliers do not set its slope.

    On a log scale it slopes again beyond the training range, so that a larger home still costs more.
    """
    tail = constants.LOG_LINEAR_TAIL_FRACTION if marginal.log_floors else constants.LINEAR_TAIL_FRACTION
    low, high = np.quantile(values, [tail, 1 - tail])
    if low == high:
        low, high = values.min(), values.max()
    extrapolation_bounds = (values.min(), values.max()) if marginal.log_floors else (-1e300, 1e300)
    clipped = values.clip(low, high)
    knots = clipped.mean(), clipped.std(), low, high, *extrapolation_bounds
    return replace(marginal, kind=BasisKind.LINEAR, knots=tuple(map(float, knots)))


def relearn_term(term: Term, encoder: Encoder, encoded: EncodedBatch) -> Term | None:
    """Return `term` with its knots placed on these rows, or None if one of its numbers is constant in them.

    A grid keeps its geometry, because it already extends far beyond the rows that it was made for.
    """
    marginals = []
    for marginal in term.marginals:
        if marginal.kind not in (BasisKind.INDICATOR, BasisKind.GRID):
            if marginal.log_floors and (floors := make_number_marginal(encoder, *marginal.fields).log_floors):
                marginal = replace(marginal, log_floors=floors)
            values = marginal.compute_input(encoder, encoded)
            if np.ptp(values) == 0:
                return None
            if marginal.kind == BasisKind.LINEAR:
                marginal = make_linear_marginal(marginal, values)
            else:
                marginal = place_knots(marginal, marginal.kind, values, marginal.max_knots)
        marginals.append(marginal)
    return replace(term, marginals=tuple(marginals))


def get_locations(encoder: Encoder, encoded: EncodedBatch, coordinates: Coordinates) -> np.ndarray:
    """Return the north and the east coordinate as two columns."""
    return encoded.numbers[:, [encoder.number_indices[name] for name in (coordinates.north, coordinates.east)]]


def make_grid_marginals(
    encoder: Encoder, encoded: EncodedBatch, coordinates: Coordinates, resolution: int
) -> tuple[MarginalBasis, MarginalBasis]:
    """Return a grid of square cells. Its extent comes from quantiles, so stray coordinates do not stretch it."""
    north, east = get_locations(encoder, encoded, coordinates).T
    latitude = np.median(north)
    east_scale = max(0.1, np.cos(np.radians(latitude))) if abs(latitude) <= 90 else 1.0
    (south_end, north_end), (west_end, east_end) = np.quantile(north, [0.02, 0.98]), np.quantile(east, [0.02, 0.98])
    extent = max(north_end - south_end, (east_end - west_end) * east_scale) or np.ptp(north) or 1.0

    def make_axis(name: str, start: float, span: float) -> MarginalBasis:
        # The extra 0.03 keeps the knots off `start`, which is often a repeated coordinate.
        origin = start - ((constants.GRID_EXTENT - 1) / 2 + 0.03) * span
        knots = float(origin), float(span / resolution), float(constants.GRID_EXTENT * resolution + 1)
        return MarginalBasis((name,), BasisKind.GRID, knots)

    return make_axis(coordinates.north, south_end, extent), make_axis(coordinates.east, west_end, extent / east_scale)
