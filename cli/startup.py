"""Imports the heavy libraries for a command, while its server and helper processes start."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from ..runtime.prefect_server import prestart_private_server
from ..settings.progress import report_progress
lazy from ..reports.renderer_process import start_renderer
lazy from ..tracking.store import open_store
lazy from .output import show_progress


@contextmanager
def prepare_flows(with_renderer: bool = True) -> Iterator[None]:
    """Show the progress of flows within the block. The Prefect server starts in parallel with their imports."""
    prestart_private_server()
    with show_progress():
        report_progress("Starting")
        import_module("..flows", __package__)
        open_store()  # the first opening is slow, and the server is not ready yet
        if with_renderer:
            start_renderer()
        enable_garbage_collection()
        yield


def enable_garbage_collection() -> None:
    """Call this after the heavy imports, whose objects it exempts from collection."""
    gc.freeze()
    gc.set_threshold(50_000)
    sys.setswitchinterval(0.0005)  # a computing thread should not wait 5 ms for the GIL while another thread logs
    gc.enable()
