"""Progress messages. The command registers a listener that shows them."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

_REPORT_INTERVAL_SECONDS = 2
_listeners: list[Callable[[str], None]] = []


@contextmanager
def listen_to_progress(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def report_progress(message: str) -> None:
    for listener in _listeners:
        listener(message)


def throttle_progress() -> Callable[[str], None]:
    """Return a function that reports its message only if the interval has passed, so short work reports nothing."""
    last_report_time = time.monotonic()

    def report(message: str) -> None:
        nonlocal last_report_time
        if time.monotonic() - last_report_time >= _REPORT_INTERVAL_SECONDS:
            last_report_time = time.monotonic()
            report_progress(message)

    return report


def track_progress[T](batches: Iterable[T], batch_count: int, description: str) -> Iterator[T]:
    report = throttle_progress()
    for index, batch in enumerate(batches, 1):
        report(f"{description}: {index / batch_count:.0%}")
        yield batch
