"""The GAM's basis: its terms arranged as the columns of one sparse design matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from math import prod

import numpy as np

from ...data.rows import Labels
from ..encoding import EncodedBatch, Encoder
from ..matrices.layout import MAX_MARGINALS, BasisKind, Layout
from ..matrices.sparse import SparseMatrix
from . import attribution, constants
from .terms import MarginalBasis, Term, TermKind

_ALL_CELLS = np.zeros(0, np.int64)


class GamBasis:
    """The columns are the intercept, then the core's terms, then the tail's.

    `cells` holds, for each term, the sorted flat indices of the cells that have a column. Empty means all cells.
    """

    def __init__(self, encoder: Encoder, terms: Sequence[Term], cells: Sequence[np.ndarray]) -> None:
        self.encoder, self.terms, self.cells = encoder, list(terms), list(cells)
        sizes = [len(kept) or prod(term.get_shape(encoder)) for term, kept in zip(terms, cells, strict=True)]
        self.column_offsets = np.cumsum([1, *sizes])
        # The term of each entry slot in a row; −1 for the intercept.
        self.entry_terms = np.repeat(np.arange(-1, len(terms)), [1, *(term.entries_per_row for term in terms)])
        marginals = list(dict.fromkeys(marginal for term in terms for marginal in term.marginals))
        self._marginal_by_input = {_get_input_key(marginal): marginal for marginal in marginals}
        self.layout = self._build_layout(marginals)

    @staticmethod
    def from_terms(encoder: Encoder, terms: Sequence[Term], encoded: EncodedBatch) -> GamBasis:
        """`encoded` decides which cells are occupied."""
        terms = sorted(terms, key=lambda term: not term.is_in_core)
        cells = [
            _find_occupied_cells(encoder, term, encoded) if term.keeps_occupied_cells else _ALL_CELLS for term in terms
        ]
        return GamBasis(encoder, terms, cells)

    @property
    def column_count(self) -> int:
        return self.layout.column_count

    def get_term_columns(self, term_index: int) -> slice:
        return slice(self.column_offsets[term_index], self.column_offsets[term_index + 1])

    def build_matrix(self, encoded: EncodedBatch, cache_entries: bool = False) -> SparseMatrix:
        inputs = np.empty((len(self._marginal_by_input), len(encoded.codes)))
        for row, marginal in zip(inputs, self._marginal_by_input.values(), strict=True):
            row[:] = marginal.compute_input(self.encoder, encoded)
        return SparseMatrix(inputs, self.layout, cache_entries)

    def compute_contributions(self, encoded: EncodedBatch, coefficients: np.ndarray) -> np.ndarray:
        return attribution.compute_contributions(self, encoded, coefficients)

    def compute_interaction_effects(
        self, encoded: EncodedBatch, coefficients: np.ndarray
    ) -> dict[tuple[str, ...], np.ndarray]:
        return attribution.compute_interaction_effects(self, encoded, coefficients)

    def convert_to_raw_units(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients.copy()

    def format_column_names(self) -> list[str]:
        names = ["intercept"]
        for i, term in enumerate(self.terms):
            marginal_names = []
            for marginal, indices in zip(term.marginals, self._unravel_cells(i), strict=True):
                distinct, inverse = np.unique(indices, return_inverse=True)
                marginal_names.append(np.array(self._format_marginal_names(marginal, distinct), object)[inverse])
            names += reduce(lambda left, right: left + " × " + right, marginal_names).tolist()
        return names

    def compute_variance_coefficients(self, prior_variances: np.ndarray, gram_diagonal: np.ndarray) -> np.ndarray:
        """Return `Fit.variance_coefficients`, for the terms made of levels and grid cells.

        A level with n rows and prior variance s has posterior variance s / (1 + n·s) = s − s·n / (n + 1/s). The
        intercept takes the first summand, so that an unseen level gets the whole prior variance.
        """
        coefficients = np.zeros(self.column_count)
        for i, term in enumerate(self.terms):
            if all(marginal.kind in (BasisKind.INDICATOR, BasisKind.GRID) for marginal in term.marginals):
                row_counts = gram_diagonal[self.get_term_columns(i)]
                variance = min(prior_variances[i], constants.MAX_LEVEL_VARIANCE)
                variance *= constants.GRID_VARIANCE_FACTOR if term.kind == TermKind.SPATIAL else 1.0
                coefficients[0] += variance
                coefficients[self.get_term_columns(i)] = -variance * row_counts / (row_counts + 1 / prior_variances[i])
        return coefficients

    def transfer_coefficients(
        self, source: GamBasis, coefficients: np.ndarray, source_terms: Mapping[Term, Term]
    ) -> np.ndarray:
        """Return a warm start: the `coefficients` of `source`, wherever this basis has the same term and cell.

        `source_terms` maps any term whose knots have moved to its original.
        """
        result = np.zeros((self.column_count, coefficients.shape[1]))
        result[0] = coefficients[0]
        source_indices = {term: j for j, term in enumerate(source.terms)}
        for i, term in enumerate(self.terms):
            if (j := source_indices.get(source_terms.get(term, term))) is None:
                continue
            shape, own_cells = term.get_shape(self.encoder), self._get_cells(i)
            indices = [
                self._translate_levels(marginal, source.encoder, marginal_indices)
                for marginal, marginal_indices in zip(term.marginals, source._unravel_cells(j), strict=True)
            ]
            cells = np.ravel_multi_index(indices, shape, mode="clip")
            matches = np.searchsorted(own_cells, cells).clip(max=len(own_cells) - 1)
            is_in_range = np.all([each < size for each, size in zip(indices, shape, strict=True)], axis=0)
            is_shared = is_in_range & (own_cells[matches] == cells)
            result[self.get_term_columns(i)][matches[is_shared]] = coefficients[source.get_term_columns(j)][is_shared]
        return result

    def _build_layout(self, marginals: list[MarginalBasis]) -> Layout:
        input_indices = {key: i for i, key in enumerate(self._marginal_by_input)}
        marginal_indices = {marginal: i for i, marginal in enumerate(marginals)}
        knot_offsets = np.cumsum([0, *(len(marginal.knots) for marginal in marginals)])
        cell_offsets = np.cumsum([0, *map(len, self.cells)])
        marginal_rows = [
            (input_indices[_get_input_key(each)], each.kind, *knot_offsets[i : i + 2], each.get_size(self.encoder))
            for i, each in enumerate(marginals)
        ]
        term_rows = [
            (
                self.column_offsets[i],
                *cell_offsets[i : i + 2],
                *(marginal_indices[marginal] for marginal in term.marginals),
                *[-1] * (MAX_MARGINALS - len(term.marginals)),
            )
            for i, term in enumerate(self.terms)
        ]
        core_term_count = sum(term.is_in_core for term in self.terms)
        return Layout(
            marginals=np.array(marginal_rows, np.int64).reshape(-1, 5),
            knots=np.array([knot for marginal in marginals for knot in marginal.knots], float),
            terms=np.array(term_rows, np.int64).reshape(-1, 3 + MAX_MARGINALS),
            cells=np.concatenate([_ALL_CELLS, *self.cells]),
            entries_per_row=len(self.entry_terms),
            core_entries_per_row=int((self.entry_terms < core_term_count).sum()),
            core_column_count=int(self.column_offsets[core_term_count]),
            column_count=int(self.column_offsets[-1]),
        )

    def _get_cells(self, term_index: int) -> np.ndarray:
        cells = self.cells[term_index]
        return cells if len(cells) else np.arange(prod(self.terms[term_index].get_shape(self.encoder)))

    def _unravel_cells(self, term_index: int) -> tuple[np.ndarray, ...]:
        """Return, for each marginal of the term, the index of its basis function in each of the term's columns."""
        return np.unravel_index(self._get_cells(term_index), self.terms[term_index].get_shape(self.encoder))

    def _translate_levels(self, marginal: MarginalBasis, source: Encoder, codes: np.ndarray) -> np.ndarray:
        name = marginal.fields[0]
        if marginal.kind != BasisKind.INDICATOR or name in source.number_indices or source is self.encoder:
            return codes
        own, other = (encoder.coded_columns[encoder.code_indices[name]] for encoder in (self.encoder, source))
        return own.encode_labels(Labels(codes, other.levels))

    def _format_marginal_names(self, marginal: MarginalBasis, indices: np.ndarray) -> list[str]:
        name, knots = " / ".join(marginal.fields), marginal.knots
        match marginal.kind:
            case BasisKind.INDICATOR:
                levels = next((each.levels for each in self.encoder.coded_columns if each.name == name), ["given"])
                return [f"{name} = {levels[i] or 'not given'}" for i in indices]
            case BasisKind.RANK:
                return [f"rank of {name}"]
            case BasisKind.LINEAR:
                return [f"log {name}" if marginal.log_floors else name]
            case BasisKind.GRID:
                return [f"{name} near {knot:.7g} ± {knots[1]:.2g}" for knot in knots[0] + knots[1] * indices]
            case BasisKind.SPLINE:
                centers = np.take(knots, indices)
                return [f"{name} near {knot:.7g}" for knot in (np.exp(centers) if marginal.log_floors else centers)]


def _get_input_key(marginal: MarginalBasis) -> tuple[object, ...]:
    """Marginals with the same key share one row of the matrix's inputs."""
    return marginal.fields, marginal.log_floors, marginal.kind == BasisKind.INDICATOR


def evaluate_term(encoder: Encoder, term: Term, encoded: EncodedBatch) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat cell indices and the values of each row's entries in one term."""
    basis = GamBasis(encoder, [replace(term, keeps_occupied_cells=False)], [_ALL_CELLS])
    indices, values, _ = basis.build_matrix(encoded).compute_entries()
    return indices[:, 1:].astype(np.int64) - 1, values[:, 1:]


def _find_occupied_cells(encoder: Encoder, term: Term, encoded: EncodedBatch) -> np.ndarray:
    indices, values = evaluate_term(encoder, term, encoded)
    cells = np.sort(np.append(indices[values != 0], indices[0, 0]))  # never empty, which would mean all cells
    return cells[np.r_[True, cells[1:] > cells[:-1]]]
