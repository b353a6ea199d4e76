"""Finds the header among a table's first records. It may lie under a title, span several rows, or be absent."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise, takewhile

from ..parsers.date_grammar import match_date
from ..parsers.number_grammar import match_quantity
from ..parsers.text import UNCALCULATED, clean_text, is_absent
from ..parsers.units import parse_column_unit
from .batch import check_column_count, make_unique_names

HEADER_SEARCH_RECORDS = 100
_MAX_HEADER_ROWS, _BODY_ROWS = 4, 30
# For each record, the first and last column of its cells that are merged horizontally.
type Spans = Mapping[int, Mapping[int, int]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows: list[list[str]]  # as written, to recognise repeats among the data; empty if the table has no header
    first_data_record: int
    row_width: int  # the usual number of cells in a row, which may be less than the number of names
    aliases: dict[str, str] = field(default_factory=dict)

    def format_notes(self, first_row_number: int) -> list[str]:
        """Return the notes for the user. `first_row_number` is where the header begins in the file, from 1."""
        if not self.rows:
            return ["It has no header, so its columns are named 'column 1', 'column 2' and so on."]
        notes = []
        if first_row_number > 1:
            notes.append(f"The header is on row {first_row_number}; the rows above it were skipped.")
        if len(self.rows) > 1:
            notes.append(f"The header has {len(self.rows)} rows.")
        if self.row_width < len(self.names):
            notes.append(
                f"The header has {len(self.names)} names and most rows have {self.row_width} cells, so the cells "
                "fill the columns from the left."
            )
        return notes


class _Body:
    """Some rows of data, against which a record is judged to be a header or more data."""

    def __init__(self, rows: Sequence[Sequence[str]], width: int) -> None:
        self.rows = rows
        self.columns = [[row[j] for row in rows if _is_present(row[j])] for j in range(width)]
        self.typed_columns = [
            j for j, cells in enumerate(self.columns) if cells and sum(map(_is_typed, cells)) >= 0.8 * len(cells)
        ]

    def is_header(self, row: Sequence[str]) -> bool:
        label_count, cell_count = self.count_labels(row)
        return label_count > cell_count / 2

    def count_labels(self, row: Sequence[str]) -> tuple[int, int]:
        """Return how many cells of `row` in the columns of numbers and dates are labels, and how many there are."""
        cells = {j: row[j] for j in self.typed_columns if j < len(row) and _is_present(row[j])}
        numbers = {j: found.compute_value(".") for j, cell in cells.items() if (found := match_quantity(cell))}
        label_count = sum(not _is_typed(cell) for cell in cells.values())
        if any(cell and not _is_typed(cell) and not self._has_cell(j, cell) for j, cell in enumerate(row)):
            is_sequence = _is_label_sequence(list(numbers.values()))
            label_count += sum(is_sequence or self._is_out_of_range(j, number) for j, number in numbers.items())
        return label_count, len(cells)

    def is_data(self, row: Sequence[str]) -> bool:
        """Return whether most cells of `row` recur in their columns."""
        return sum(self._has_cell(j, cell, excluded_row=row) for j, cell in enumerate(row)) > len(row) / 2

    def _has_cell(self, j: int, cell: str, excluded_row: Sequence[str] | None = None) -> bool:
        return bool(cell) and any(j < len(row) and row[j] == cell and row != excluded_row for row in self.rows)

    def _is_out_of_range(self, j: int, number: float) -> bool:
        values = [found.compute_value(".") for cell in self.columns[j] if (found := match_quantity(cell))]
        return len(values) >= 5 and 1900 <= number <= 2100 and not min(values) / 10 <= number <= 10 * max(values)


def find_header(records: Sequence[Sequence[str]], spans: Spans | None = None) -> Header:
    rows = {i: list(map(clean_text, record)) for i, record in enumerate(records) if any(map(str.strip, record))}
    width = _find_usual_count([len(row) for row in rows.values()])
    check_column_count(width)
    filled_counts = {i: sum(map(bool, row)) for i, row in rows.items()}
    usual_filled = _find_usual_count(list(filled_counts.values()))
    # A title fills few cells. A header may lack a name for the row numbers.
    min_filled = max(min(2, usual_filled), 0.6 * usual_filled)
    full = [i for i in rows if len(rows[i]) >= width - 1 and filled_counts[i] >= min_filled] or list(rows)
    body = _Body([rows[i] for i in full[len(full) // 2 :] if len(rows[i]) == width][:_BODY_ROWS], width)

    # pandas writes 0, 1, 2 … above a frame whose columns have no names. The real header may follow.
    labels = [cell for cell in rows[full[0]] if cell]
    has_pandas_labels = len(labels) > 1 and labels == [str(j) for j in range(len(labels))]
    # The search ends at the first row of data. Rows such as `Exported:, 2024-01-02` may come before the header.
    leading = takewhile(lambda i: body.count_labels(rows[i])[0], full[has_pandas_labels:20])
    if candidates := [i for i in leading if body.is_header(rows[i])]:
        main_row = max(candidates, key=lambda i: (filled_counts[i], -i))
    elif has_pandas_labels or len(full) == 1 or not (body.typed_columns or body.is_data(rows[full[0]])):
        main_row = full[0]
    else:
        return Header([f"column {j}" for j in range(1, width + 1)], [], full[0], width)

    first = last = main_row
    while last - first + 1 < _MAX_HEADER_ROWS and _continues_header(rows[last], rows.get(last + 1), body):
        last += 1
    while last - first + 1 < _MAX_HEADER_ROWS and _groups_columns(
        rows.get(first - 1), [rows[i] for i in range(first, last + 1)]
    ):
        first -= 1
    header_rows = _align_header_rows([list(records[i]) for i in range(first, last + 1)], width, body)
    names, aliases = _join_header_rows(header_rows, [(spans or {}).get(i) for i in range(first, last + 1)])
    return Header(names, header_rows, last + 1, width, aliases)


def _find_usual_count(counts: Sequence[int]) -> int:
    frequencies = Counter(counts)
    return max(frequencies, key=lambda count: (frequencies[count] * min(count, 2), count))


def _is_present(text: str) -> bool:
    return not is_absent(text) and text != UNCALCULATED


def _is_typed(text: str) -> bool:
    return match_quantity(text) is not None or match_date(text) is not None


def _is_label_sequence(numbers: Sequence[float]) -> bool:
    """Return whether `numbers` are evenly spaced, as are the years or wavelengths that name columns."""
    steps = {round(second - first, 6) for first, second in pairwise(numbers)}
    return len(steps) == 1 and 0 not in steps and (len(numbers) >= 4 or all(1900 <= each <= 2100 for each in numbers))


def _has_duplicates(row: Sequence[object]) -> bool:
    labels = [cell for cell in row if cell]
    return len(set(labels)) < len(labels)


def _is_unit_row(row: Sequence[str]) -> bool:
    labels = [cell.strip("()[]") for cell in row if not is_absent(cell)]
    return bool(labels) and sum(parse_column_unit(label) is not None for label in labels) >= len(labels) / 2


def _continues_header(upper: Sequence[str], row: Sequence[str] | None, body: _Body) -> bool:
    """Return whether `row`, under the header row `upper`, holds more names, units or descriptions."""
    if row is None or row == upper or any(map(_is_typed, row)) or not body.is_header(row) or body.is_data(row):
        return False
    label_count = sum(j < len(row) and _is_present(row[j]) for j in body.typed_columns)
    names_blank_column = any(cell and not above for above, cell in zip(upper[1:], row[1:], strict=False))
    # A first row of data can have `on request` in its numeric columns, but hardly a different word in each.
    is_descriptive = label_count == len(body.typed_columns) >= 2 and not _has_duplicates(row)
    return names_blank_column or _has_duplicates(upper) or _is_unit_row(row) or is_descriptive


def _groups_columns(row: Sequence[str] | None, lower_rows: Sequence[Sequence[str]]) -> bool:
    """Return whether `row`, above `lower_rows`, is needed to tell their columns apart. A title is not."""
    filled = [j for j, cell in enumerate(row or []) if cell]
    first_column = next(j for j, cell in enumerate(lower_rows[0]) if cell)
    if row is None or filled == [0] or filled == [first_column] or any(cell.endswith(":") for cell in row):
        return False
    paths = [path if any(path) else None for path in zip(*lower_rows, strict=False)]
    names_own_column = any(j < len(paths) and (paths[j] is None or lower_rows[0][j] == row[j]) for j in filled)
    return _has_duplicates(paths) or (names_own_column and not any(map(match_date, row)))


def _align_header_rows(header_rows: list[list[str]], width: int, body: _Body) -> list[list[str]]:
    """Pad or trim the rows to one length, which is at least `width`."""
    lacks_first_name = len(header_rows) == 1 and len(header_rows[0]) == width - 1
    if lacks_first_name and all(row[-1] and row[0].isdigit() for row in body.rows):
        header_rows = [["", *header_rows[0]]]  # R writes no name above its row names
    length = max([width, *(j + 1 for row in header_rows for j, cell in enumerate(row) if cell.strip())])
    return [(row + [""] * length)[:length] for row in header_rows]


def _join_header_rows(
    header_rows: Sequence[Sequence[str]], spans: Sequence[Mapping[int, int] | None]
) -> tuple[list[str], dict[str, str]]:
    """Return the names, and the labels of single rows that identify a column."""
    if len(header_rows) == 1:
        return make_unique_names(header_rows[0]), {}
    levels = [[" ".join(cell.split()) for cell in row] for row in header_rows]
    units = [cell.strip("()[]（）") for cell in levels.pop()] if _is_unit_row(levels[-1]) else [""] * len(levels[0])
    for depth in range(len(levels) - 1):
        levels[depth] = _extend_group_labels(levels[depth], levels[depth + 1], spans[depth], levels[:depth])
    paths = [[label for label, _ in groupby(filter(None, path))] for path in zip(*levels, strict=True)]
    # Under a complete row of names, a second row is a translation or a description.
    is_top_sufficient = all(levels[0]) and not _has_duplicates(levels[0])
    joined = levels[0] if is_top_sufficient else [" ".join(path) for path in paths]
    names = make_unique_names(
        f"{name} ({unit})" if not is_absent(unit) else name for name, unit in zip(joined, units, strict=True)
    )
    labels = [{*path, name} for path, name in zip(paths, joined, strict=True)]
    label_counts = Counter(label for own_labels in labels for label in own_labels)
    pairs = zip(names, labels, strict=True)
    return names, {label: name for name, own_labels in pairs for label in own_labels if label_counts[label] == 1}


def _extend_group_labels(
    row: Sequence[str], lower: Sequence[str], spans: Mapping[int, int] | None, upper_rows: Sequence[Sequence[str]]
) -> list[str]:
    """Repeat each label over its merged columns. Without merges, as in a CSV, a label extends to the next one."""
    labels = list(row)
    for j in range(1, len(labels)):
        if spans:
            is_covered = any(first < j <= last for first, last in spans.items())
        else:
            has_own_group = any(upper[j] != upper[j - 1] for upper in upper_rows)
            is_covered = bool(lower[j] and lower[j - 1]) and not has_own_group
        if is_covered and not labels[j]:
            labels[j] = labels[j - 1]
    return labels
