"""A study's tidy tables, from single nuclei up to the tests."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import NucsegError
from ..files.tables import SHEET_ROWS, open_workbook, write_csv_pieces
from ..files.text import printable
from ..progress import Progress
from . import details
from .comparison import Comparison
from .methods import methods_text
from .rows import DEPTHS, WEIGHT, columns_named
from .study import Study

ROWS_AT_ONCE = 50_000
OURS = ["stack", "subject_given", "level", WEIGHT]
"""Columns of `Comparison.planes` that serve only the comparison."""


class Objects:
    """Reads every object of a study once, and keeps their sizes on the way."""

    def __init__(self, study: Study, progress: Progress) -> None:
        self._study, self._progress = study, progress
        self._sizes = defaultdict[tuple[str, str], list[np.ndarray]](list)
        planes = study.comparison.planes.sort_values("left_out")
        about = ["group", "subject", "name", "time", "plane", *DEPTHS, "left_out"]
        self._planes = planes.filter(about).drop_duplicates(["name", "plane"]).sort_index()
        self.size_column: str | None = None
        self.problems: list[str] = []

    @property
    def sizes(self) -> dict[tuple[str, str], np.ndarray]:
        """By group and subject, of the whole objects on the planes that count."""
        return {who: np.concatenate(each) for who, each in self._sizes.items()}

    def pieces(self, sheet: str) -> Iterator[pd.DataFrame]:
        """Each object with its group, its subject and its plane's depth below the surface."""
        own = [name for name in self._study.detail_columns[sheet] if name not in self._planes]
        for table in self._tables(self._study.job.details[sheet]):
            table = self._planes.merge(
                table.reindex(columns=["name", "plane", *own]), on=["name", "plane"]
            )
            if areas := columns_named("area", own):
                self.size_column = self.size_column or min(areas, key=lambda n: n.endswith("px"))
                whole = table[(table["left_out"] == "") & ~table["on_edge"].astype(bool)]
                whole = whole.dropna(subset=self.size_column)
                for who, sizes in whole.groupby(["group", "subject"])[self.size_column]:
                    self._sizes[who].append(sizes.to_numpy(np.float32))
            yield table

    def _tables(self, file: str) -> Iterator[pd.DataFrame]:
        """Several inputs' at once: pandas takes as long over a small table as over a large one."""
        entries, waiting, rows = self._study.counted, {}, 0
        for i, entry in enumerate(entries, 1):
            self._progress(i, len(entries))
            if file in entry.result.record.files:
                try:
                    waiting[entry.name] = details.read(entry.result.folder / file)
                    rows += len(waiting[entry.name])
                except NucsegError as error:
                    self.problems.append(printable(error))
            if waiting and (rows > ROWS_AT_ONCE or i == len(entries)):
                filled = {name: t for name, t in waiting.items() if len(t)} or waiting
                yield pd.concat(filled, names=["name"]).reset_index("name")
                waiting, rows = {}, 0


def write_workbook(study: Study, path: Path, objects: Objects) -> None:
    """More objects than a sheet holds go into CSV files beside it."""
    tables, count = _tables(study), study.comparison.planes.get("count", pd.Series()).sum()
    sheets = list(study.detail_columns) if count <= SHEET_ROWS else []
    notes = [*study.comparison.findings, *study.comparison.warnings, *study.comparison.notes]
    with open_workbook(path, [*tables, *sheets, "design", "notes"]) as book:
        for name, table in tables.items():
            book.append(name, table)
        for sheet in study.detail_columns:
            if sheet in sheets:
                for piece in objects.pieces(sheet):
                    book.append(sheet, piece)
            else:
                beside = path.with_name(overflow_name(sheet))
                write_csv_pieces(objects.pieces(sheet), beside, encoding="utf-8-sig")
                notes.append(f"There are too many {sheet} for a sheet. They are in {beside.name}.")
        book.append("design", study.design)
        book.append(
            "notes", pd.DataFrame({"note": [*notes, *objects.problems, methods_text(study)]})
        )


def overflow_name(sheet: str) -> str:
    return f"all {sheet}.csv"


def _tables(study: Study) -> dict[str, pd.DataFrame]:
    compared, word = study.comparison, study.comparison.level_word
    planes = compared.planes.drop(columns=OURS, errors="ignore")
    if compared.bins:
        planes.insert(
            planes.columns.get_loc(compared.axis) + 1, "depth_bin", compared.planes["level"]
        )
    tables = {"overall": compared.overall}
    if compared.axis:
        tables |= {f"by {word}": compared.by_depth, "group means": compared.means}
    tables["subjects"] = compared.subjects
    if compared.axis:
        tables[f"subjects by {word}"] = compared.subjects_by_depth
    return tables | {
        "for Prism": _side_by_side(compared),
        f"{study.job.input_word}s": _stacks(study),
        f"{study.job.row_word}s": planes,
    }


def _side_by_side(compared: Comparison) -> pd.DataFrame:
    """A column for each group, as Prism's column tables are. Paired subjects share a row."""
    subjects = compared.subjects
    paired = any(compared.pairs.values())
    row = subjects["subject"] if paired else subjects.groupby("group").cumcount()
    table = subjects.assign(row=row).pivot(index="row", columns="group", values=compared.measure)
    table = table[compared.groups].rename_axis(index="subject", columns=None)
    return table.reset_index(drop=not paired, allow_duplicates=True)


def _stacks(study: Study) -> pd.DataFrame:
    """A stack's time points are one stack, so share their value."""
    compared, word = study.comparison, study.job.row_word
    planes = compared.planes.assign(used=compared.planes["left_out"] == "").groupby(
        "name", sort=False
    )
    table = planes[["group", "subject"]].first()
    table[compared.measure] = planes["stack"].first().map(compared.stack_means)
    table[f"{word}s"], table[f"{word}s_used"] = planes.size(), planes["used"].sum()
    about = {
        entry.name: {
            **(
                {"surface": entry.surface, "surface_is": entry.surface_from}
                if study.has_depths
                else {}
            ),
            "hand_corrected": entry.result.record.corrected,
            "input": printable(entry.result.record.specimen.source.path),
        }
        for entry in study.counted
    }
    table = table.join(pd.DataFrame.from_dict(about, orient="index")).reset_index()
    return table[["group", "subject", "name", *table.columns[3:]]]
