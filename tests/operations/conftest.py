"""Real processes: an installed wheel, servers and signals."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
import uuid
from pathlib import Path

import httpx
import psutil
import pytest

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]


class ProcessEnvironment:
    """A directory with its own Prefect home, and the processes started in it."""

    def __init__(self, directory, bin_directory):
        self.directory, self.bin_directory, self.marker = directory, bin_directory, uuid.uuid4().hex
        self.env = os.environ | {"PREFECT_HOME": str(directory / "prefect"), "FITFLOW_TEST_MARK": self.marker}
        self.logs = {}

    def start_process(self, *arguments, program=None, **env):
        log = self.directory / f"{len(self.logs)}.log"
        line = [program or self.bin_directory / "fitflow", *map(str, arguments)]
        with log.open("w") as file:
            process = subprocess.Popen(
                line, cwd=self.directory, env=self.env | env, stdout=file, stderr=file, start_new_session=True
            )
        self.logs[process] = log
        return process

    def read_output(self, process):
        return self.logs[process].read_text()

    def run_process(self, *arguments, status=0, **env):
        process = self.start_process(*arguments, **env)
        assert process.wait(240) == status, self.read_output(process)
        assert "Traceback" not in self.read_output(process)
        return self.read_output(process)

    def wait_until(self, condition, timeout=120, poll_interval=0.25):
        deadline = time.monotonic() + timeout
        while not (found := condition()):
            assert time.monotonic() < deadline, "\n".join(log.read_text()[-1500:] for log in self.logs.values())
            time.sleep(poll_interval)
        return found

    def start_server(self, program, *arguments, health, **env):
        port = self.find_free_port()
        self.start_process(*arguments, "--port", port, program=Path(sys.executable).with_name(program), **env)

        def is_healthy():
            with contextlib.suppress(httpx.HTTPError):
                return httpx.get(f"http://127.0.0.1:{port}{health}").is_success

        self.wait_until(is_healthy)
        return f"http://127.0.0.1:{port}"

    @staticmethod
    def find_free_port():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    def list_processes(self):
        every = psutil.process_iter(["environ", "status"])
        return [
            p
            for p in every
            if (p.info["environ"] or {}).get("FITFLOW_TEST_MARK") == self.marker and p.info["status"] != "zombie"
        ]


def install_package(source, directory):
    """An environment with fitflow from this source, which shares every other package with the current one."""
    subprocess.run([*UV, "venv", "--python", sys.executable, directory], check=True)
    python = directory / "bin/python"
    subprocess.run([*UV, "pip", "install", "--python", python, "--no-deps", source], check=True)
    (next(directory.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    module_path = subprocess.check_output([python, "-c", "import fitflow.data as d; print(d.__file__)"], text=True)
    assert module_path.startswith(str(directory))
    return directory / "bin"


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A copy of the source, so that building leaves nothing in the real one."""
    copy = tmp_path_factory.mktemp("checkout") / "fitflow"
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "mlruns", "mlflow.db")
    return Path(shutil.copytree(ROOT, copy, ignore=ignored))


@pytest.fixture(scope="session")
def from_wheel(checkout, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    subprocess.run([*UV, "build", "--wheel", "--python", sys.executable, "--out-dir", directory, checkout], check=True)
    return install_package(next(directory.glob("*.whl")), directory / "env")


@pytest.fixture(scope="session")
def from_git(checkout, tmp_path_factory):
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        subprocess.run(
            ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *step], cwd=checkout, check=True
        )
    return install_package(f"git+{checkout.as_uri()}", tmp_path_factory.mktemp("git") / "env")


@pytest.fixture
def environment(tmp_path, from_wheel, homes):
    environment = ProcessEnvironment(tmp_path, from_wheel)
    homes().to_csv(tmp_path / "homes.csv", index=False)
    yield environment
    for process in environment.list_processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
