"""The mean loss over a stream of batches, as a function of the scaled coefficients θ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...data.streams.stream import Stream
from ...settings.limits import MAX_TERMS
from ..losses.base import Loss
from ..matrices.base import Batch
from ..matrices.scaling import TermScaling
from . import batch_sums


def is_wide(row_count: int, term_count: int) -> bool:
    """Whether a Gram matrix would exceed the limit, or be larger than the data."""
    return term_count > MAX_TERMS + 1 or term_count > max(1.5 * row_count, 200)


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    """Weighted means over the rows of zzᵀ, zy and y², for scaled terms z and targets y."""

    gram: np.ndarray
    products: np.ndarray
    target_squares: np.ndarray

    def compute_losses(self, theta: np.ndarray) -> np.ndarray:
        """Return half the mean squared error of each column of `theta`."""
        quadratic_form = (theta * (0.5 * (self.gram @ theta) - self.products)).sum(axis=0)
        return np.maximum(0.5 * self.target_squares + quadratic_form, 0)


@dataclass(frozen=True, eq=False)
class Problem:
    """Each `compute_` method takes at most one pass over the batches."""

    batches: Stream[Batch]
    loss: Loss
    scaling: TermScaling
    total_weight: float
    row_count: int
    target_mean: np.ndarray
    term_mean_squares: np.ndarray  # of the scaled terms
    statistics: SufficientStatistics | None  # None without a Gram matrix

    @staticmethod
    def from_scaler(
        batches: Stream[Batch],
        loss: Loss,
        scaler: str,
        *,
        fit_intercept: bool = True,
        indicator_count: int = 0,
        with_gram: bool = True,
    ) -> Problem:
        """Learn the scaling from the batches."""
        learn_scaling = partial(
            TermScaling.from_moments,
            batches=batches,
            scaler=scaler,
            fit_intercept=fit_intercept,
            indicator_count=indicator_count,
        )
        return _build_problem(batches, loss, learn_scaling, with_gram)

    @staticmethod
    def from_scaling(batches: Stream[Batch], loss: Loss, scaling: TermScaling, *, with_gram: bool = True) -> Problem:
        return _build_problem(batches, loss, lambda mean, mean_square: scaling, with_gram)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of θ."""
        return len(self.term_mean_squares), len(self.target_mean)

    @property
    def can_store_hessian(self) -> bool:
        term_count, output_count = self.shape
        is_affordable = self.statistics is not None or not is_wide(self.row_count, term_count)
        return term_count * output_count <= MAX_TERMS + 1 and is_affordable

    def get_statistics(self) -> SufficientStatistics:
        """Return the sufficient statistics, with one more pass if the problem was built without a Gram matrix."""
        return self.statistics or Problem.from_scaling(self.batches, self.loss, self.scaling).get_statistics()

    def get_initial_coefficients(self) -> np.ndarray:
        """Return the best intercept-only model."""
        theta = np.zeros(self.shape)
        theta[0] = self.loss.compute_initial_intercept(self.target_mean) * self.scaling.is_active[0]
        return theta

    def compute_loss(self, theta: np.ndarray, batches: Stream[Batch] | None = None) -> float:
        """Return the mean loss on `batches`, by default the problem's own."""
        sum_loss = partial(batch_sums.sum_loss, self.loss, self.scaling.unscale_coefficients(theta))
        total_loss, total_weight = (batches or self.batches).sum_batches(sum_loss)
        return total_loss / total_weight

    def compute_line_losses(self, theta: np.ndarray, step: np.ndarray, step_sizes: np.ndarray) -> np.ndarray:
        """Return the mean loss at θ + size·step for each of `step_sizes`."""
        start_and_step = self.scaling.unscale_coefficients(np.hstack([theta, step]))
        sum_losses = partial(batch_sums.sum_line_losses, self.loss, start_and_step, step_sizes)
        return self.batches.sum_batches(sum_losses) / self.total_weight

    def compute_gradient(self, theta: np.ndarray, from_rows: bool = False) -> tuple[float, np.ndarray]:
        """Return the mean loss and its gradient. `from_rows` avoids the rounding error of the Gram matrix."""
        if self.loss.is_quadratic and (statistics := self.statistics) and not from_rows:
            gradient = statistics.gram @ theta - statistics.products
            mean_square = statistics.target_squares[0] + np.vdot(theta, gradient - statistics.products)
            return max(0.0, 0.5 * float(mean_square)), gradient
        sum_gradient = partial(batch_sums.sum_gradient, self.loss, self.scaling.unscale_coefficients(theta))
        total_loss, products = self.batches.sum_batches(sum_gradient)
        return total_loss / self.total_weight, self.scaling.scale_products(products) / self.total_weight

    def compute_hessian(self, theta: np.ndarray, sample_fraction: float = 1.0) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the mean loss, its gradient, and its Hessian from about `sample_fraction` of the rows."""
        if self.loss.is_quadratic and self.statistics:
            return *self.compute_gradient(theta), self.statistics.gram
        coefficients, weight = self.scaling.unscale_coefficients(theta), self.total_weight
        sum_hessian = partial(batch_sums.sum_hessian, self.loss, coefficients, sample_fraction)
        total_loss, products, grams = self.batches.sum_batches(sum_hessian)
        hessian = self.loss.assemble_hessian([self.scaling.scale_gram(gram) / weight for gram in grams])
        return total_loss / weight, self.scaling.scale_products(products) / weight, hessian

    def compute_curvature_bound(self) -> float:
        return max(self.batches.iterate_results(partial(_bound_curvature, self.loss)))

    def apply_gram(self, vectors: np.ndarray) -> np.ndarray:
        if self.statistics:
            return self.statistics.gram @ vectors
        sum_product = partial(batch_sums.sum_gram_product, self.scaling.unscale_coefficients(vectors))
        return self.scaling.scale_products(self.batches.sum_batches(sum_product)) / self.total_weight


def _bound_curvature(loss: Loss, batch: Batch) -> float:
    return loss.bound_curvature(batch.target)


def _build_problem(
    batches: Stream[Batch], loss: Loss, get_scaling: Callable[[np.ndarray, np.ndarray], TermScaling], with_gram: bool
) -> Problem:
    """`get_scaling` takes each term's mean and mean square."""
    if with_gram:
        gram, products, target_squares, total_weight, row_count = batches.sum_batches(batch_sums.sum_gram)
        gram, products = gram / total_weight, products / total_weight
        mean, mean_square, target_mean = gram[0], gram.diagonal(), products[0]
        scaling = get_scaling(mean, mean_square)
        statistics = SufficientStatistics(
            scaling.scale_gram(gram), scaling.scale_products(products), target_squares / total_weight
        )
    else:
        moments, target_sum, total_weight, row_count = batches.sum_batches(batch_sums.sum_moments)
        (mean, mean_square), target_mean = moments / total_weight, target_sum / total_weight
        scaling, statistics = get_scaling(mean, mean_square), None
    return Problem(
        batches=batches,
        loss=loss,
        scaling=scaling,
        total_weight=total_weight,
        row_count=row_count,
        target_mean=target_mean,
        term_mean_squares=scaling.scale_mean_squares(mean, mean_square),
        statistics=statistics,
    )
