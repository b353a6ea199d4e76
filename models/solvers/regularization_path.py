"""Least-squares regularization paths for several subsets of the terms, from one Gram matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...data.streams.thread_pool import map_in_threads
from ..parallel import limit_blas_threads
from .penalty import Penalty
from .problem import SufficientStatistics
from .quadratic import Quadratic


class PathRequest(NamedTuple):
    term_indices: np.ndarray
    target_index: int
    penalties: Sequence[Penalty]  # descending


def solve_least_squares_paths(
    statistics: SufficientStatistics, requests: Sequence[PathRequest]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each request, return a column of θ over all terms for each penalty, and which columns are optimal."""

    def solve_request(index: int) -> tuple[np.ndarray, np.ndarray]:
        terms, target_index, penalties = requests[index]
        quadratic = Quadratic(statistics.gram[terms][:, terms], statistics.products[terms, target_index])
        theta = np.zeros((len(statistics.gram), len(penalties)))
        theta[terms], is_optimal = quadratic.solve_path(penalties)
        return theta, is_optimal

    slowest_first = sorted(
        range(len(requests)), key=lambda i: (-len(requests[i].term_indices), -requests[i].penalties[0].l1_ratio)
    )
    with limit_blas_threads():
        paths = dict(zip(slowest_first, map_in_threads(solve_request, slowest_first), strict=True))
    return [paths[index] for index in range(len(requests))]


def make_alpha_grid(null_gradient: np.ndarray, l1_ratio: float, count: int = 20, min_alpha: float = 0.0) -> np.ndarray:
    """Return descending values of α. `null_gradient` is the gradient of the intercept-only model.

    A ridge grid starts where uncorrelated terms shrink to a tenth. With L1 it starts where the first term enters.
    """
    if l1_ratio == 0:
        return np.geomspace(10, max(1e-6, min_alpha), count)
    max_alpha = max(np.abs(null_gradient[1:]).max(), 1e-300, 10 * min_alpha) / l1_ratio
    return np.geomspace(max_alpha, max(1e-4 * max_alpha, min_alpha), count)
