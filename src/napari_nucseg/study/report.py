"""One HTML page with all of a study, which needs no other file and no network."""

import base64
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import jinja2
import pandas as pd

from ..atomic import atomic
from ..errors import NucsegError
from ..files.text import printable
from ..labels.analysis import name_planes
from ..measure.columns import title_of
from ..progress import Progress
from ..wording import counted
from .entries import Entry
from .methods import citations, methods_text
from .results import reading
from .study import Study
from .wording import number_text, p_text


class Card(NamedTuple):
    """One input in the report."""

    entry: Entry
    picture: str
    caption: str
    facts: list[str]


def write_report(
    study: Study,
    path: Path,
    figures: Mapping[str, bytes],
    problems: Sequence[str],
    progress: Progress,
) -> None:
    """`figures` are SVG, by their captions."""
    compared, cards = study.comparison, defaultdict[str, list[Card]](list)
    planes = compared.planes[compared.planes["left_out"] != ""]
    out = defaultdict[str, dict[str, set[int]]](lambda: defaultdict(set))
    for name, reason, plane in planes[["name", "left_out", "plane"]].itertuples(index=False):
        out[name][reason].add(plane)
    for i, entry in enumerate(study.entries, 1):
        cards[entry.group].append(_card(study, entry, out[entry.name]))
        progress(i, len(study.entries))
    source = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    templates = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(number=number_text, p=_p_cell, title_of=title_of)
    page = templates.from_string(source).render(
        study=study,
        compared=compared,
        warnings=[*compared.warnings, *problems],
        figures={caption: _address(svg, "svg+xml") for caption, svg in figures.items()},
        cards={group: cards[group] for group in dict.fromkeys([*compared.groups, *cards])},
        methods=methods_text(study),
        citations=citations(study),
    )
    with atomic(path) as scratch:
        scratch.write_text(printable(page), "utf-8")


def _card(study: Study, entry: Entry, out: Mapping[str, set[int]]) -> Card:
    result, record = entry.result, entry.result.record
    try:
        with reading(result.folder):
            jpeg, caption = study.job.picture(result.folder, record.specimen.source, result.rows)
        picture = _address(jpeg, "jpeg")
    except NucsegError:
        picture, caption = "", "its overlay is gone"
    facts = [f"Subject {entry.subject}"] * bool(entry.subject)
    if study.has_depths and entry.surface is not None:
        facts.append(f"Surface at plane {entry.surface}, {entry.surface_from}")
    facts += [f"{reason.capitalize()}: {name_planes(sorted(zs))}" for reason, zs in out.items()]
    if record.corrected:
        changed = int(result.rows["corrected"].sum()) if "corrected" in result.rows else 0
        facts.append(
            "Corrected by hand"
            + f": {counted(changed, 'outline')} drawn or changed" * bool(changed)
        )
    if not entry.left_out and (typed := study.typed_for(entry)):
        facts.append(f"Set by hand: {typed}")
    return Card(entry, picture, caption, [*facts, *record.problems])


def _p_cell(p: float) -> str:
    return "" if pd.isna(p) else p_text(p).removeprefix("p ").removeprefix("= ")


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
