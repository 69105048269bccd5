"""The design of a study: each input's name, group and subject, and what the user changed of it."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from ..atomic import atomic
from ..batch.records import digest
from ..batch.specimens import Specimen
from ..errors import NucsegError
from ..files.migrations import VERSION, check_version
from ..files.text import printable

EDITS = "study.json"
ONE_GROUP = "all"
_SUBJECT = re.compile(
    r"(mouse|m|rat|pig|fish|animal|patient|pt|subject|donor|case|embryo|brain)[ _#-]*\d+", re.I
)


@dataclasses.dataclass(frozen=True)
class Edit:
    """What a user has said of one input. `None` leaves it as it is proposed."""

    group: str | None = None
    subject: str | None = None
    surface: int | None = None
    left_out: str | None = None
    """The reason. Empty counts it again."""

    def over(self, earlier: Edit) -> Edit:
        return dataclasses.replace(
            earlier, **{k: v for k, v in vars(self).items() if v is not None}
        )


class Proposal(NamedTuple):
    name: str
    group: str
    subject: str
    """Empty if the folders tell of none."""


def propose(specimens: Sequence[Specimen], *, paired: bool = False) -> list[Proposal]:
    """From the folders that tell the inputs apart: GROUP/SUBJECT/, or SUBJECT/GROUP/.

    Two groups' "mouse 1" are two mice, unless the study is said to be `paired`.
    """
    folders = _telling([specimen.source.path.parent for specimen in specimens])
    upper, lower = ({parts[i] for parts in folders if len(parts) > i} for i in (0, 1))
    if upper and all(map(_SUBJECT.fullmatch, upper)):
        # "patient 1/tumour" is a group, but "patient 1/site 2" is none.
        grouped = len(lower) > 1 and not all(re.search(r"\d$", name) for name in lower)
        pairs = [(_part(parts, 1) * grouped or ONE_GROUP, _part(parts, 0)) for parts in folders]
    else:
        # In "control/male/mouse 1", neither sex is a subject.
        levels = enumerate(zip(*folders, strict=False))
        at = next((i for i, names in levels if all(map(_SUBJECT.fullmatch, names))), 1)
        pairs = [("/".join(parts[:at]) or ONE_GROUP, _part(parts, at)) for parts in folders]
        groups_of = Counter(subject for _, subject in set(pairs) if subject)
        if not paired and max(groups_of.values(), default=0) > 1:
            pairs = [(group, subject and f"{group}/{subject}") for group, subject in pairs]
    return [
        Proposal(name, *pair) for name, pair in zip(_names(specimens, folders), pairs, strict=True)
    ]


class _Kept(BaseModel):
    """The content of `EDITS`, by the names of result folders."""

    version: int = VERSION
    inputs: dict[str, Edit] = {}
    pixels: dict[str, str] = {}
    """A checksum of each one's image, by which it is known when a batch has renamed it."""


def load_edits(specimens: Mapping[Path, Specimen]) -> dict[Path, Edit]:
    """Those that are kept beside these result folders."""
    batches = {batch: _kept(batch) for batch in {folder.parent for folder in specimens}}
    renamed = {
        (batch, pixels): name
        for batch, kept in batches.items()
        for name, pixels in kept.pixels.items()
        if not (batch / name).exists()
    }
    edits = {}
    for folder, specimen in specimens.items():
        kept = batches[folder.parent].inputs
        earlier = renamed.get((folder.parent, digest(specimen.pixels)), "")
        if edit := kept.get(folder.name) or kept.get(earlier):
            edits[folder] = edit
    return edits


def keep_edits(edits: Mapping[Path, Edit], specimens: Mapping[Path, Specimen]) -> None:
    """Beside each result folder, with those that are there for other results."""
    batches = {batch: _kept(batch) for batch in {folder.parent for folder in edits}}
    for folder, edit in edits.items():
        batches[folder.parent].inputs[folder.name] = edit
        if pixels := specimens[folder].pixels:
            batches[folder.parent].pixels[folder.name] = digest(pixels)
    for batch, kept in batches.items():
        with atomic(batch / EDITS) as scratch:
            scratch.write_text(json.dumps(kept.model_dump(), indent=1), "utf-8")


def _kept(batch: Path) -> _Kept:
    if not (path := batch / EDITS).exists():
        return _Kept()
    try:
        stored = json.loads(path.read_bytes())
        check_version(stored["version"], str(path))
        return _Kept.model_validate(stored)
    except NucsegError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise NucsegError(
            f"{path} should hold the study's design, but cannot be read. To go on without it, "
            "move it away."
        ) from error


def _telling(folders: Sequence[Path]) -> list[list[str]]:
    """Each folder's parts, without the levels at which all have one name, such as "raw"."""
    parts = [[printable(part) for part in folder.parts] for folder in folders]
    levels = range(max(map(len, parts), default=0))
    telling = [i for i in levels if len({_part(each, i).casefold() for each in parts}) > 1]
    # Every group may have a single "mouse 1", whose stacks must not pass for subjects.
    below = levels[telling[0] :] if telling else levels[-1:]
    telling = [i for i in below if i in telling or _SUBJECT.fullmatch(_part(parts[0], i))]
    return [[each[i] for i in telling if i < len(each)] for each in parts]


def _names(specimens: Sequence[Specimen], folders: Sequence[Sequence[str]]) -> list[str]:
    """With their folders if any two would be alike, and then with a number if they still are."""
    names = [specimen.name for specimen in specimens]
    if len({name.casefold() for name in names}) < len(names):
        names = ["/".join([*parts, name]) for parts, name in zip(folders, names, strict=True)]
    seen = Counter[str]()
    for i, name in enumerate(names):
        seen[name.casefold()] += 1
        names[i] += f" ({seen[name.casefold()]})" * (seen[name.casefold()] > 1)
    return names


def _part(parts: Sequence[str], i: int) -> str:
    return parts[i] if i < len(parts) else ""
