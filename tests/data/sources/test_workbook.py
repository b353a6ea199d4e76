import datetime as dt
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from fitflow.data.inspection import describe_prepared_data
from fitflow.data.sources.base import open_source
from fitflow.models.prediction.batch import PredictionOptions, predict_to_frame
from fitflow.settings.errors import InputError


def write_rows(sheet, rows, first_row=0):
    for i, row in enumerate(rows, first_row):
        sheet.write_row(i, 0, row)


@pytest.mark.parametrize("uses_1904", [False, True])
@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (dt.datetime(2014, 10, 13), "dd/mm/yy", "2014-10-13"),
        (dt.datetime(2014, 10, 13), 31, "2014-10-13"),
        (dt.datetime(2014, 10, 13), '[$-804]yyyy"年"m"月"', "2014-10-13"),
        (dt.datetime(2014, 10, 13, 23, 59, 59), "yyyy-mm-dd hh:mm", "2014-10-13 23:59:59"),
        (1.5, "[h]:mm:ss", "36:00:00"),
        (1.5, 46, "36:00:00"),
        (0.0625, "h:mm", "1:30:00"),
        (0.125, "0.0%", "12.5%"),
        (2134, "00000", "02134"),
        (1.234, '0.0 "days";[Red]-0.0', "1.2340"),
        (1.5e-5, "0.00E+00", "1.5E-05"),
        (True, "General", "True"),
    ],
)
def test_xlsx_cells_read_as_shown(tmp_path, read_cells, uses_1904, value, number_format, text):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"date_1904": uses_1904}) as book:
        sheet = book.add_worksheet()
        write_rows(sheet, [["n", "x"], [1], [2]])
        sheet.write_column(1, 1, [value] * 2, book.add_format({"num_format": number_format}))
    assert read_cells(tmp_path / "a.xlsx").x.tolist() == [text] * 2


@pytest.mark.parametrize("iso_dates", [False, True])
def test_xlsx_cells_agree_with_openpyxl(tmp_path, read_cells, iso_dates):
    rows = [["text", "date", "number"], ["a & <b>", dt.date(1900, 1, 15), 0.1], ["南\n北", dt.date(2024, 2, 29), -7]]
    book = openpyxl.Workbook(iso_dates=iso_dates)
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    expected = pd.read_excel(tmp_path / "a.xlsx", engine="openpyxl")
    cells = read_cells(tmp_path / "a.xlsx")
    assert cells.text.tolist() == expected.text.tolist()
    assert pd.to_datetime(cells.date).tolist() == pd.to_datetime(expected.date).tolist()
    assert cells.number.astype(float).tolist() == expected.number.tolist()


def test_ods_cells_read_as_shown(tmp_path, read_cells):
    def make_row(*cells, repeats=1):
        return f'<table:table-row table:number-rows-repeated="{repeats}">{"".join(cells)}</table:table-row>'

    def make_cell(attributes, text=""):
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    header = make_row(*(make_cell('office:value-type="string"', name) for name in ["a", "b", "c", "d"]))
    body = make_row(
        make_cell('office:value-type="float" office:value="89.5"'),
        make_cell('office:value-type="percentage" office:value="0.05"'),
        make_cell('office:value-type="time" office:time-value="PT36H30M00S"'),
        make_cell('office:value-type="date" office:date-value="2014-10-13"'),
        '<table:table-cell table:number-columns-repeated="16000"/>',
        repeats=2,
    )
    names = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table", "text")
    )
    table = f'<table:table table:name="S">{header}{body}{make_row(repeats=10**6)}</table:table>'
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("content.xml", f"<office:document-content {names}>{table}</office:document-content>")
    assert read_cells(tmp_path / "a.ods").values.tolist() == [["89.5", "5%", "36:30:00", "2014-10-13"]] * 2


def test_two_row_header_matches_reordered_columns(tmp_path, fit):
    rng = np.random.default_rng(0)
    groups = {name: rng.integers(50, 300, (200, 2)) for name in ("house", "garden")}
    prices = 2000 * groups["house"][:, 0] + 300 * groups["garden"][:, 0] + rng.integers(0, 9000, 200)
    for order in (["house", "garden"], ["garden", "house"]):
        with xlsxwriter.Workbook(tmp_path / f"{order[0]}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.merge_range(0, 0, 0, 4, "Sales of 2024")
            sheet.merge_range(1, 0, 1, 1, order[0])
            sheet.merge_range(1, 2, 1, 3, order[1])
            sheet.merge_range(1, 4, 2, 4, "price")
            values = np.column_stack([groups[order[0]], groups[order[1]], prices]).tolist()
            write_rows(sheet, [["area", "width"] * 2, *values], first_row=2)
    assert open_source(tmp_path / "house.xlsx").column_names == [
        "house area",
        "house width",
        "garden area",
        "garden width",
        "price",
    ]
    model = fit(tmp_path / "house.xlsx", degree=1).model
    first, second = (
        predict_to_frame(model, tmp_path / f"{name}.xlsx", PredictionOptions()).prediction for name in groups
    )
    assert first.tolist() == second.tolist()
    np.testing.assert_allclose(first, prices, rtol=0.05)


@pytest.mark.parametrize("library", ["xlsxwriter", "openpyxl"])
def test_formulas_without_values_are_unreadable(homes, prepare, tmp_path, library):
    frame = homes().astype({"area": object, "district": object})
    frame.loc[:9, "area"], frame.loc[:4, "district"] = "=40+50", '="No"&"rth"'
    frame.to_excel(tmp_path / "a.xlsx", index=False, engine=library)
    prepared = prepare(tmp_path / "a.xlsx")
    assert {name: cells.count for name, cells in prepared.statistics.unreadable.items()} == {"area": 10, "district": 5}
    assert "15 formulas without a computed value, the first in A2" in describe_prepared_data(prepared).notes[0]
    frame.assign(price="=A2*3000").to_excel(tmp_path / "a.xlsx", index=False, engine=library)
    with pytest.raises(InputError, match="'price' holds formulas without computed values"):
        prepare(tmp_path / "a.xlsx")


def test_distant_cell_counts_only_if_it_has_value(homes, prepare, tmp_path):
    def write_with_distant_cell(reference, value):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            write_rows(sheet, [list(homes()), *homes().values.tolist()])
            sheet.write(reference, value, book.add_format({"bg_color": "red"}))
        return tmp_path / "a.xlsx"

    assert prepare(write_with_distant_cell("XFD1048576", None)).statistics.read_count == 400
    assert prepare(write_with_distant_cell("AT1048576", 1)).statistics.usable_count == 400
    with pytest.raises(InputError, match="as far as CI1048576.*limit is 50,000,000"):
        prepare(write_with_distant_cell("CI1048576", 1))
