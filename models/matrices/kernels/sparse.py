"""The compiled loops of `SparseMatrix`.

A tile stores each row's non-zeros as `indices` and `values`, in ascending column order. `counts[i]` holds how many
of row i's entries are in the core, and how many there are in all.
"""

import numpy as np

from ...parallel import compile_kernel
from ..layout import (
    BASIS_KIND,
    BASIS_SIZE,
    CELL_START,
    CELL_STOP,
    FIRST_COLUMN,
    FIRST_MARGINAL,
    INPUT_INDEX,
    KNOT_START,
    KNOT_STOP,
    MAX_MARGINALS,
    BasisKind,
)

_STRIP_ROWS = 64


@compile_kernel
def _search_sorted(sorted_values: np.ndarray, size: int, queries: np.ndarray, result: np.ndarray) -> None:
    """For each query, write the last index below `size` whose value is at most the query, or 0.

    The binary searches advance together and without branches, which hides the latency of their loads.
    """
    for i in range(len(queries)):
        result[i] = 0
    while size > 1:
        half = size >> 1
        for i in range(len(queries)):
            result[i] += half * (sorted_values[np.uint64(result[i] + half)] <= queries[i])
        size -= half


@compile_kernel
def _evaluate_marginal(
    x: np.ndarray, kind: int, knots: np.ndarray, size: int, indices: np.ndarray, values: np.ndarray
) -> None:
    """Write each row's non-zero: values[0] at column `indices`, and for B-splines values[1] at the next column."""
    if kind == BasisKind.LINEAR:
        for i in range(len(x)):
            excess = x[i] - min(max(x[i], knots[4]), knots[5])
            indices[i], values[0, i] = 0, (min(max(x[i], knots[2]), knots[3]) + excess - knots[0]) / knots[1]
    elif kind == BasisKind.INDICATOR:
        for i in range(len(x)):
            indices[i], values[0, i] = min(int(x[i]), size - 1), 1.0 if x[i] < size else 0.0
    elif kind == BasisKind.GRID:
        for i in range(len(x)):
            position = (x[i] - knots[0]) / knots[1]
            indices[i] = int(min(max(position, 0.0), size - 2.0))
            values[1, i] = min(max(position - indices[i], 0.0), 1.0)
            values[0, i] = 1 - values[1, i]
    else:
        _search_sorted(knots, len(knots) - 1, x, indices)
        for i in range(len(x)):
            k = indices[i]
            values[1, i] = min(max((x[i] - knots[k]) / (knots[k + 1] - knots[k]), 0.0), 1.0)
            values[0, i] = 1 - values[1, i]
            if kind == BasisKind.RANK:
                indices[i], values[0, i] = 0, 2 * (k + values[1, i]) / (len(knots) - 1) - 1


@compile_kernel
def fill_tile(
    inputs: np.ndarray,
    first_row: int,
    marginals: np.ndarray,
    knots: np.ndarray,
    terms: np.ndarray,
    cells: np.ndarray,
    core_column_count: int,
    skip_zeros: bool,
    indices: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Evaluate every term as the row-wise Kronecker product of its marginal bases, one strip of rows at a time."""
    marginal_indices = np.empty((len(marginals), _STRIP_ROWS), np.int64)
    marginal_values = np.empty((len(marginals), 2, _STRIP_ROWS))
    product_indices = np.empty((2**MAX_MARGINALS, _STRIP_ROWS), np.int64)
    products = np.empty((2**MAX_MARGINALS, _STRIP_ROWS))
    matches, lengths = np.empty(_STRIP_ROWS, np.int64), np.empty(_STRIP_ROWS, np.uint32)
    for start in range(0, len(indices), _STRIP_ROWS):
        row_count = min(_STRIP_ROWS, len(indices) - start)
        strip_indices, strip_values = indices[start:], values[start:]
        for m in range(len(marginals)):
            _evaluate_marginal(
                inputs[marginals[m, INPUT_INDEX], first_row + start : first_row + start + row_count],
                marginals[m, BASIS_KIND],
                knots[marginals[m, KNOT_START] : marginals[m, KNOT_STOP]],
                marginals[m, BASIS_SIZE],
                marginal_indices[m],
                marginal_values[m],
            )
        for i in range(row_count):  # the intercept
            strip_indices[i, 0], strip_values[i, 0], lengths[i], counts[start + i, 0] = 0, 1.0, 1, 1
        for t in range(len(terms)):
            product_count, support = 1, 1
            for i in range(row_count):
                product_indices[0, i], products[0, i] = 0, 1.0
            for slot in range(FIRST_MARGINAL, FIRST_MARGINAL + MAX_MARGINALS):
                m = terms[t, slot]
                if m < 0:
                    break
                kind, size = marginals[m, BASIS_KIND], marginals[m, BASIS_SIZE]
                support = 2 if kind == BasisKind.SPLINE or kind == BasisKind.GRID else 1
                for p in range(product_count * support - 1, -1, -1):  # descending, so that it can work in place
                    source, offset = p // support, p % support
                    for i in range(row_count):
                        product_indices[p, i] = product_indices[source, i] * size + marginal_indices[m, i] + offset
                        products[p, i] = products[source, i] * marginal_values[m, offset, i]
                product_count *= support
            cell_count = terms[t, CELL_STOP] - terms[t, CELL_START]
            for p in range(product_count):
                if cell_count:  # Map flat indices to occupied cells, and zero the products outside them.
                    occupied = cells[terms[t, CELL_START] : terms[t, CELL_STOP]]
                    if p % support == 0:  # otherwise the cell is adjacent to the previous match
                        _search_sorted(occupied, cell_count, product_indices[p, :row_count], matches)
                    for i in range(row_count):
                        flat_index = product_indices[p, i]
                        matches[i] = min(matches[i] + p % support * (occupied[matches[i]] < flat_index), cell_count - 1)
                        product_indices[p, i] = matches[i]
                        products[p, i] *= occupied[matches[i]] == flat_index
                for i in range(row_count):
                    strip_indices[i, lengths[i]] = terms[t, FIRST_COLUMN] + product_indices[p, i]
                    strip_values[i, lengths[i]] = products[p, i]
                    lengths[i] += (products[p, i] != 0) | (not skip_zeros)
            if terms[t, FIRST_COLUMN] < core_column_count:
                for i in range(row_count):
                    counts[start + i, 0] = lengths[i]
        for i in range(row_count):
            counts[start + i, 1] = lengths[i]


@compile_kernel
def fill_matvec(
    indices: np.ndarray, values: np.ndarray, counts: np.ndarray, coefficients: np.ndarray, result: np.ndarray
) -> None:
    """`coefficients` has one row per output."""
    for i in range(len(indices)):
        for k in range(len(coefficients)):
            total = 0.0
            for e in range(counts[i, 1]):
                total += values[i, e] * coefficients[k, indices[i, e]]
            result[i, k] = total


@compile_kernel
def add_rmatvec(
    indices: np.ndarray, values: np.ndarray, counts: np.ndarray, squared: bool, vectors: np.ndarray, totals: np.ndarray
) -> None:
    """`totals` has one row per column of `vectors`. With `squared`, the matrix's entries are squared first."""
    for i in range(len(indices)):
        for k in range(len(totals)):
            weight = vectors[i, k]
            for e in range(counts[i, 1]):
                totals[k, indices[i, e]] += weight * values[i, e] * (values[i, e] if squared else 1.0)


@compile_kernel
def add_gram_product(
    indices: np.ndarray, values: np.ndarray, counts: np.ndarray, weights: np.ndarray, v: np.ndarray, total: np.ndarray
) -> None:
    """Add Zᵀ·diag(weights)·Z·v."""
    for i in range(len(indices)):
        a = 0.0
        for e in range(counts[i, 1]):
            a += values[i, e] * v[indices[i, e]]
        a *= weights[i]
        for e in range(counts[i, 1]):
            total[indices[i, e]] += values[i, e] * a


@compile_kernel
def add_four_gram_products(
    indices: np.ndarray, values: np.ndarray, counts: np.ndarray, weights: np.ndarray, v: np.ndarray, total: np.ndarray
) -> None:
    """`add_gram_product` for four interleaved vectors, unrolled so that they share each index lookup."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)  # unsigned: no wraparound check
    for i in range(len(indices)):
        a, b, c, d = 0.0, 0.0, 0.0, 0.0
        for e in range(counts[i, 1]):
            j, x = four * indices[i, e], values[i, e]
            a, b, c, d = a + x * v[j], b + x * v[j + one], c + x * v[j + two], d + x * v[j + three]
        a, b, c, d = a * weights[i], b * weights[i], c * weights[i], d * weights[i]
        for e in range(counts[i, 1]):
            j, x = four * indices[i, e], values[i, e]
            total[j] += x * a
            total[j + one] += x * b
            total[j + two] += x * c
            total[j + three] += x * d


@compile_kernel
def add_lower_gram(
    indices: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    thread_index: int,
    thread_count: int,
    gram: np.ndarray,
) -> None:
    """Add to the lower triangle of the core's Gram matrix, one cache-sized band of its rows at a time.

    Threads take the bands round-robin, so no two write to the same entry.
    """
    flat, stride, next_entries = gram.reshape(-1), np.uint64(len(gram)), np.zeros(len(indices), np.int64)
    band_size = min(max(8, 100_000 // len(gram)), len(gram) // (4 * thread_count) + 1)
    for band_start in range(thread_index * band_size, len(gram), thread_count * band_size):
        band_stop = band_start + band_size
        for i in range(len(indices)):
            e, count = next_entries[i], counts[i, 0] if weights[i] != 0 else 0
            while e < count and indices[i, e] < band_start:
                e += 1
            while e < count and indices[i, e] < band_stop:
                first_offset, a = stride * indices[i, e], weights[i] * values[i, e]
                if e + 1 < count and indices[i, e + 1] < band_stop:  # two Gram rows share each index lookup
                    second_offset, b = stride * indices[i, e + 1], weights[i] * values[i, e + 1]
                    for other in range(e + 1):
                        j, x = indices[i, other], values[i, other]
                        flat[first_offset + j] += a * x
                        flat[second_offset + j] += b * x
                    flat[second_offset + indices[i, e + 1]] += b * values[i, e + 1]
                    e += 1
                else:
                    for other in range(e + 1):
                        flat[first_offset + indices[i, other]] += a * values[i, other]
                e += 1
            next_entries[i] = e


@compile_kernel
def copy_lower_to_upper(matrix: np.ndarray) -> None:
    for strip in range(0, len(matrix), 16):  # strips keep the transposed writes in cache
        for j in range(min(strip + 16, len(matrix))):
            for i in range(max(strip, j), min(strip + 16, len(matrix))):
                matrix[j, i] = matrix[i, j]
