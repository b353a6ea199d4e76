"""The MLflow UI for one store: a single worker on loopback, which exits with fitflow.

Run as a module with a port, this supervises the server until its own standard input closes, even by SIGKILL.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from ..settings.errors import InputError, ServiceError


@contextmanager
def serve_mlflow_ui(uri: str, port: int) -> Iterator[subprocess.Popen[bytes]]:
    if _is_port_open(port):
        raise InputError(f"Port {port} is in use. Give another --port.")
    # The URI may hold a password, so it is passed in the environment and not on the command line.
    environment = os.environ | {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command, devnull = [sys.executable, "-P", "-m", __name__, str(port)], subprocess.DEVNULL
    supervisor = subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=devnull, stderr=devnull, start_new_session=True
    )
    try:
        while not _is_port_open(port):
            if supervisor.poll() is not None:
                raise ServiceError("The MLflow UI did not start. Run `mlflow ui` to see why.")
            time.sleep(0.2)
        yield supervisor
    finally:
        supervisor.communicate()


def _is_port_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _supervise_server(port: str) -> None:
    options = "--host", "127.0.0.1", "--port", port, "--workers", "1"
    server = subprocess.Popen([sys.executable, "-P", "-m", "mlflow", "server", *options], stdin=subprocess.DEVNULL)
    stdin_reader = threading.Thread(target=os.read, args=[0, 1], daemon=True)
    stdin_reader.start()
    while stdin_reader.is_alive() and server.poll() is None:
        stdin_reader.join(0.5)
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    psutil.wait_procs(descendants, timeout=5)


if __name__ == "__main__":
    _supervise_server(sys.argv[1])
