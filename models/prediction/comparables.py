"""Training rows that are stored in a model on request, to show the nearest neighbours of a predicted row."""

from dataclasses import dataclass

import numpy as np

from ...data.hashing import hash_words, map_to_unit_interval, mix_bits
from ..coordinates import find_coordinates
from ..encoding import EncodedBatch, Encoder

COMPARABLE_COUNT = 5
# Proximity matters more for a comparable sale than the coordinates' share of the variance suggests.
_COORDINATE_WEIGHT = 5
_DIMENSIONS_PER_CATEGORY = 12
_QUERY_BLOCK_ROWS = 128


def embed_rows(encoder: Encoder, importances: np.ndarray, encoded: EncodedBatch) -> np.ndarray:
    """Return points whose Euclidean distances weight each field by its importance."""
    coordinates, dimensions = find_coordinates(encoder), []
    for j, number in enumerate(encoder.numbers):
        values, low, median, high = encoded.numbers[:, j], number.minimum, number.median, number.maximum
        if low > 0:
            values, low, median, high = np.log(values), np.log(low), np.log(median), np.log(high)
        is_coordinate = coordinates and number.name in (coordinates.north, coordinates.east)
        weight = importances[j] * (_COORDINATE_WEIGHT if is_coordinate else 1)
        dimensions.append(weight * (values - median) / ((high - low) / 5 or 1.0))  # the range is about 5σ
    for j, category in enumerate(encoder.categories):
        # Each level is a pseudo-random vertex of a hypercube, so that any two levels are about equally far apart.
        hashes = hash_words([*category.levels, "\0"])
        bits = [map_to_unit_interval(mix_bits(hashes, salt)) < 0.5 for salt in range(_DIMENSIONS_PER_CATEGORY)]
        vertices = np.array(bits) / 3**0.5
        dimensions += list(importances[len(encoder.numbers) + j] * vertices[:, encoded.codes[:, j]])
    return np.array(dimensions, np.float32).T


@dataclass(frozen=True, eq=False)
class Comparables:
    points: np.ndarray
    descriptions: list[str]

    def find_nearest(self, queries: np.ndarray) -> np.ndarray:
        """For each query point, return the indices of the nearest stored rows, nearest first."""
        points = self.points.astype(float)
        count, half_squared_norms = min(COMPARABLE_COUNT, len(points)), (points**2).sum(axis=1) / 2
        blocks = [np.zeros((0, count), int)]
        for start in range(0, len(queries), _QUERY_BLOCK_ROWS):
            # Half the squared distance, up to a constant per query.
            distances = half_squared_norms - queries[start : start + _QUERY_BLOCK_ROWS] @ points.T
            nearest = np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)
            order = np.take_along_axis(distances, nearest, axis=1).argsort(kind="stable")
            blocks.append(np.take_along_axis(nearest, order, axis=1))
        return np.vstack(blocks)
