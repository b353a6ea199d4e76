"""Iterative refinement of a small unpenalised polynomial fit, in double-double arithmetic (Dekker, 1971).

Converting scaled coefficients to the input's units involves cancellation, which can cost most of their digits.
`longdouble` cannot help, because it is a plain double on Windows and Apple silicon.
"""

import math

import numpy as np

from ..matrices.polynomial import PolynomialMatrix
from ..solvers.cholesky import SymmetricSolver
from ..solvers.problem import Problem

type DoubleDouble = tuple[np.ndarray, np.ndarray]  # a value and its rounding error
_MAX_MATRIX_ENTRIES = 50_000
_REFINEMENT_STEPS = 3


def should_refine(problem: Problem, degree: int) -> bool:
    """Whether the fit is small, and likely to have lost digits."""
    if problem.statistics is None or problem.row_count * problem.shape[0] > _MAX_MATRIX_ENTRIES:
        return False
    return degree > 1 or SymmetricSolver(problem.statistics.gram).condition_number > 100


def refine_coefficients(raw: np.ndarray, matrix: PolynomialMatrix, y: np.ndarray, problem: Problem) -> np.ndarray:
    """Take Newton steps on `raw`, the coefficients in the input's units, with double-double residuals and gradient."""
    solver, scaling, x = SymmetricSolver(problem.get_statistics().gram), problem.scaling, matrix.x.T
    raw_terms = _expand_monomials((x, np.zeros_like(x)), matrix)
    standardized = _multiply_pairs(_add_exactly(x, -matrix.center[:, None]), (1 / matrix.scale[:, None], np.zeros(())))
    standardized_terms = _expand_monomials(standardized, matrix)
    raw_error = np.zeros_like(raw)
    for _ in range(_REFINEMENT_STEPS):
        residual, residual_error = y, np.zeros_like(y)
        for term, term_error in zip(*_multiply_pairs(raw_terms, (raw, raw_error)), strict=True):
            residual, rounding_error = _add_exactly(residual, -term)
            residual_error += rounding_error - term_error
        products = np.hstack(_multiply_pairs(standardized_terms, _add_exactly(residual, residual_error)))
        negative_gradient = np.array([[math.fsum(row)] for row in products.tolist()]) / len(y)
        step = scaling.unscale_coefficients(solver.solve(scaling.scale_products(negative_gradient)))
        raw_step = matrix.monomials.convert_to_raw_units(step, matrix.center, matrix.scale)
        raw, raw_error = _add_exactly(raw, raw_error + raw_step)
    return raw


def _add_exactly(a: np.ndarray, b: np.ndarray) -> DoubleDouble:
    """Knuth's two-sum."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _split_significand(a: np.ndarray) -> DoubleDouble:
    """Veltkamp's split into two halves whose products are exact."""
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


def _multiply_pairs(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    product = a[0] * b[0]
    (a1, a2), (b1, b2) = _split_significand(a[0]), _split_significand(b[0])
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2 + (a[0] * b[1] + a[1] * b[0])


def _expand_monomials(columns: DoubleDouble, matrix: PolynomialMatrix) -> DoubleDouble:
    monomials = matrix.monomials
    values, errors = np.ones((len(monomials), len(matrix))), np.zeros((len(monomials), len(matrix)))
    for degree in range(1, monomials.degree + 1):
        has_degree = monomials.degrees == degree
        parents, factors = monomials.parents[has_degree], monomials.last_columns[has_degree]
        values[has_degree], errors[has_degree] = _multiply_pairs(
            (values[parents], errors[parents]), (columns[0][factors], columns[1][factors])
        )
    return values, errors
