"""The interface through which solvers use a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import numba
import numpy as np

from ..parallel import NUMBA_OPTIONS, compile_kernel, map_row_ranges

# Arguments: row_count, linear_predictor, target, losses (output), means (output).
type LossKernel = Callable[[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray], None]
_KERNEL_SIGNATURE = "void(int64, float64[:, ::1], float64[:, ::1], float64[::1], float64[:, ::1])"


class Loss(ABC):
    """Half the deviance of an exponential family, with its canonical link.

    Its gradient with respect to a row's linear predictor is therefore `mean − target`, which the solvers rely on.
    Linear predictors, means and encoded targets all have the shape (row_count, output_count).
    """

    is_quadratic: ClassVar[bool] = False
    has_dispersion: ClassVar[bool] = False  # whether the target's variance has an unknown scale factor

    @property
    def output_count(self) -> int:
        return 1

    @staticmethod
    @abstractmethod
    def fill_losses_and_means(
        row_count: int, linear_predictor: np.ndarray, target: np.ndarray, losses: np.ndarray, means: np.ndarray
    ) -> None:
        """Write the loss and the inverse link of the first `row_count` rows. Numba compiles this."""

    @abstractmethod
    def compute_initial_intercept(self, target_mean: np.ndarray) -> np.ndarray:
        """Return the optimal intercept of a model without other terms."""

    @abstractmethod
    def compute_fisher_weights(self, means: np.ndarray) -> np.ndarray:
        """Return one vector of row weights for each Gram matrix that `assemble_hessian` takes."""

    @abstractmethod
    def bound_curvature(self, target: np.ndarray) -> float:
        """Bound the eigenvalues of the rows' Hessians, for any reasonable fit to `target`. It sets learning rates."""

    def validate_target(self, target: np.ndarray) -> None:  # noqa: B027
        """Raise ValueError if `target` is outside the loss's domain."""

    def assemble_hessian(self, grams: list[np.ndarray]) -> np.ndarray:
        return grams[0]

    def apply_row_hessians(self, means: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Multiply each row of `vectors` by that row's Hessian with respect to its linear predictor."""
        return self.compute_fisher_weights(means).T * vectors

    def encode_target(self, target: np.ndarray) -> np.ndarray:
        return target.astype(float)[:, None]

    @property
    def kernel(self) -> LossKernel:
        """`fill_losses_and_means` as a C callback. Numba caches a kernel that takes one, unlike a jitted function."""
        return _compile_callback(self.fill_losses_and_means)

    def compute_losses_and_means(
        self, linear_predictor: np.ndarray, target: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        linear_predictor, target = (np.require(each, float, ["C", "W"]) for each in (linear_predictor, target))
        losses, means, kernel = np.empty(len(target)), np.empty(linear_predictor.shape), self.kernel

        def fill_range(start: int, stop: int) -> None:
            rows = slice(start, stop)
            _call_kernel(kernel, linear_predictor[rows], target[rows], losses[rows], means[rows])

        map_row_ranges(fill_range, len(target), 10 * linear_predictor.shape[1])
        return losses, means

    def apply_inverse_link(self, linear_predictor: np.ndarray) -> np.ndarray:
        # The means do not depend on the target, so any array of the right shape serves as one.
        return self.compute_losses_and_means(linear_predictor, target=linear_predictor)[1]

    def compute_predictions(self, linear_predictor: np.ndarray) -> np.ndarray:
        """Return each row's mean, or for a classifier its row of class probabilities."""
        return self.apply_inverse_link(linear_predictor)[:, 0]


@cache
def _compile_callback(function: LossKernel) -> LossKernel:
    callback: Any = numba.cfunc(_KERNEL_SIGNATURE, **NUMBA_OPTIONS)(function)
    callback._numba_type_ = numba.typeof(callback)  # otherwise Numba infers it on each call, which takes 8 µs
    return callback


@compile_kernel
def _call_kernel(
    kernel: LossKernel, linear_predictor: np.ndarray, target: np.ndarray, losses: np.ndarray, means: np.ndarray
) -> None:
    kernel(len(losses), linear_predictor, target, losses, means)
