"""A file as people save it gives the rows of the clean one, or a message that names the cause."""

import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from fitflow.data import ingestion
from fitflow.data.inspection import describe_prepared_data, inspect_table
from fitflow.data.rows import Labels
from fitflow.data.sources import chunks, parquet, workbook
from fitflow.data.streams import cache
from fitflow.settings.errors import InputError
from fitflow.settings.run import load_settings


@pytest.fixture(scope="module")
def clean(homes):
    return homes(120)


def get_parsed_content(prepared):
    """The training and validation rows, in the order that the model sees them."""
    parts = prepared.split.train.sample, prepared.split.validation.sample
    return [
        (
            rows.target.tolist(),
            {n: (v.to_text() if isinstance(v, Labels) else v).tolist() for n, v in rows.columns.items()},
        )
        for rows in parts
    ]


def format_csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def insert_line(text, at, line):
    lines = text.split("\n")
    return "\n".join([*lines[:at], line, *lines[at:]])


FORMS = {
    "semicolons and decimal commas": lambda f: format_csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: format_csv(f, decimal=","),
    "tabs": lambda f: format_csv(f, sep="\t"),
    "all quoted": lambda f: format_csv(f, quoting=1),
    "spaces after commas": lambda f: format_csv(f, quoting=2).replace(",", ", "),
    "crlf": lambda f: format_csv(f).replace("\n", "\r\n"),
    "cr": lambda f: format_csv(f).replace("\n", "\r"),
    "cr cr lf": lambda f: format_csv(f).replace("\n", "\r\r\n"),
    "title": lambda f: "Sales, spring\n\n" + format_csv(f),
    "padded title": lambda f: "Sales,,,\nExported:,2024-01-02,,\n,,,\n" + format_csv(f),
    "sep line": lambda f: "sep=;\n" + format_csv(f, sep=";"),
    "repeated header": lambda f: insert_line(format_csv(f), 50, "area,age,district,price"),
    "empty rows": lambda f: insert_line(insert_line(format_csv(f), 9, ""), 30, ",,,") + "\n\n",
    "stray columns": lambda f: format_csv(f).replace("\n", ",,\n"),
    "row numbers": lambda f: f.to_csv(),
    "shuffled": lambda f: format_csv(f.sample(frac=1, random_state=1)[["price", "district", "age", "area"]]),
    "totals": lambda f: format_csv(f) + f"Total,,,{f.price.sum()}\n",
    "units": lambda f: format_csv(f.assign(area=f.area.map("{} m²".format), price=f.price.map("${:,.0f}".format))),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_dialects_read_equally(clean, prepare, tmp_path, form):
    (tmp_path / "homes.csv").write_bytes(FORMS[form](clean).encode())
    assert get_parsed_content(prepare(tmp_path / "homes.csv")) == get_parsed_content(prepare(clean))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [(encoding, ["面积", "房龄", "区域", "总价"]) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gbk")]
    + [("big5", ["面積", "屋齡", "區域", "總價"]), ("cp1252", ["Fläche", "Größe", "Straße", "Preis €"])],
)
def test_text_encodings_read_equally(clean, prepare, tmp_path, encoding, names):
    named = clean.set_axis(names, axis=1)
    (tmp_path / "homes.csv").write_bytes(format_csv(named).encode(encoding))
    for options in ({}, {"encoding": encoding}):
        assert get_parsed_content(prepare(tmp_path / "homes.csv", names[-1], **options)) == get_parsed_content(
            prepare(named, names[-1])
        )


def write_sheets(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)


def test_compressed_and_archived_files_read_equally(clean, prepare, tmp_path):
    data = format_csv(clean).encode()
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(data))
    (tmp_path / "a.csv.xz").write_bytes(lzma.compress(data))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", data)
    clean.astype({"area": "float32", "district": "category"}).to_parquet(tmp_path / "a.parquet")
    write_sheets(
        tmp_path / "a.xlsx", {"About": [["Hello"]], "Sales": [["Sales"], [], list(clean), *clean.values.tolist()]}
    )
    (tmp_path / "parts").mkdir()
    clean[:70].to_csv(tmp_path / "parts/1.csv", index=False)
    clean[70:].iloc[:, ::-1].to_csv(tmp_path / "parts/2.csv", index=False, sep=";")
    for name in ("a.csv.gz", "a.csv.xz", "a.zip", "a.parquet", "a.xlsx", "parts", "parts/*.csv"):
        assert get_parsed_content(prepare(tmp_path / name)) == get_parsed_content(prepare(clean)), name


def test_workbook_with_two_tables_requires_sheet(clean, prepare, tmp_path):
    rows = [list(clean), *clean.values.tolist()]
    write_sheets(tmp_path / "a.xlsx", {"2023": rows[:60], "Now": rows})
    with pytest.raises(InputError, match="Now, 2023.*--sheet"):
        prepare(tmp_path / "a.xlsx")
    assert [prepare(tmp_path / "a.xlsx", sheet=sheet).statistics.read_count for sheet in ("2023", "2")] == [59, 120]


def test_vertically_merged_cell_fills_each_row(clean, prepare, tmp_path):
    ordered = clean.sort_values("district", ignore_index=True)
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for i, row in enumerate([list(ordered), *ordered.values.tolist()]):
            sheet.write_row(i, 0, row)
        for district, rows in ordered.groupby("district").groups.items():
            sheet.merge_range(rows[0] + 1, 2, rows[-1] + 1, 2, district)
    assert get_parsed_content(prepare(tmp_path / "a.xlsx")) == get_parsed_content(prepare(clean))


def test_file_without_header_gets_numbered_columns(clean, prepare, tmp_path):
    clean.to_csv(tmp_path / "a.csv", index=False, header=False)
    with pytest.raises(InputError, match="no header.*number"):
        prepare(tmp_path / "a.csv")
    prepared = prepare(tmp_path / "a.csv", "4")
    assert (prepared.statistics.usable_count, prepared.table.plan.target.name) == (120, "column 4")


def test_duplicate_column_names_get_suffixes(clean, prepare):
    assert prepare(clean.set_axis(["x", "x", "district", "price"], axis=1)).screening.fields == [
        "x",
        "x (2)",
        "district",
    ]


def test_malformed_rows_are_excluded_with_line_numbers(clean, prepare, tmp_path):
    text = insert_line(insert_line(format_csv(clean), 10, "80,5,Old,Town,250000"), 20, "5,North,250000,x")
    (tmp_path / "a.csv").write_text(insert_line(insert_line(text, 30, '80,5,"North,250000'), 40, "80,5,North,"))
    prepared = prepare(tmp_path / "a.csv")
    assert get_parsed_content(prepared) == get_parsed_content(prepare(clean))
    notes = " ".join(describe_prepared_data(prepared).notes)
    assert all(f"line {line}" in notes for line in (11, 21, 31, 41))
    assert (prepared.statistics.read_count, prepared.statistics.usable_count) == (124, 120)


def test_many_malformed_rows_raise(clean, prepare, tmp_path):
    (tmp_path / "a.csv").write_text(format_csv(clean).replace("Old Town", "Town, Old"))
    with pytest.raises(InputError, match="do not fit its columns.*line"):
        prepare(tmp_path / "a.csv")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_split_is_independent_of_batch_size(homes, prepare, tmp_path, monkeypatch, name):
    frame = (
        homes(3000)
        .assign(district=lambda f: f.district.replace("Old Town", 'Old\n"Town", 1,2'))
        .astype({"age": object})
    )
    frame.loc[[5, 2990], "age"] = "ask"
    frame.to_csv(tmp_path / name, index=False)
    whole = prepare(tmp_path / name)
    monkeypatch.setattr(chunks, "TEXT_BATCH_BYTES", 5000)
    monkeypatch.setattr(chunks, "MAX_LINE_BYTES", 4000)
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 20_000)
    batched = prepare(tmp_path / name)
    assert len(batched.table.batches) > 10
    np.testing.assert_equal(get_parsed_content(batched), get_parsed_content(whole))
    assert describe_prepared_data(batched).notes == describe_prepared_data(whole).notes
    assert batched.statistics.unreadable["age"].count == 2


def test_type_sample_is_independent_of_row_order(homes, monkeypatch):
    monkeypatch.setattr(ingestion, "SAMPLE_ROWS", 100)
    frame = homes(1000)
    samples = [
        ingestion.ingest_table(f, load_settings(target="price")).sample
        for f in (frame, frame[::-1].assign(price=frame.price.values))
    ]
    assert sorted(samples[0].columns["area"].to_pylist()) == sorted(samples[1].columns["area"].to_pylist())


def test_row_numbers_are_known_after_filtering(homes):
    frame = homes(900).assign(instant=np.arange(900) + 1).query("instant > 100 and age > 20")
    assert inspect_table(frame, load_settings(target="price")).excluded == {"instant": "a row number"}


def test_unusable_columns_are_excluded_with_reasons(clean):
    count = np.arange(len(clean))
    frame = clean.assign(
        id=count * 7 + 1000,
        link=[f"https://example.com/{i}" for i in count],
        blurb=[f"A lovely home with {i} reasons to buy" for i in count],
        rate=14.62,
        blank=None,
        n_=count + 1,
    ).rename(columns={"n_": "instant"})
    found = inspect_table(frame, load_settings(target="price"))
    assert found.excluded == {
        "id": "an identifier",
        "link": "a link",
        "blurb": "free text",
        "rate": "the same in every row",
        "blank": "empty",
        "instant": "a row number",
    }
    overruled = inspect_table(
        frame, load_settings(target="price", keep="instant", columns={"age": "category", "area": "ignore"})
    )
    assert "instant" not in overruled.excluded and "area" in overruled.excluded
    assert overruled.columns[1].parser_description == "category"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "There is no file"),
        (b"", "is empty"),
        (b"\n\n", "is empty"),
        (b"area,price\n", "0 whole rows"),
        (b"area,price\n1,2\n3,4\n", "2 whole rows.*at least 10"),
        (b"area,prize\n" + b"1,2\n" * 20, "no column 'price'. Did you mean 'prize'"),
        (b"area,price\n" + b"".join(b"%d,5.5\n" % i for i in range(20)), "'price' is constant"),
        (b"area,price\n" + b"".join(b"%d,5\n" % i for i in range(20)), "'price' is constant"),
        (b"area,price\n" + b"".join(b"%d,\n" % i for i in range(20)), "'price' is empty"),
        (bytes(range(256)) * 9, "not a text table|not text|not all"),
        (b"PAR1 cut short", "not a whole Parquet file"),
        (b",".join([b"c"] * 2001) + b"\n" + b",".join([b"1"] * 2001), "2,001 columns; the limit"),
        (b"a,price\n" + b"1,2\n" * 20 + b"x" * 100_001 + b",3\n", "100,001 characters; the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_raises_with_cause(prepare, tmp_path, content, message):
    if content is not None:
        (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        prepare(tmp_path / "a.csv")


def test_damaged_and_oversized_archives_raise(clean, prepare, tmp_path, monkeypatch):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(format_csv(clean).encode())[:300])
    (tmp_path / "b.xlsx").write_text("not a workbook")
    write_sheets(tmp_path / "c.xlsx", {"Sales": clean.values.tolist()})
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 1000)
    for name, message in {"a.csv.gz": "cut short", "b.xlsx": "not a workbook", "c.xlsx": "unpacks to"}.items():
        with pytest.raises(InputError, match=message):
            prepare(tmp_path / name)


def test_too_many_levels_are_refused(prepare):
    frame = pd.DataFrame({"street": np.arange(100_000) % 80_000, "price": np.arange(100_000) * 1.5})
    with pytest.raises(InputError, match="'street' has over 40,000 levels"):
        prepare(frame.assign(street="s" + frame.street.astype(str)))


@pytest.mark.parametrize("group", [30, 430, 1000])
def test_parquet_gives_the_same_rows_whatever_its_row_groups(homes, prepare, tmp_path, monkeypatch, group):
    homes(1000).to_parquet(tmp_path / "homes.parquet", row_group_size=group)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 80)
    batched = prepare(tmp_path / "homes.parquet")
    assert max(map(len, batched.table.batches)) <= 240
    np.testing.assert_equal(get_parsed_content(batched), get_parsed_content(prepare(homes(1000))))
