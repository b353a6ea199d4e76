"""What the benchmarks share: timers, a scratch directory and a table printer."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

from fitflow.settings.environment import set_environment_defaults

set_environment_defaults()  # no telemetry from the peers either
FITFLOW = Path(sys.executable).with_name("fitflow")
BENCHMARK_DIRECTORY = Path(__file__).resolve().parent


def measure_best_time(function, repeats=3, pause=0.1):
    """The fastest of a few calls, and the last call's result.

    A call of over five seconds is not repeated, and a brief one is repeated for a tenth of a second.
    """
    times = []
    time.sleep(pause)  # lets the previous contender's BLAS threads stop spinning
    while (len(times) < repeats or sum(times) < 0.1) and sum(times) < 5:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def run_process(*line, **environment):
    """Seconds from start to exit, and what was printed."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True, env=os.environ | environment)
    assert not done.returncode, done.stderr[-2000:]
    return time.perf_counter() - start, done.stdout


@cache
def _start_peer_process(python):
    return subprocess.Popen(
        [python, BENCHMARK_DIRECTORY / "external_peers.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def call_external_peer(function_name, *arguments, python=BENCHMARK_DIRECTORY.parent / ".venv-peers/bin/python"):
    """Call a function of external_peers.py in the interpreter `python`, and return its result."""
    process = _start_peer_process(python)
    pickle.dump((function_name, arguments), process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)


def run_parts(*parts):
    """Run the parts that the command line names, or all, in a scratch directory with its own Prefect home."""
    from fitflow.runtime.prefect_server import stop_private_server

    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        os.environ |= {"PREFECT_HOME": f"{directory}/prefect", "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
        for part in parts:
            if part.__name__.removeprefix("benchmark_") in sys.argv or len(sys.argv) == 1:
                part()
        stop_private_server()


def format_speedup(own_time, peer_time):
    """A table's cell: how many times faster fitflow is, and its own time."""
    return f"**{peer_time / own_time:.{1 if peer_time < 20 * own_time else 0}f}** ({format_seconds(own_time)})"


def format_seconds(time):
    return f"{time:.3g} s" if time >= 0.1 else f"{1000 * time:.2g} ms"


def print_row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def print_heading(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
