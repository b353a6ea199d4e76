"""The design matrix of monomials and category indicators, generated one cache-sized tile at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from ...data.streams.stream import add_results
from ..losses.base import Loss
from ..parallel import map_row_ranges
from .base import DesignMatrix
from .kernels import polynomial as kernels
from .monomials import Monomials

_TILE_ROWS, _MIN_TILE_ENTRIES, _MAX_TILE_ENTRIES = 500, 60_000, 5_000_000


@dataclass(frozen=True, eq=False)
class PolynomialMatrix(DesignMatrix):
    """Monomials of (x − center) / scale, followed by `indicator_count` one-hot columns."""

    x: np.ndarray
    center: np.ndarray
    scale: np.ndarray
    monomials: Monomials
    indicators: np.ndarray | None = None  # for each row and category, the index of its non-zero indicator
    indicator_count: int = 0

    @staticmethod
    def from_columns(x: np.ndarray) -> PolynomialMatrix:
        """Return the matrix [1, x]."""
        count = x.shape[1]
        monomials = Monomials.from_degree(count, 1)
        return PolynomialMatrix(np.ascontiguousarray(x), np.zeros(count), np.ones(count), monomials)

    def __len__(self) -> int:
        return len(self.x)

    @property
    def column_count(self) -> int:
        return len(self.monomials) + self.indicator_count

    @property
    def nbytes(self) -> int:
        return self.x.nbytes + (0 if self.indicators is None else self.indicators.nbytes)

    def matvec(self, coefficients: np.ndarray) -> np.ndarray:
        monomial_coefficients, indicator_coefficients = np.split(coefficients, [len(self.monomials)])
        result = np.empty((len(self), coefficients.shape[1]))

        def multiply_range(start: int, stop: int) -> None:
            if self._can_use_raw_columns:
                raw = self.monomials.convert_to_raw_units(monomial_coefficients, self.center, self.scale)
                result[start:stop] = self.x[start:stop] @ raw[1:] + raw[0]
            else:
                for rows, tile in self._iterate_tiles(start, stop):
                    np.matmul(tile.T, monomial_coefficients, out=result[rows])
            if self.indicators is not None:
                for indices in self.indicators[start:stop].T:
                    result[start:stop] += indicator_coefficients[indices]

        map_row_ranges(multiply_range, len(self), self.column_count)
        return result

    def rmatvec(self, values: np.ndarray) -> np.ndarray:
        def multiply_range(start: int, stop: int) -> np.ndarray:
            if self._can_use_raw_columns:
                by_output = np.ascontiguousarray(values[start:stop].T)
                return self._standardize_sums(np.vstack([by_output.sum(axis=1), (by_output @ self.x[start:stop]).T]))
            zeros = np.zeros((len(self.monomials), values.shape[1]))
            return sum((tile @ values[rows] for rows, tile in self._iterate_tiles(start, stop)), zeros)

        monomial_sums = sum(map_row_ranges(multiply_range, len(self), self.column_count))
        return np.vstack([monomial_sums, self._sum_by_indicator(values)])

    def compute_grams(self, weight_sets: np.ndarray | None, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        range_sums = map_row_ranges(
            lambda start, stop: self._compute_range_grams(weight_sets, values, start, stop),
            len(self),
            operations_per_row=(2 + self.column_count // 8) * self.column_count,
        )
        monomial_grams, indicator_rows, products = reduce(add_results, range_sums)
        if self.indicators is None:
            return monomial_grams, products
        count = len(self.monomials)
        grams = np.empty((len(monomial_grams), self.column_count, self.column_count))
        grams[:, :count, :count], grams[:, count:] = monomial_grams, indicator_rows
        grams[:, :count, count:] = indicator_rows[:, :, :count].transpose(0, 2, 1)
        return grams, np.vstack([products, self._sum_by_indicator(values)])

    def compute_column_moments(self, weights: np.ndarray) -> np.ndarray:
        def sum_range(start: int, stop: int) -> np.ndarray:
            moments = np.zeros((2, len(self.monomials)))
            if self.monomials.degree == 1:
                raw = np.zeros((2, len(self.center)))
                kernels.add_column_moments(self.x[start:stop], self.center, weights[start:stop], raw)
                moments[:, 0], moments[:, 1:] = weights[start:stop].sum(), raw / [self.scale, self.scale**2]
            else:
                for rows, tile in self._iterate_tiles(start, stop):
                    moments += tile @ weights[rows], np.square(tile, out=tile) @ weights[rows]
            return moments

        moments = reduce(add_results, map_row_ranges(sum_range, len(self), self.column_count))
        if self.indicators is None:
            return moments
        return np.hstack([moments, np.tile(self._sum_by_indicator(weights[:, None]).T, (2, 1))])

    def compute_column_ranges(self) -> np.ndarray:
        low, high = np.full(len(self.monomials), np.inf), np.full(len(self.monomials), -np.inf)
        for _, tile in self._iterate_tiles(0, len(self)):
            low, high = np.minimum(low, tile.min(axis=1)), np.maximum(high, tile.max(axis=1))
        return np.hstack([[low, high], np.tile([[0], [1]], self.indicator_count)])

    def compute_loss_gradient(
        self, loss: Loss, coefficients: np.ndarray, target: np.ndarray, weights: np.ndarray | None
    ) -> tuple[float, np.ndarray, np.ndarray]:
        if not self._can_use_raw_columns or self.indicators is not None:
            return super().compute_loss_gradient(loss, coefficients, target, weights)
        raw = np.ascontiguousarray(self.monomials.convert_to_raw_units(coefficients, self.center, self.scale).T)
        means, row_weights = np.empty(target.shape), np.zeros(0) if weights is None else weights

        def sum_range(start: int, stop: int) -> tuple[float, np.ndarray]:
            rows, gradient = slice(start, stop), np.zeros(raw.shape)
            range_loss = kernels.add_linear_loss_gradient(
                loss.kernel, raw, self.x[rows], target[rows], row_weights[rows], means[rows], gradient
            )
            return range_loss, gradient

        operations_per_row = (40 + self.column_count) * len(raw) // 2
        total_loss, gradient = reduce(add_results, map_row_ranges(sum_range, len(self), operations_per_row))
        return total_loss, self._standardize_sums(gradient.T), means

    def select_rows(self, row_indices: np.ndarray) -> Self:
        indicators = None if self.indicators is None else self.indicators[row_indices]
        return replace(self, x=self.x.take(row_indices, axis=0), indicators=indicators)

    def select_columns(self, column_indices: np.ndarray) -> PolynomialMatrix:
        if self.monomials.degree > 1:
            tiles = self._iterate_tiles(0, len(self))
            return self.from_columns(np.vstack([tile[column_indices].T for _, tile in tiles]))
        x, inputs = np.empty((len(self), len(column_indices))), column_indices - 1
        map_row_ranges(
            lambda start, stop: self.x[start:stop].take(inputs, axis=1, out=x[start:stop], mode="clip"),
            len(self),
            operations_per_row=4 * len(inputs),
        )
        return PolynomialMatrix(x, self.center[inputs], self.scale[inputs], Monomials.from_degree(len(inputs), 1))

    def to_dense(self, rows: np.ndarray | slice) -> np.ndarray:
        count, x = len(self.monomials), self.x[rows] if isinstance(rows, slice) else self.x.take(rows, axis=0)
        monomial_columns = self._fill_tile(x, np.empty(count * len(x))).T
        if self.indicators is None:
            return np.ascontiguousarray(monomial_columns)
        dense = np.zeros((len(x), self.column_count))
        dense[:, :count] = monomial_columns
        np.put_along_axis(dense, count + self.indicators[rows], 1.0, axis=1)
        return dense

    @cached_property
    def approximate_leverages(self) -> np.ndarray:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Grows with a row's distance from the center, and is 1/n for each of its levels that has n rows."""
        norms = np.empty(len(self))
        map_row_ranges(
            lambda start, stop: kernels.fill_squared_norms(
                self.x[start:stop], self.center, 1 / self.scale, norms[start:stop]
            ),
            *self.x.shape,
        )
        distances = (1 + norms / (norms.mean() or 1.0)) ** min(3, self.monomials.degree)
        leverages = distances * (len(self.monomials) / distances.sum())
        if self.indicators is None:
            return leverages
        return leverages + (1 / np.bincount(self.indicators.ravel())[self.indicators]).sum(axis=1)

    @cached_property
    def _can_use_raw_columns(self) -> bool:
        """Whether products can use x itself: at degree 1, if centering afterwards loses at most two digits."""
        return self.monomials.degree == 1 and bool((np.abs(self.center) < 100 * self.scale).all())

    def _standardize_sums(self, sums: np.ndarray) -> np.ndarray:
        """Return Zᵀ·V at degree 1, given [1, x]ᵀ·V."""
        return np.concatenate([sums[:1], (sums[1:] - self.center[:, None] * sums[0]) / self.scale[:, None]])

    def _sum_by_indicator(self, values: np.ndarray) -> np.ndarray:
        sums = np.zeros((self.indicator_count, values.shape[1]))
        if self.indicators is not None:
            for indices in self.indicators.T:
                for total, column in zip(sums.T, values.T, strict=True):
                    total += np.bincount(indices, column, self.indicator_count)
        return sums

    def _fill_tile(self, x: np.ndarray, buffer: np.ndarray) -> np.ndarray:
        """Return the monomials of x as (monomial_count, row_count). At degree 1 it keeps the memory order of x."""
        monomials, entries = self.monomials, buffer[: len(self.monomials) * len(x)]
        if monomials.degree <= 1:
            tile = entries.reshape(len(x), len(monomials))
            kernels.fill_linear_tile(x, self.center, 1 / self.scale, tile)
            return tile.T
        tile = entries.reshape(len(monomials), len(x))
        kernels.fill_monomial_tile(x, self.center, 1 / self.scale, monomials.parents, monomials.last_columns, tile)
        return tile

    def _iterate_tiles(self, start: int, stop: int, tile_rows: int = _TILE_ROWS) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield row slices with their monomials. Each tile overwrites the previous one."""
        count = len(self.monomials)
        # Never a power of two: a column of the tile would map to a single cache set.
        tile_rows = max(min(tile_rows, _MAX_TILE_ENTRIES // count), _MIN_TILE_ENTRIES // count) // 16 * 16 + 8
        buffer = np.empty(count * min(tile_rows, stop - start))
        for first in range(start, stop, tile_rows):
            x = self.x[first : min(first + tile_rows, stop)]
            yield slice(first, first + len(x)), self._fill_tile(x, buffer)

    def _compute_range_grams(
        self, weight_sets: np.ndarray | None, values: np.ndarray, start: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the monomials' Gram matrices, the indicators' rows of the Gram matrices, and monomialsᵀ·values."""
        count, plan = len(self.monomials), self.monomials.moment_plan
        set_count = 1 if weight_sets is None else len(weight_sets)
        if plan:
            sums = [np.zeros(((end - begin) * set_count, count - right)) for begin, end, right in plan.products]
        else:
            sums = [np.zeros((count, count)) for _ in range(set_count)]
        indicator_rows = np.zeros((set_count, self.indicator_count, self.column_count))
        products, buffer = np.zeros((count, values.shape[1])), np.empty(0)
        # Without a plan, each tile adds a whole Gram matrix, and longer tiles amortise that.
        for rows, tile in self._iterate_tiles(start, stop, _TILE_ROWS if plan else max(_TILE_ROWS, 4 * count)):
            weights = np.ones((1, tile.shape[1])) if weight_sets is None else np.ascontiguousarray(weight_sets[:, rows])
            products += tile @ values[rows]
            if plan:
                buffer = buffer if len(buffer) else np.empty(tile.size * set_count)
                left_halves = buffer[: tile.size * set_count].reshape(count * set_count, -1)
                kernels.fill_weighted_tile(tile, plan.left_order, weights, left_halves)
                for total, (begin, end, right) in zip(sums, plan.products, strict=True):
                    total += left_halves[begin * set_count : end * set_count] @ tile[right:].T
            else:
                reusable_tile = tile if set_count == 1 and self.indicators is None else None
                for total, row_weights in zip(sums, weights, strict=True):
                    root = tile if weight_sets is None else np.multiply(tile, np.sqrt(row_weights), out=reusable_tile)
                    total += root @ root.T
            if self.indicators is not None:
                kernels.add_indicator_grams(
                    np.ascontiguousarray(tile.T), self.indicators[rows], weights, indicator_rows
                )
        if not plan:
            return np.array(sums), indicator_rows, products
        by_set = [each.reshape(-1, set_count, each.shape[1]).transpose(1, 0, 2).reshape(set_count, -1) for each in sums]
        return np.hstack(by_set)[:, plan.gram_indices], indicator_rows, products
