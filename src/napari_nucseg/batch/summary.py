"""The tables that span a folder of results, with each specimen once."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path

import pandas as pd
from natsort import natsorted, ns
from pydantic import TypeAdapter

from ..atomic import atomic
from ..files.migrations import VERSION
from ..files.tables import write_csv, write_workbook
from ..files.text import printable
from ..jobs import Job, Reporter, Result, Values
from ..labels.checksums import file_checksum
from .folders import Folders, differences, set_aside
from .records import Record, digest, is_intact, read_table
from .report import BatchReport
from .specimens import Pixels, Place, Specimen


@dataclasses.dataclass
class Ledger:
    """What a folder of results remembers of its summaries."""

    latest: list[str] = dataclasses.field(default_factory=list)
    """The names of the result folders, those whose inputs were given last first."""
    files: dict[str, str] = dataclasses.field(default_factory=dict)
    """The checksums of the summary's files, by which ours are told from anybody else's."""
    version: int = VERSION


def write_summary(
    job: Job, results: Folders, specimens: Sequence[Specimen], report: BatchReport
) -> None:
    """Summarise all the results, of which this run's are those of `specimens`."""
    records, given = results.records, [results[specimen] for specimen in specimens]
    reporter, ledger_path = job.reporter_class(), report.out / f".nucseg-{job.kind}.json"
    ledger = None
    with suppress(OSError, ValueError):
        ledger = TypeAdapter(Ledger).validate_python(json.loads(ledger_path.read_bytes()))
    # Release 0.1.0 kept no ledger, and one may be lost in copying.
    inherited = ledger is None and results.resumed
    ledger = ledger or Ledger()
    folders = natsorted(records, key=lambda folder: folder.name, alg=ns.IGNORECASE)
    latest = [*(folder.name for folder in given), *ledger.latest]
    rank = {name: i for i, name in enumerate(dict.fromkeys(latest))}
    by_age = sorted(folders, key=lambda f: (rank.get(f.name, len(rank)), not records[f].corrected))
    ledger.latest = [folder.name for folder in by_age]

    left_out, counted = doubles({folder: records[folder] for folder in by_age}), []
    pools = pooled_settings(records, reporter)
    for folder in folders:
        if folder in left_out:
            report.note("Not counted", f"{folder.name} ({left_out[folder]})")
            continue
        left_out[folder] = "its table is damaged"
        with report.sparing_others(folder):
            counted.append(_result(folder, records[folder], pools[folder], reporter, report))
            del left_out[folder]
    _note_unlike([pools[folder] for folder in folders if folder not in left_out], report)

    made = (
        reporter.summarise(counted, report.note) if counted else {reporter.summary: pd.DataFrame()}
    )
    tables = {name: each for name, each in made.items() if isinstance(each, pd.DataFrame)}
    rows = [_input_row(folder, records[folder], pools[folder], left_out) for folder in folders]
    tables[f"{reporter.summary}_inputs"] = pd.DataFrame(rows)
    writers: dict[str, Callable[[Path], None]] = {
        f"{name}.csv": partial(write_csv, table, encoding="utf-8-sig")
        for name, table in tables.items()
    }
    writers |= {name: write for name, write in made.items() if name not in tables}
    writers[f"{reporter.summary}.xlsx"] = partial(write_workbook, tables)
    outdated = {report.out / name for name in ledger.files.keys() - writers.keys()}
    for name, write in writers.items():
        with report.sparing_others(report.out / name):
            path = _make_way(report.out / name, ledger, inherited, report)
            outdated.discard(path)
            write(path)
            ledger.files[path.name] = file_checksum(path)
    # A table that these results no longer give, such as volumes, would pass for theirs.
    for path in outdated & set(report.out.iterdir()):
        with report.sparing_others(path):
            if file_checksum(path) == ledger.files[path.name]:
                path.unlink()
    with report.sparing_others(ledger_path), atomic(ledger_path) as scratch:
        scratch.write_text(json.dumps(dataclasses.asdict(ledger), indent=1), "utf-8")


def doubles(
    records: Mapping[Path, Record], name: Callable[[Path], str] = attrgetter("name")
) -> dict[Path, str]:
    """The folders that must not count, and why. `records` has the latest first."""
    left_out: dict[Path, str] = {}
    places: dict[Place, Path] = {}
    for folder, record in records.items():
        if (first := places.setdefault(record.specimen.place, folder)) != folder:
            left_out[folder] = f"replaced by {name(first)}"
    owners: dict[Pixels, Path] = {}
    for folder in sorted(places.values(), key=lambda folder: not records[folder].corrected):
        pixels = records[folder].specimen.pixels
        if pixels and (first := owners.setdefault(pixels, folder)) != folder:
            left_out[folder] = f"the same image as {name(first)}"
    return left_out


def _result(
    folder: Path, record: Record, pool: Values, reporter: type[Reporter], report: BatchReport
) -> Result:
    specimen, table = record.specimen, read_table(folder, record, reporter.table)
    if not is_intact(folder, record, reporter.table):
        report.note(
            f"Counted as they were measured, though {reporter.table} has been changed or deleted",
            folder.name,
        )
    if not specimen.source.path.exists():
        report.note(
            "Counted, though their inputs are gone (to leave one out, delete its result folder)",
            folder.name,
        )
    name, code = printable(folder.name), settings_code(pool)
    return Result(name, folder, specimen.source, code, record.corrected, table, specimen.checksums)


def pooled_settings(records: Mapping[Path, Record], reporter: type[Reporter]) -> dict[Path, Values]:
    """For each result, the settings that those share with which it may be pooled."""
    pools: dict[Path, Values] = {
        folder: {k: v for k, v in record.settings.items() if k not in reporter.own_settings}
        for folder, record in records.items()
    }

    def unset(pool: Values) -> Values:
        return {k: None if k in reporter.inferable else v for k, v in pool.items()}

    # To set by hand what was inferred wrongly for one stack is a correction, not another method.
    saved = {folder for folder, record in records.items() if record.specimen.analysis}
    plain = {settings_code(pool): pool for folder, pool in pools.items() if folder not in saved}
    for folder in saved:
        alike = [pool for pool in plain.values() if unset(pool) == unset(pools[folder])]
        if len(alike) <= 1:
            pools[folder] = next(iter(alike), unset(pools[folder]))
    return pools


def settings_code(pool: Values) -> str:
    return f"s{digest(pool)[:6]}"


def _note_unlike(pools: list[Values], report: BatchReport) -> None:
    if names := dict.fromkeys(name for each in pools for name in differences(pools[0], each)):
        report.note("The results differ in these settings, so are not pooled together", *names)


def _input_row(
    folder: Path, record: Record, pool: Values, left_out: Mapping[Path, str]
) -> dict[str, object]:
    specimen = record.specimen
    return {
        "name": printable(folder.name),
        "input": printable(specimen.source.path),
        "analysis": printable(specimen.analysis or ""),
        "hand_corrected": record.corrected,
        "settings": settings_code(pool),
        "left_out": printable(left_out.get(folder, "")),
        "problems": len(record.problems),
        **{f"inferred_{name}": value for name, value in record.inferred.items()},
    }


def _make_way(path: Path, ledger: Ledger, inherited: bool, report: BatchReport) -> Path:
    """Where to write a summary. A stranger's file stays, and one of ours that was edited moves."""
    if path.exists() and path.name not in ledger.files and not inherited:
        ours = path.with_stem(f"{path.stem} nucseg")
        report.note(f"{path.name} is not from a batch, so stays. The new one is {ours.name}")
        return _make_way(ours, ledger, inherited, report)
    if path.exists() and file_checksum(path) != ledger.files.get(path.name):
        kept = set_aside(path, "edited" if path.name in ledger.files else "earlier")
        report.note("Kept beside the new results, and not counted", kept.name)
    return path
