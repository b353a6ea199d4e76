"""Flexible preconditioned conjugate gradients (Notay, 2000), for several right-hand sides at once."""

from collections.abc import Callable
from functools import partial

import numpy as np

type LinearOperator = Callable[[np.ndarray], np.ndarray]


def solve_conjugate_gradient(
    apply_matrix: LinearOperator,
    apply_preconditioner: LinearOperator,
    rhs: np.ndarray,
    *,
    tolerance: np.ndarray,
    max_iterations: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the solution, and each column's last rᵀM⁻¹r, which estimates its squared error in the energy norm.

    It stops once that is at most `tolerance` in every column. The preconditioner may vary between iterations.
    """
    dot_columns = partial(np.einsum, "ij,ij->j")
    solution, direction, product = np.zeros_like(rhs), np.zeros_like(rhs), np.zeros_like(rhs)
    residual, curvature, squared_error = rhs.copy(), 1.0, np.full(rhs.shape[1], np.inf)
    for _ in range(max_iterations):
        preconditioned = apply_preconditioner(residual)
        squared_error = dot_columns(residual, preconditioned)
        if np.all(squared_error <= tolerance):
            break
        direction = preconditioned - dot_columns(preconditioned, product) / curvature * direction
        product = apply_matrix(direction)
        curvature = np.maximum(dot_columns(direction, product), 1e-300)
        solution += squared_error / curvature * direction
        residual -= squared_error / curvature * product
    return solution, squared_error
