import gzip
import io
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitflow.data.sources import chunks
from fitflow.data.sources.base import open_source
from fitflow.data.streams import cache
from fitflow.settings import progress
from fitflow.settings.errors import InputError, ServiceError

BODY = "".join(f"{50 + i},{i % 7},{1000 * i}\n" for i in range(3000))


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("utf-8", "Töölö,b,c"),
        ("utf-8", "✅ a,b,₹"),
        ("gbk", "面积,房龄,总价"),
        ("big5", "面積,屋齡,總價"),
        ("cp932", "地区名,間取り,面積"),
        ("cp1252", "a,b,price £"),
        ("utf-16-le", "a,b,c"),
    ],
)
def test_encoding_is_detected_from_header_above_numbers(tmp_path, encoding, header):
    (tmp_path / "a.csv").write_bytes(f"{header}\n{BODY}".encode(encoding))
    assert open_source(tmp_path / "a.csv").column_names == header.split(",")


def test_encoding_is_detected_after_long_ascii_prefix(tmp_path, read_cells):
    (tmp_path / "a.csv").write_bytes(f"a,b,c\n{BODY * 40}1,朝阳区望京花园,2\n".encode("gbk"))
    assert read_cells(tmp_path / "a.csv").b.iloc[-1] == "朝阳区望京花园"


@pytest.mark.parametrize("line", [1, 50])
def test_nul_byte_affects_only_its_cell(homes, prepare, tmp_path, line):
    lines = homes().to_csv(index=False).split("\n")
    lines[line] = lines[line][0] + "\0" + lines[line][1:]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    statistics = prepare(tmp_path / "a.csv").statistics
    assert (statistics.usable_count, statistics.unreadable["area"].count) == (400, 1)


@pytest.mark.parametrize(
    ("first_lines", "names", "extra_rows"),
    [
        ("1500,THE MILL,1\n", ["column 1", "column 2", "column 3"], 1),
        ("area,rooms,price,note\n", ["area", "rooms", "price", "note"], 0),
        ("name,2019,2020\n", ["name", "2019", "2020"], 0),
        ("area,rooms,price\nm²,,$\n", ["area (m²)", "rooms", "price ($)"], 0),
        ("面积,房间,总价\narea,rooms,price\n", ["面积", "房间", "总价"], 0),
        ("flat,flat,sale\narea,rooms,price\n", ["flat area", "flat rooms", "sale price"], 0),
        ("land,house,\narea,area,price\n", ["land area", "house area", "house price"], 0),
        ("Sales,,\nExported:,2024-01-02,\narea,rooms,price\n", ["area", "rooms", "price"], 0),
        ("area,rooms,price\nask,ask,ask\n", ["area", "rooms", "price"], 1),
    ],
)
def test_header_forms_keep_every_row(tmp_path, read_cells, first_lines, names, extra_rows):
    (tmp_path / "a.csv").write_text(first_lines + BODY, encoding="utf-8")
    cells = read_cells(tmp_path / "a.csv")
    assert (list(cells), len(cells)) == (names, 3000 + extra_rows)
    assert cells.iloc[-1, :3].tolist() == ["3049", "3", "2999000"]


def test_error_names_fault_that_leaves_too_few_rows(prepare, tmp_path):
    (tmp_path / "a.csv").write_text("area,price\n" + "1,2\n" * 6 + "1,2,3\n" * 5)
    with pytest.raises(InputError, match="6 whole rows.*5 rows with 3 cells, not 2"):
        prepare(tmp_path / "a.csv")


@given(
    notes=st.lists(
        st.lists(st.sampled_from(['"', "\n", ",", "a", ",b,c\n"]), max_size=8).map("".join), min_size=1, max_size=6
    ),
    name=st.sampled_from(["a.csv", "a.csv.gz"]),
    batch_bytes=st.integers(300, 900),
)
def test_chunks_never_cut_quoted_cell(tmp_path_factory, read_cells, notes, name, batch_bytes):
    frame = pd.DataFrame({"a": range(300), "note": [notes[i % len(notes)] for i in range(300)], "b": 1.5}).astype(str)
    path = tmp_path_factory.mktemp("chunks") / name
    frame.to_csv(path, index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "TEXT_BATCH_BYTES", batch_bytes)
        patch.setattr(chunks, "MAX_LINE_BYTES", 300)
        assert len(open_source(path).batch_loaders) > 1
        assert read_cells(path).fillna("").values.tolist() == frame.values.tolist()


def test_blank_lines_keep_line_numbers(prepare, tmp_path, homes):
    (tmp_path / "a.csv").write_text(homes().to_csv(index=False) + "\n" * 100_000 + "80,5,North,\n" + "\n" * 100_000)
    prepared = prepare(tmp_path / "a.csv")
    assert prepared.statistics.format_notes(prepared.table.format_row_location) == [
        "Set aside 1 row with no target: line 100402."
    ]


def test_compressed_line_past_limit_is_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(f"a,b,c\n{BODY}".encode() + b"x" * 2**22, 1))
    with pytest.raises(InputError, match="line of over 1,048,576 bytes"):
        open_source(tmp_path / "a.csv.gz")


def test_unpacking_reports_progress_and_checks_free_space(tmp_path, monkeypatch):
    with gzip.open(tmp_path / "a.csv.gz", "wb", compresslevel=1) as file:
        shutil.copyfileobj(io.BytesIO(f"a,b,c\n{BODY * 300}".encode()), file)
    monkeypatch.setattr(chunks, "TEXT_BATCH_BYTES", 2**20)
    monkeypatch.setattr(chunks, "MAX_CACHE_BYTES", 2**20)
    monkeypatch.setattr(progress, "_REPORT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(cache.shutil, "disk_usage", lambda _: SimpleNamespace(free=66 * 2**20))
    messages = []
    with progress.listen_to_progress(messages.append), pytest.raises(ServiceError, match="66 MiB free.*TMPDIR"):
        open_source(tmp_path / "a.csv.gz")
    assert len(messages) == 1 and messages[0].startswith("Unpacking a.csv.gz: ")
