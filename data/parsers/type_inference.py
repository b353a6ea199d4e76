"""Infers each column's parser from a sample of its cells."""

import re
from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace

import pyarrow as pa

from ...settings.errors import InputError
from ...settings.limits import MAX_COMPOUND_PARTS
from ..streams.thread_pool import map_in_threads
from . import roles
from .category import BOOLEANS, FULL_STOPS, MARKS, CategoryFormat
from .column import ColumnParser, select_part_cells
from .compound import WORDS_KEY, infer_compound_style, split_compound_cell
from .conventions import Conventions, find_decisive_mark, find_table_order
from .date_inference import infer_date_format, is_date_column, select_order_dependent_texts
from .names import is_postcode_name
from .number_inference import infer_number_format, is_numeric_column
from .profile import ColumnProfile
from .text import is_text
from .units import ColumnUnit

ON_REQUEST = "left out on request"


@dataclass(frozen=True)
class InferenceOptions:
    conventions: Conventions = field(default_factory=Conventions)
    kinds: Mapping[str, str] = field(default_factory=dict)  # overrule inference and exclusion
    declared_kinds: Mapping[str, str] = field(default_factory=dict)  # from a schema; an identifier is still excluded
    units: Mapping[str, ColumnUnit] = field(default_factory=dict)
    required: Set[str] = frozenset()  # never excluded
    dropped: Set[str] = frozenset()  # still parsed, as part of the split's key, but never the cause of an error
    target: str | None = None


@dataclass(frozen=True)
class InferredParsers:
    parsers: dict[str, ColumnParser]
    suspected_roles: dict[str, str]  # numeric columns that may be row numbers or identifiers


@dataclass(frozen=True)
class _TableContext:
    """The conventions that the whole table shows, for the columns whose own cells are ambiguous."""

    stated: Conventions
    decimal: str | None = None
    date_order: str | None = None


def infer_parsers(sample: Mapping[str, pa.Array], row_count: int, options: InferenceOptions) -> InferredParsers:
    """Infer a parser for each column of `sample`, which is drawn from a table of `row_count` rows."""
    profiles = list(map_in_threads(lambda column: ColumnProfile(*column), list(sample.items())))
    context = _TableContext(
        stated=options.conventions,
        decimal=find_decisive_mark(sum((profile.decimal_votes for profile in profiles), Counter())),
        date_order=find_table_order(
            select_order_dependent_texts(profile.distinct_texts) for profile in profiles if _holds_dates(profile)
        ),
    )
    parsers, suspected_roles = {}, {}
    for index, profile in enumerate(profiles):
        name = profile.name
        try:
            parsers[name] = parser = _infer_column(profile, context, options, row_count)
        except InputError:
            if name not in options.dropped:
                raise
            parsers[name] = ColumnParser(name, "ignore", exclusion_reason=ON_REQUEST)
            continue
        if parser.kind == "number" and name not in options.kinds and name not in options.required:
            is_edge_column = index in (0, len(profiles) - 1) and len(profiles) > 2
            if role := roles.find_suspected_role(profile, is_edge_column, row_count):
                suspected_roles[name] = role
    return InferredParsers(parsers, suspected_roles)


def _holds_dates(profile: ColumnProfile) -> bool:
    """Only a text column with cells like 01/02/2024 has evidence of the date order."""
    has_candidates = is_text(profile.cells) and select_order_dependent_texts(profile.distinct_texts[:50])
    return bool(has_candidates) and is_date_column(profile)


def _infer_column(
    profile: ColumnProfile, context: _TableContext, options: InferenceOptions, row_count: int
) -> ColumnParser:
    name, stated_kind = profile.name, options.kinds.get(profile.name)
    if stated_kind in ("identifier", "ignore"):
        return ColumnParser(
            name, stated_kind, exclusion_reason=roles.IDENTIFIER if stated_kind == "identifier" else ON_REQUEST
        )
    kind = stated_kind or _reconcile_declared_kind(profile, options.declared_kinds.get(name))
    if not kind and (name in options.units or (name == options.target and _holds_ranges(profile))):
        kind = "number"
    if not kind and name != options.target and _is_sparse_constant(profile):
        is_mark = MARKS.get(next(iter(profile.text_counts)).casefold()) == 1
        return ColumnParser(name, "boolean", blank_is_false=True) if is_mark else ColumnParser(name, "category")
    parser = _build_parser(profile, kind or _infer_kind(profile), context, options.units.get(name))
    if stated_kind or name in options.required:
        return parser
    return roles.find_exclusion(profile, parser, row_count) or parser


def _reconcile_declared_kind(profile: ColumnProfile, declared_kind: str | None) -> str | None:
    """A schema's `str` makes a category of digits, and its `int` leaves a postcode a category."""
    if declared_kind == "category":
        holds_digits = all(text.isdigit() for text in profile.value_counts) and _infer_kind(profile) == "number"
        return declared_kind if holds_digits else None
    return None if declared_kind == "number" and roles.is_code_column(profile) else declared_kind


def _is_sparse_constant(profile: ColumnProfile) -> bool:
    """Return whether the column has one value and blanks, so that its information is in the blanks."""
    return profile.distinct_count == 1 and profile.filled_count + profile.uncalculated_count < len(profile.cells)


def _holds_ranges(profile: ColumnProfile) -> bool:
    ranges = {text for text, quantity in profile.quantities.items() if quantity.affix.is_range}
    return profile.compute_share(ranges) >= 0.8 and is_numeric_column(profile)


def _infer_kind(profile: ColumnProfile) -> str:
    if not profile.value_counts:
        return "category"
    if _is_boolean_column(profile):
        return "boolean"
    if is_date_column(profile):
        return "date"
    if roles.is_code_column(profile):
        return "category"
    is_numeric = is_numeric_column(profile)
    # A column of nothing but ranges keeps both ends.
    may_be_compound = (not is_numeric or _holds_ranges(profile)) and profile.distinct_count > 1
    if may_be_compound and infer_compound_style(profile.value_counts):
        return "compound"
    return "number" if is_numeric else "category"


def _is_boolean_column(profile: ColumnProfile) -> bool:
    counts = profile.value_counts
    answers = {text for text in counts if text.casefold() in BOOLEANS and text[0] not in "01"}
    # A third answer that recurs, such as P for partly, makes a category.
    if profile.compute_share(answers) < 0.98 or any(counts[text] > 1 for text in counts.keys() - answers):
        return False
    truth_values = {BOOLEANS.get(text.casefold()) for text in counts} - {None}
    return len(truth_values) == 2 and len({text.casefold() for text in counts} & {*"yntf"}) in (0, 2)


def _build_parser(
    profile: ColumnProfile, kind: str, context: _TableContext, stated_unit: ColumnUnit | None = None
) -> ColumnParser:
    name = profile.name
    match kind:
        case "number":
            decimal = _infer_decimal_mark(profile, context)
            return ColumnParser(name, kind, number=infer_number_format(profile, decimal, stated_unit))
        case "date":
            return ColumnParser(
                name, kind, date=infer_date_format(profile, context.stated.date_order, context.date_order)
            )
        case "compound":
            return _build_compound_parser(profile, context)
        case "category":
            return ColumnParser(name, kind, category=_infer_category_format(profile))
    return ColumnParser(name, kind)


def _infer_category_format(profile: ColumnProfile) -> CategoryFormat:
    ungrouped = (re.sub(r"[,. '](?=\d{3}$)", "", text) for text in profile.value_counts)
    widths = {len(text) for text in ungrouped if text.isdigit()}
    is_padded = is_postcode_name(profile.name) or (len(widths) == 1 and roles.has_leading_zeros(profile))
    # The full stop of an abbreviation such as `admin.` belongs to its level, unless the level also occurs without it.
    stopped = [text for text in profile.value_counts if text[-1] in FULL_STOPS]
    ignores_full_stop = not stopped or any(text.rstrip(FULL_STOPS) in profile.value_counts for text in stopped)
    return CategoryFormat(max(widths, default=0) if is_padded else 0, ignores_full_stop)


def _infer_decimal_mark(profile: ColumnProfile, context: _TableContext) -> str:
    if context.stated.decimal or not is_text(profile.cells):
        return context.stated.decimal or "."
    mark = find_decisive_mark(profile.decimal_votes)
    example = next((text for text, quantity in profile.quantities.items() if quantity.is_ambiguous), None)
    if mark is None and example:
        mark = context.decimal
        if len(profile.decimal_votes) == 2 or (mark is None and context.stated.has_semicolons):
            raise InputError(
                f"'{profile.name}' has numbers such as {example}, and the cells do not show whether that mark is a "
                "decimal mark or a thousands separator. Give the decimal mark with --decimal . or --decimal ,"
            )
    return mark or "."


def _build_compound_parser(profile: ColumnProfile, context: _TableContext) -> ColumnParser:
    style = infer_compound_style(profile.value_counts) or "numbers"
    split_cells = [split_compound_cell(style, text) for text in profile.weighted_values]
    key_counts = Counter(key for parts in split_cells for key in parts)
    part_context = replace(context, stated=Conventions(decimal=".")) if style == "numbers" else context
    parts = {}
    for key, count in sorted(key_counts.most_common(MAX_COMPOUND_PARTS)):
        part = ColumnProfile(f"{profile.name}: {key}", select_part_cells(style, split_cells, key))
        if part.filled_count and (count >= 0.01 * len(split_cells) or style == "tokens"):
            kinds = {"tokens": "boolean", "fields": "category", "numbers": "category" if key == WORDS_KEY else "number"}
            kind = kinds.get(style) or _infer_kind(part)
            # Only another style splits a segment further, so the recursion ends.
            if kind == "compound" and infer_compound_style(part.value_counts) == style:
                kind = "category"
            parts[key] = _build_parser(part, kind, part_context)
    return ColumnParser(profile.name, "compound", compound_style=style, parts=parts)
