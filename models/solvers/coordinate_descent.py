"""Cyclic coordinate descent for one lasso (Friedman, Hastie and Tibshirani, 2010).

On nearly uncorrelated terms it converges in less time than a Cholesky factorisation takes.
"""

import numpy as np

from ..parallel import compile_kernel

_MAX_SWEEPS = 200
# It gives up unless three sweeps shrink the squared change of w to this fraction.
_MIN_CONTRACTION = 0.3


@compile_kernel
def run_coordinate_descent(hessian: np.ndarray, linear_term: np.ndarray, l1: float, l2: float, w: np.ndarray) -> bool:
    """Move w to the minimum of ½wᵀHw − bᵀw + l1·‖w‖₁ + ½·l2·‖w‖². Return False as soon as convergence is slow."""
    size, max_gain, previous_change = len(w), 0.0, np.inf
    negative_gradient = linear_term - np.dot(hessian, w)
    for j in range(size):
        max_gain = max(max_gain, linear_term[j] ** 2 / hessian[j, j] if hessian[j, j] > 0 else 0.0)
    for sweep in range(_MAX_SWEEPS):
        squared_change = 0.0
        for j in range(size):
            curvature = max(hessian[j, j], 0.0)
            correlation = negative_gradient[j] + curvature * w[j]
            thresholded = np.sign(correlation) * max(abs(correlation) - l1, 0.0)
            change = (thresholded / (curvature + l2) if curvature else 0.0) - w[j]
            if change:
                w[j] += change
                squared_change += curvature * change**2
                for i in range(size):
                    negative_gradient[i] -= change * hessian[j, i]
        if squared_change <= 1e-22 * max_gain:
            return True
        if sweep % 3 == 2:
            if squared_change > _MIN_CONTRACTION * previous_change:
                break
            previous_change = squared_change
    return False
