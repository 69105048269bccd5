"""Find the results of batches in folders, and read them."""

import csv
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
from natsort import natsorted, ns

from ..batch.records import RECORD, Record, read_record, read_table
from ..errors import NucsegError
from ..image.formats import format_of
from ..jobs import all_jobs, job_for, studied
from .rows import DEPTHS

PROVENANCE = "provenance.csv"


class NoResults(NucsegError):
    """A folder holds no result of a batch. It may hold the images to make some of."""


@dataclass(frozen=True, eq=False)
class Result:
    """One input's result folder."""

    folder: Path
    record: Record
    rows: pd.DataFrame
    provenance: dict[str, str]
    found_surface: int | None
    """The plane at which the image shows the tissue to begin, if that is not its first."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        record = read_record(folder)
        job, table = studied(record.kind), job_for(record.kind).reporter_class().table
        with reading(folder):
            rows = job.rows(folder, read_table(folder, record, table))
        provenance = {}
        # Only the paragraph on methods would miss it.
        with suppress(OSError, ValueError, csv.Error):
            text = (folder / PROVENANCE).read_text("utf-8-sig")
            provenance = dict(csv.reader(io.StringIO(text)))
        depth = next((name for name in DEPTHS if name in rows), None)
        # A surface that was typed, or a file with planes above its own zero, says where it is.
        known = record.settings.get("surface") is not None or not depth or rows[depth].min() < 0
        return cls(folder, record, rows, provenance, None if known else job.surface(rows))

    @property
    def depths(self) -> pd.Series | None:
        """By plane, as the batch had them."""
        name = next((name for name in DEPTHS if name in self.rows), None)
        return None if name is None else pd.Series(self.rows[name].to_numpy(), self.rows["plane"])


def result_folders(paths: Iterable[Path]) -> list[Path]:
    """Those that lie anywhere in these folders, or that these summaries are of."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise NucsegError(f"{path} does not exist.")
        if (table := summarised_table(path)) is None and not path.is_dir():
            raise NucsegError(f"{path} is neither a folder of results nor a batch's summary.")
        root = (path.parent if table else path).resolve()
        inside = [f for f in _results_in(root) if not table or (f / table).exists()]
        if not inside:
            raise NoResults(f"{root} holds no results of a batch.")
        found += natsorted(inside, key=str, alg=ns.IGNORECASE)
    return list(dict.fromkeys(found))


def summarised_table(path: Path) -> str | None:
    """If this is a batch's summary, the table that each of its job's result folders has."""
    if not path.is_file() or not any(path.parent.glob(f"*/{RECORD}")):
        return None
    reporters = (job.reporter_class() for job in all_jobs())
    return next((each.table for each in reporters if each.summary == path.stem), None)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """For tables, which a spreadsheet may have saved over."""
    try:
        yield
    except NucsegError:
        raise
    except (OSError, ValueError, KeyError, StopIteration) as error:
        raise NucsegError(
            f"{path} cannot be read: it may have been changed or deleted. Run its batch again, "
            "and ask to overwrite."
        ) from error


def _results_in(root: Path) -> Iterator[Path]:
    for name, folders, files in os.walk(root):
        # Other programs have files called run.json too.
        if RECORD in files and {PROVENANCE, "settings.toml"} & set(files):
            folders.clear()
            yield Path(name)
        folders[:] = [f for f in folders if f[0] != "." and not format_of(Path(name, f))]
