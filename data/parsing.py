"""Turns each raw batch into typed rows, and counts what it sets aside."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np
import pyarrow as pa

from ..settings.errors import InputError, format_count
from ..settings.limits import MIN_ROWS
from .findings import Findings, Occurrences, ParsingStatistics
from .hashing import map_to_unit_interval, mix_bits
from .ingestion import ParsingPlan, Table
from .parsers.column import ParsedColumn
from .parsers.text import UNCALCULATED, cast_to_text, is_text, pc
from .rows import Rows, Values, get_missing_mask, hash_columns
from .sources.batch import RawBatch
from .streams.stream import Stream
from .streams.thread_pool import map_in_threads
lazy from .validation.schema import Schema

_MAX_MALFORMED_SHARE = 0.05
# Unreadable amounts are seldom a random subset of the target, so losing more than this would bias the model.
_MAX_UNREADABLE_TARGET_SHARE = 0.05
_UNREADABLE_AMOUNT = "a target that is not a readable number"


@dataclass(frozen=True)
class _ParsedBatch:
    rows: Rows
    statistics: ParsingStatistics

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes


def parse_table(table: Table, schema: Schema | None = None) -> tuple[Stream[Rows], ParsingStatistics]:
    """Parse in one pass. Stop if many rows are unusable, a rule of `schema` is broken, or too few rows are left."""
    batches = table.batches.map(partial(_parse_batch, table.plan, schema)).cache_batches("Parsing")
    pa.default_memory_pool().release_unused()  # the raw cells are no longer needed
    statistics = batches.sum_batches(attrgetter("statistics"))
    name, target = table.source.name, table.plan.target.name
    if (malformed_count := statistics.malformed.total_count) > max(3, _MAX_MALFORMED_SHARE * statistics.read_count):
        faults = list(statistics.malformed.items())[:3]
        examples = "; ".join(f"{fault}: {rows.format_examples(table.format_row_location)}" for fault, rows in faults)
        raise InputError(
            f"{malformed_count:,} of the {statistics.read_count:,} rows of {name} do not fit its columns "
            f"({examples}). Look for a delimiter inside cells that lack quotes."
        )
    if schema:
        schema.raise_violations(table, statistics.violations + schema.find_table_violations(table))
    unreadable = statistics.incomplete.get(_UNREADABLE_AMOUNT, Occurrences())
    max_unreadable = max(3, _MAX_UNREADABLE_TARGET_SHARE * (statistics.usable_count + unreadable.count))
    if unreadable.count > max_unreadable and target not in table.plan.stated_units:
        raise InputError(
            f"The target '{target}' has {format_count(unreadable.count, 'cell')} that cannot be read as a "
            f"{table.plan.target.parser.format_description()}: "
            f"{unreadable.format_examples(table.format_row_location)}. "
            f"Correct or empty them, or state the unit of the others with --unit '{target}=UNIT' to train without them."
        )
    if statistics.usable_count < MIN_ROWS:
        notes = "".join(f" {note}" for note in statistics.format_notes(table.format_row_location)[:2])
        raise InputError(
            f"{name} has {format_count(statistics.usable_count, 'row')} with a '{target}'; "
            f"training needs at least {MIN_ROWS}.{notes}"
        )
    return batches.map(attrgetter("rows")), statistics


def parse_columns(plan: ParsingPlan, batch: RawBatch) -> dict[str, ParsedColumn]:
    """Parse the target, and every column that gives fields."""
    parsers = [parser for parser in plan.parsers.values() if parser.field_parsers]
    results = map_in_threads(lambda parser: parser.parse(batch.columns[parser.name]), parsers)
    parsed = {parser.name: column for parser, column in zip(parsers, results, strict=True)}
    target, unreadable = plan.target.parse(batch.columns[plan.target.name])
    return parsed | {plan.target.name: ParsedColumn({plan.target.name: target}, unreadable)}


def compute_split_order(group_keys: np.ndarray, seed: int) -> np.ndarray:
    return map_to_unit_interval(mix_bits(group_keys, seed))


def _parse_batch(plan: ParsingPlan, schema: Schema | None, batch: RawBatch) -> _ParsedBatch:
    parsed, target_name, row_ids = parse_columns(plan, batch), plan.target.name, batch.row_ids
    fields: dict[str, Values] = {name: values for column in parsed.values() for name, values in column.fields.items()}
    target = np.asarray(fields.pop(target_name))

    malformed, incomplete = Findings(), Findings()
    for index, fault in batch.faults.items():
        malformed[fault] = malformed.get(fault, Occurrences()) + Occurrences.from_indices(np.array([index]), row_ids)
    is_valid, is_shifted = batch.get_valid_mask(), _find_shifted_rows(plan, batch, parsed)
    malformed.record_rows("cells in the wrong columns", is_shifted & is_valid, row_ids)
    is_aligned = is_valid & ~is_shifted
    is_usable = is_aligned & ~np.isnan(target)
    _record_missing_targets(
        incomplete, is_aligned & ~is_usable, batch.columns[target_name], parsed[target_name], row_ids
    )

    identifiers = {each.name: each.hash_cells(batch.columns[each.name]) for each in plan.identifiers}
    group_keys = hash_columns({name: fields[name] for name in fields if name not in plan.suspected_roles}, len(batch))
    if plan.group_column:
        group_keys = np.where(identifiers[plan.group_column] == 0, group_keys, identifiers[plan.group_column])
    split_order = (
        np.asarray(fields[plan.time_column]) if plan.time_column else compute_split_order(group_keys, plan.seed)
    )
    if plan.time_column:
        incomplete.record_rows(f"no '{plan.time_column}'", is_usable & np.isnan(split_order), row_ids)
        is_usable &= ~np.isnan(split_order)

    statistics = ParsingStatistics(len(batch), int(is_usable.sum()), malformed, incomplete)
    for name, column in parsed.items():
        is_missing = np.all([get_missing_mask(values) for values in column.fields.values()], axis=0)
        statistics.missing.record_rows(name, is_missing & is_valid, row_ids)
        if name != target_name:
            statistics.unreadable.record_rows(name, column.unreadable & is_usable, row_ids, batch.columns[name])
        if column.unit_assumed is not None:
            statistics.unit_assumed.record_rows(name, column.unit_assumed & is_usable, row_ids, batch.columns[name])
    if schema:
        violations = schema.find_row_violations(batch, plan.parsers | {target_name: plan.target.parser}, parsed)
        for (name, rule), mask in violations.items():
            statistics.violations.record_rows(f"'{name}' fails {rule}", mask, row_ids, batch.columns[name])
    rows = Rows(fields, target, row_ids, group_keys, split_order, identifiers)
    return _ParsedBatch(rows if is_usable.all() else rows[is_usable], statistics)


def _find_shifted_rows(plan: ParsingPlan, batch: RawBatch, parsed: Mapping[str, ParsedColumn]) -> np.ndarray:
    """A row that has shifted sideways is unreadable in several typed columns in which that is otherwise rare."""
    unreadable = [
        column.unreadable & ~_find_uncalculated(batch.columns[name])
        for name, column in parsed.items()
        if column.unreadable.any()
    ]
    rare = [mask for mask in unreadable if mask.sum() <= max(3, _MAX_MALFORMED_SHARE * len(batch))]
    is_shifted = sum(rare, np.zeros(len(batch), np.int16)) >= 2
    for name in plan.stray_columns if unreadable else ():  # a remark beside a readable row is no shift
        is_shifted |= batch.columns[name].is_valid().to_numpy(zero_copy_only=False) & np.any(unreadable, axis=0)
    return is_shifted


def _find_uncalculated(cells: pa.Array) -> np.ndarray:
    if not is_text(cells):
        return np.zeros(len(cells), bool)
    return pc.is_in(cells, pa.array([UNCALCULATED])).to_numpy(zero_copy_only=False)


def _record_missing_targets(
    findings: Findings, lacks_target: np.ndarray, cells: pa.Array, parsed: ParsedColumn, row_ids: np.ndarray
) -> None:
    """Count unreadable amounts apart from empty cells and words such as `on request`, which would hide them."""
    is_amount = lacks_target & parsed.unreadable
    if len(indices := np.flatnonzero(is_amount)):
        has_digit = pc.match_substring_regex(cast_to_text(cells.take(indices)), rf"\pN|{UNCALCULATED}")
        is_amount[indices] = has_digit.to_numpy(zero_copy_only=False)
    findings.record_rows("no target", lacks_target & ~is_amount, row_ids, cells)
    findings.record_rows(_UNREADABLE_AMOUNT, is_amount, row_ids, cells)
