"""Compiles row loops with Numba, and runs them over row ranges in threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, cast

import numba
from threadpoolctl import LibController, ThreadpoolController

from ..data.streams.thread_pool import THREAD_COUNT, run_in_threads

# Sums may be reassociated, but NaN and infinity keep their meaning.
NUMBA_OPTIONS: Any = {"cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
# Below this many operations, waking a thread costs more than it saves.
_MIN_OPERATIONS_PER_THREAD = 300_000

_blas_lock = threading.Lock()
_saved_thread_counts: list[list[Any]] = []


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` at its first call, cache it on disk, and release the GIL while it runs."""
    return cast(F, numba.njit(nogil=True, **NUMBA_OPTIONS)(function))


@cache
def _find_blas_libraries() -> list[LibController]:
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which threadpoolctl finds only once it is loaded)

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, because its idle threads spin and take cores from the thread pool.

    Unlike `threadpool_limits`, this restores the limits only when the last of several overlapping threads exits.
    """
    libraries = _find_blas_libraries()
    with _blas_lock:
        _saved_thread_counts.append(
            _saved_thread_counts[0] if _saved_thread_counts else [library.get_num_threads() for library in libraries]
        )
        for library in libraries:
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _blas_lock:
            thread_counts = _saved_thread_counts.pop()
            if not _saved_thread_counts:
                for library, thread_count in zip(libraries, thread_counts, strict=True):
                    library.set_num_threads(thread_count)


def map_row_ranges[T](function: Callable[[int, int], T], row_count: int, operations_per_row: int) -> list[T]:
    """Return `function(start, stop)` for consecutive row ranges, one per thread."""
    range_count = max(1, min(THREAD_COUNT, row_count * operations_per_row // _MIN_OPERATIONS_PER_THREAD))
    if range_count == 1:
        return [function(0, row_count)]
    ranges = [(row_count * i // range_count, row_count * (i + 1) // range_count) for i in range(range_count)]
    with limit_blas_threads():
        return run_in_threads([partial(function, start, stop) for start, stop in ranges])
