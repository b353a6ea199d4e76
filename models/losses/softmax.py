"""The multinomial loss, for three or more classes."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .base import Loss
from .logistic import MIN_PROBABILITY


@dataclass(frozen=True)
class SoftmaxLoss(Loss):
    """log Σₖ exp(ηₖ) − Σₖ yₖηₖ, with one output per class and a one-hot y."""

    class_count: int

    @property
    def output_count(self) -> int:
        return self.class_count

    @staticmethod
    def fill_losses_and_means(
        row_count: int, linear_predictor: np.ndarray, target: np.ndarray, losses: np.ndarray, means: np.ndarray
    ) -> None:
        class_count = linear_predictor.shape[1]
        for i in range(row_count):
            max_logit, normalizer, target_logit = -np.inf, 0.0, 0.0
            for k in range(class_count):
                max_logit = max(max_logit, linear_predictor[i, k])
            for k in range(class_count):
                means[i, k] = np.exp(linear_predictor[i, k] - max_logit)
                normalizer += means[i, k]
                target_logit += (linear_predictor[i, k] - max_logit) * target[i, k]
            for k in range(class_count):
                means[i, k] /= normalizer
            losses[i] = np.log(normalizer) - target_logit

    def encode_target(self, target: np.ndarray) -> np.ndarray:
        return (target[:, None] == np.arange(self.class_count)).astype(float)

    def bound_curvature(self, target: np.ndarray) -> float:
        return 0.5  # Böhning (1992)

    def compute_initial_intercept(self, target_mean: np.ndarray) -> np.ndarray:
        logits = np.log(np.clip(target_mean, MIN_PROBABILITY, 1 - MIN_PROBABILITY))
        return logits - logits.mean()

    def compute_fisher_weights(self, means: np.ndarray) -> np.ndarray:
        """Return pⱼpₖ for each pair of classes: diag(p) − ppᵀ = Σⱼ<ₖ pⱼpₖ(eⱼ − eₖ)(eⱼ − eₖ)ᵀ."""
        return np.array([first * second for first, second in combinations(means.T, 2)])

    def compute_predictions(self, linear_predictor: np.ndarray) -> np.ndarray:
        return self.apply_inverse_link(linear_predictor)

    def apply_row_hessians(self, means: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return means * (vectors - np.einsum("ij,ij->i", means, vectors)[:, None])

    def assemble_hessian(self, grams: list[np.ndarray]) -> np.ndarray:
        """Order the coefficients by term and then by class, so that the intercepts come first."""
        term_count = len(grams[0])
        hessian = np.zeros((term_count, self.class_count, term_count, self.class_count))
        for gram, (j, k) in zip(grams, combinations(range(self.class_count), 2), strict=True):
            hessian[:, j, :, k] = hessian[:, k, :, j] = -gram
            hessian[:, j, :, j] += gram
            hessian[:, k, :, k] += gram
        return hessian.reshape(term_count * self.class_count, -1)
