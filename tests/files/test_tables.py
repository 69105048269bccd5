import numpy as np
import openpyxl
import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

from napari_nucseg.files import rows, tables
from napari_nucseg.files.tables import open_workbook, write_csv, write_workbook

TABLE = pd.DataFrame(
    {
        "id": np.array([1, 2**40 + 1, 3], np.uint64),
        "area": [1 / 3, -2e-30, 1e20],
        "gaps": np.array([np.nan, 0.5, 7], np.float32),
        "count": pd.array([None, 2**40 + 1, 0], "Int64"),
        "edge": [True, False, True],
        "positive": pd.array([True, None, False], "boolean"),
        "name": pd.array(['a, "b"\nc', None, "µ %s <&>"], "string"),
        "value": pd.Series([True, 1, 0.75], dtype=object),
    }
)


def test_a_csv_is_what_pandas_writes(tmp_path):
    write_csv(TABLE, tmp_path / "a.csv")
    expected = TABLE.to_csv(index=False, float_format="%.10g", lineterminator="\n")
    assert (tmp_path / "a.csv").read_text("utf-8") == expected


def test_a_workbook_keeps_each_kind_of_cell(tmp_path):
    write_workbook({"all": TABLE, "none": TABLE[:0], "bare": pd.DataFrame()}, tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx", read_only=True)
    assert list(book["all"].values) == [
        tuple(TABLE),
        (1, 0.3333333333, None, None, True, True, 'a, "b"\nc', True),
        (2**40 + 1, -2e-30, 0.5, 2**40 + 1, False, None, None, 1),
        (3, 1e20, 7, 0, True, False, "µ %s <&>", 0.75),
    ]
    assert list(book["none"].values) == [tuple(TABLE)]


def test_a_long_table_goes_on_in_further_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "SHEET_ROWS", 4)
    monkeypatch.setattr(rows, "ROWS_AT_ONCE", 3)
    with open_workbook(tmp_path / "a.xlsx", ["long", "last"]) as book:
        book.append("last", pd.DataFrame({"y": [0]}))
        for numbers in (range(3), range(3, 9)):
            book.append("long", pd.DataFrame({"x": numbers}))
    sheets = pd.read_excel(tmp_path / "a.xlsx", sheet_name=None)
    assert list(sheets) == ["long", "long 2", "long 3", "last"]
    assert pd.concat([sheets[name] for name in list(sheets)[:3]])["x"].tolist() == list(range(9))


@given(st.text("=+-@{}' ,\"\n\r\x01<&_x0a%", min_size=1) | st.just("_x0041_"))
def test_text_stays_text(tmp_path_factory, text):
    folder, table = tmp_path_factory.mktemp("text"), pd.DataFrame({"=name": [text], "n": 1})
    write_workbook({"t": table}, folder / "a.xlsx")
    heading, cell = openpyxl.load_workbook(folder / "a.xlsx").active["A"]
    assert (heading.data_type, cell.data_type, unescape(cell.value)) == ("s", "s", text)
    write_csv(table, folder / "a.csv")
    (read,) = pd.read_csv(folder / "a.csv", dtype=str, keep_default_na=False)["'=name"]
    assert read in (text, f"'{text}") and not read.lstrip(" ").startswith(tuple("=+-@"))


@given(st.lists(st.floats() | st.floats(width=32) | st.integers(-(10**11), 10**11).map(float)))
@example([0.1, 1e-5, 1e-4, 9.9999999999e-5, 9999999999.5, 1e10, 5e-324, 1000, 0.99999999995, 1e23])
def test_a_number_has_ten_digits(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("numbers") / "a.csv"
    write_csv(pd.DataFrame({"x": np.array(numbers, float), "y": 1}), path)
    for number, row in zip(numbers, path.read_text().splitlines()[1:], strict=True):
        # One that is a hair from halfway may be rounded either way.
        near = {f"{x + 0:.10g}" for x in (number * (1 - 5e-16), number, number * (1 + 5e-16))}
        assert row.removesuffix(",1") in (near if number == number else {""})


def test_a_row_of_one_empty_cell_is_no_empty_line(tmp_path):
    write_csv(pd.DataFrame({"x": [np.nan, 1]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines() == ["x", '""', "1"]
