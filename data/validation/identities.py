"""Searches for a formula that gives the target: a sum of columns and of their products and quotients.

The search is forward selection (orthogonal least squares) on the rows that fit best (least trimmed squares, by
Rousseeuw and Van Driessen's concentration steps), so an identity is found although many rows break it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

_SEARCH_ROWS, _MAX_COLUMNS, _MAX_FACTOR_COLUMNS, _MAX_PRODUCTS, _MAX_FACTORS = 400, 100, 30, 6, 4
_TRIMMED_SHARE, _CONCENTRATION_STEPS = 0.6, 4
# A product is added if it removes this share of the squared residuals.
_MIN_PRODUCT_GAIN = 0.2
# A formula is returned if its typical residual is below this share of the target.
_MAX_RELATIVE_RESIDUAL = 0.01

# A product of columns, each with the exponent 1 or -1.
type Term = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Formula:
    terms: list[Term]
    coefficients: list[float]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name, _ in term))

    def compute_values(self, numbers: dict[str, np.ndarray]) -> np.ndarray:
        return _evaluate_terms(self.terms, numbers) @ np.array(self.coefficients)

    def __str__(self) -> str:
        text = ""
        for term, coefficient in sorted(zip(self.terms, self.coefficients, strict=True), key=lambda pair: pair[1] < 0):
            factors = "".join(f" {'×' if exponent > 0 else '÷'} '{name}'" for name, exponent in term)
            text += f" {'−' if coefficient < 0 else '+'} {factors[3:]}"
        return text.removeprefix(" + ").strip()


def find_formula(numbers: dict[str, np.ndarray], target: np.ndarray) -> Formula | None:
    """Return the sparsest formula without an intercept that nearly equals `target`, with fitted coefficients."""
    numbers, target = {name: values[:_SEARCH_ROWS] for name, values in numbers.items()}, target[:_SEARCH_ROWS]
    weights = 1 / (np.abs(target) + np.median(np.abs(target)))  # residuals are relative
    response = target * weights

    def build_matrix(terms: Sequence[Term], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        matrix = _evaluate_terms(terms, {name: values[rows] for name, values in numbers.items()}) * weights[rows, None]
        return matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)

    terms: list[Term] = [((name, 1),) for name in numbers]
    if len(terms) > (max_count := min(_MAX_COLUMNS, max(2, len(target) // 3))):
        terms = [terms[j] for j in _select_forward(build_matrix(terms), response, max_count, min_error=0)]
    factors = _choose_factor_columns(numbers, target)
    rows, error = _fit_trimmed(build_matrix([(), *terms]), response)
    for _ in range(_MAX_PRODUCTS):
        candidates = _list_products(factors, terms, numbers)
        if not candidates or error < 1e-20 or len(rows) < len(terms) + 6:
            break
        basis = _orthonormalize_columns(build_matrix([(), *terms], rows))
        gains = _compute_gains(_project_out(basis, build_matrix(candidates, rows)), _project_out(basis, response[rows]))
        if gains.max() < _MIN_PRODUCT_GAIN * error:
            break
        terms.append(candidates[gains.argmax()])
        rows, error = _fit_trimmed(build_matrix([(), *terms]), response)
    if error > len(rows) * (_MAX_RELATIVE_RESIDUAL / 2) ** 2:
        return None

    # Trimming understates the error, so a term must matter clearly.
    residuals = _compute_residuals(build_matrix([(), *terms]), response, rows)
    rows = np.flatnonzero(np.abs(residuals) <= 10 * np.abs(residuals[rows]).max() + 1e-9)
    max_error = 2 * len(rows) / max(1, len(rows) - len(terms) - 1) * float(residuals[rows] @ residuals[rows]) + 1e-18
    matrix = build_matrix(terms, rows)
    chosen = _select_forward(matrix, response[rows], len(terms), max_error)
    for j in reversed(chosen.copy()):
        others = [i for i in chosen if i != j]
        if others and np.sum(_compute_residuals(matrix[:, others], response[rows]) ** 2) <= max_error:
            chosen = others
    terms = [terms[j] for j in sorted(chosen)]
    unscaled = (_evaluate_terms(terms, numbers) * weights[:, None])[rows]
    scales = np.linalg.norm(unscaled, axis=0)
    return Formula(terms, (np.linalg.lstsq(unscaled / scales, response[rows])[0] / scales).tolist()) if terms else None


def _evaluate_terms(terms: Sequence[Term], numbers: dict[str, np.ndarray]) -> np.ndarray:
    """A term with a missing factor is zero, as a blank is in a sum of prices. The empty term is the intercept."""
    matrix = np.ones((len(terms), len(next(iter(numbers.values())))))
    for values, term in zip(matrix, terms, strict=True):
        for name, exponent in term:
            (np.multiply if exponent > 0 else np.divide)(values, numbers[name], out=values)
    matrix[~(np.abs(matrix) < 1e150)] = 0
    return matrix.T


def _choose_factor_columns(numbers: dict[str, np.ndarray], target: np.ndarray) -> list[str]:
    """Return the columns that may enter products: all, or those whose ranks correlate most with the target's."""
    if len(numbers) <= _MAX_FACTOR_COLUMNS:
        return list(numbers)
    ranks = np.searchsorted(np.sort(target), target) - len(target) / 2
    scores = {name: abs(ranks @ np.argsort(np.argsort(values))) for name, values in numbers.items()}
    return sorted(scores, key=lambda name: -scores[name])[:_MAX_FACTOR_COLUMNS]


def _list_products(factors: list[str], terms: list[Term], numbers: dict[str, np.ndarray]) -> list[Term]:
    """Return every product and quotient of two columns, and each product in `terms` with one more factor."""
    divisors = [name for name in factors if not (numbers[name] == 0).any()]
    products: list[Term] = [((first, 1), (second, 1)) for first, second in combinations(factors, 2)]
    products += [((name, 1), (divisor, -1)) for name in factors for divisor in divisors if name != divisor]
    for term in (term for term in terms if 2 <= len(term) < _MAX_FACTORS):
        extensions = [(name, 1) for name in factors] + [(name, -1) for name in divisors]
        products += [(*term, factor) for factor in extensions if factor[0] not in dict(term)]
    return products


def _fit_trimmed(matrix: np.ndarray, response: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the rows that fit best, and the sum of their squared residuals."""
    rows, kept_count = np.arange(len(response)), max(round(_TRIMMED_SHARE * len(response)), 2 * matrix.shape[1] + 8)
    residuals = _compute_residuals(matrix, response)
    for _ in range(_CONCENTRATION_STEPS):
        rows = np.argsort(np.abs(residuals))[:kept_count]
        residuals = _compute_residuals(matrix, response, rows)
    return rows, float(residuals[rows] @ residuals[rows])


def _compute_residuals(matrix: np.ndarray, response: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    return response - matrix @ np.linalg.lstsq(matrix[rows], response[rows], rcond=1e-11)[0]


def _select_forward(matrix: np.ndarray, response: np.ndarray, max_count: int, min_error: float) -> list[int]:
    """Add the column that reduces the sum of squared residuals most, until that is at most `min_error`."""
    chosen: list[int] = []
    while len(chosen) < max_count and response @ response > min_error:
        gains = _compute_gains(matrix, response)
        if gains.max() <= 0:
            break
        chosen.append(int(gains.argmax()))
        direction = matrix[:, chosen[-1:]] / np.linalg.norm(matrix[:, chosen[-1]])
        matrix, response = _project_out(direction, matrix), _project_out(direction, response)
    return chosen


def _compute_gains(matrix: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """`matrix` had unit columns before the chosen ones were projected out, so a tiny column is collinear with them."""
    squared_norms = np.einsum("ij,ij->j", matrix, matrix)
    return np.where(squared_norms > 1e-16, (residuals @ matrix) ** 2 / np.maximum(squared_norms, 1e-16), 0)


def _orthonormalize_columns(matrix: np.ndarray) -> np.ndarray:
    vectors, singular_values, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, singular_values > 1e-11 * singular_values[0]]


def _project_out(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values)
