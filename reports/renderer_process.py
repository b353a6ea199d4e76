"""Renders charts in a child process.

Importing Matplotlib and drawing take a second of pure Python, which a child process spends on another core. One child
serves every run of this process, and exits when its standard input closes.
"""

import pickle
import subprocess
import sys
import threading
from typing import Any

from ..settings.errors import ServiceError
from .charts import Charts

_lock, _processes = threading.RLock(), []


def start_renderer() -> Any:
    """Return the child process, and start it if necessary. Call this early, so that its imports finish in time."""
    with _lock:
        if not _processes or _processes[0].poll() is not None:
            command, pipe = [sys.executable, "-P", "-m", f"{__package__}.rendering"], subprocess.PIPE
            _processes[:] = [subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)]
        return _processes[0]


def render_charts(charts: Charts) -> dict[str, str]:
    """Return each chart as SVG."""
    with _lock:
        process = start_renderer()
        try:
            pickle.dump(charts, process.stdin)
            process.stdin.flush()
            response = pickle.load(process.stdout)
        except OSError, EOFError:
            response = "the renderer process has exited"
    if isinstance(response, str):
        raise ServiceError(f"The report's figures could not be rendered: {response}.")
    return response
