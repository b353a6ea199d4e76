"""From parsed rows to a split of usable rows and columns. Training and `inspect` both call this."""

from dataclasses import dataclass, replace

from ..settings.run import Settings
from .findings import ParsingStatistics
from .grouping import group_related_rows
from .ingestion import Table
from .rows import Rows
from .splitting import Split, Splitter
from .streams.stream import Stream
from .validation.bundled_sales import find_bundled_sales
from .validation.exclusion import RowExclusion
from .validation.placeholders import find_placeholder_targets
from .validation.screening import Screening, screen_columns


@dataclass(frozen=True)
class PreparedData:
    table: Table
    statistics: ParsingStatistics
    split: Split  # with the fields that pass screening
    screening: Screening
    notes: list[str]

    def exclude_fields(self, fields: list[str], reason: str) -> PreparedData:
        screening = self.screening.exclude_fields(self.table, dict.fromkeys(fields, reason))
        return replace(self, split=self.split.select_columns(screening.fields), screening=screening)


def prepare_data(table: Table, rows: Stream[Rows], statistics: ParsingStatistics, settings: Settings) -> PreparedData:
    """Every rule that excludes rows or columns is learnt on the training rows, and applies to all partitions."""
    plan, notes = table.plan, []
    if settings.link_rows and not (settings.group or plan.time_column):
        rows, notes = group_related_rows(rows, statistics.usable_count, plan)
    splitter = Splitter.learn_cuts(rows, statistics.usable_count, plan, settings.shares)
    split, notes = splitter.build_split(), splitter.notes + notes

    def apply_exclusion(exclusion: RowExclusion | None) -> None:
        nonlocal splitter, split, statistics
        if exclusion and (excluded := splitter.stream.sum_batches(exclusion.find_rows)).count:
            splitter = splitter.filter_rows(exclusion.select_other_rows)
            split = splitter.build_split()
            statistics = replace(statistics, usable_count=statistics.usable_count - excluded.count)
            notes.append(exclusion.format_note(excluded, table.format_row_location))

    apply_exclusion(find_placeholder_targets(split.train.sample.target, plan.target, settings.min_target))
    screening = screen_columns(table, split, settings)
    if not (settings.keep_bundled_sales or screening.questions):
        apply_exclusion(find_bundled_sales(splitter.stream, split.train.sample, screening.fields, plan))
    return PreparedData(table, statistics, split.select_columns(screening.fields), screening, notes)
