"""The polynomial basis of a table: monomials of its numbers, and indicators of its categories' levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, combinations_with_replacement, pairwise

import numpy as np

from ...data.rows import Rows
from ..encoding import EncodedBatch, Encoder
from ..matrices.monomials import Monomial, Monomials
from ..matrices.polynomial import PolynomialMatrix
from ..matrices.scaling import compute_column_scaling

_MAX_REPORTED_INTERACTIONS = 500


@dataclass(frozen=True)
class Expansion:
    """Which terms to generate. It refers to columns by name, so it applies to any rows."""

    columns_by_degree: tuple[tuple[str, ...], ...]  # for degree 2, 3 …: the columns in that degree's monomials
    max_levels: int  # over all categories
    scaler: str = "standard"
    interaction_only: bool = False

    @property
    def degree(self) -> int:
        return 1 + len(self.columns_by_degree)

    def limit_degree(self, degree: int) -> Expansion:
        return replace(self, columns_by_degree=self.columns_by_degree[: degree - 1])


def find_binary_columns(numbers: np.ndarray) -> set[int]:
    is_extreme = (numbers == numbers.min(axis=0)) | (numbers == numbers.max(axis=0))
    return set(np.flatnonzero(is_extreme.all(axis=0)).tolist())


def _list_monomials(columns: Sequence[int], binary: set[int], degree: int, interaction_only: bool) -> list[Monomial]:
    """Powers of a binary column are linear in it, so they are omitted."""
    combine = combinations if interaction_only else combinations_with_replacement
    terms = combine(sorted(columns), degree)
    return [term for term in terms if not any(a == b and a in binary for a, b in pairwise(term))]


@dataclass(frozen=True, eq=False)
class PolynomialBasis:
    encoder: Encoder
    center: np.ndarray
    scale: np.ndarray
    monomials: Monomials
    level_counts: np.ndarray  # of the levels with an indicator, per coded column; one more indicator takes the rest

    @staticmethod
    def from_rows(rows: Rows, expansion: Expansion) -> PolynomialBasis:
        encoder = Encoder.from_columns(rows.columns)
        numbers = encoder.encode_rows(rows).numbers
        terms: list[Monomial] = [(), *((j,) for j in range(len(encoder.numbers)))]
        binary = find_binary_columns(numbers)
        for degree, names in enumerate(expansion.columns_by_degree, 2):
            columns = [encoder.number_indices[name] for name in names if name in encoder.number_indices]
            terms += _list_monomials(columns, binary, degree, expansion.interaction_only)
        center, scale = compute_column_scaling(numbers, expansion.scaler)
        level_counts = encoder.count_frequent_levels(expansion.max_levels)
        return PolynomialBasis(encoder, center, scale, Monomials(terms), level_counts)

    @property
    def indicator_count(self) -> int:
        return int(self._indicator_offsets[-1])

    @property
    def column_count(self) -> int:
        return len(self.monomials) + self.indicator_count

    def get_columns_up_to(self, degree: int) -> np.ndarray:
        return np.flatnonzero(np.r_[self.monomials.degrees <= degree, np.ones(self.indicator_count, bool)])

    def build_matrix(self, encoded: EncodedBatch) -> PolynomialMatrix:
        indicators = None
        if self.indicator_count:
            indicators = np.minimum(encoded.codes, self.level_counts) + self._indicator_offsets[:-1]
        return PolynomialMatrix(
            encoded.numbers, self.center, self.scale, self.monomials, indicators, self.indicator_count
        )

    def fill_unseen_level_coefficients(self, coefficients: np.ndarray) -> np.ndarray:
        """Where no training row has a category's last indicator, give it the frequency-weighted mean of the others."""
        coefficients = coefficients.copy()
        for category, columns in zip(self.encoder.categories, self._indicator_slices, strict=False):
            if len(category.levels) < columns.stop - columns.start:
                coefficients[columns.stop - 1] = np.average(coefficients[columns][:-1], axis=0, weights=category.counts)
        return coefficients

    def compute_variance_coefficients(self) -> np.ndarray:
        """The coefficient of a level with n rows has variance 1/n, relative to the noise. Other levels get 1."""
        variances = np.zeros(self.column_count)
        for category, columns in zip(self.encoder.categories, self._indicator_slices, strict=False):
            variances[columns] = 1 / np.r_[category.counts[: columns.stop - columns.start - 1], 1]
        return variances

    def compute_contributions(self, encoded: EncodedBatch, coefficients: np.ndarray) -> np.ndarray:
        """A monomial is shared among its columns in proportion to their exponents."""
        fields = self.encoder.fields
        shares = np.zeros((self.column_count, len(fields)))
        for i, term in enumerate(self.monomials.terms):
            np.add.at(shares[i], list(term), 1 / max(1, len(term)))
        for coded_column, columns in zip(self.encoder.coded_columns, self._indicator_slices, strict=True):
            shares[columns, fields.index(coded_column.name)] = 1
        return self.build_matrix(encoded).matvec(shares * coefficients[:, None])

    def compute_interaction_effects(
        self, encoded: EncodedBatch, coefficients: np.ndarray
    ) -> dict[tuple[str, ...], np.ndarray]:
        column_sets = [tuple(sorted(set(term))) for term in self.monomials.terms]
        pairs = list(dict.fromkeys(each for each in column_sets if len(each) == 2))[:_MAX_REPORTED_INTERACTIONS]
        shares = np.zeros((self.column_count, len(pairs)))
        shares[: len(column_sets)] = [[each == pair for pair in pairs] for each in column_sets]
        effects = self.build_matrix(encoded).matvec(shares * coefficients[:, None]).T
        return dict(zip((tuple(self.encoder.fields[j] for j in pair) for pair in pairs), effects, strict=True))

    def format_column_names(self) -> list[str]:
        indicator_names = [
            f"{column.name} = {level or 'not given'}"
            for column, count in zip(self.encoder.coded_columns, self.level_counts, strict=True)
            for level in [*column.levels[:count], "any other"]
        ]
        return self.monomials.format_names([number.name for number in self.encoder.numbers]) + indicator_names

    def convert_to_raw_units(self, coefficients: np.ndarray) -> np.ndarray:
        monomial_part, indicator_part = np.split(coefficients, [len(self.monomials)])
        return np.vstack([self.monomials.convert_to_raw_units(monomial_part, self.center, self.scale), indicator_part])

    @cached_property
    def _indicator_offsets(self) -> np.ndarray:
        return np.cumsum([0, *(self.level_counts + 1)], dtype=np.int32)

    @property
    def _indicator_slices(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self._indicator_offsets + len(self.monomials))]
