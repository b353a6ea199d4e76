"""The GAM's design matrix. Every row has few non-zeros, which are generated from the inputs one tile at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import iadd
from typing import NamedTuple, Self

import numpy as np

from ...data.streams.thread_pool import THREAD_COUNT, run_in_threads
from ..parallel import map_row_ranges
from .base import DesignMatrix
from .kernels import sparse as kernels
from .layout import Layout

_TILE_ENTRIES = 200_000
_MAX_CACHED_ENTRIES = 40_000_000


class Tile(NamedTuple):
    indices: np.ndarray
    values: np.ndarray
    counts: np.ndarray

    def slice_rows(self, rows: slice) -> Tile:
        return Tile(self.indices[rows], self.values[rows], self.counts[rows])


@dataclass(frozen=True, eq=False)
class SparseMatrix(DesignMatrix):
    inputs: np.ndarray  # (input_count, row_count)
    layout: Layout
    cache_entries: bool = False  # for a matrix that is multiplied many times

    def __len__(self) -> int:
        return self.inputs.shape[1]

    @property
    def column_count(self) -> int:
        return self.layout.column_count

    @property
    def nbytes(self) -> int:
        return self.inputs.nbytes

    def matvec(self, coefficients: np.ndarray) -> np.ndarray:
        by_output = np.ascontiguousarray(coefficients.T)
        result = np.empty((len(self), len(by_output)))
        self._accumulate_tiles(tuple, lambda tile, rows, _: kernels.fill_matvec(*tile, by_output, result[rows]))
        return result

    def rmatvec(self, values: np.ndarray) -> np.ndarray:
        return self._compute_rmatvec(values, squared=False)

    def compute_gram_diagonal(self, weights: np.ndarray) -> np.ndarray:
        return self._compute_rmatvec(weights[:, None], squared=True)[:, 0]

    def compute_column_moments(self, weights: np.ndarray) -> np.ndarray:
        return np.array([self.rmatvec(weights[:, None])[:, 0], self.compute_gram_diagonal(weights)])

    def compute_grams(self, weight_sets: np.ndarray | None, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Gram matrices cover only the core's columns."""
        weight_sets = np.ones((1, len(self))) if weight_sets is None else weight_sets
        return np.array([self.compute_core_gram(weights) for weights in weight_sets]), self.rmatvec(values)

    def compute_core_gram(self, weights: np.ndarray, add_to: np.ndarray | None = None) -> np.ndarray:
        """Rows of zero weight cost nothing, so updating `add_to` for a few changed weights is cheap."""
        layout = self.layout
        gram = np.zeros((layout.core_column_count, layout.core_column_count)) if add_to is None else add_to
        tile_rows = 10 * _TILE_ENTRIES // layout.entries_per_row + 1
        thread_count = THREAD_COUNT if len(self) * layout.core_entries_per_row**2 > 10**6 else 1
        for first in range(0, len(self), tile_rows):
            rows = slice(first, min(first + tile_rows, len(self)))
            if self._cached_tile:
                tile = self._cached_tile.slice_rows(rows)
            else:
                tile = self._fill_tile(first, self._allocate_tile(rows.stop - first), skip_zeros=True)
            add_bands = partial(kernels.add_lower_gram, *tile, np.ascontiguousarray(weights[rows]))
            run_in_threads([partial(add_bands, index, thread_count, gram) for index in range(thread_count)])
        kernels.copy_lower_to_upper(gram)
        return gram

    def apply_gram(self, weights: np.ndarray | None, vectors: np.ndarray) -> np.ndarray:
        """One or four vectors take a single fused pass."""
        kernel = {1: kernels.add_gram_product, 4: kernels.add_four_gram_products}.get(vectors.shape[1])
        if kernel is None or weights is None:
            return super().apply_gram(weights, vectors)
        vectors = np.ascontiguousarray(vectors)
        totals = self._accumulate_tiles(
            lambda: np.zeros_like(vectors),
            lambda tile, rows, total: kernel(*tile, weights[rows], vectors.ravel(), total.ravel()),
        )
        return reduce(iadd, totals)

    def sum_entries(self, coefficients: np.ndarray, entry_weights: np.ndarray) -> np.ndarray:
        """Multiply each row's entries by their coefficients, and then by `entry_weights`: (entries_per_row, any)."""
        result = np.empty((len(self), entry_weights.shape[1]))

        def fill_rows(tile: Tile, rows: slice, _: object) -> None:
            result[rows] = (coefficients.take(tile.indices) * tile.values) @ entry_weights

        self._accumulate_tiles(tuple, fill_rows, skip_zeros=False)
        return result

    def select_rows(self, row_indices: np.ndarray | slice) -> Self:
        return replace(self, inputs=np.ascontiguousarray(self.inputs[:, row_indices]))

    def to_dense(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.select_rows(rows).matvec(np.eye(self.column_count))

    def compute_entries(self, skip_zeros: bool = False) -> Tile:
        """Return all rows as one tile. Without `skip_zeros`, each term has the same entry slots in every row."""
        tile = self._allocate_tile(len(self))
        map_row_ranges(
            lambda start, stop: self._fill_tile(start, tile.slice_rows(slice(start, stop)), skip_zeros),
            len(self),
            operations_per_row=4 * self.layout.entries_per_row,
        )
        return tile

    @cached_property
    def _cached_tile(self) -> Tile | None:
        is_small = len(self) * self.layout.entries_per_row <= _MAX_CACHED_ENTRIES
        return self.compute_entries(skip_zeros=True) if self.cache_entries and is_small else None

    def _allocate_tile(self, row_count: int) -> Tile:
        shape = row_count, self.layout.entries_per_row
        return Tile(np.empty(shape, np.uint32), np.empty(shape, np.float32), np.empty((row_count, 2), np.int64))

    def _fill_tile(self, first_row: int, tile: Tile, skip_zeros: bool) -> Tile:
        layout = self.layout
        term_arrays = layout.marginals, layout.knots, layout.terms, layout.cells
        kernels.fill_tile(self.inputs, first_row, *term_arrays, layout.core_column_count, skip_zeros, *tile)
        return tile

    def _compute_rmatvec(self, values: np.ndarray, squared: bool) -> np.ndarray:
        values = np.ascontiguousarray(values, float)
        totals = self._accumulate_tiles(
            lambda: np.zeros((values.shape[1], self.column_count)),
            lambda tile, rows, total: kernels.add_rmatvec(*tile, squared, values[rows], total),
        )
        return reduce(iadd, totals).T

    def _accumulate_tiles[T](
        self, make_accumulator: Callable[[], T], add_tile: Callable[[Tile, slice, T], None], skip_zeros: bool = True
    ) -> list[T]:
        """Call `add_tile` on every tile, and return each thread's accumulator."""
        cached = self._cached_tile if skip_zeros else None
        tile_rows = max(64, _TILE_ENTRIES // self.layout.entries_per_row)

        def accumulate_range(start: int, stop: int) -> T:
            accumulator = make_accumulator()
            if cached:
                add_tile(cached.slice_rows(slice(start, stop)), slice(start, stop), accumulator)
                return accumulator
            buffer = self._allocate_tile(min(tile_rows, stop - start))
            for first in range(start, stop, tile_rows):
                count = min(tile_rows, stop - first)
                tile = self._fill_tile(first, buffer.slice_rows(slice(count)), skip_zeros)
                add_tile(tile, slice(first, first + count), accumulator)
            return accumulator

        return map_row_ranges(accumulate_range, len(self), self.layout.entries_per_row * (1 if cached else 4))
