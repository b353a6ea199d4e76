"""Locks between one user's processes on one machine."""

import hashlib
import tempfile
from pathlib import Path

from filelock import FileLock


def make_process_lock(*key: str) -> FileLock:
    """The operating system releases the lock when its holder exits."""
    digest = hashlib.sha256("\0".join([str(Path.home()), *key]).encode()).hexdigest()[:24]
    return FileLock(Path(tempfile.gettempdir()) / f"fitflow-{digest}.lock")
