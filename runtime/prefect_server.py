"""Starts and stops the local Prefect server. This imports little, so the server starts while other imports run."""

import atexit
import os
import subprocess
import sys
import tempfile

from ..settings.environment import set_environment_defaults
from ..settings.errors import ServiceError, redact_credentials

_SERVICES = "PREFECT_SERVER_SERVICES_"
_COMMON_SETTINGS = {
    # With stock settings, most task records are lost when the server stops soon after a flow.
    f"{_SERVICES}TASK_RUN_RECORDER_BATCH_SIZE": "1000",
    f"{_SERVICES}TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
    "OPENBLAS_NUM_THREADS": "1",
}
_PRIVATE_SETTINGS = {
    f"{_SERVICES}EVENT_PERSISTER_ENABLED": "false",
    f"{_SERVICES}TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
}
_SCHEDULER_SETTINGS = {
    # Few runs are queued ahead, so that a restart does not find a long backlog.
    f"{_SERVICES}SCHEDULER_LOOP_SECONDS": "5",
    f"{_SERVICES}SCHEDULER_MIN_SCHEDULED_TIME": "PT30S",
    # Stock Prefect lets any web page call the API, which can run code.
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
}
# By name, because importing a module that was never used would only cost time.
BACKGROUND_WORKERS = (("prefect.events.worker", "EventsWorker"), ("prefect.logging.handlers", "APILogWorker"))


class LocalServer:
    def __init__(self, is_scheduler: bool = False, port: int = 0) -> None:
        set_environment_defaults()
        environment = (
            _COMMON_SETTINGS
            | (_SCHEDULER_SETTINGS if is_scheduler else _SCHEDULER_SETTINGS | _PRIVATE_SETTINGS)
            | dict(os.environ)
        )
        self._log, self._address = tempfile.TemporaryFile(), ""  # noqa: SIM115
        # -P: a directory in the working directory must not shadow a package.
        command = [sys.executable, "-P", "-m", f"{__package__}.prefect_server_main"]
        self._process = subprocess.Popen(
            [*command, str(port), "scheduler" if is_scheduler else "private"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
            # A separate process group does not get Ctrl-C, so an interrupted flow can still record its final state.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        atexit.register(self.stop)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait_for_address(self) -> str:
        assert self._process.stdout is not None
        while not self._address.startswith("http"):
            line = self._process.stdout.readline()
            if not line:
                self._log.seek(0)
                lines = self._log.read().decode(errors="replace").strip().splitlines()
                reason = next((line for line in reversed(lines) if "Error" in line), "it gave no reason")
                raise ServiceError(f"The local Prefect server did not start: {redact_credentials(reason)}")
            self._address = line.decode().strip()
        return self._address

    def stop(self) -> None:
        if self.is_running:
            flush_prefect_workers()
        self._process.communicate()
        self._log.close()
        atexit.unregister(self.stop)


def flush_prefect_workers() -> None:
    """Wait for the task records and log lines that Prefect sends in the background."""
    for module, worker in BACKGROUND_WORKERS:
        if worker_class := getattr(sys.modules.get(module), worker, None):
            worker_class.drain_all(timeout=10)


_private_servers: list[LocalServer] = []


def get_private_server() -> LocalServer:
    """Return this process's own server, and start it on first use."""
    if not _private_servers or not _private_servers[0].is_running:
        _private_servers[:] = [LocalServer()]
    return _private_servers[0]


def prestart_private_server() -> None:
    if not os.environ.get("PREFECT_API_URL"):
        get_private_server()


def stop_private_server() -> None:
    while _private_servers:
        _private_servers.pop().stop()


def is_private_address(address: str | None) -> bool:
    return any(server.wait_for_address() == address for server in _private_servers)
