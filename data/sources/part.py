"""One opened file or DataFrame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from .batch import RawBatch


@dataclass(frozen=True)
class SourcePart:
    name: str
    column_names: list[str]
    loaders: Sequence[Callable[[int], RawBatch]]  # each takes the index of its batch in the whole source
    row_noun: str = "row"  # what a user counts in this format: rows or lines
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    has_semicolons: bool = False
    detected_encoding: str | None = None  # if it is not Unicode
    aliases: dict[str, str] = field(default_factory=dict)  # from one row of a multi-row header to the full name
    column_types: dict[str, pa.DataType] = field(default_factory=dict)  # a column that is not listed holds text
