"""Temporary files with users' rows, which the next start deletes if their process was killed."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock

_DIRECTORY_PREFIX, _PARTIAL_SUFFIX = "fitflow-scratch-", ".part"
# The owner holds the lock for as long as it lives. The record names a partial file in another directory.
_LOCK_FILE, _PARTIAL_RECORD_FILE = "owner.lock", "partial-file"


@contextmanager
def open_scratch_directory() -> Iterator[Path]:
    """Yield an empty directory that only this user can read."""
    remove_abandoned_files()
    with tempfile.TemporaryDirectory(prefix=_DIRECTORY_PREFIX) as root, FileLock(Path(root, _LOCK_FILE)):
        directory = Path(root, "files")
        directory.mkdir()
        yield directory


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces `path` once it is complete."""
    temporary_path = path.absolute().with_name(f".{uuid.uuid4().hex}{_PARTIAL_SUFFIX}")
    with open_scratch_directory() as directory:
        directory.with_name(_PARTIAL_RECORD_FILE).write_bytes(os.fsencode(temporary_path))
        try:
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            if path.exists():
                temporary_path.chmod(path.stat().st_mode)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def remove_abandoned_files() -> None:
    """Delete this user's scratch directories, and partial outputs, whose owner has exited."""
    for root in Path(tempfile.gettempdir()).glob(f"{_DIRECTORY_PREFIX}*"):
        # A held lock raises Timeout, which is an OSError. Without `files`, the owner has yet to take the lock.
        with suppress(OSError):
            is_own = not hasattr(os, "getuid") or root.lstat().st_uid == os.getuid()
            if is_own and (root / "files").is_dir():
                with FileLock(root / _LOCK_FILE, timeout=0):
                    _remove_partial_file(root / _PARTIAL_RECORD_FILE)
                shutil.rmtree(root)


def _remove_partial_file(record: Path) -> None:
    if record.exists() and (path := Path(os.fsdecode(record.read_bytes()))).suffix == _PARTIAL_SUFFIX:
        path.unlink(missing_ok=True)
