"""Removes the rows of a text file or a sheet that are not data."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..parsers.text import pc
from .batch import RawBatch, check_cell_sizes

_TOTAL_LABEL = re.compile(r"(?i)(grand |sub)?totals?:?|sum|average|mean|(合计|总计|合計|總計|小计|平均值?)[:：]?")


def remove_non_data_rows(batch: RawBatch, header_rows: Sequence[Sequence[str]], is_last: bool) -> RawBatch:
    """Drop empty rows and repeats of `header_rows`. In the last batch, mark a closing row of totals as a fault."""
    check_cell_sizes(batch.columns)
    columns = list(batch.columns.values())
    matches = [_find_equal_rows(columns, row) for row in [[""] * len(columns), *header_rows]]
    if len(dropped := np.concatenate(matches)):
        batch = batch.select_rows(np.delete(np.arange(len(batch)), dropped))
    for row in range(max(0, len(batch) - 2), len(batch)) if is_last else ():
        first = next((column for column in batch.columns.values() if column[row].is_valid), None)
        is_labelled_total = first is not None and _TOTAL_LABEL.fullmatch(first[row].as_py().strip())
        if first is not None and is_labelled_total and pc.sum(pc.equal(first, first[row])).as_py() == 1:
            batch.faults[row] = "totals in place of data"
    return batch


def _find_equal_rows(columns: Sequence[pa.Array], texts: Sequence[str]) -> np.ndarray:
    """Compare the most selective column first, so that the others are compared on few rows."""
    candidates = None
    for j in sorted(range(len(columns)), key=lambda j: (not texts[j].strip(), columns[j].null_count)):
        cells = columns[j] if candidates is None else columns[j].take(candidates)
        is_equal = pc.equal(pc.utf8_trim(cells, " \t\ufeff").fill_null(""), texts[j].strip())
        matches = np.flatnonzero(is_equal.to_numpy(zero_copy_only=False))
        candidates = matches if candidates is None else candidates[matches]
        if not len(candidates):
            break
    return np.zeros(0, int) if candidates is None else candidates
