import datetime as dt
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest

from fitflow.data.output import write_tables
from fitflow.settings.errors import InputError


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (110101199003071231, "110101199003071231"),
        (Decimal("12345678901234567.89"), "12345678901234567.89"),
        (7129300520, 7129300520),
        (dt.date(1850, 5, 1), "1850-05-01"),
        (dt.date(2014, 10, 13), dt.datetime(2014, 10, 13)),
        (dt.datetime(2014, 10, 13, 9, 30, tzinfo=dt.UTC), dt.datetime(2014, 10, 13, 9, 30)),
        ("x" * 32_767, "x" * 32_767),
    ],
    ids=lambda value: str(value)[:20],
)
def test_xlsx_preserves_value(tmp_path, value, expected):
    write_tables([pa.table({"x": [value], "prediction": [1.5]})], tmp_path / "a.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values)[1] == (expected, 1.5)


def test_xlsx_refuses_cell_past_sheet_limit(tmp_path):
    with pytest.raises(InputError, match="'note' has 40,000 characters.*Write .csv"):
        write_tables([pa.table({"note": ["x" * 40_000], "prediction": [1.5]})], tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())
