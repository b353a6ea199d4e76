"""Minimises ½wᵀHw − bᵀw + l1·‖w‖₁ + ½·l2·‖w‖² exactly, by an active-set method with an updated Cholesky factor.

The method is that of Osborne, Presnell and Turlach (2000). Unlike coordinate descent, it is not slowed by the
ill-conditioned Gram matrices of polynomials.
"""

import numpy as np

from ..parallel import compile_kernel

# The minimum squared pivot, relative to the diagonal. It keeps the factor defined when an entering term is a linear
# combination of active ones: the step then follows that combination until another coefficient reaches zero.
_MIN_RELATIVE_PIVOT = 1e-12


def solve_lasso_path(
    hessian: np.ndarray, linear_term: np.ndarray, strengths: np.ndarray, initial: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return one row of w for each (l1, l2) row of `strengths`, warm-started in turn; and which rows are optimal."""
    size = len(linear_term)
    path, is_optimal = np.empty((len(strengths), size)), np.zeros(len(strengths), np.bool_)
    workspace = np.empty((size, size)), np.empty(size, np.int64), np.zeros((5, size))
    _fill_path(hessian, linear_term, strengths, initial.copy(), *workspace, path, is_optimal)
    return path, is_optimal


@compile_kernel
def _fill_path(
    hessian: np.ndarray,
    linear_term: np.ndarray,
    strengths: np.ndarray,
    w: np.ndarray,
    factor: np.ndarray,
    active: np.ndarray,
    vectors: np.ndarray,
    path: np.ndarray,
    is_optimal: np.ndarray,
) -> None:
    size, active_count, max_correlation = len(linear_term), 0, 0.0
    signs, minimizer, negative_gradient = vectors[0], vectors[1], vectors[2]
    forward, tolerances = vectors[3], vectors[4]  # the forward substitution, and each KKT condition's rounding error
    for j in range(size):
        if hessian[j, j] > 0:
            max_correlation = max(max_correlation, abs(linear_term[j]) / np.sqrt(hessian[j, j]))
        else:
            w[j] = 0.0
    for j in range(size):
        tolerances[j] = 1e-10 * max_correlation * np.sqrt(hessian[j, j]) if hessian[j, j] > 0 else np.inf
    for k in range(len(strengths)):
        l1, l2 = strengths[k, 0], strengths[k, 1]
        if k == 0 or l2 != strengths[k - 1, 1]:  # the factor includes l2
            active_count = 0
            for j in range(size):
                signs[j] = np.sign(w[j])
                if w[j] != 0:
                    active_count = _insert_term(hessian, l2, factor, active, active_count, j)
        valid_count = 0  # of the entries of `forward`
        for _ in range(50 + 5 * size):
            # Minimise over the active terms with their signs fixed, and drop any term that crosses zero on the way.
            while active_count:
                for i in range(valid_count, active_count):
                    j = active[i]
                    forward[i] = (linear_term[j] - l1 * signs[j] - _dot_prefix(factor[i], forward, i)) / factor[i, i]
                _back_substitute(factor, forward, active_count, minimizer)
                step_size, leaving = 1.0, -1
                for i in range(active_count):
                    j = active[i]
                    if minimizer[i] * signs[j] <= 0:
                        step_to_zero = w[j] / (w[j] - minimizer[i]) if w[j] != 0 else 0.0
                        if step_to_zero <= step_size:
                            step_size, leaving = step_to_zero, i
                for i in range(active_count):
                    w[active[i]] += step_size * (minimizer[i] - w[active[i]])
                valid_count = active_count
                if leaving < 0:
                    break
                w[active[leaving]] = signs[active[leaving]] = 0.0
                active_count = valid_count = _delete_term(factor, active, forward, active_count, leaving)
            # Activate the terms that most violate the KKT condition |gradient| ≤ l1.
            for j in range(size):
                negative_gradient[j] = linear_term[j]
            for i in range(active_count):
                row, coefficient = hessian[active[i]], w[active[i]]
                for j in range(size):
                    negative_gradient[j] -= coefficient * row[j]
            previous_count = active_count
            for _ in range(4 + previous_count // 8):
                entering, max_violation = -1, 0.0
                for j in range(size):
                    violation = abs(negative_gradient[j]) - l1 - tolerances[j]
                    if signs[j] == 0 and violation > max_violation:
                        entering, max_violation = j, violation
                if entering < 0:
                    break
                signs[entering] = np.sign(negative_gradient[entering])
                active_count = _insert_term(hessian, l2, factor, active, active_count, entering)
            if active_count == previous_count:
                is_optimal[k] = True
                break
        for j in range(size):
            path[k, j] = w[j]


@compile_kernel
def _dot_prefix(a: np.ndarray, b: np.ndarray, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += a[i] * b[i]
    return total


@compile_kernel
def _insert_term(hessian: np.ndarray, l2: float, factor: np.ndarray, active: np.ndarray, count: int, term: int) -> int:
    """Append a row to the Cholesky factor, and return the new number of active terms."""
    row = factor[count]
    for i in range(count):
        row[i] = (hessian[term, active[i]] - _dot_prefix(factor[i], row, i)) / factor[i, i]
    diagonal = hessian[term, term] + l2
    row[count] = np.sqrt(max(diagonal - _dot_prefix(row, row, count), _MIN_RELATIVE_PIVOT * diagonal))
    active[count] = term
    return count + 1


@compile_kernel
def _delete_term(factor: np.ndarray, active: np.ndarray, forward: np.ndarray, count: int, index: int) -> int:
    """Delete row `index`, and restore the triangular factor and `forward` by Givens rotations."""
    for i in range(index, count - 1):
        active[i] = active[i + 1]
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for j in range(index, count - 1):
        norm = np.sqrt(factor[j, j] ** 2 + factor[j, j + 1] ** 2)
        cos, sin = factor[j, j] / norm, factor[j, j + 1] / norm
        for i in range(j, count - 1):
            left, right = factor[i, j], factor[i, j + 1]
            factor[i, j], factor[i, j + 1] = cos * left + sin * right, cos * right - sin * left
        forward[j], forward[j + 1] = cos * forward[j] + sin * forward[j + 1], cos * forward[j + 1] - sin * forward[j]
    return count - 1


@compile_kernel
def _back_substitute(factor: np.ndarray, forward: np.ndarray, count: int, result: np.ndarray) -> None:
    for i in range(count):
        result[i] = forward[i]
    for i in range(count - 1, -1, -1):
        row, value = factor[i], result[i] / factor[i, i]
        result[i] = value
        for j in range(i):
            result[j] -= value * row[j]
