"""Every speed benchmark, as the Markdown tables of docs/benchmarks.md. Run nothing else on the machine meanwhile."""

import subprocess
import sys

from common import BENCHMARK_DIRECTORY

if __name__ == "__main__":
    for script in ("king_county", "features", "reading", "solvers", "matrices", "scale"):
        subprocess.run([sys.executable, BENCHMARK_DIRECTORY / f"{script}.py"], check=True)
