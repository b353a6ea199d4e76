import pandas as pd
import pyarrow as pa
import pytest

from fitflow.data.sources.base import open_source


@pytest.fixture(scope="session")
def read_cells():
    """Return a source's raw cells as a DataFrame."""

    def read(data, **options):
        tables = [pa.table(load().columns).to_pandas() for load in open_source(data, **options).batch_loaders]
        return pd.concat(tables, ignore_index=True)

    return read
