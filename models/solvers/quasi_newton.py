"""Quadratic models of the objective for Newton's method. BFGS updates them between Hessian evaluations.

See Nocedal and Wright, Numerical Optimization, chapters 6 and 7. The proximal step is from Lee, Sun and Saunders
(2014).
"""

import numpy as np

from ..parallel import compile_kernel
from .cholesky import SymmetricSolver
from .penalty import Penalty
from .quadratic import Quadratic

_HISTORY_SIZE = 30


def pin_intercept_sum(hessian: np.ndarray, output_count: int) -> np.ndarray:
    """Add curvature, in place, along the common shift of all intercepts, which leaves a softmax unchanged."""
    if output_count > 1:
        intercepts = slice(output_count)
        hessian[intercepts, intercepts] += np.trace(hessian[intercepts, intercepts]) / output_count**2
    return hessian


class LbfgsModel:
    """For a smooth objective: L-BFGS, whose initial matrix is a factored Hessian or a Hessian's diagonal."""

    def __init__(self, hessian: np.ndarray, penalty: Penalty, shape: tuple[int, int]) -> None:
        term_count, output_count = shape
        self._l2, self._ridge = penalty.l2, np.full(term_count * output_count, float(penalty.l2))
        self._ridge[:output_count] = 0
        self._curvature_pairs, self._update_count = np.empty((_HISTORY_SIZE, 2, len(self._ridge))), 0
        if hessian.ndim == 1:
            # H ⪯ term_count·diag(H), so the first step cannot overshoot. The first update then rescales.
            self._solver, self._diagonal, self._initial_scale = None, hessian + penalty.l2, 1 / term_count
        else:
            hessian = pin_intercept_sum(hessian.copy(), output_count)
            hessian.flat[:: len(hessian) + 1] += self._ridge
            self._solver, self._initial_scale = SymmetricSolver(hessian), 1.0

    def add_curvature_pair(self, step: np.ndarray, gradient_change: np.ndarray) -> None:
        s = step.ravel()
        y = gradient_change.ravel() + self._ridge * s
        if (curvature := s @ y) > 0:
            self._curvature_pairs[self._update_count % _HISTORY_SIZE] = s, y
            self._update_count += 1
            self._initial_scale = curvature / (y @ self._solve_initial(y) or curvature)

    def compute_step(self, theta: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the step to the model's minimum, and the predicted decrease of the objective."""
        gradient = gradient.ravel() + self._ridge * theta.ravel()
        direction, multipliers = gradient.copy(), np.empty(_HISTORY_SIZE)
        _run_lbfgs_loop(self._curvature_pairs, self._update_count, multipliers, direction, True)
        direction = self._initial_scale * self._solve_initial(direction)
        _run_lbfgs_loop(self._curvature_pairs, self._update_count, multipliers, direction, False)
        # A diagonal can miss directions of low curvature. Strong convexity bounds the true decrease by
        # ‖gradient‖² / (2·l2), and a fraction of that bound prevents an early stop.
        min_decrement = 0.0 if self._solver else 1e-3 * float(gradient @ gradient) / self._l2
        return -direction.reshape(theta.shape), max(float(gradient @ direction), min_decrement) / 2

    def _solve_initial(self, vector: np.ndarray) -> np.ndarray:
        return self._solver.solve(vector[:, None])[:, 0] if self._solver else vector / self._diagonal


@compile_kernel
def _run_lbfgs_loop(
    pairs: np.ndarray, update_count: int, multipliers: np.ndarray, vector: np.ndarray, is_first_loop: bool
) -> None:
    """Run one loop of the two-loop recursion on `vector`. The first goes from the newest (s, y) pair to the oldest."""
    count = min(update_count, len(pairs))
    for age in range(count):
        index = (update_count - 1 - age if is_first_loop else update_count - count + age) % len(pairs)
        projector, direction = pairs[index, 0 if is_first_loop else 1], pairs[index, 1 if is_first_loop else 0]
        projection, curvature = 0.0, 0.0
        for j in range(len(vector)):
            projection += projector[j] * vector[j]
            curvature += projector[j] * direction[j]
        multipliers[index] = -projection / curvature - (0.0 if is_first_loop else multipliers[index])
        for j in range(len(vector)):
            vector[j] += multipliers[index] * direction[j]


class ProximalBfgsModel:
    """For an L1 penalty: a dense, self-scaling BFGS matrix, on which each step solves a lasso exactly."""

    def __init__(self, hessian: np.ndarray, penalty: Penalty, shape: tuple[int, int]) -> None:
        self._penalty, self._output_count = penalty, shape[1]
        self._hessian = pin_intercept_sum(hessian.copy(), self._output_count)

    def add_curvature_pair(self, step: np.ndarray, gradient_change: np.ndarray) -> None:
        s, y = step.ravel(), gradient_change.ravel()
        predicted_y = self._hessian @ s
        curvature, predicted_curvature = s @ y, s @ predicted_y
        if curvature > 0 and predicted_curvature > 0:
            vectors, scale = np.array([y, predicted_y]), min(1.0, max(0.5, curvature / predicted_curvature))
            self._hessian *= scale
            self._hessian += vectors.T @ (vectors * [[1 / curvature], [-scale / predicted_curvature]])

    def compute_step(self, theta: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the step to the model's minimum, and the predicted decrease of the objective."""
        w, gradient, penalty = theta.ravel(), gradient.ravel(), self._penalty
        quadratic = Quadratic(self._hessian, self._hessian @ w - gradient, self._output_count)
        minimizer = quadratic.solve_lasso(penalty, w)[0].reshape(theta.shape)
        step = minimizer.ravel() - w
        loss_change = float(step @ (gradient + self._hessian @ step / 2))
        return minimizer - theta, penalty.compute_value(theta) - penalty.compute_value(minimizer) - loss_change


def make_quadratic_model(
    hessian: np.ndarray, penalty: Penalty, shape: tuple[int, int]
) -> LbfgsModel | ProximalBfgsModel:
    return (ProximalBfgsModel if penalty.l1 else LbfgsModel)(hessian, penalty, shape)
