"""The GAM's solvers against SciPy's optimiser on the dense objective, and against planted variances."""

import numpy as np
import pytest
from scipy.optimize import minimize

from fitflow.data.streams.stream import Stream
from fitflow.models.encoding import Encoder
from fitflow.models.gam.basis import GamBasis
from fitflow.models.gam.constants import CG_TOLERANCE
from fitflow.models.gam.main_effects import build_main_effects
from fitflow.models.gam.marginal_likelihood import fit_sample
from fitflow.models.gam.robust import compute_robust_weights, estimate_robust_scale
from fitflow.models.gam.streaming import fit_stream
from fitflow.models.losses.logistic import LogisticLoss
from fitflow.models.losses.softmax import SoftmaxLoss
from fitflow.models.losses.squared import SquaredLoss
from fitflow.models.matrices.base import Batch

# 200 levels go to the tail, and 20 to the core. A softmax has no tail.
CASES = pytest.mark.parametrize(
    ("loss", "level_count"),
    [(SquaredLoss(), 20), (SquaredLoss(), 200), (LogisticLoss(), 20), (LogisticLoss(), 200), (SoftmaxLoss(3), 20)],
)


def build_basis(rows):
    encoder = Encoder.from_columns(rows.columns)
    encoded = encoder.encode_rows(rows)
    return GamBasis.from_terms(encoder, build_main_effects(encoder, encoded, None), encoded)


def build_batch(basis, loss, rows):
    target = rows.target if loss.is_quadratic else np.digitize(rows.target, [0.4, 1.1][: max(1, loss.output_count - 1)])
    return Batch(basis.build_matrix(basis.encoder.encode_rows(rows)), loss.encode_target(target), np.ones(len(rows)))


def fit_fixed_prior(basis, batch, loss):
    variances = np.linspace(0.1, 2, len(basis.terms))
    dispersion = 0.04 if loss.is_quadratic else 1.0
    return fit_sample(
        basis, batch, loss, prior_variances=variances, dispersion=dispersion, round_count=0, final_tolerance=1e-10
    )


def compute_excess_objective(coefficients, batch, loss, prior):
    """Return by how much per row the objective at `coefficients` exceeds the minimum that SciPy finds."""
    z = batch.matrix.to_dense(slice(None))

    def evaluate_objective(w):
        losses, means = loss.compute_losses_and_means(z @ w.reshape(coefficients.shape), batch.target)
        penalty_gradient = prior.apply_precision(w[:, None])[:, 0]
        gradient = (z.T @ (batch.weights[:, None] * (means - batch.target))).ravel() + penalty_gradient
        return batch.weights @ losses + w @ penalty_gradient / 2, gradient

    best = minimize(evaluate_objective, coefficients.ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-14})
    return (evaluate_objective(coefficients.ravel())[0] - best.fun) / len(z)


@CASES
def test_sample_fit_minimizes_penalized_loss(make_rows, loss, level_count):
    rows = make_rows(600, level_count)
    basis = build_basis(rows)
    batch = build_batch(basis, loss, rows)
    solution = fit_fixed_prior(basis, batch, loss)
    assert (basis.layout.core_column_count < basis.column_count) == (level_count == 200)
    assert solution.status == "converged"
    assert compute_excess_objective(solution.coefficients, batch, loss, solution.prior) < 1e-7


@CASES
def test_stream_fit_minimizes_penalized_loss_of_all_rows(make_rows, loss, level_count):
    rows = make_rows(3000, level_count)
    basis = build_basis(rows[:500])
    sample = fit_fixed_prior(basis, build_batch(basis, loss, rows[:500]), loss)
    batches = Stream.from_batches(*(build_batch(basis, loss, part) for part in (rows[:1000], rows[:0], rows[1000:])))
    streamed = fit_stream(batches, len(rows), loss, sample)

    whole = build_batch(basis, loss, rows)
    if loss.is_quadratic:
        residuals = (whole.target - whole.matrix.matvec(sample.coefficients))[:, 0]
        scale = max(sample.dispersion**0.5, estimate_robust_scale(sample.residuals))
        whole = whole._replace(weights=compute_robust_weights(residuals, scale))
    before, after = (
        compute_excess_objective(each.coefficients, whole, loss, sample.prior) for each in (sample, streamed)
    )
    assert streamed.status == "converged"
    assert after < CG_TOLERANCE / 2 * sample.dispersion < 0.1 * before


def test_marginal_likelihood_recovers_planted_variances(make_rows):
    rows, loss = make_rows(6000, level_count=1000), SquaredLoss()
    basis = build_basis(rows)
    solution = fit_sample(
        basis,
        build_batch(basis, loss, rows),
        loss,
        prior_variances=np.full(len(basis.terms), 0.1),
        dispersion=1.0,
        round_count=8,
        final_tolerance=None,
    )
    level_variance = solution.prior.variances[[term.fields for term in basis.terms].index(("level",))]
    assert solution.dispersion**0.5 == pytest.approx(0.2, rel=0.04)
    assert (level_variance * solution.dispersion) ** 0.5 == pytest.approx(0.3, rel=0.07)
