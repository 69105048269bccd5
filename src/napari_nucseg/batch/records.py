"""`run.json`: what a result folder was made from, and how. docs/formats.md describes it."""

import dataclasses
import hashlib
import json
import operator
import re
from pathlib import Path
from typing import SupportsIndex

from pydantic import TypeAdapter

from ..atomic import atomic
from ..errors import NucsegError
from ..files.migrations import VERSION, check_version
from ..jobs import Value
from ..labels.checksums import file_checksum
from .specimens import Specimen

RECORD = "run.json"


@dataclasses.dataclass(frozen=True)
class Record:
    kind: str
    specimen: Specimen
    settings: dict[str, Value]
    """Those that were typed, stored or read from the file, and the checksum of the model."""
    problems: list[str]
    files: dict[str, str]
    """The checksum of each file in the folder, as it was written."""
    inferred: dict[str, Value] = dataclasses.field(default_factory=dict)
    metadata: str = ""
    """A checksum of what the file states beside its pixels, such as the planes' depths."""
    analysis_checksum: str | None = None
    corrected: bool = False
    table: list[str] | None = None
    """The lines of the table that summaries take, safe from what a spreadsheet does to a CSV."""
    version: int = VERSION


_RECORD = TypeAdapter(Record)


def write_record(record: Record, folder: Path) -> None:
    text = json.dumps(dataclasses.asdict(record), indent=1, default=_plain)
    with atomic(folder / RECORD) as scratch:
        scratch.write_text(text, "utf-8")


def read_record(folder: Path) -> Record:
    """Of any release so far."""
    path = folder / RECORD
    try:
        stored = json.loads(path.read_bytes())
        check_version(stored["version"], str(path))
        return _RECORD.validate_python(_from_v1(stored) if stored["version"] == 1 else stored)
    except NucsegError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise NucsegError(
            f"{path} cannot be read, so its folder is left out of the summary. Delete the folder, "
            "and give its input again."
        ) from error


def is_intact(folder: Path, record: Record, name: str) -> bool:
    """Whether a result's file is as it was written."""
    return (folder / name).is_file() and file_checksum(folder / name) == record.files.get(name)


def read_table(folder: Path, record: Record, name: str) -> str:
    """The text of the table that summaries take, as it was measured."""
    if record.table is not None:
        return "\n".join(record.table)
    if not is_intact(folder, record, name):
        raise NucsegError(
            f"{folder / name} has been changed or deleted, so is left out of the summary. Give its "
            "input again, and ask to overwrite."
        )
    return (folder / name).read_text("utf-8-sig")


def digest(content: object) -> str:
    """Of anything that JSON holds."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _plain(value: Path | SupportsIndex) -> str | int:
    return value.as_posix() if isinstance(value, Path) else operator.index(value)


def _from_v1(stored: dict) -> dict:
    """It knew an input only by its path, which could be an analysis's, and held no table."""
    parts = dict(re.findall(r"_(scene|time|channel)(\d+)", stored["part"]))
    settings = dict(stored["recipe"])
    if "model_sha256" in settings:
        settings["model"] = settings.pop("model_sha256")
        settings = {k: v for k, v in settings.items() if k not in ("pixel_sizes", "format_version")}
    path = stored["input"]
    analysis = path if str(path).lower().endswith(".nucseg") else None
    specimen = {"source": {"path": path, **parts}, "analysis": analysis}
    return stored | {"specimen": specimen, "settings": settings, "corrected": bool(analysis)}
