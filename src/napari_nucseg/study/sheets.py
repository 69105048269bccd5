"""Design sheets, as people save them: CSV or Excel, with a row for each input or subject."""

import csv
import io
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from charset_normalizer import from_bytes

from ..errors import NucsegError
from ..wording import listed
from .design import Edit

SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
MOST_BYTES = 20_000_000
HEADINGS = {
    "name": (
        "name",
        "input",
        "stack",
        "stackname",
        "file",
        "filename",
        "image",
        "imagename",
        "path",
    ),
    "group": ("group", "groupname", "condition", "treatment", "genotype"),
    "subject": (
        *("subject", "subjectid", "animal", "animalid", "mouse", "mouseid", "patient"),
        *("patientid", "donor"),
    ),
    "surface": ("surface", "surfaceplane"),
    "left_out": ("leftout", "leaveout", "exclude", "excluded", "omit"),
    "include": ("include", "included"),
    "reason": ("reason", "exclusionreason", "reasonforexclusion"),
}
"""For each field, the headings that stand for it, the first of which that a sheet has counts."""
OUR_OWN = ("surfacefound",)
YES, NO = ("yes", "y", "x", "true", "1"), ("no", "n", "false", "0")
NOTHING = ("", "-", "na", "n/a", "#n/a", "nan", "null")
NO_REASON, NOT_LISTED = "left out in the design sheet", "not in the design sheet"

Grid = list[list[str]]


class Input(NamedTuple):
    """What a row may call an input by."""

    name: str
    aliases: Sequence[str]
    """Paths that end in its names: with and without the suffix, say."""
    group: str


class _Row(NamedTuple):
    line: int
    name: str
    edit: Edit


def read_design(path: Path, inputs: Sequence[Input]) -> tuple[dict[str, Edit], list[str]]:
    """What the sheet says of each input, by its name, and notes for the user."""
    try:
        rows, notes = _rows(path)
        edits = _matched(rows, inputs, notes)
    except NucsegError as error:
        raise NucsegError(f"The design {path.name}: {error}") from error
    return edits, notes


def _rows(path: Path) -> tuple[list[_Row], list[str]]:
    for grid in _grids(path):
        for line, cells in enumerate(grid):
            columns = _columns(cells)
            if len(columns) > 1 and ("name" in columns or "subject" in columns):
                unused = [
                    cell
                    for i, cell in enumerate(cells)
                    if _heading(cell) not in ("", *OUR_OWN) and i not in columns.values()
                ]
                notes = [f"Columns of the design that are not used: {listed(unused)}."]
                return list(_below(grid, line, columns)), notes * bool(unused)
    raise NucsegError(
        "it needs a row of headings, such as: name, group, subject, surface, left out."
    )


def _grids(path: Path) -> Iterator[Grid]:
    """The cells of each sheet of a workbook, or of a text with each separator in turn."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise NucsegError("it is too large for a design sheet.")
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise NucsegError("save it as .xlsx or as CSV.")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            yield from _worksheets(path)
            return
        text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
        for separator in ",;\t|":
            lines = io.StringIO(str(text or ""), newline="")
            yield list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except (OSError, BadZipFile, KeyError, ParseError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or no sheet"
        raise NucsegError(f"it cannot be read ({cause}).") from error


def _worksheets(path: Path) -> Iterator[Grid]:
    import openpyxl  # Slow to import.

    # It warns of the styles and validations that it skips.
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        book = openpyxl.load_workbook(file, data_only=True)
    for sheet in sorted(book.worksheets, key=lambda sheet: sheet is not book.active):
        grid = [["" if v is None else str(v) for v in row] for row in sheet.values]
        for merged in sheet.merged_cells.ranges:  # As a group's name is, down all its rows.
            for row in grid[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
        yield grid


def _columns(cells: Sequence[str]) -> dict[str, int]:
    headings = [_heading(cell) for cell in cells]
    found = {
        field: next((n for n in names if n in headings), "") for field, names in HEADINGS.items()
    }
    return {field: headings.index(name) for field, name in found.items() if name}


def _below(grid: Grid, start: int, columns: Mapping[str, int]) -> Iterator[_Row]:
    headings = [_heading(cell) for cell in grid[start]]
    if twice := [headings[i] for i in columns.values() if headings.count(headings[i]) > 1]:
        raise NucsegError(f"two columns are called {twice[0]}.")
    spelt: dict[tuple[str, str], str] = {}
    for line, cells in enumerate(grid[start + 1 :], start + 2):
        row = {field: _clean(cells[i]) if i < len(cells) else "" for field, i in columns.items()}
        if not any(row.values()) or _columns(cells) == columns or cells[0].startswith("#"):
            continue
        if any(cell.strip() for cell in cells[len(headings) :]):
            raise NucsegError(f"line {line} has more cells than there are headings.")
        name = row["name" if "name" in row else "subject"]
        if not name:
            raise NucsegError(f"line {line} has no name.")
        # "Control" and "control" are one group.
        group, subject = (
            spelt.setdefault((field, _key(text)), text) if (text := row.get(field)) else None
            for field in ("group", "subject")
        )
        subject = None if subject and subject.casefold() in NOTHING else subject
        yield _Row(line, name, Edit(group, subject, _surface(row, line), _left_out(row, line)))


def _surface(row: Mapping[str, str], line: int) -> int | None:
    if (text := row.get("surface", "")).casefold() in NOTHING:
        return None
    with suppress(ValueError):
        if (plane := float(_key(text).replace(",", "."))).is_integer() and plane >= 0:
            return int(plane)
    raise NucsegError(f"in line {line}, the surface must be a plane's number from 0, not {text}.")


def _left_out(row: Mapping[str, str], line: int) -> str | None:
    """The reason; empty if it counts; and `None` if the sheet has no word on that."""
    reason = "" if row.get("reason", "").casefold() in NOTHING else row["reason"]
    if "left_out" in row:
        text = row["left_out"]
        if text.casefold() in (*NO, *NOTHING, "none"):
            return ""
        return (reason or NO_REASON) if text.casefold() in YES else text
    if "include" in row:
        if (text := row["include"].casefold()) not in (*YES, *NO):
            raise NucsegError(f"in line {line}, include must be yes or no, not {text or 'empty'}.")
        return "" if text in YES else reason or NO_REASON
    return reason if "reason" in row else None


def _matched(rows: Sequence[_Row], inputs: Sequence[Input], notes: list[str]) -> dict[str, Edit]:
    index, said, strays = _Index(inputs), dict[str, _Row](), list[_Row]()
    for row in rows:
        if not (found := index.find(row)):
            strays.append(row)
        for each in found:
            said[each.name] = _joined(each.name, said.get(each.name), row)
    groups = {_key(row.edit.group): row.edit.group for row in said.values() if row.edit.group}
    unlisted = [each.name for each in inputs if each.name not in said]
    # A lab's sheet may well list more than was imaged. With an input to spare, it is a slip.
    for row in strays:
        if (unlisted and (groups or row.edit != Edit())) or not said:
            near = get_close_matches(row.name, unlisted, 1)
            hint = f" Is it {near[0]}?" if near else f" Not in the sheet are: {listed(unlisted)}."
            raise NucsegError(f"{row.name}, in line {row.line}, is no input's name.{hint}")
    if not said:
        raise NucsegError("it has no rows below its headings.")
    if strays:
        notes.append(f"In the design, but among no results: {listed(r.name for r in strays)}.")
    edits = {name: row.edit for name, row in said.items()}
    if groups:
        for each in inputs:
            if each.name not in said:
                edits[each.name] = Edit(left_out=NOT_LISTED)
            elif not (row := said[each.name]).edit.group and _key(each.group) in groups:
                edits[each.name] = Edit(groups[_key(each.group)]).over(row.edit)
            elif not row.edit.group and not row.edit.left_out:
                raise NucsegError(f"{each.name}, in line {row.line}, has no group.")
    return edits


def _joined(name: str, first: _Row | None, second: _Row) -> _Row:
    """Two rows may speak of one input, such as its subject's and its own, if they agree."""
    if first is None:
        return second
    for field in ("group", "subject", "surface"):
        values = [getattr(row.edit, field) for row in (first, second)]
        if None not in values and values[0] != values[1]:
            raise NucsegError(
                f"{name} has two {field}s: {values[0]} in line {first.line}, and {values[1]} in "
                f"line {second.line}."
            )
    reason = Edit(left_out=first.edit.left_out or second.edit.left_out)
    return second._replace(edit=reason.over(second.edit.over(first.edit)))


class _Index:
    """Inputs by the ends of their paths, and by the ends of the folders that they lie in."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._inputs = {each.name: each for each in inputs}
        self._named = {_parts(each.name): each for each in inputs}
        self._files = defaultdict[tuple[str, ...], dict[str, tuple[str, ...]]](dict)
        self._folders = defaultdict[tuple[str, ...], dict[str, tuple[str, ...]]](dict)
        for each in inputs:
            for parts in map(_parts, each.aliases):
                for end in range(1, len(parts) + 1):
                    among = self._files if end == len(parts) else self._folders
                    for start in range(end):
                        among[parts[start:end]].setdefault(each.name, parts[:end])

    def find(self, row: _Row) -> list[Input]:
        """One input; or all the time points of a file, or all that lie in a folder."""
        parts = _parts(row.name)
        if parts in self._named:
            return [self._named[parts]]
        # A path may be of another computer, so its longest end that is known counts.
        ends = (parts[start:] for start in range(max(len(parts) - 1, 1)))
        found = next(filter(None, (self._files.get(e) or self._folders.get(e) for e in ends)), {})
        if not found and len(parts) > 1 and parts[-1:] in self._named:
            return [self._named[parts[-1:]]]
        for hint in filter(None, (row.edit.group, row.edit.subject)):
            found = {name: path for name, path in found.items() if _key(hint) in path} or found
        if len(set(found.values())) > 1:
            raise NucsegError(
                f"{row.name}, in line {row.line}, could be any of {listed(found)}. Give its folder "
                "too."
            )
        return [self._inputs[name] for name in found]


def _clean(cell: str) -> str:
    """Without the apostrophe that keeps "+/+" from being a formula."""
    return re.sub(r"^'(?=[=+@-])", "", " ".join(cell.replace("\u200b", "").split()))


def _heading(cell: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", cell).casefold()


def _key(text: str) -> str:
    """A spreadsheet makes 7 of 007, and macOS writes an accent apart from its letter."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
    return re.sub(r"^0*([0-9]+?)(\.0)?$", r"\1", text)


def _parts(path: str) -> tuple[str, ...]:
    return tuple(_key(part) for part in re.split(r"[/\\]", path) if part.strip(" ."))
