"""A rule that sets rows aside after the split."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...settings.errors import format_count
from ..findings import Occurrences, RowLocator
from ..rows import Rows


@dataclass(frozen=True)
class RowExclusion:
    compute_mask: Callable[[Rows], np.ndarray]  # true for the rows to set aside
    description: str
    override: str  # the option that keeps the rows

    def find_rows(self, rows: Rows) -> Occurrences:
        return Occurrences.from_indices(np.flatnonzero(self.compute_mask(rows)), rows.row_ids, pa.array(rows.target))

    def select_other_rows(self, rows: Rows) -> Rows:
        mask = self.compute_mask(rows)
        return rows[~mask] if mask.any() else rows

    def format_note(self, excluded: Occurrences, locate_row: RowLocator) -> str:
        examples = excluded.format_examples(locate_row)
        note = f"Set aside {format_count(excluded.count, 'row')} {self.description}: {examples}."
        return f"{note} To keep them, give {self.override}." if self.override else note
