"""Matches a new table's columns to a model's, and parses them."""

from collections.abc import Mapping

import pyarrow as pa

from ...data.parsers.column import ColumnParser, ParsedColumn
from ...data.rows import Values
from ...data.sources.base import match_column_name
from ...data.sources.batch import RawBatch
from ...settings.errors import InputError, format_list, format_suggestion


def match_columns(
    parsers: Mapping[str, ColumnParser],
    available: list[str],
    source_name: str,
    aliases: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Return the name that each of the model's columns has in the new table. An optional column may have none."""
    names = {name: match for name in parsers if (match := match_column_name(name, available, aliases))}
    if missing := [name for name, parser in parsers.items() if name not in names and not parser.is_optional]:
        hint = format_suggestion(missing[0], [name for name in available if name not in names.values()])
        missing_text = format_list((f"'{name}'" for name in missing), 20)
        raise InputError(f"{source_name} has no column {missing_text}, which the model uses. {hint}".strip())
    return names


def select_columns(
    parsers: Mapping[str, ColumnParser], names: Mapping[str, str], batch: RawBatch
) -> dict[str, pa.Array]:
    """Return the cells of the model's columns, under the model's names. `names` is from `match_columns`."""
    return {
        name: batch.columns[names[name]] if name in names else pa.nulls(len(batch), pa.string()) for name in parsers
    }


def parse_columns(
    parsers: Mapping[str, ColumnParser], names: Mapping[str, str], batch: RawBatch
) -> tuple[dict[str, ParsedColumn], dict[str, Values]]:
    """Return the parsed columns, and all their fields."""
    parsed = {name: parsers[name].parse(cells) for name, cells in select_columns(parsers, names, batch).items()}
    return parsed, {name: values for column in parsed.values() for name, values in column.fields.items()}
