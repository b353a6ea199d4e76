"""How a table was read: what `fitflow inspect` prints, and the report repeats."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..settings.run import Settings
from .ingestion import ingest_table
from .parsers.column import ColumnParser
from .parsing import parse_table
from .preparation import PreparedData, prepare_data
from .rows import Labels
from .sources.files import Data
lazy from .validation.schema import Schema


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    parser_description: str
    example: str  # a cell as it is written
    parsed_example: str
    use: str  # target, used, or why it is left out


@dataclass(frozen=True)
class Inspection:
    source_name: str
    task: str
    row_counts: dict[str, int]
    columns: list[ColumnSummary]
    excluded: dict[str, str]
    notes: list[str]
    questions: list[str]  # that training would stop at

    def to_json(self) -> dict[str, Any]:
        """Return the content of `inspect --json` and of `columns.json`."""
        return {
            "source": self.source_name,
            "task": self.task,
            "rows": self.row_counts,
            "columns": [
                {
                    "name": column.name,
                    "reading": column.parser_description,
                    "example": column.example,
                    "value": column.parsed_example,
                    "use": column.use,
                }
                for column in self.columns
            ],
            "excluded": self.excluded,
            "notes": self.notes,
            "doubts": self.questions,
        }


def inspect_table(data: Data, settings: Settings) -> Inspection:
    """Read, split and screen as training would, without starting a server or fitting a model."""
    schema = Schema.load_file(settings.schema_file) if settings.schema_file else None
    table = ingest_table(data, settings, schema)
    return describe_prepared_data(prepare_data(table, *parse_table(table, schema), settings))


def describe_prepared_data(prepared: PreparedData) -> Inspection:
    table, reasons, statistics = prepared.table, prepared.screening.reasons, prepared.statistics
    plan, columns = table.plan, []
    for name in table.source.column_names:
        parser, example = plan.parsers.get(name, plan.target.parser), table.get_example(name)
        use = "target" if name == plan.target.name else reasons.get(name, "used")
        columns.append(
            ColumnSummary(
                name, parser.format_description(), example[:200], _format_parsed_value(parser, example)[:200], use
            )
        )
    excluded_parts = [
        f"'{name}' is left out: {reason}." for name, reason in reasons.items() if name not in plan.parsers
    ]
    return Inspection(
        source_name=table.source.name,
        task=plan.target.task,
        row_counts={"read": statistics.read_count, "usable": statistics.usable_count},
        columns=columns,
        excluded={name: reason for name, reason in reasons.items() if name in plan.parsers},
        notes=table.source.notes + statistics.format_notes(table.format_row_location) + prepared.notes + excluded_parts,
        questions=prepared.screening.questions,
    )


def _format_parsed_value(parser: ColumnParser, example: str) -> str:
    if not parser.field_parsers:
        return ""
    fields = parser.parse(pa.array([example])).fields.values()
    values = (values.to_text()[0] if isinstance(values, Labels) else values[0] for values in fields)
    return ", ".join(part.format_value(value) or "–" for part, value in zip(parser.field_parsers, values, strict=True))
