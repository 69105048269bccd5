"""A study: the results of batches, with a design and a choice of what to compare."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd
from natsort import natsorted, ns

from ..batch.folders import differences
from ..batch.specimens import Specimen
from ..batch.summary import doubles, pooled_settings, settings_code
from ..errors import NucsegError
from ..files.text import printable
from ..image.formats import stem
from ..jobs import Studied, Values, job_for, studied
from ..measure.columns import quantity_of
from ..progress import Progress, unwatched
from ..wording import listed
from . import details, rows
from .comparison import Comparison
from .design import Edit, Proposal, keep_edits, load_edits, propose
from .entries import FROM_IMAGE, Entry, joined_rows
from .results import Result, reading, result_folders
from .settings import StudySettings
from .sheets import NOT_LISTED, Input, read_design

PROGRAM = "napari-nucseg"


@dataclass(frozen=True, eq=False)
class Study:
    """It never changes, so that one thread can draw or write it while the user edits on."""

    results: Mapping[Path, Result] = field(default_factory=dict)
    edits: Mapping[Path, Edit] = field(default_factory=dict)
    removed: frozenset[Path] = frozenset()
    """They still tell what the folders mean: without one group, its subjects would be groups."""
    settings: StudySettings = field(default_factory=StudySettings)
    problems: tuple[str, ...] = ()
    """Of the results that could not be read."""
    sheet_notes: tuple[str, ...] = ()

    def with_results(self, paths: Iterable[Path], progress: Progress = unwatched) -> Self:
        """With all that lie in these folders, as they are now, and the edits kept beside them.

        A batch's summary stands for the results of its job.
        """
        folders, read, problems = result_folders(paths), {}, []
        for i, folder in enumerate(folders):
            progress(i, len(folders))
            try:
                read[folder] = Result.read(folder)
            except NucsegError as error:
                problems.append(printable(error))
        if not read:
            raise NucsegError(problems[0])
        edits = load_edits(_specimens(read))
        return self.joined(Study(read, edits, problems=tuple(problems)))

    def joined(self, other: Study) -> Self:
        """With another's results, which take the place of any older ones."""
        kept = {folder: result for folder, result in self.results.items() if folder.exists()}
        each = (kept | dict(other.results)).items()
        results = dict(natsorted(each, lambda pair: pair[1].record.specimen.place, alg=ns.PATH))
        kinds = {result.record.kind: folder for folder, result in results.items()}
        if len(kinds) > 1:
            examples = " and ".join(f"{kind} ({folder})" for kind, folder in kinds.items())
            raise NucsegError(
                f"A study is of one kind of result, and these are of {examples}. Give the summary "
                "of one, such as summary.csv."
            )
        return replace(
            self,
            results=results,
            edits={**other.edits, **self.edits},
            removed=self.removed - other.results.keys(),
            problems=tuple(dict.fromkeys([*self.problems, *other.problems])),
        )

    def with_sheet(self, path: Path) -> Self:
        inputs = [
            Input(proposal.name, _aliases(self.results[folder]), proposal.group)
            for folder, proposal in self._proposals.items()
        ]
        edits, notes = read_design(path, inputs)
        folders = {proposal.name: folder for folder, proposal in self._proposals.items()}
        # What an earlier sheet lacked, this one may have.
        again = {
            f: Edit(left_out="")
            for f, e in self.edits.items()
            if e.left_out == NOT_LISTED and f in self.results
        }
        study = self.edited(again).edited({folders[name]: edit for name, edit in edits.items()})
        return replace(study, sheet_notes=tuple(notes))

    def edited(self, edits: Mapping[Path, Edit]) -> Self:
        for folder, edit in edits.items():
            depths = self.results[folder].depths
            if edit.surface is not None and (depths is None or edit.surface not in depths):
                planes = (
                    f"its planes are 0 to {depths.index.max()}"
                    if depths is not None
                    else "it has no depths"
                )
                name = self._proposals[folder].name
                raise NucsegError(
                    f"The surface of {name} cannot be plane {edit.surface}: {planes}."
                )
        changed = {f: edit.over(self.edits.get(f, Edit())) for f, edit in edits.items()}
        return replace(self, edits={**self.edits, **changed})

    def keep_edits(self, before: Study) -> None:
        """Write those that were made since, beside the results."""
        new = {f: edit for f, edit in self.edits.items() if edit != before.edits.get(f)}
        keep_edits(new, _specimens(self.results))

    @property
    def kind(self) -> str:
        return next(iter(self.results.values())).record.kind

    @property
    def job(self) -> Studied:
        return studied(self.kind)

    @cached_property
    def entries(self) -> list[Entry]:
        """Each specimen counts once, however many results it has."""
        entries = {
            folder: Entry.of(result, self._proposals[folder], self.edits.get(folder, Edit()))
            for folder, result in self.results.items()
            if folder not in self.removed
        }
        wanted = [folder for folder, entry in entries.items() if not entry.left_out]
        wanted.sort(key=lambda folder: -self.results[folder].record.version)
        twice = doubles({f: self.results[f].record for f in wanted}, lambda f: entries[f].name)
        firsts: dict[tuple[Path, int, int], Entry] = {}
        for folder in wanted:
            if folder not in twice:
                place = self.results[folder].record.specimen.place[:3]
                if (first := firsts.setdefault(place, entries[folder])) is not entries[folder]:
                    twice[folder] = f"another channel of {first.name}"
        return [e._replace(left_out=twice.get(f, e.left_out)) for f, e in entries.items()]

    @cached_property
    def counted(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.left_out]

    @property
    def design(self) -> pd.DataFrame:
        """As a sheet that can be edited and read again. A proposed surface is not fixed by it."""
        typed = [self.edits.get(entry.result.folder, Edit()).surface for entry in self.entries]
        table = pd.DataFrame(self.entries, columns=Entry._fields)
        table = table.assign(
            surface=pd.array(typed, "Int64"),
            surface_found=pd.array([entry.result.found_surface for entry in self.entries], "Int64"),
        )
        surfaces = ["surface", "surface_found"] * self.has_depths
        return table[["name", "group", "subject", *surfaces, "left_out"]]

    @property
    def has_depths(self) -> bool:
        return any(len(r.rows) > 1 and r.depths is not None for r in self.results.values())

    @cached_property
    def measures(self) -> list[str]:
        """Those of planes, then those of single objects that no plane's mean stands for."""
        own = rows.measures_in(self._rows)
        others = (
            name for columns in self.detail_columns.values() for name in rows.measures_in(columns)
        )
        return [*own, *(n for n in dict.fromkeys(others) if not rows.columns_named(n, own))]

    @cached_property
    def axes(self) -> list[str]:
        """What the groups can be compared by."""
        first = self.counted[0].result
        tables = [self._rows, *(self._rows_of(first, axis) for axis in ("region", "layer"))]
        found = [a for a in rows.AXES if any(a in t and t[a].notna().any() for t in tables)]
        return list(dict.fromkeys([*map(quantity_of, found), rows.NOTHING]))

    @cached_property
    def detail_columns(self) -> dict[str, pd.DataFrame]:
        """By its sheet's name, an empty table with the columns of each table of single objects."""
        folders = [entry.result.folder for entry in self.counted]
        tables = {
            name: details.columns_of(folders, file) for name, file in self.job.details.items()
        }
        return {name: table for name, table in tables.items() if len(table.columns)}

    @cached_property
    def pools(self) -> dict[Path, Values]:
        """For each result that counts, all that decided its labels, whatever its image."""
        records = {entry.result.folder: entry.result.record for entry in self.counted}
        pools = pooled_settings(records, job_for(self.kind).reporter_class())
        return {
            folder: {
                **pool,
                "link": records[folder].settings.get("link"),
                PROGRAM: self.results[folder].provenance.get(PROGRAM),
            }
            for folder, pool in pools.items()
        }

    @cached_property
    def comparison(self) -> Comparison:
        table, wanted = self._rows, self.settings.measure
        if wanted and not rows.columns_named(wanted, rows.measures_in(table)):
            table = self._with_detail(table, wanted)
        if rows.WEIGHT not in table:
            weights = self.job.weights(table, rows.choose_measure(table, wanted))
            table = table.assign(**{rows.WEIGHT: weights})
        words = self.job.input_word, self.job.row_word
        return Comparison(table, self.settings, [*self._warnings()], [*self._notes()], words)

    @cached_property
    def _proposals(self) -> dict[Path, Proposal]:
        specimens = list(_specimens(self.results).values())
        proposals = propose(specimens, paired=bool(self.settings.paired))
        return dict(zip(self.results, proposals, strict=True))

    def _rows_of(self, result: Result, axis: str) -> pd.DataFrame:
        with reading(result.folder):
            return self.job.rows_by(axis, result.folder, result.rows)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        """Of all that count."""
        if not (entries := self.counted):
            raise NucsegError("Every input is left out, so there is nothing to compare.")
        axis = (self.settings.by or "").strip().casefold()
        tables = [self._rows_of(entry.result, axis) for entry in entries]
        codes = [settings_code(self.pools[entry.result.folder]) for entry in entries]
        return joined_rows(entries, tables, codes)

    def _with_detail(self, table: pd.DataFrame, wanted: str) -> pd.DataFrame:
        """With each plane's mean of a measure of single objects."""
        for sheet, columns in self.detail_columns.items():
            if found := rows.columns_named(wanted, rows.measures_in(columns)):
                keys = ["plane", *["region"] * ("region" in table)]
                means = {
                    entry.name: details.means(
                        entry.result.folder / self.job.details[sheet], found[0], keys
                    )
                    for entry in self.counted
                }
                return table.join(pd.concat(means, names=["name"]), on=["name", *keys])
        raise NucsegError(f"There is no measure {wanted}. There are: {', '.join(self.measures)}.")

    def _warnings(self) -> Iterator[str]:
        yield from self.problems
        pools = list({settings_code(pool): pool for pool in self.pools.values()}.values())
        unlike = [
            f"{name} ({listed(_shown(pool.get(name)) for pool in pools)})"
            for name in dict.fromkeys(n for pool in pools for n in differences(pools[0], pool))
        ]
        if unlike:
            yield f"The results differ in {listed(unlike)}."
        groups = {e.result.record.specimen.pixels: e for e in self.counted}
        groups.pop(None, None)
        for entry in self.entries:
            twin = groups.get(entry.result.record.specimen.pixels)
            automatic = not self.edits.get(entry.result.folder, Edit()).left_out
            if twin and twin.group != entry.group and automatic:
                yield (
                    f"One image is in two groups: {twin.name} in {twin.group}, and {entry.name} in "
                    f"{entry.group}. It counts for {twin.group}, unless you leave that one out."
                )

    def _notes(self) -> Iterator[str]:
        yield from self.sheet_notes
        if out := [f"{entry.name} ({entry.left_out})" for entry in self.entries if entry.left_out]:
            yield f"Left out: {listed(out)}."
        moved = [e for e in self.counted if e.surface_from == FROM_IMAGE]
        if moved:
            planes = listed(f"{entry.name} (plane {entry.surface})" for entry in moved)
            yield f"The surface was found below the first plane in: {planes}."
        if typed := [f"{e.name} ({text})" for e in self.counted if (text := self.typed_for(e))]:
            yield f"Set by hand for single inputs: {listed(typed)}."
        if corrected := [entry.name for entry in self.counted if entry.result.record.corrected]:
            yield f"Corrected by hand: {listed(corrected)}."
        named = [
            e for e in self.counted if e.subject == f"{e.group}/{e.subject.rpartition('/')[2]}"
        ]
        if named:
            yield (
                "Folders of one name in two groups are taken for different subjects. If they are "
                "the same, choose a paired design."
            )

    def typed_for(self, entry: Entry) -> str:
        """The settings that were set by hand in its analysis, where others' were found."""
        settings, pool = entry.result.record.settings, self.pools[entry.result.folder]
        own = [name for name in pool if name in settings and settings[name] != pool[name]]
        return ", ".join(f"{name} {_shown(settings[name])}" for name in own)


def _specimens(results: Mapping[Path, Result]) -> dict[Path, Specimen]:
    return {folder: result.record.specimen for folder, result in results.items()}


def _aliases(result: Result) -> Sequence[str]:
    specimen = result.record.specimen
    path = specimen.source.path
    names = (stem(path), path.stem, path.name, specimen.name, result.folder.name)
    return [printable(path.parent / name) for name in dict.fromkeys(names)]


def _shown(value: object) -> str:
    """A checksum is cut short."""
    text = "automatic" if value is None else str(value)
    return text[:-56] if len(text) >= 64 else text
