"""Fits a GAM to one in-memory batch, while estimating its prior variances by marginal likelihood.

Each round runs IRLS and then applies MacKay's (1992) fixed-point update, which for these priors is that of Fellner and
Schall. Each round also re-estimates any dispersion and, under a quadratic loss, the robust row weights.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...data.streams.stream import Stream
from ..losses.base import Loss
from ..matrices.base import Batch
from ..matrices.sparse import SparseMatrix
from ..solvers.quasi_newton import pin_intercept_sum
from ..solvers.result import CONVERGED
from . import constants
from .basis import GamBasis
from .irls import compute_working_weights, is_solve_accurate, run_irls
from .newton_system import NewtonSystem
from .prior import Prior
from .robust import compute_robust_weights, estimate_robust_scale
from .terms import Term, TermKind


@dataclass(frozen=True, eq=False)
class GamSolution:
    coefficients: np.ndarray
    status: str
    prior: Prior
    term_edf: np.ndarray  # effective degrees of freedom; zeros if no round ran
    dispersion: float  # Pearson's estimate, or 1 for a loss without dispersion
    residuals: np.ndarray  # Pearson residuals
    weights: np.ndarray
    system: NewtonSystem  # of the last step


def fit_sample(
    basis: GamBasis,
    batch: Batch,
    loss: Loss,
    *,
    prior_variances: np.ndarray,
    dispersion: float,
    round_count: int,
    final_tolerance: float | None,
    initial: np.ndarray | None = None,
) -> GamSolution:
    """After the rounds, solve once more at the final variances, unless `final_tolerance` is None.

    Tolerances are those of conjugate gradients: the mean squared error of the fitted values, over the dispersion.
    """
    assert batch.weights is not None
    prior, row_count = Prior.from_basis(basis, prior_variances, loss.output_count), len(batch.target)
    coefficients, status, term_edf = initial, CONVERGED, np.zeros(len(basis.terms))
    if coefficients is None:
        coefficients = np.zeros((basis.column_count, loss.output_count))
        coefficients[0] = loss.compute_initial_intercept(batch.target.mean(axis=0))
    solver = _SampleSolver(loss)

    for _ in range(round_count):
        solve_step = partial(solver.solve_step, batch, prior, constants.CG_TOLERANCE, dispersion, True)
        coefficients, status = run_irls(Stream.from_batches(batch), loss, prior, coefficients, solve_step)
        term_edf = solver.estimate_term_edf()
        if loss.has_dispersion:
            residuals = _compute_residuals(loss, coefficients, batch)[:, 0]
            residual_fraction = max(1 - (1 + term_edf.sum()) / row_count, 0.05)
            dispersion = float(batch.weights @ residuals**2) / (row_count * residual_fraction)
            dispersion += 1e-12 * batch.target.var() + 1e-300
            if loss.is_quadratic:
                scale = estimate_robust_scale(residuals) / np.sqrt(residual_fraction)
                batch = batch._replace(weights=compute_robust_weights(residuals, scale))
        flat = coefficients.reshape(-1, 1)
        quadratic_forms = prior.sum_by_term((flat * prior.apply_unit_precision(flat))[:, 0]) / dispersion
        variances = update_prior_variances(basis.terms, prior.variances, quadratic_forms, term_edf)
        max_variance = constants.MAX_VARIANCE if loss.is_quadratic else constants.MAX_LINK_VARIANCE
        prior = replace(prior, variances=np.clip(variances, constants.MIN_VARIANCE, max_variance))

    if final_tolerance is not None:
        solve_step = partial(solver.solve_step, batch, prior, final_tolerance, dispersion, False)
        coefficients, status = run_irls(Stream.from_batches(batch), loss, prior, coefficients, solve_step)
    assert batch.weights is not None
    return GamSolution(
        coefficients=coefficients,
        status=status,
        prior=prior,
        term_edf=term_edf,
        dispersion=dispersion,
        residuals=_compute_residuals(loss, coefficients, batch),
        weights=batch.weights,
        system=solver.system,
    )


def update_prior_variances(
    terms: list[Term], variances: np.ndarray, quadratic_forms: np.ndarray, edf: np.ndarray
) -> np.ndarray:
    """Move each variance towards wᵀSw / (dispersion·edf), where `quadratic_forms` holds wᵀSw / dispersion.

    A term with few degrees of freedom carries little evidence, so it is shrunk towards the geometric mean of its kind.
    """
    kinds = np.unique([term.kind.value for term in terms], return_inverse=True)[1]
    log_estimates = np.log(np.maximum(quadratic_forms / edf, 1e-12))
    pooling_weights = np.minimum(edf, constants.MAX_POOLING_WEIGHT)
    kind_means = np.exp(np.bincount(kinds, pooling_weights * log_estimates) / np.bincount(kinds, pooling_weights))
    is_pooled = np.array([term.kind not in (TermKind.SPATIAL, TermKind.SPARSE_INTERACTION) for term in terms])
    fixed_points = (quadratic_forms + is_pooled * constants.POOLED_VARIANCE_FACTOR * kind_means[kinds]) / (
        edf + is_pooled
    )
    ratios = np.clip(fixed_points / variances, 1 / constants.MAX_VARIANCE_RATIO, constants.MAX_VARIANCE_RATIO)
    return variances * ratios**constants.OVER_RELAXATION


def _compute_residuals(loss: Loss, coefficients: np.ndarray, batch: Batch) -> np.ndarray:
    means = loss.apply_inverse_link(batch.matrix.matvec(coefficients))
    variances = loss.apply_row_hessians(means, np.ones_like(means)) if loss.has_dispersion else 1.0
    return (batch.target - means) / np.sqrt(np.maximum(variances, 1e-300))


class _SampleSolver:
    """Solves the Newton steps of one fit. It keeps the Gram matrices and the probes' solutions between steps."""

    system: NewtonSystem

    def __init__(self, loss: Loss) -> None:
        self._loss, self._weight_sets, self._core_grams = loss, np.zeros(0), []
        self._hessian_diagonal, self._probe_rhs, self._probe_solutions = np.zeros(0), np.zeros(0), None

    def solve_step(
        self,
        batch: Batch,
        prior: Prior,
        tolerance: float,
        dispersion: float,
        with_probes: bool,
        coefficients: np.ndarray,
        rhs: np.ndarray,
    ) -> tuple[np.ndarray, bool]:
        """`with_probes` also solves for random targets, in the same passes, which `estimate_term_edf` needs."""
        system = self.system = self._build_system(batch, prior, coefficients)
        tolerance *= 1 if self._loss.is_quadratic else constants.INNER_TOLERANCE_FACTOR
        row_count, tolerances = len(batch.target), [tolerance * dispersion]
        if with_probes := with_probes and len(system.core_hessian) < len(rhs):
            signs = np.random.default_rng(0).choice([-1.0, 1.0], (row_count, constants.PROBE_COUNT))
            self._probe_rhs = probe_residuals = batch.matrix.rmatvec(np.sqrt(self._weight_sets.T) * signs)
            if self._probe_solutions is not None:
                probe_residuals = self._probe_rhs - system.apply_matrix(self._probe_solutions)
            rhs, tolerances = np.hstack([rhs, probe_residuals]), tolerances + [2 * tolerance] * constants.PROBE_COUNT
        steps, squared_errors = system.solve(rhs, row_count * np.array(tolerances), constants.MAX_CG_ITERATIONS)
        if with_probes:
            self._probe_solutions = steps[:, 1:] + (0 if self._probe_solutions is None else self._probe_solutions)
        solution = coefficients.ravel() + steps[:, 0]
        is_accurate = is_solve_accurate(squared_errors[0], row_count * tolerances[0], solution, system.hessian_diagonal)
        return steps[:, :1], is_accurate

    def estimate_term_edf(self) -> np.ndarray:
        """The core's degrees of freedom are computed, and the tail's come from Hutchinson's trace estimator."""
        prior, core_size = self.system.prior, len(self.system.core_hessian)
        estimates = self.system.compute_edf_bounds()
        bounds = np.maximum(prior.sum_by_term(estimates), 1e-6)
        if self._probe_solutions is not None:
            products = np.einsum("ij,ij->i", self._probe_rhs[core_size:], self._probe_solutions[core_size:])
            estimates[core_size:] = products / constants.PROBE_COUNT
        return np.clip(prior.sum_by_term(estimates), 0.05 * bounds, bounds)

    def _build_system(self, batch: Batch, prior: Prior, coefficients: np.ndarray) -> NewtonSystem:
        matrix, loss = batch.matrix, self._loss
        assert isinstance(matrix, SparseMatrix)
        weight_sets = compute_working_weights(loss, coefficients, batch)
        if loss.is_quadratic and self._core_grams:
            # Only the outliers' weights have changed, so update the Gram matrix by those rows and keep the diagonal.
            matrix.compute_core_gram(weight_sets[0] - self._weight_sets[0], add_to=self._core_grams[0])
        else:
            self._core_grams = [matrix.compute_core_gram(weights) for weights in weight_sets]
            self._hessian_diagonal = np.repeat(matrix.compute_gram_diagonal(weight_sets.sum(axis=0)), loss.output_count)
        self._weight_sets = weight_sets
        core_hessian = pin_intercept_sum(loss.assemble_hessian(self._core_grams), loss.output_count)
        # Only a single-output model has a tail, and only a tail needs products with the Hessian.
        return NewtonSystem(prior, core_hessian, self._hessian_diagonal, partial(matrix.apply_gram, weight_sets[0]))
