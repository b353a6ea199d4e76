"""Reading and typing each format, against pandas' bare read."""

from functools import partial

import pandas as pd
from common import measure_best_time, print_heading, print_row, run_parts
from inputs import make_homes

from fitflow.data.ingestion import ingest_table
from fitflow.data.parsing import parse_table
from fitflow.settings.run import load_settings


def benchmark_reading():
    print_heading("Reading and typing", "pandas, s", "fitflow, s", "Time over pandas'")
    clean = make_homes(1_000_000)
    units = clean.assign(
        x0=clean.x0.map("{}㎡".format),
        x1=clean.x1.map("{:,}元/平".format),
        price=(clean.price / 1e4).map("{}万".format),
    )
    files = {
        "a million rows, CSV": ("a.csv", partial(clean.to_csv, index=False), pd.read_csv),
        "the same, with units in three columns": ("b.csv", partial(units.to_csv, index=False), pd.read_csv),
        "the same, in GBK": (
            "c.csv",
            partial(units.to_csv, index=False, encoding="gbk"),
            partial(pd.read_csv, encoding="gbk"),
        ),
        "a million rows, gzip": (
            "d.csv.gz",
            partial(clean.to_csv, index=False, compression={"method": "gzip", "compresslevel": 1}),
            pd.read_csv,
        ),
        "a million rows, Parquet": ("e.parquet", clean.to_parquet, pd.read_parquet),
        "50,000 rows, xlsx": (
            "f.xlsx",
            partial(clean[:50_000].to_excel, index=False),
            partial(pd.read_excel, engine="calamine"),
        ),
    }
    for name, (file, write, read) in files.items():
        write(file)
        peer_time, _ = measure_best_time(partial(read, file))
        own_time, _ = measure_best_time(
            lambda file=file: parse_table(ingest_table(file, load_settings(target="price")))
        )
        print_row(name, peer_time, own_time, own_time / peer_time)


if __name__ == "__main__":
    run_parts(benchmark_reading)
