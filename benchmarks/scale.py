"""`fitflow train` with defaults on 2 and 20 million rows: time, and peak memory over all its processes.

python benchmarks/scale.py [memory|traffic]

It writes about 4 GB to the temporary folder.
"""

import contextlib
import json
import os
import pickle
import subprocess
import tempfile
import time

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from common import FITFLOW, print_heading, print_row, run_parts
from inputs import make_homes

# Polynomials win on the first, and smooth terms on the second, whose prices also rise and fall with two columns.
FILES = {"plain.parquet": False, "wavy.csv": True}


def write_table(path, rows, is_periodic):
    """A million rows, then copies of them with their numbers and prices disturbed."""
    base, rng = make_homes(1_000_000), np.random.default_rng(0)
    if is_periodic:
        base["price"] *= np.exp(0.1 * np.sin(12 * base[["x0", "x1"]].rank(pct=True)).sum(axis=1))
    writer = pyarrow.csv.CSVWriter if path.endswith(".csv") else pyarrow.parquet.ParquetWriter
    with writer(path, pa.Schema.from_pandas(base)) as file:
        for start in range(0, rows, len(base)):
            numbers = base.select_dtypes("number")
            perturbed = (numbers * rng.lognormal(0, 0.05, numbers.shape)).round(3)
            file.write_table(pa.Table.from_pandas(base.assign(**perturbed)[: rows - start]))


def measure_command(*arguments):
    """Seconds, the peak of the processes' resident memory in GiB, and what the command printed."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen([FITFLOW, *arguments, "--json"], stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.1)
        output.seek(0)
        return time.perf_counter() - start, peak / 2**30, json.load(output)


def benchmark_memory():
    print_heading("File", "Rows", "Selected", "train, s", "Peak GiB", "predict, s", "Peak GiB")
    for path, is_periodic in FILES.items():
        for rows in (2_000_000, 20_000_000):
            write_table(path, rows, is_periodic)
            *training, summary = measure_command("train", path, "--target", "price", "--name", f"{path}-{rows}")
            *pricing, _ = measure_command("predict", path, "--model", summary["model_uri"], "--output", "out.parquet")
            print_row(path, f"{rows:,}", summary["selected"]["terms"], *training, *pricing)
        os.remove(path)


def benchmark_traffic():
    """Counts what each pass sends back from each partition, as Dask would."""
    from fitflow.data.streams.stream import Stream
    from fitflow.flows import train

    sizes, each = {}, Stream.iterate_results

    def count_result_bytes(stream, function):
        name = getattr(getattr(function, "func", function), "__name__", "tally")
        for result in each(stream, function):
            if len(stream) > 1 and name != "return_batch":  # caching keeps a batch where it is
                sizes.setdefault(name, []).append((len(pickle.dumps(result)), len(stream)))
            yield result

    Stream.iterate_results = count_result_bytes
    write_table("wavy.csv", 2_000_000, True)
    train("wavy.csv", "price")
    print_heading("Pass", "Times", "kB from each partition")
    for name, results in sizes.items():
        print_row(name.strip("_"), len(results) // results[0][1], f"{np.mean(results, axis=0)[0] / 1000:,.1f}")


if __name__ == "__main__":
    run_parts(benchmark_memory, benchmark_traffic)
