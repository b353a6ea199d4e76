"""The GAM's terms as flat arrays, which the compiled loops of `SparseMatrix` read."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class BasisKind(IntEnum):
    """The kinds of marginal basis, with what their knot arrays hold."""

    LINEAR = 0  # one column. Knots: center, scale, the bounds where it turns flat, the bounds where it slopes again
    RANK = 1  # one column: the interpolated rank among the knots, from −1 to 1
    SPLINE = 2  # one linear B-spline per knot
    GRID = 3  # linear B-splines on a uniform grid. Knots: origin, spacing, count
    INDICATOR = 4  # one column per category level. Knots: none, or the maximum number of levels


# The columns of `Layout.marginals`.
INPUT_INDEX, BASIS_KIND, KNOT_START, KNOT_STOP, BASIS_SIZE = range(5)
# The columns of `Layout.terms`. Marginal indices start at FIRST_MARGINAL, and are padded with −1.
FIRST_COLUMN, CELL_START, CELL_STOP, FIRST_MARGINAL = range(4)
MAX_MARGINALS = 3


class Layout(NamedTuple):
    marginals: np.ndarray  # one row per distinct marginal basis
    knots: np.ndarray
    terms: np.ndarray  # one row per term, a tensor product of marginal bases
    cells: np.ndarray  # for terms that keep only occupied cells: the sorted flat indices of those cells
    entries_per_row: int  # the maximum number of non-zeros in a row
    core_entries_per_row: int
    core_column_count: int  # the leading columns, which get a dense Gram matrix; the others are the tail
    column_count: int
