"""Identifies processes across restarts, and detects whether they have exited."""

import os
import socket
import threading
import time
from pathlib import Path

import psutil

OWNER_TAG = "fitflow.process"
_POLL_INTERVAL_SECONDS = 0.5


def _get_start_time(process: psutil.Process) -> float:
    # Seconds since boot, because a process's wall-clock start time shifts when the clock is set.
    return process.create_time() - psutil.boot_time()


def get_process_identity() -> str:
    """Return HOST:PID:START for this process. The start time distinguishes it from a later one with the same PID."""
    return f"{socket.gethostname()}:{os.getpid()}:{_get_start_time(psutil.Process()):.1f}"


def has_process_exited(identity: str) -> bool:
    """Return False for a process on another host, whose state is unknown."""
    host, pid, start_time = identity.rsplit(":", 2)
    if host != socket.gethostname():
        return False
    try:
        process = psutil.Process(int(pid))
        is_pid_reused = abs(_get_start_time(process) - float(start_time)) > 2
        return is_pid_reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def exit_with_process(identity: str) -> None:
    """Exit this process when that one exits, even by SIGKILL. The next start closes any run that is left open."""

    def poll_and_exit() -> None:
        while not has_process_exited(identity):
            time.sleep(_POLL_INTERVAL_SECONDS)
        os._exit(1)

    threading.Thread(target=poll_and_exit, daemon=True).start()


def is_open_for_writing(paths: list[Path]) -> bool:
    """Whether any visible process has one of `paths` open for writing. Only Linux reports this."""
    names = {str(path.resolve()) for path in paths}
    files = (file for process in psutil.process_iter(["open_files"]) for file in process.info["open_files"] or [])
    return psutil.LINUX and any(file.path in names and file.mode != "r" for file in files)
