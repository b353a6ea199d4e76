"""Stores batches for further passes: the first in memory, the rest in a temporary file."""

import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO, Any

from ...settings.errors import ServiceError
from ...settings.limits import MAX_CACHE_BYTES

# The cache never fills the disk to less than this.
_RESERVED_DISK_BYTES = 64 * 2**20


def cache_batches[T](batches: Iterable[T]) -> list[Callable[[], T]]:
    """Return one loader per batch. Batches beyond MAX_CACHE_BYTES are pickled to a temporary file."""
    loaders: list[Callable[[], T]] = []
    total_bytes, spill_file = 0, None
    for batch in batches:
        batch_bytes = len(batch) if isinstance(batch, bytes) else getattr(batch, "nbytes", 0)
        total_bytes += batch_bytes
        if total_bytes <= MAX_CACHE_BYTES or not loaders:
            loaders.append(partial(return_batch, batch))
        else:
            check_temporary_space(batch_bytes)
            spill_file = spill_file or _SpillFile()
            loaders.append(_SpilledLoader(spill_file, spill_file.append_batch(batch)))
    return loaders


def check_temporary_space(required_bytes: float) -> None:
    directory = tempfile.gettempdir()
    free_bytes = shutil.disk_usage(directory).free
    required_bytes += _RESERVED_DISK_BYTES
    if required_bytes > free_bytes:
        raise ServiceError(
            f"The table needs about {required_bytes / 2**20:,.0f} MiB more of temporary space, and {directory} has "
            f"{free_bytes / 2**20:,.0f} MiB free. Free some space, or set TMPDIR to a larger disk."
        )


def return_batch[T](batch: T) -> T:
    return batch


class _SpillFile:
    """An unnamed file, so that not even kill -9 leaves users' rows on the disk."""

    def __init__(self) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append_batch(self, batch: object) -> int:
        with self._lock:
            offset = self._file.seek(0, 2)
            pickle.dump(batch, self._file, protocol=5)
            return offset

    def load_batch(self, offset: int) -> Any:
        with self._lock:
            self._file.seek(offset)
            return pickle.load(self._file)


class _SpilledLoader:
    def __init__(self, spill_file: _SpillFile, offset: int) -> None:
        self._spill_file, self._offset = spill_file, offset

    def __call__(self) -> Any:
        return self._spill_file.load_batch(self._offset)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process cannot open the file, so the batch itself is pickled.
        return partial, (return_batch, self())
