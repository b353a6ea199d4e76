"""Each loss against SciPy's distributions, and its derivatives against finite differences."""

import numpy as np
import pytest
from scipy import special, stats

from fitflow.models.losses.logistic import LogisticLoss
from fitflow.models.losses.softmax import SoftmaxLoss
from fitflow.models.losses.squared import SquaredLoss

LOG_LIKELIHOODS = {
    SquaredLoss(): lambda eta, y: stats.norm.logpdf(y, eta)[:, 0] - stats.norm.logpdf(0),
    LogisticLoss(): lambda eta, y: stats.bernoulli.logpmf(y, special.expit(eta))[:, 0],
    SoftmaxLoss(3): lambda eta, y: (special.log_softmax(eta, axis=1) * y).sum(axis=1),
}
pytestmark = pytest.mark.parametrize("loss", LOG_LIKELIHOODS, ids=lambda loss: type(loss).__name__)


def make_rows(loss):
    rng = np.random.default_rng(0)
    target = loss.encode_target(rng.integers(0, max(2, loss.output_count), 50))
    return 2 * rng.standard_normal(target.shape), target, rng.standard_normal(target.shape)


def test_loss_is_negative_log_likelihood(loss):
    linear_predictor, target, _ = make_rows(loss)
    losses, _ = loss.compute_losses_and_means(linear_predictor, target)
    np.testing.assert_allclose(losses, -LOG_LIKELIHOODS[loss](linear_predictor, target))


def test_derivatives_match_finite_differences(loss):
    linear_predictor, target, direction = make_rows(loss)
    (lower_losses, lower_means), (_, means), (upper_losses, upper_means) = (
        loss.compute_losses_and_means(linear_predictor + step * direction, target) for step in (-1e-6, 0, 1e-6)
    )
    slopes, hessian_products = (upper_losses - lower_losses) / 2e-6, (upper_means - lower_means) / 2e-6
    np.testing.assert_allclose(((means - target) * direction).sum(axis=1), slopes, atol=1e-7)
    np.testing.assert_allclose(loss.apply_row_hessians(means, direction), hessian_products, atol=1e-7)
    hessian = loss.assemble_hessian(list(loss.compute_fisher_weights(means[:1])[:, :, None]))
    np.testing.assert_allclose(hessian @ direction[0], hessian_products[0], atol=1e-7)


def test_initial_intercept_reproduces_target_mean(loss):
    target_mean = make_rows(loss)[1].mean(axis=0)
    intercept = loss.compute_initial_intercept(target_mean)
    np.testing.assert_allclose(loss.apply_inverse_link(intercept[None])[0], target_mean)
