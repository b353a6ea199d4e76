"""Counts and examples of the rows and cells that parsing could not use. Those of batches add."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields

import numpy as np
import pyarrow as pa

from ..settings.errors import format_count

_MAX_EXAMPLES = 5
type RowLocator = Callable[[int], str]


@dataclass(frozen=True)
class Occurrences:
    """The number of rows that have one problem, and the row id and cell of the first few."""

    count: int = 0
    examples: tuple[tuple[int, str], ...] = ()

    @staticmethod
    def from_indices(indices: np.ndarray, row_ids: np.ndarray, cells: pa.Array | None = None) -> Occurrences:
        values = ((int(row_ids[i]), None if cells is None else cells[i].as_py()) for i in indices[:_MAX_EXAMPLES])
        return Occurrences(
            len(indices), tuple((row_id, "" if cell is None else str(cell)[:40]) for row_id, cell in values)
        )

    def __add__(self, other: Occurrences) -> Occurrences:
        return Occurrences(self.count + other.count, (self.examples + other.examples)[:_MAX_EXAMPLES])

    def format_examples(self, locate_row: RowLocator) -> str:
        examples = [locate_row(row_id) + (f" ('{cell}')" if cell else "") for row_id, cell in self.examples]
        return ", ".join(examples) + (", …" if self.count > len(examples) else "")


class Findings(dict[str, Occurrences]):
    """Occurrences by problem."""

    def __add__(self, other: Findings) -> Findings:
        return Findings({key: self.get(key, Occurrences()) + other.get(key, Occurrences()) for key in self | other})

    def record_rows(self, key: str, mask: np.ndarray, row_ids: np.ndarray, cells: pa.Array | None = None) -> None:
        if mask.any():
            self[key] = self.get(key, Occurrences()) + Occurrences.from_indices(np.flatnonzero(mask), row_ids, cells)

    @property
    def total_count(self) -> int:
        return sum(occurrences.count for occurrences in self.values())


@dataclass(frozen=True)
class ParsingStatistics:
    read_count: int
    usable_count: int
    malformed: Findings = field(default_factory=Findings)  # rows, by fault
    incomplete: Findings = field(default_factory=Findings)  # rows, by what they lack
    missing: Findings = field(default_factory=Findings)  # cells without a value, by column
    unreadable: Findings = field(default_factory=Findings)  # cells, by column
    unit_assumed: Findings = field(default_factory=Findings)  # cells, by column
    violations: Findings = field(default_factory=Findings)  # rows, by rule of the user's schema

    def __add__(self, other: ParsingStatistics) -> ParsingStatistics:
        return ParsingStatistics(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))

    def format_notes(self, locate_row: RowLocator) -> list[str]:
        notes = [
            f"Set aside {format_count(rows.count, 'row')} with {problem}: {rows.format_examples(locate_row)}."
            for problem, rows in (self.malformed + self.incomplete).items()
        ]
        notes += [
            f"'{column}' has {format_count(cells.count, 'unreadable cell')}, taken as missing: "
            f"{cells.format_examples(locate_row)}."
            for column, cells in self.unreadable.items()
        ]
        return notes + [
            f"'{column}' has no known unit, so {format_count(cells.count, 'cell')} with one were read as written: "
            f"{cells.format_examples(locate_row)}. To convert them, give --unit '{column}=UNIT'."
            for column, cells in self.unit_assumed.items()
        ]
