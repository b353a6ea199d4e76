"""Screens pairs and ratios of fields for the terms that best explain a GAM's residuals.

Each candidate is scored by the log evidence of a random effect per cell, which has a closed form.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...data.streams.thread_pool import map_in_threads
from ..coordinates import Coordinates
from ..encoding import EncodedBatch, Encoder
from ..matrices.layout import MAX_MARGINALS, BasisKind
from . import constants
from .basis import evaluate_term
from .marginals import make_grid_marginals, make_number_marginal, place_knots
from .terms import MarginalBasis, Term, TermKind

_VARIANCES = np.array(constants.SCREENING_VARIANCES)


@dataclass(frozen=True, eq=False)
class _Axis:
    """One side of an interaction, with each row assigned to its nearest cell."""

    marginals: tuple[MarginalBasis, ...]
    cells: np.ndarray
    cell_count: int
    rank_marginal: MarginalBasis | None = None  # for a number
    centered_ranks: np.ndarray | None = None

    @property
    def fields(self) -> set[str]:
        return {name for marginal in self.marginals for name in marginal.fields}


class _Candidate(NamedTuple):
    """A term, approximated by one coefficient per cell that multiplies `values`."""

    term: Term
    cells: np.ndarray
    values: np.ndarray


class _Evidence(NamedTuple):
    log_evidence: float
    prior_variance: float
    cell_effects: np.ndarray


@dataclass(frozen=True, eq=False)
class InteractionSearch:
    """`ranked_fields` are in descending order of contribution. `residuals` have unit variance."""

    encoder: Encoder
    encoded: EncodedBatch
    coordinates: Coordinates | None
    ranked_fields: list[str]
    residuals: np.ndarray

    def find_ratios(self) -> list[Term]:
        """Return splines in the ratio of two positive, correlated numbers, such as rooms per household."""
        encoder, logs = self.encoder, {}
        for name in self.ranked_fields[: constants.MAX_SCREENED_FIELDS]:
            if name in encoder.number_indices and (marginal := make_number_marginal(encoder, name)).log_floors:
                values = marginal.compute_input(encoder, self.encoded)
                if values.std() > 0.05:
                    logs[name] = values
        log_evidence = {}
        for first, second in combinations(logs, 2):
            log_ratio = logs[first] - logs[second]
            if 1e-6 < log_ratio.var() < 0.4 * (logs[first].var() + logs[second].var()):
                marginal = make_number_marginal(encoder, first, second)
                spline = place_knots(marginal, BasisKind.SPLINE, log_ratio, constants.RATIO_KNOTS)
                candidate = _Candidate(Term(TermKind.RATIO, (spline,)), self._make_axis(spline).cells, np.ones(1))
                log_evidence[candidate.term] = _compute_evidence(candidate, self.residuals).log_evidence
        best = sorted(log_evidence, key=lambda term: -log_evidence[term])[: constants.MAX_RATIOS]
        return [term for term in best if log_evidence[term] > constants.MIN_LOG_EVIDENCE]

    def find_interactions(self, existing_terms: list[Term], max_count: int) -> dict[Term, float]:
        """Return the best new terms, each with an initial prior variance."""
        scored_by_pair = map_in_threads(self._score_pair, self._list_axis_pairs(existing_terms))
        existing = set(existing_terms)
        scored = [each for by_term in scored_by_pair for each in by_term if each[1].term not in existing]
        # Forward selection with shrinkage, so that a candidate which repeats a better one loses its evidence.
        selected, residuals = {}, self.residuals.copy()
        for _, candidate in sorted(scored, key=lambda each: -each[0])[: 3 * max_count]:
            evidence = _compute_evidence(candidate, residuals)
            if evidence.log_evidence > constants.MIN_LOG_EVIDENCE and len(selected) < max_count:
                selected[candidate.term] = evidence.prior_variance
                residuals -= 0.5 * evidence.cell_effects[candidate.cells] * candidate.values
        return selected

    def _list_axis_pairs(self, existing_terms: list[Term]) -> list[tuple[_Axis, _Axis]]:
        fields = self.ranked_fields[: constants.MAX_SCREENED_FIELDS]
        axes = [axis for name in fields if (axis := self._make_field_axis(name))]
        axes += [self._make_number_axis(term.marginals[0]) for term in existing_terms if term.kind == TermKind.RATIO]
        if self.coordinates:
            resolution = constants.INTERACTION_GRID_RESOLUTION
            axes.append(self._make_axis(*make_grid_marginals(self.encoder, self.encoded, self.coordinates, resolution)))
        pairs = list(combinations(axes, 2))
        partners = [axis for axis in axes if axis.cell_count <= constants.MAX_FINE_PARTNER_CELLS]
        for coarse in axes[: constants.MAX_FINE_FIELDS]:
            if coarse.rank_marginal and coarse.cell_count >= constants.INTERACTION_KNOTS - 1:
                values = coarse.marginals[0].compute_input(self.encoder, self.encoded)
                fine = self._make_axis(place_knots(coarse.marginals[0], BasisKind.SPLINE, values, constants.FINE_KNOTS))
                if fine.cell_count > coarse.cell_count:
                    pairs += [(fine, partner) for partner in partners]
        return [(first, second) for first, second in pairs if not first.fields & second.fields]

    def _score_pair(self, pair: tuple[_Axis, _Axis]) -> list[tuple[float, _Candidate]]:
        """Return the best approximation of each term that this pair of axes can form."""
        candidates = _list_candidates(*sorted(pair, key=lambda axis: -axis.cell_count))
        scored = [(_compute_evidence(each, self.residuals).log_evidence, each) for each in candidates]
        return list({each[1].term: each for each in sorted(scored, key=lambda each: each[0])}.values())

    def _make_axis(self, *marginals: MarginalBasis) -> _Axis:
        indices, values = evaluate_term(self.encoder, Term(TermKind.INTERACTION, marginals), self.encoded)
        occupied, cells = np.unique(indices[np.arange(len(indices)), values.argmax(axis=1)], return_inverse=True)
        return _Axis(marginals, cells, len(occupied))

    def _make_number_axis(self, marginal: MarginalBasis) -> _Axis:
        values = marginal.compute_input(self.encoder, self.encoded)
        rank_marginal = place_knots(marginal, BasisKind.RANK, values, constants.INTERACTION_RANK_KNOTS)
        _, ranks = evaluate_term(self.encoder, Term(TermKind.INTERACTION, (rank_marginal,)), self.encoded)
        ranks = ranks[:, 0].astype(float)
        axis = self._make_axis(place_knots(marginal, BasisKind.SPLINE, values, constants.INTERACTION_KNOTS))
        return replace(axis, rank_marginal=rank_marginal, centered_ranks=ranks - ranks.mean())

    def _make_field_axis(self, name: str) -> _Axis | None:
        if name not in self.encoder.number_indices:
            return self._make_axis(MarginalBasis((name,), BasisKind.INDICATOR))
        marginal = make_number_marginal(self.encoder, name)
        is_varying = np.ptp(marginal.compute_input(self.encoder, self.encoded)) > 0
        return self._make_number_axis(marginal) if is_varying else None


def _list_candidates(large: _Axis, small: _Axis) -> list[_Candidate]:
    """List the tensor product of both axes and, if `small` is a number, a random slope in each cell of `large`."""
    marginals, cell_count = large.marginals + small.marginals, large.cell_count * small.cell_count
    has_few_cells, candidates = cell_count <= constants.MAX_CORE_INTERACTION_CELLS, []
    is_in_core = has_few_cells and len(marginals) == 2
    is_grid_by_number = small.rank_marginal and len(large.marginals) > 1
    if len(marginals) <= MAX_MARGINALS and cell_count < 2**31 and (is_in_core or not is_grid_by_number):
        cells = large.cells * small.cell_count + small.cells
        if cell_count > 4 * len(cells):
            cells = np.unique(cells, return_inverse=True)[1]
        kind = TermKind.INTERACTION if is_in_core else TermKind.SPARSE_INTERACTION
        candidates.append(_Candidate(Term(kind, marginals, is_in_core, not is_in_core), cells, np.ones(1)))
    if small.rank_marginal is None or small.centered_ranks is None:
        return candidates
    if not has_few_cells:
        slopes = Term(TermKind.SPARSE_INTERACTION, (*large.marginals, small.rank_marginal), False, True)
        candidates.append(_Candidate(slopes, large.cells, small.centered_ranks))
    elif candidates:
        # A smooth interaction shows more clearly in slopes than in cell means, and the tensor product can represent it.
        product = candidates[0].term
        candidates.append(_Candidate(product, large.cells, small.centered_ranks))
        if large.centered_ranks is not None and large.cell_count > 1:
            bilinear = large.centered_ranks * small.centered_ranks
            candidates.append(_Candidate(product, np.zeros(len(bilinear), int), bilinear))
    return candidates


def _compute_evidence(candidate: _Candidate, residuals: np.ndarray) -> _Evidence:
    """Maximise ½·Σ_cells [s·b² / (1 + s·n) − log(1 + s·n)] over s, where b = Σ value·residual and n = Σ value²."""
    values = np.broadcast_to(candidate.values, residuals.shape)
    b, n = np.bincount(candidate.cells, residuals * values), np.bincount(candidate.cells, values * values)
    is_occupied = n > 0
    inflation = 1 + np.outer(_VARIANCES, n[is_occupied])
    log_evidence = 0.5 * (_VARIANCES[:, None] * b[is_occupied] ** 2 / inflation - np.log(inflation)).sum(axis=1)
    variance = float(_VARIANCES[log_evidence.argmax()])
    return _Evidence(float(log_evidence.max()), variance, variance * b / (1 + variance * n))
