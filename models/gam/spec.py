"""The specification of a GAM: the search that selects its terms on some rows, and their refit on any others."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...data.dataset import Dataset
from ...data.rows import Rows
from ...settings.errors import InputError
from ...settings.limits import MAX_TERMS
from ..candidate import Hyperparameters
from ..coordinates import Coordinates
from ..encoding import EncodedBatch, Encoder
from ..fit import Fit
from ..matrices.base import Batch
from ..solvers.result import CONVERGED
from ..target_transform import TargetTransform
from ..task import LearningTask
from . import constants
from .basis import GamBasis
from .interactions import InteractionSearch
from .main_effects import build_classifier_main_effects, build_main_effects
from .marginal_likelihood import GamSolution, fit_sample
from .marginals import relearn_term
from .robust import compute_initial_weights, compute_robust_weights, estimate_robust_scale
from .streaming import fit_stream
from .terms import Term, TermKind

_RANKING_ROWS = 2000
# Multiples of CG_TOLERANCE, for the last solve of each kind of fit.
_APPROXIMATE_FIT, _INTERMEDIATE_FIT, _SCORED_FIT, _SAVED_FIT = 3, 1, 0.3, 0.1


@dataclass(frozen=True, eq=False)
class GamSpec:
    """The selected terms with their prior variances. A refit places their knots again, on its own rows."""

    prior_variances: dict[Term, float]
    log_target: bool
    pilot: Fit  # the search's own fit: it warm-starts a refit, and identifies its outliers
    dispersion: float

    @property
    def hyperparameters(self) -> Hyperparameters:
        return Hyperparameters(
            terms="smooth",
            degree=None,
            penalty="evidence",
            alpha=None,
            log_target=self.log_target,
            solver="normal" if self.pilot.loss.is_quadratic else "newton",
        )

    def fit_dataset(self, dataset: Dataset, task: LearningTask, approximate: bool = False) -> Fit:
        rows, pilot = dataset.sample, self.pilot
        sample = _Sample.from_rows(rows, task, self.log_target)
        originals = {
            relearnt: term
            for term in self.prior_variances
            if set(term.fields) <= set(rows.columns)
            and (relearnt := relearn_term(term, sample.encoder, sample.encoded))
        }
        variances = {relearnt: self.prior_variances[term] for relearnt, term in originals.items()}
        has_pilot_fields = set(pilot.encoder.fields) == set(rows.columns)
        weights = sample.initial_weights
        if has_pilot_fields and task.loss.is_quadratic:
            assert pilot.target_transform is not None
            fitted = pilot.compute_linear_predictor(pilot.encoder.encode_rows(rows))[:, 0]
            residuals = pilot.target_transform.transform(rows.target) - fitted
            weights = compute_robust_weights(residuals, max(self.dispersion**0.5, estimate_robust_scale(residuals)))
        basis, solution = sample.fit_terms(
            variances,
            weights=weights,
            dispersion=self.dispersion,
            round_count=0 if approximate and has_pilot_fields else 1,
            tolerance_factor=_APPROXIMATE_FIT if approximate else _SAVED_FIT,
            warm_start=pilot if has_pilot_fields and not approximate else None,
            warm_start_terms=originals,
        )
        if not dataset.is_fully_sampled:
            batches = task.build_batches(basis, sample.transform, dataset)
            solution = fit_stream(batches, dataset.row_count, task.loss, solution)
        if solution.status != CONVERGED and not approximate:
            raise InputError(f"Refitting the smooth terms on {dataset.row_count:,} rows {solution.status}.")
        # The prediction intervals were calibrated with the search's prior variances, so keep those for them.
        prior = replace(solution.prior, variances=np.array([variances[term] for term in basis.terms]))
        return sample.make_fit(basis, replace(solution, prior=prior))


class GamSearchResult(NamedTuple):
    spec: GamSpec
    status: str
    edf: float  # the effective degrees of freedom of `spec.pilot`


def search_terms(
    rows: Rows, task: LearningTask, log_target: bool, coordinates: Coordinates | None
) -> GamSearchResult | None:
    """Fit the main effects, then add interactions in rounds. Return None if a classifier would have too many terms."""
    sample = _Sample.from_rows(rows, task, log_target)
    encoder, encoded = sample.encoder, sample.encoded
    if task.is_classification:
        terms = build_classifier_main_effects(encoder, encoded, task.loss.output_count)
        if not terms or GamBasis.from_terms(encoder, terms, encoded).column_count * task.loss.output_count > MAX_TERMS:
            return None
        variances = dict.fromkeys(terms, constants.CLASSIFIER_INITIAL_VARIANCE)
        round_count, interaction_counts, min_edf = constants.CLASSIFIER_ROUNDS, (), 0.0
    else:
        variances = dict.fromkeys(build_main_effects(encoder, encoded, coordinates), constants.INITIAL_VARIANCE)
        round_count, interaction_counts = constants.INITIAL_ROUNDS, constants.INTERACTIONS_PER_ROUND
        min_edf = constants.MIN_TERM_EDF
    basis, solution = sample.fit_terms(
        variances,
        weights=sample.initial_weights,
        dispersion=estimate_robust_scale(sample.target) ** 2 / 10 if task.loss.is_quadratic else 1.0,
        round_count=round_count,
        tolerance_factor=_INTERMEDIATE_FIT,
    )
    variances, fit = _update_variances(variances, basis, solution, min_edf), sample.make_fit(basis, solution)

    for search_round, max_count in enumerate(interaction_counts, 1):
        residuals = solution.residuals[:, 0] * solution.weights
        importances = fit.compute_contributions(encoded.take_first_rows(_RANKING_ROWS)).std(axis=0)
        ranked_fields = [encoder.fields[j] for j in np.argsort(-importances)]
        search = InteractionSearch(encoder, encoded, coordinates, ranked_fields, residuals / (residuals.std() or 1.0))
        if search_round == 1:
            variances |= dict.fromkeys(search.find_ratios(), constants.INITIAL_VARIANCE / 2)
        # The search assumes that rows have unit weight.
        mean_weight = solution.system.hessian_diagonal[0] / solution.weights.sum() if not task.loss.is_quadratic else 1
        variances |= {
            term: each / mean_weight for term, each in search.find_interactions(list(variances), max_count).items()
        }
        basis, solution = sample.fit_terms(
            variances,
            weights=solution.weights,
            dispersion=solution.dispersion,
            round_count=1,
            tolerance_factor=_SCORED_FIT if search_round == len(interaction_counts) else None,
            warm_start=fit,
        )
        variances, fit = _update_variances(variances, basis, solution, min_edf), sample.make_fit(basis, solution)
    spec = GamSpec(variances, log_target, fit, solution.dispersion)
    return GamSearchResult(spec, solution.status, float(solution.term_edf.sum()))


def _update_variances(
    variances: dict[Term, float], basis: GamBasis, solution: GamSolution, min_edf: float
) -> dict[Term, float]:
    """Return the estimated variances in the order of `variances`, without terms under `min_edf` degrees of freedom."""
    estimates = {
        term: variance
        for term, variance, edf in zip(basis.terms, solution.prior.variances.tolist(), solution.term_edf, strict=True)
        if edf >= min_edf or term.kind in (TermKind.LINEAR, TermKind.CATEGORY)
    }
    return {term: estimates[term] for term in variances if term in estimates}


@dataclass(frozen=True, eq=False)
class _Sample:
    """In-memory rows, encoded once for all the fits of a search."""

    task: LearningTask
    encoder: Encoder
    encoded: EncodedBatch
    transform: TargetTransform | None
    target: np.ndarray
    initial_weights: np.ndarray

    @staticmethod
    def from_rows(rows: Rows, task: LearningTask, log_target: bool) -> _Sample:
        encoder = Encoder.from_columns(rows.columns)
        transform = task.learn_target_transform(rows.target, log_target, can_extrapolate=False)
        target = task.encode_target(rows.target, transform)
        weights = compute_initial_weights(target[:, 0]) if task.loss.is_quadratic else task.get_row_weights(rows.target)
        weights = np.ones(len(rows)) if weights is None else weights
        return _Sample(task, encoder, encoder.encode_rows(rows), transform, target, weights)

    def fit_terms(
        self,
        variances: dict[Term, float],
        *,
        weights: np.ndarray,
        dispersion: float,
        round_count: int,
        tolerance_factor: float | None,
        warm_start: Fit | None = None,
        warm_start_terms: dict[Term, Term] | None = None,
    ) -> tuple[GamBasis, GamSolution]:
        basis, initial = GamBasis.from_terms(self.encoder, list(variances), self.encoded), None
        if warm_start and isinstance(warm_start.basis, GamBasis):
            initial = basis.transfer_coefficients(warm_start.basis, warm_start.coefficients, warm_start_terms or {})
        solution = fit_sample(
            basis,
            Batch(basis.build_matrix(self.encoded, cache_entries=True), self.target, weights),
            self.task.loss,
            prior_variances=np.array([variances[term] for term in basis.terms]),
            dispersion=dispersion,
            round_count=round_count,
            final_tolerance=tolerance_factor and tolerance_factor * constants.CG_TOLERANCE,
            initial=initial,
        )
        return basis, solution

    def make_fit(self, basis: GamBasis, solution: GamSolution) -> Fit:
        gram_diagonal = solution.system.hessian_diagonal[:: self.task.loss.output_count]
        variance_coefficients = basis.compute_variance_coefficients(solution.prior.variances, gram_diagonal)
        return Fit(basis, solution.coefficients, self.task.loss, self.transform, variance_coefficients)
