"""Lists and fingerprints the files that a path, a directory or a glob denotes."""

import glob
import hashlib
from itertools import takewhile
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote

import pandas as pd

from ...settings.errors import InputError, format_suggestion
from .chunks import DECOMPRESSORS
from .dataframe import convert_dataframe

type Data = Path | str | pd.DataFrame
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, *DECOMPRESSORS}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def list_files(data: Path | str) -> list[Path]:
    path = Path(data).expanduser()
    if path.is_file():
        return [path]
    candidates = _list_directory(path) if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))
    # Skip hidden files, Excel's locks, Spark's markers, and what `predict` has written beside its input.
    files = [
        file
        for file in candidates
        if file.is_file() and not file.name.startswith((".", "~$", "_SUCCESS")) and ".predictions." not in file.name
    ]
    if files:
        return sorted(files)
    if path.is_dir():
        raise InputError(f"The directory {path} holds no table.")
    siblings = [file.name for file in path.parent.glob("*") if file.suffix.lower() in _TABLE_SUFFIXES]
    raise InputError(f"There is no file {path}. {format_suggestion(path.name, siblings)}".strip())


def _list_directory(directory: Path) -> list[Path]:
    """Return the tables in `directory` and in its Hive partitions, which are named `column=value`."""
    files = []
    for entry in directory.iterdir():
        if entry.is_dir():
            files += _list_directory(entry) if "=" in entry.name and not entry.is_symlink() else []
        elif entry.suffix.lower() in _TABLE_SUFFIXES:
            files.append(entry)
    return files


def get_partition_values(file: Path) -> dict[str, str | None]:
    """Return the columns that the Hive partitions around `file` define."""
    directories = list(takewhile(lambda name: "=" in name[1:], reversed(file.absolute().parent.parts)))
    pairs = (name.split("=", 1) for name in reversed(directories))
    return {unquote(name): None if value == _HIVE_NULL else unquote(value) for name, value in pairs}


def compute_sha256(data: Data) -> str:
    """Return the SHA-256 of one file; for several files or a DataFrame, a hash over all their content."""
    if isinstance(data, pd.DataFrame):
        digest = hashlib.sha256()
        for name, cells in convert_dataframe(data).items():
            digest.update(name.encode() + cast(Any, pd).util.hash_pandas_object(cells.to_pandas()).to_numpy().tobytes())
        return digest.hexdigest()
    files, digests = list_files(data), []
    for path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    if len(files) == 1:
        return digests[0]
    partitions = [str(values) for path in files if (values := get_partition_values(path))]
    return hashlib.sha256("".join(digests + partitions).encode()).hexdigest()


def get_file_signatures(data: Data) -> list[tuple[Path, int, int]]:
    """Return each file's size and modification time, which show whether it is still being written."""
    files = [] if isinstance(data, pd.DataFrame) else list_files(data)
    return [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
