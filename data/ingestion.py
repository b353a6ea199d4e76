"""Opens a source, draws a sample of its rows, and infers how each column is parsed."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..settings.errors import InputError, format_count
from ..settings.limits import MAX_CACHE_BYTES, MIN_ROWS, RAW_SAMPLE_BYTES, SAMPLE_ROWS, TEXT_BATCH_BYTES
from ..settings.progress import track_progress
from ..settings.run import Settings
from .hashing import distinguish_repeats, find_smallest, hash_numbers, mix_bits
from .identifiers import Identifier, find_repeating_identifiers
from .parsers.column import ColumnParser
from .parsers.conventions import Conventions
from .parsers.roles import IDENTIFIER
from .parsers.text import factorize_cleaned_cells, hash_text_suffixes, is_missing_marker, is_numeric, is_text
from .parsers.type_inference import InferenceOptions, infer_parsers
from .parsers.units import ColumnUnit, parse_column_unit
from .sources.base import Source, match_column_name, open_source
from .sources.batch import RawBatch
from .sources.files import Data
from .streams.stream import Stream
from .target import Target, infer_target, list_class_candidates
lazy from .validation.schema import Schema

type StreamFactory = Callable[[Sequence[Callable[[], Any]]], Stream[Any]]


@dataclass(frozen=True)
class ParsingPlan:
    """All that turns a raw batch into rows. It is sent to wherever the batch is."""

    parsers: dict[str, ColumnParser]  # of every column but the target
    target: Target
    suspected_roles: dict[str, str]  # numeric columns that may be row numbers or identifiers
    identifiers: list[Identifier]  # --group, and the identifiers that repeat
    group_column: str | None  # the one of those that gives the split's key
    time_column: str | None
    stray_columns: tuple[str, ...]  # unnamed columns, in which a value shows that its row has shifted
    stated_units: frozenset[str]  # the columns that --unit names
    seed: int

    @property
    def field_parsers(self) -> dict[str, ColumnParser]:
        return {field.name: field for parser in self.parsers.values() for field in parser.field_parsers}

    @property
    def column_by_field(self) -> dict[str, str]:
        return {field.name: name for name, parser in self.parsers.items() for field in parser.field_parsers}


@dataclass(frozen=True)
class Table:
    source: Source
    batches: Stream[RawBatch]
    line_counts: list[int]
    sample: RawBatch
    plan: ParsingPlan

    def format_row_location(self, row_id: int) -> str:
        return self.source.format_row_location(row_id, self.line_counts)

    def get_example(self, column: str) -> str:
        texts, _ = factorize_cleaned_cells(self.sample.columns[column].drop_null()[:200])
        return next((text for text in texts if not is_missing_marker(text)), "")


class _BatchSurvey(NamedTuple):
    sample: RawBatch
    hashes: np.ndarray  # by which the sample was drawn
    class_candidates: pa.Array
    line_count: int
    row_count: int
    fault_counts: Counter[str]


def ingest_table(
    data: Data, settings: Settings, schema: Schema | None = None, make_stream: StreamFactory = Stream
) -> Table:
    source = open_source(data, settings.sheet, settings.encoding)
    target_name = source.resolve_column(settings.target)
    group, time = (source.resolve_column(name) if name else None for name in (settings.group, settings.split_by_time))
    if target_name in (group, time):
        raise InputError(f"'{target_name}' is the target, so it cannot also decide the split.")
    if schema:
        schema.check_columns(source.name, source.column_names, target_name)
    batches: Stream[RawBatch] = make_stream(source.batch_loaders)
    if len(batches) * TEXT_BATCH_BYTES <= MAX_CACHE_BYTES:
        batches = batches.cache_batches("Reading")
    sample, surveys = _draw_sample(source, batches, target_name)

    options = _build_inference_options(source, sample, settings, schema)
    inferred = infer_parsers(sample.columns, sum(survey.row_count for survey in surveys), options)
    parsers = schema.adjust_parsers(inferred.parsers) if schema else inferred.parsers
    stray_columns = tuple(name for name, cells in sample.columns.items() if _is_stray_column(name, cells))
    for name in set(stray_columns) - options.required:
        parsers[name] = ColumnParser(name, "ignore", exclusion_reason="no name, and empty or nearly so")
    class_candidates = [survey.class_candidates for survey in surveys]
    target = infer_target(parsers.pop(target_name), sample.columns[target_name], class_candidates, settings.task)
    if time and parsers[time].kind not in ("date", "number"):
        raise InputError(f"--split-by-time needs dates or numbers, and '{time}' is read as {parsers[time].kind}.")

    suspected_roles = {name: role for name, role in inferred.suspected_roles.items() if parsers[name].kind == "number"}
    known = [name for name, parser in parsers.items() if parser.kind == "identifier" and name != group]
    suspected = [name for name, role in suspected_roles.items() if role == IDENTIFIER and name != group]
    identifiers = find_repeating_identifiers({name: sample.columns[name] for name in known + suspected})
    plan = ParsingPlan(
        parsers=parsers,
        target=target,
        suspected_roles=suspected_roles,
        identifiers=[Identifier(group), *identifiers] if group else identifiers,
        group_column=group or next((each.name for each in identifiers), None),
        time_column=time,
        stray_columns=stray_columns,
        stated_units=frozenset(options.units),
        seed=settings.seed,
    )
    return Table(source, batches, [survey.line_count for survey in surveys], sample, plan)


def _build_inference_options(
    source: Source, sample: RawBatch, settings: Settings, schema: Schema | None
) -> InferenceOptions:
    target = source.resolve_column(settings.target)
    kinds: dict[str, str] = {source.resolve_column(name): kind for name, kind in settings.columns.items()}
    if kinds.get(target) in ("identifier", "ignore"):
        raise InputError(f"'{target}' is the target, so it cannot be left out.")
    if settings.task == "regression" and not is_text(sample.columns[target]):
        kinds.setdefault(target, "number")
    # --keep and --drop also take the name of a part, such as `layout: 室`.
    kept = {
        match_column_name(name, source.column_names) or source.resolve_column(name.partition(": ")[0])
        for name in settings.keep
    }
    required = {target, source.resolve_column(settings.split_by_time or target)}
    dropped = {match_column_name(name, source.column_names, source.aliases) or name for name in settings.drop}
    return InferenceOptions(
        conventions=Conventions(settings.decimal, settings.date_order, source.has_semicolons),
        kinds=kinds,
        declared_kinds=schema.get_declared_kinds(source.column_names) if schema else {},
        units={
            source.resolve_column(name): parse_column_unit(unit) or ColumnUnit("", unit)
            for name, unit in settings.unit.items()
        },
        required=required | kept,
        dropped=dropped - required,
        target=target,
    )


def _draw_sample(source: Source, batches: Stream[RawBatch], target: str) -> tuple[RawBatch, list[_BatchSurvey]]:
    sample_rows = SAMPLE_ROWS if len(batches) in (1, len(source.parts)) else SAMPLE_ROWS // 4
    survey_batch = partial(
        _survey_batch,
        target=target,
        max_rows=min(sample_rows, max(1, 2 * sample_rows // len(batches))),
        max_bytes=RAW_SAMPLE_BYTES // len(batches),
        is_only_batch=len(batches) == 1,
    )
    surveys = list(track_progress(batches.iterate_results(survey_batch), len(batches), "Sampling"))
    sample = RawBatch.concatenate([survey.sample for survey in surveys])
    if len(sample) > sample_rows:
        sample = sample.select_rows(find_smallest(np.concatenate([survey.hashes for survey in surveys]), sample_rows))
    if len(sample) < MIN_ROWS:
        faults = sum((survey.fault_counts for survey in surveys), Counter()).most_common(3)
        causes = "".join(f" {format_count(count, 'row')} with {fault} cannot be used." for fault, count in faults)
        raise InputError(
            f"{source.name} has {len(sample)} whole rows of data; training needs at least {MIN_ROWS}.{causes}"
        )
    return sample, surveys


def _survey_batch(batch: RawBatch, *, target: str, max_rows: int, max_bytes: int, is_only_batch: bool) -> _BatchSurvey:
    """Sample the rows with the smallest hashes, so that neither their order nor their targets matter."""
    valid = batch.select_rows(np.flatnonzero(batch.get_valid_mask())) if batch.faults else batch
    quota = min(max_rows, max(MIN_ROWS, len(valid) * max_bytes // max(1, valid.nbytes)))
    sample, hashes = valid, np.zeros(len(valid), np.uint64)
    if not is_only_batch or len(valid) > quota:
        for name, cells in valid.columns.items():
            if name != target and is_numeric(cells):
                hashes += mix_bits(hash_numbers(cells.to_numpy(zero_copy_only=False).astype(float)))
            elif name != target:
                hashes += hash_text_suffixes(cells)
        hashes = distinguish_repeats(mix_bits(hashes))
        chosen = np.sort(find_smallest(hashes, quota))
        sample, hashes = valid.select_rows(chosen), hashes[chosen]
    return _BatchSurvey(
        sample=sample,
        hashes=hashes,
        class_candidates=list_class_candidates(valid.columns[target]),
        line_count=batch.line_count,
        row_count=len(batch),
        fault_counts=Counter(batch.faults.values()),
    )


def _is_stray_column(name: str, cells: pa.Array) -> bool:
    return name.startswith("Unnamed: ") and cells.null_count >= 0.9 * len(cells)
