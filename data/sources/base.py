"""A file, a directory or glob of files with the same columns, or a DataFrame, opened as one table of raw cells."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ...settings.errors import InputError, format_list, format_suggestion
from ..parsers.text import cast_to_text, clean_text, is_text
from ..rows import fold_label
from .batch import LINE_BITS, RawBatch
from .chunks import DECOMPRESSION_ERRORS
from .dataframe import DATAFRAME_NAME, open_dataframe
from .delimited import open_delimited
from .files import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, Data, get_partition_values, list_files
from .parquet import open_parquet
from .part import SourcePart
lazy from .workbook import open_workbook


@dataclass(frozen=True)
class Source:
    name: str
    parts: list[SourcePart]

    @property
    def column_names(self) -> list[str]:
        return self.parts[0].column_names

    @property
    def aliases(self) -> dict[str, str]:
        return self.parts[0].aliases

    @property
    def has_semicolons(self) -> bool:
        return self.parts[0].has_semicolons

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for part in self.parts for note in part.notes))

    @property
    def batch_loaders(self) -> list[Callable[[], RawBatch]]:
        loaders = [load for part in self.parts for load in part.loaders]
        return [partial(load, batch_index) for batch_index, load in enumerate(loaders)]

    def resolve_column(self, reference: str) -> str:
        """Return the column that the user denotes by name or by number."""
        names = self.column_names
        if name := match_column_name(reference, names, self.aliases):
            return name
        if reference.isdecimal() and 1 <= int(reference) <= len(names):
            return names[int(reference) - 1]
        if not self.parts[0].has_header:
            raise InputError(f"{self.name} has no header. Give the column's number, 1 to {len(names)}.")
        hint = " If the names look garbled, give the file's --encoding." if self.parts[0].detected_encoding else ""
        raise InputError(f"{self.name} has no column '{reference}'. {format_suggestion(reference, names)}{hint}")

    def format_row_location(self, row_id: int, line_counts: Sequence[int]) -> str:
        """Return where a user finds the row. `line_counts` holds the `line_count` of every batch."""
        batch_index, line = divmod(int(row_id), 1 << LINE_BITS)
        first_batch = 0
        for part in self.parts:
            if batch_index < first_batch + len(part.loaders):
                location = f"{part.row_noun} {sum(line_counts[first_batch:batch_index]) + line + 1}"
                return location if len(self.parts) == 1 else f"{part.name} {location}"
            first_batch += len(part.loaders)
        raise IndexError(row_id)


def match_column_name(name: str, names: Collection[str], aliases: Mapping[str, str] | None = None) -> str | None:
    """Return `name`, or the only name or alias that differs from it in case, spaces, underscores or width."""
    if name in names:
        return name
    normalized = _normalize_name(name)
    matches = {each for each in names if _normalize_name(each) == normalized}
    matches = matches or {each for alias, each in (aliases or {}).items() if _normalize_name(alias) == normalized}
    return matches.pop() if len(matches) == 1 else None


def _normalize_name(name: str) -> str:
    return fold_label(clean_text(name).replace("_", ""))


def open_source(data: Data, sheet: str | None = None, encoding: str | None = None) -> Source:
    if isinstance(data, pd.DataFrame):
        if data.columns.empty:
            raise InputError("The DataFrame is empty.")
        return Source(DATAFRAME_NAME, [open_dataframe(data)])
    files = list_files(data)
    parts = [_open_file(file, sheet, encoding) for file in files]
    if not Path(data).expanduser().is_file():
        parts = [_add_partition_columns(part, file) for part, file in zip(parts, files, strict=True)]
    for part in parts[1:]:
        if different := sorted(set(part.column_names) ^ set(parts[0].column_names)):
            raise InputError(f"{parts[0].name} and {part.name} do not have the same columns: {format_list(different)}.")
    return Source(Path(data).name, _unify_column_types(parts))


def _open_file(path: Path, sheet: str | None, encoding: str | None) -> SourcePart:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if not magic:
            raise InputError(f"{path.name} is empty.")
        if magic == b"PAR1" or path.suffix.lower() in PARQUET_SUFFIXES:
            return open_parquet(path)
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return open_workbook(path, sheet)
        return open_delimited(path, encoding)
    except DECOMPRESSION_ERRORS as error:
        raise InputError(f"{path.name} is damaged or cut short: {error}.") from None
    except OSError as error:
        if isinstance(error, PermissionError) or error.errno is None:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
        raise


def _transform_batches(part: SourcePart, transform: Callable[[RawBatch], dict[str, pa.Array]]) -> SourcePart:
    return replace(part, loaders=[partial(_load_transformed, load, transform) for load in part.loaders])


def _load_transformed(
    load: Callable[[int], RawBatch], transform: Callable[[RawBatch], dict[str, pa.Array]], batch_index: int
) -> RawBatch:
    """`transform` returns the columns to add or replace."""
    batch = load(batch_index)
    return replace(batch, columns=batch.columns | transform(batch))


def _add_partition_columns(part: SourcePart, file: Path) -> SourcePart:
    partition = get_partition_values(file)
    values = {name: value for name, value in partition.items() if name not in part.column_names}
    if not values:
        return part
    name = "/".join(file.absolute().parts[-1 - len(partition) :])
    part = replace(part, name=name, column_names=[*part.column_names, *values])
    return _transform_batches(part, partial(_make_constant_columns, values))


def _make_constant_columns(values: Mapping[str, str | None], batch: RawBatch) -> dict[str, pa.Array]:
    return {name: pa.repeat(pa.scalar(value, pa.string()), len(batch)) for name, value in values.items()}


def _unify_column_types(parts: list[SourcePart]) -> list[SourcePart]:
    """Give each column one type in all files: int64 and double become double, and other mixtures become text."""
    common_types = {}
    for name in parts[0].column_names:
        types = {part.column_types.get(name, pa.string()) for part in parts}
        if len(types) > 1:
            try:
                schemas = [pa.schema({name: each}) for each in types]
                common_types[name] = pa.unify_schemas(schemas, promote_options="permissive").field(name).type
            except pa.ArrowException:
                common_types[name] = pa.string()
    return [_transform_batches(part, partial(_cast_columns, common_types)) for part in parts] if common_types else parts


def _cast_columns(types: Mapping[str, pa.DataType], batch: RawBatch) -> dict[str, pa.Array]:
    columns = {}
    for name, column_type in types.items():
        cells = batch.columns[name]
        if is_text(pa.nulls(0, column_type)):
            columns[name] = cells if is_text(cells) else cast_to_text(cells)
            continue
        try:
            columns[name] = cells.cast(column_type)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"The files store '{name}' in different types, and {column_type} cannot hold all its values: {error}"
            ) from None
    return columns
