"""Write tables as CSV or an Excel workbook. Text stays text, whatever it begins with."""

import io
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import IO
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from ..atomic import atomic
from .rows import Layout, rows_as_text
from .text import printable

SHEET_ROWS = 1_048_575
CELL_LETTERS = 32_767
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_csv(table: pd.DataFrame, path: str | Path, *, encoding: str = "utf-8") -> None:
    """Give `encoding="utf-8-sig"` for a table of users' names, which Excel then reads rightly."""
    write_csv_pieces([table], path, encoding=encoding)


def write_csv_pieces(tables: Iterable[pd.DataFrame], path: str | Path, *, encoding: str) -> None:
    """Tables of the same columns, as one."""
    with atomic(path) as scratch, scratch.open("w", encoding=encoding) as file:
        for i, table in enumerate(tables):
            if i == 0:
                file.write(",".join(map(_csv_cell, table.columns)) + "\n")
            # A row of one empty cell would be an empty line, which readers skip.
            cell = _csv_cell if table.shape[1] > 1 else lambda value: _csv_cell(value) or '""'
            for rows in rows_as_text(table, Layout(cell, [("", "")] * table.shape[1], ",", "\n")):
                file.write(rows.decode())


def write_workbook(tables: Mapping[str, pd.DataFrame], path: str | Path) -> None:
    with open_workbook(path, tables) as book:
        for name, table in tables.items():
            book.append(name, table)


@contextmanager
def open_workbook(path: str | Path, names: Iterable[str]) -> Iterator[Workbook]:
    """A workbook with these sheets, which is written whole or not at all."""
    with atomic(path) as scratch, ExitStack() as files:
        book = Workbook(
            names, lambda: files.enter_context(tempfile.TemporaryFile(dir=scratch.parent))
        )
        yield book
        book.save(scratch)


@dataclass
class _Sheet:
    name: str
    body: IO[bytes]
    """The XML of the rows below the heading."""
    headings: list[str] | None = None
    rows: int = 0


class Workbook:
    """Takes its tables in pieces, in any order. A table too long for its sheet gets more."""

    def __init__(self, names: Iterable[str], new_file: Callable[[], IO[bytes]]) -> None:
        self._new_file = new_file
        self._pages = {name: [_Sheet(name, new_file())] for name in names}

    def append(self, name: str, table: pd.DataFrame) -> None:
        pages = self._pages[name]
        if pages[0].headings is None:
            pages[0].headings = [printable(heading) for heading in table.columns]
        while len(table):
            if pages[-1].rows == SHEET_ROWS:
                pages.append(
                    _Sheet(f"{name} {len(pages) + 1}", self._new_file(), pages[0].headings)
                )
            sheet = pages[-1]
            room = SHEET_ROWS - sheet.rows
            fitting = table.iloc[:room].reset_index(drop=True)
            fitting = pd.concat([pd.Series(fitting.index + sheet.rows + 2), fitting], axis=1)
            around = [('<row r="', '">'), *[("<c><v>", "</v></c>")] * table.shape[1]]
            sheet.body.writelines(rows_as_text(fitting, Layout(_xml_cell, around, "", "</row>")))
            sheet.rows += len(fitting)
            table = table.iloc[room:]

    def save(self, path: Path) -> None:
        """XlsxWriter makes the workbook with its headings, and the rows are put in below them."""
        sheets = [sheet for pages in self._pages.values() for sheet in pages]
        parts = {f"xl/worksheets/sheet{i}.xml": sheet for i, sheet in enumerate(sheets, 1)}
        with (
            zipfile.ZipFile(_headed(sheets)) as empty,
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as full,
        ):
            for name in empty.namelist():
                sheet, content = parts.get(name), empty.read(name)
                if sheet is None or not sheet.rows or not sheet.headings:
                    full.writestr(name, content)
                    continue
                last = xl_rowcol_to_cell(sheet.rows, len(sheet.headings) - 1).encode()
                content = re.sub(rb'(?<=<dimension ref=")[^"]*', b"A1:" + last, content)
                head, end, tail = content.partition(b"</sheetData>")
                huge = sheet.body.tell() > zipfile.ZIP64_LIMIT - 2**20
                sheet.body.seek(0)
                with full.open(name, "w", force_zip64=huge) as part:
                    part.write(head)
                    shutil.copyfileobj(sheet.body, part, 2**22)
                    part.write(end + tail)


def _headed(sheets: Iterable[_Sheet]) -> io.BytesIO:
    with xlsxwriter.Workbook(stream := io.BytesIO(), {"in_memory": True}) as book:
        bold = book.add_format({"bold": True})
        for sheet in sheets:
            page = book.add_worksheet(sheet.name)
            page.freeze_panes(1, 0)
            for i, heading in enumerate(sheet.headings or ()):
                page.set_column(i, i, max(len(heading) + 2, 10))
                page.write_string(0, i, heading, bold)
    return stream


def _csv_cell(value: object) -> str:
    if not isinstance(value, str):
        if _is_missing(value):
            return ""
        if isinstance(value, Real | np.bool_):
            return str(value)
    text = printable(value)
    # A spreadsheet would run these as a formula, but not after an apostrophe.
    text = "'" * text.lstrip(" ").startswith(tuple("=+-@\t\r")) + text
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\r\n]', text) else text


def _xml_cell(value: object) -> str:
    if _is_missing(value) or value == "":
        return "<c/>"
    if isinstance(value, bool | np.bool_):
        return f'<c t="b"><v>{int(value)}</v></c>'
    if isinstance(value, Integral) or (isinstance(value, Real) and np.isfinite(float(value))):
        return f"<c><v>{value}</v></c>"
    if isinstance(value, Real):
        return '<c t="e"><v>#NUM!</v></c>'
    text = escape(printable(value)[:CELL_LETTERS])
    text = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    return f'<c t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


def _is_missing(value: object) -> bool:
    return pd.isna(value) is True
