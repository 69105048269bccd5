"""Write tables as CSV or an Excel workbook. Text stays text, whatever it begins with."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from .atomic import atomic

SHEET_ROWS = 1_048_575


def write_csv(table: pd.DataFrame, path: str | Path, *, encoding: str = "utf-8") -> None:
    """Give `encoding="utf-8-sig"` for a table of users' names, which Excel then reads rightly."""
    text = table.select_dtypes(include=["object", "string"])
    safe = table.assign(**{name: text[name].map(_as_text) for name in text})
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False, encoding=encoding, float_format="%.10g")


def write_workbook(tables: Mapping[str, pd.DataFrame], path: str | Path) -> None:
    """A sheet for each table, and more of them for a table too long for one."""
    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
    }
    with atomic(path) as scratch:
        try:
            with xlsxwriter.Workbook(scratch, options) as book:
                for name, table in tables.items():
                    for page, start in enumerate(range(0, max(len(table), 1), SHEET_ROWS), 1):
                        title = name if page == 1 else f"{name} {page}"
                        _write_sheet(book, title, table[start : start + SHEET_ROWS])
        except FileCreateError as error:
            raise error.args[0] from error


def _write_sheet(book: xlsxwriter.Workbook, name: str, table: pd.DataFrame) -> None:
    sheet = book.add_worksheet(name)
    # XlsxWriter would take "{=…}" for an array formula whatever its options say.
    sheet.add_write_handler(str, lambda _, *cell: sheet.write_string(*cell))
    sheet.freeze_panes(1, 0)
    for i, heading in enumerate(table):
        sheet.set_column(i, i, max(len(heading) + 2, 10))
    sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
    for start in range(0, len(table), 10_000):
        cells = table[start : start + 10_000].to_numpy(object, na_value=None)
        for row, values in enumerate(cells, start + 1):
            sheet.write_row(row, 0, values)


def _as_text(value: object) -> object:
    """A spreadsheet would run these as a formula, but not after an apostrophe."""
    formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if formula else value
