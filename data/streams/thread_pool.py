"""Work spread over the cores in threads. Arrow, BLAS and the compiled kernels all release the GIL."""

import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

# Each thread holds a batch, so this also bounds memory.
THREAD_COUNT = min(8, os.process_cpu_count() or 1)
_WORKER, _BACKGROUND = "fitflow-worker", "fitflow-background"


@cache
def _get_pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(THREAD_COUNT, _WORKER)


def _must_run_inline(*name_prefixes: str) -> bool:
    """Threads with these names run nested work themselves, which avoids deadlock and oversubscription."""
    return THREAD_COUNT < 2 or threading.current_thread().name.startswith(name_prefixes)


def run_in_threads[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """The caller runs the first job, and then any job that no worker has started, because waking a worker is slow."""
    if _must_run_inline(_WORKER):
        return [job() for job in jobs]
    futures = [_get_pool(os.getpid()).submit(job) for job in jobs[1:]]
    return [
        jobs[0](),
        *(job() if each.cancel() else each.result() for job, each in zip(jobs[1:], futures, strict=True)),
    ]


def map_in_threads[T, U](function: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    """Yield the results in order, with a bounded number computed ahead."""
    if len(items) < 2 or _must_run_inline(_WORKER, _BACKGROUND):
        yield from map(function, items)
        return
    pending: deque[Future[U]] = deque()
    try:
        for item in items:
            pending.append(_get_pool(os.getpid()).submit(function, item))
            if len(pending) > 2 * THREAD_COUNT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def submit_background_task[T](function: Callable[[], T]) -> Callable[[], T]:
    """Start `function` in a daemon thread. Return a function that waits for its result."""
    future: Future[T] = Future()

    def run_function() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run_function], name=_BACKGROUND, daemon=True).start()
    return future.result
