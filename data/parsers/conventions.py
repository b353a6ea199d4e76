"""The decimal mark and date order of a table: stated by the user, or shown by its cells."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa

from ...settings.errors import InputError
from .column import ColumnParser
from .date_grammar import ORDERS
from .date_inference import find_likely_orders, find_valid_orders, select_order_dependent_texts
from .number import split_at_numerals
from .number_grammar import NUMERAL_PATTERNS, OTHER_MARK
from .text import factorize_cells, is_text, may_contain, pc

_AMBIGUOUS = "ambiguous"


@dataclass(frozen=True)
class Conventions:
    decimal: str | None = None  # from --decimal
    date_order: str | None = None  # from --date-order
    has_semicolons: bool = False  # such a file often has decimal commas, so 1.234 and 1,234 are both ambiguous

    def __post_init__(self) -> None:
        if self.decimal not in (None, *OTHER_MARK):
            raise InputError(f"decimal cannot be {self.decimal!r}: give '.' or ','.")
        if self.date_order not in (None, *ORDERS):
            raise InputError(f"date_order cannot be {self.date_order!r}: give {', '.join(ORDERS)}.")


def find_decisive_mark(votes: Mapping[str, int]) -> str | None:
    total = sum(votes.get(mark, 0) for mark in OTHER_MARK)
    return next((mark for mark in OTHER_MARK if votes.get(mark, 0) > 0.8 * total), None)


@dataclass(frozen=True)
class ConventionEvidence:
    """What the cells of a table to predict show of its conventions. The evidence of batches adds."""

    decimal_votes: Counter[str] = field(default_factory=Counter)  # by mark, or under _AMBIGUOUS
    date_texts: dict[str, set[str]] = field(default_factory=dict)  # by column: the cells that depend on the order

    def __add__(self, other: ConventionEvidence) -> ConventionEvidence:
        names = self.date_texts.keys() | other.date_texts.keys()
        texts = {name: self.date_texts.get(name, set()) | other.date_texts.get(name, set()) for name in names}
        return ConventionEvidence(self.decimal_votes + other.decimal_votes, texts)


def collect_evidence(parsers: Mapping[str, ColumnParser], columns: Mapping[str, pa.Array]) -> ConventionEvidence:
    texts = {name: cells for name, cells in columns.items() if is_text(cells)}
    numbers = [name for name in texts if parsers[name].kind == "number"]
    votes: Counter[str] = Counter()
    # Counting is slow, and without a comma or a model that expects one, it could only confirm the decimal point.
    if any(parsers[name].number.decimal == "," or may_contain(texts[name], b",") for name in numbers):
        votes = sum((_count_decimal_votes(texts[name]) for name in numbers), votes)
    dates = {name: factorize_cells(cells)[0] for name, cells in texts.items() if parsers[name].kind == "date"}
    return ConventionEvidence(votes, {name: select_order_dependent_texts(cells) for name, cells in dates.items()})


def _count_decimal_votes(cells: pa.Array) -> Counter[str]:
    texts, _ = factorize_cells(cells[:20_000])
    _, numerals, _ = split_at_numerals(texts)
    numerals = numerals.filter(pc.match_substring_regex(numerals, "[.,]"))
    point, comma = (pc.match_substring_regex(numerals, NUMERAL_PATTERNS[mark]) for mark in ".,")
    masks = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point), _AMBIGUOUS: pc.and_(point, comma)}
    return Counter({vote: pc.sum(mask).as_py() or 0 for vote, mask in masks.items()})


def adapt_parsers(
    parsers: Mapping[str, ColumnParser], conventions: Conventions, evidence: ConventionEvidence
) -> dict[str, ColumnParser]:
    """Return a model's parsers for a table that may be saved with another decimal mark or date order."""
    decimal = conventions.decimal or _choose_decimal_mark(evidence.decimal_votes, conventions.has_semicolons)
    table_order = find_table_order(evidence.date_texts.values())
    adapted = dict(parsers)
    for name, parser in parsers.items():
        if parser.kind == "number" and decimal:
            adapted[name] = replace(parser, number=replace(parser.number, decimal=decimal))
        elif parser.kind == "date":
            texts = evidence.date_texts.get(name, set())
            order = conventions.date_order or _choose_date_order(texts, parser.date.order, table_order)
            adapted[name] = replace(parser, date=replace(parser.date, order=order))
    return adapted


def _choose_decimal_mark(votes: Counter[str], has_semicolons: bool) -> str | None:
    """One stray 89,5 among hundreds of cells like 1,234 must not change how those are read."""
    mark = find_decisive_mark(votes)
    is_expected = (mark == ",") == has_semicolons
    return mark if mark and (is_expected or votes[mark] >= max(2, 0.1 * votes[_AMBIGUOUS])) else None


def find_table_order(texts_by_column: Iterable[set[str]]) -> str | None:
    """Return the date order that every column with decisive cells has."""
    orders = {found[0] for texts in texts_by_column if texts and len(found := find_likely_orders(texts)) == 1}
    return orders.pop() if len(orders) == 1 else None


def _choose_date_order(texts: set[str], trained_order: str | None, table_order: str | None) -> str | None:
    if not texts:
        return trained_order
    valid_orders = find_valid_orders(texts)
    # Day and month can swap with the locale of the program that saved the table, and then they do in every column.
    if table_order in valid_orders and {table_order, trained_order} == {"dmy", "mdy"}:
        return table_order
    if trained_order in valid_orders:
        return trained_order
    likely_orders = find_likely_orders(texts)
    return likely_orders[0] if len(likely_orders) == 1 else table_order if table_order in likely_orders else None
