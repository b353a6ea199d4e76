"""Creates and relocates MLflow's SQLite database. Both depend on its internals."""

import sqlite3
import uuid
import warnings
from contextlib import closing
from pathlib import Path

from mlflow import MlflowClient

from .scratch import write_atomically

# Each of fitflow's experiments is tagged with the directory that held the database.
DIRECTORY_TAG = "fitflow.folder"
ARTIFACT_PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def create_database(database: Path) -> None:
    """Migrate in memory and write atomically: MLflow cannot open a database whose migrations were interrupted."""
    database.parent.mkdir(parents=True, exist_ok=True)
    memory_uri = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(memory_uri, uri=True)) as source, write_atomically(database) as temporary_path:
        with warnings.catch_warnings(action="ignore"):  # about SQLAlchemy's choice of a pool, which does not matter
            MlflowClient(f"sqlite:///{memory_uri}&uri=true")
        with closing(sqlite3.connect(temporary_path)) as destination:
            source.backup(destination)


def relocate_artifact_paths(database: Path) -> None:
    """MLflow stores absolute artifact paths. If the database's directory has moved, rewrite their prefix."""
    new_root = database.parent / "mlruns"
    if not new_root.is_dir():  # if only the database has moved, its artifact paths are still right
        return
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        if "experiment_tags" not in tables:
            return
        query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
        for (old_directory,) in connection.execute(query, (DIRECTORY_TAG, str(database.parent))).fetchall():
            old_root = Path(old_directory) / "mlruns"
            replacements = [(str(old_root), str(new_root))]
            if old_root.is_absolute():
                replacements.append((old_root.as_uri(), new_root.as_uri()))
            for table, column in ARTIFACT_PATH_COLUMNS:
                connection.executemany(
                    f"UPDATE {table} SET {column} = ?2 || substr({column}, length(?1) + 1) "
                    f"WHERE substr({column}, 1, length(?1) + 1) IN (?1 || '/', ?1 || '\\')",
                    replacements,
                )
            update = "UPDATE experiment_tags SET value = ? WHERE key = ? AND value = ?"
            connection.execute(update, (str(database.parent), DIRECTORY_TAG, old_directory))
