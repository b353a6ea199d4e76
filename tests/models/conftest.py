import numpy as np
import pytest

from fitflow.data.rows import Labels, Rows


@pytest.fixture(scope="session")
def make_rows():
    """Typed rows with two numbers, coordinates and a category. Each level has an effect of standard deviation 0.3."""

    def build_rows(row_count, level_count=200):
        rng = np.random.default_rng(0)
        columns = {name: rng.random(row_count) for name in ("x", "z", "lat", "lon")}
        codes = rng.integers(0, level_count, row_count)
        signal = np.sin(5 * columns["x"]) + columns["z"] + rng.normal(0, 0.3, level_count)[codes]
        columns["level"] = Labels.from_texts([f"level {i}" for i in range(level_count)], codes)
        return Rows.from_columns(columns, signal + 0.2 * rng.standard_normal(row_count))

    return build_rows
