import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fitflow.data.sources import parquet
from fitflow.data.sources.base import open_source
from fitflow.models.prediction.batch import PredictionOptions, predict_to_file


@pytest.fixture(scope="module")
def model(homes, fit):
    return fit(homes(), degree=1).model


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_hive_partitions_become_columns(homes, tmp_path, read_cells, pattern):
    homes().to_parquet(tmp_path / "hive", partition_cols=["district"])
    cells = read_cells(tmp_path / "hive" / pattern).astype({"district": str})
    assert sorted(cells[list(homes())].values.tolist()) == sorted(homes().values.tolist())


def test_binary_text_decodes_and_pandas_index_is_skipped(homes, tmp_path, read_cells):
    frame = homes(50).sample(frac=1, random_state=0)
    frame.assign(district=frame.district.str.encode("utf-8")).to_parquet(tmp_path / "a.parquet")
    assert read_cells(tmp_path / "a.parquet").values.tolist() == frame.values.tolist()


def test_files_with_different_column_types_predict_together(model, homes, tmp_path):
    (tmp_path / "parts").mkdir()
    first, second = homes(5).astype({"area": int}), homes(5, 1).assign(district=None)
    first.to_parquet(tmp_path / "parts/1.parquet")
    second.to_parquet(tmp_path / "parts/2.parquet")
    predict_to_file(model, tmp_path / "parts", tmp_path / "out.parquet", PredictionOptions())
    assert pd.read_parquet(tmp_path / "out.parquet").area.tolist() == [*first.area, *second.area]


@pytest.mark.parametrize(
    "options",
    [{}, {"use_dictionary": False}, {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}}],
    ids=["dictionary", "plain", "delta"],
)
def test_batches_of_long_strings_are_bounded_in_bytes(tmp_path, monkeypatch, options):
    texts = pa.array(["x" * 9_999 + letter for letter in "abcde"]).take(np.arange(3000) % 5)
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", **options)
    monkeypatch.setattr(parquet, "TYPED_BATCH_BYTES", 2**20)
    batches = [load() for load in open_source(tmp_path / "a.parquet").batch_loaders]
    assert max(batch.nbytes for batch in batches) < 3 * 2**20
    assert [text for batch in batches for text in batch.columns["text"].to_pylist()] == texts.to_pylist()
