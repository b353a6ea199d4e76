"""Powers and products of columns, and the moments that make up their Gram matrix."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import combinations, combinations_with_replacement, groupby
from math import comb

import numpy as np

type Monomial = tuple[int, ...]  # ascending column indices: (0, 0, 2) is x₀²·x₂, and () is the intercept
# With fewer monomials, one plain matrix product is faster than computing only the distinct moments.
_MIN_TERMS_FOR_MOMENTS = 41


def count_monomials(column_count: int, degree: int, interaction_only: bool = False) -> int:
    """Count the monomials up to `degree`, without the intercept."""
    if interaction_only:
        return sum(comb(column_count, size) for size in range(1, min(degree, column_count) + 1))
    return comb(column_count + degree, degree) - 1


class Monomials:
    """Monomials in ascending degree, starting with the intercept."""

    def __init__(self, terms: Sequence[Monomial]) -> None:
        self.terms = list(terms)
        self.index_by_term = {term: i for i, term in enumerate(self.terms)}
        self.degrees = np.array([len(term) for term in self.terms])
        # Each monomial is its parent times its last column.
        self.parents = np.array([self.index_by_term[term[:-1]] for term in self.terms], np.int64)
        self.last_columns = np.array([term[-1] if term else 0 for term in self.terms], np.int64)
        self.degree = len(self.terms[-1])
        self.input_count = int((self.degrees == 1).sum())

    @staticmethod
    @lru_cache(32)
    def from_degree(column_count: int, degree: int, interaction_only: bool = False) -> Monomials:
        """Return all monomials up to `degree`, in the order of scikit-learn's PolynomialFeatures."""
        combine = combinations if interaction_only else combinations_with_replacement
        return Monomials([term for size in range(degree + 1) for term in combine(range(column_count), size)])

    def __len__(self) -> int:
        return len(self.terms)

    def format_names(self, column_names: Sequence[str]) -> list[str]:
        def format_power(column: int, exponent: int) -> str:
            return column_names[column] + (f"^{exponent}" if exponent > 1 else "")

        names = (" × ".join(format_power(j, len(list(run))) for j, run in groupby(term)) for term in self.terms)
        return [name or "intercept" for name in names]

    @cached_property
    def moment_plan(self) -> MomentPlan | None:
        is_complete = len(self) == count_monomials(self.input_count, self.degree) + 1
        return MomentPlan(self) if is_complete and self.degree > 1 and len(self) >= _MIN_TERMS_FOR_MOMENTS else None

    @cached_property
    def _terms_by_column(self) -> list[np.ndarray]:
        """For each column, three rows: the terms that contain it, its exponents, and those terms divided by it."""
        triples: list[list[tuple[int, int, int]]] = [[] for _ in range(self.input_count)]
        for i, term in enumerate(self.terms):
            for column in set(term):
                index = term.index(column)
                triples[column].append((i, term.count(column), self.index_by_term[term[:index] + term[index + 1 :]]))
        return [np.array(each).T for each in triples]

    def convert_to_raw_units(self, coefficients: np.ndarray, center: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Return the coefficients for monomials of x, given those for monomials of (x − center) / scale."""
        if self.degree == 1:
            slopes = coefficients[1:] / scale[:, None]
            return np.concatenate([coefficients[:1] - center @ slopes, slopes])
        raw = coefficients.copy()
        for column, (terms, exponents, quotients) in enumerate(self._terms_by_column):
            raw[terms] /= (scale[column] ** exponents)[:, None]
            # The Taylor shift by Horner's scheme, one column at a time.
            for lowest in range(1, exponents.max() + 1):
                for exponent in range(exponents.max(), lowest - 1, -1):
                    raw[quotients[exponents == exponent]] -= center[column] * raw[terms[exponents == exponent]]
        return raw


class MomentPlan:
    """The distinct entries of a complete polynomial's Gram matrix: 8,008 of 81,796 for 10 columns at degree 3.

    Pad each monomial to the full degree with the constant, as column −1. A moment is then a sorted product of twice
    the degree, which splits in exactly one way into a left half and a right half whose first column is no less than
    the left's last. So each column needs one matrix product: the left halves that end in it, times a suffix of the
    monomial list.
    """

    def __init__(self, monomials: Monomials) -> None:
        symbol_count = monomials.input_count + 1
        padded = np.array([(-1,) * (monomials.degree - len(term)) + term for term in monomials.terms], np.int16) + 1
        self.left_order = np.argsort(padded[:, -1], kind="stable")
        left_bounds = np.searchsorted(padded[self.left_order, -1], np.arange(symbol_count + 1)).tolist()
        right_starts = np.searchsorted(padded[:, 0], np.arange(symbol_count)).tolist()
        # For each column: the start and stop of its left halves, and the start of its right halves.
        self.products: list[tuple[int, int, int]] = list(zip(left_bounds, left_bounds[1:], right_starts, strict=False))
        # A monomial's hash is the sum of its columns' hashes, so a product's hash is the sum of its halves' hashes.
        hashes = np.random.default_rng(0).integers(0, 2**63, symbol_count, np.uint64)[padded].sum(axis=1)
        computed = np.concatenate(
            [
                np.add.outer(hashes[self.left_order[start:stop]], hashes[right_start:]).ravel()
                for start, stop, right_start in self.products
            ]
        )
        order = np.argsort(computed)
        # For each entry of the Gram matrix, its index among the concatenated products.
        self.gram_indices = order[np.searchsorted(computed[order], np.add.outer(hashes, hashes))].astype(np.int32)
