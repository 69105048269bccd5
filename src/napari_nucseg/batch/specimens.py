"""From the paths that a user gives to specimens: each image once, with its saved analysis."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..cores import side_by_side
from ..errors import NucsegError
from ..files.analysis import SUFFIX, SavedAnalysis, describe_analysis, open_analysis
from ..files.analysis.saving import copied_for
from ..files.text import printable
from ..image.formats import format_of, is_frames, stem
from ..image.formats.folder import entries
from ..image.image import Image, Source, choose
from ..image.reading import contents, holds_labels
from ..jobs import Job
from ..labels.analysis import Analysis
from ..labels.checksums import file_checksum, plane_checksums
from ..progress import Progress
from .inputs import expanded
from .report import BatchReport

Place = tuple[Path, int, int, int]
Pixels = tuple[tuple[str, ...], int]


@dataclass(frozen=True)
class Specimen:
    """What gets a result folder: one scene, time point and channel of a file or folder."""

    source: Source
    stamp: str = ""
    """From `stamp_of`. While it stays the same, the pixels need not be read again."""
    checksums: tuple[str, ...] = ()
    """Of each plane, and empty for one that cannot be read."""
    analysis: Path | None = None

    @property
    def name(self) -> str:
        parts = {part: getattr(self.source, part) for part in ("scene", "time", "channel")}
        chosen = "".join(f"_{part}{index}" for part, index in parts.items() if index is not None)
        analysis = copied_for(self.source.path)
        return printable(analysis.stem if analysis else stem(self.source.path)) + chosen

    @property
    def place(self) -> Place:
        source = self.source
        return source.path, source.scene or 0, source.time or 0, source.channel or 0

    @property
    def pixels(self) -> Pixels | None:
        """What it is known by under any name, in any format. Time points may well be alike."""
        return (self.checksums, self.source.time or 0) if any(self.checksums) else None


class SpecimenFinder:
    """Finds the specimens of one batch. What is wrong with an input goes into the report."""

    def __init__(
        self,
        job: Job,
        earlier: Iterable[Specimen],
        report: BatchReport,
        progress: Progress,
    ) -> None:
        """`earlier` are the specimens of the results that are there already."""
        self._job, self._report, self._progress = job, report, progress
        self._earlier = {specimen.place: specimen for specimen in earlier}
        self._found: dict[Place, Specimen] = {}
        self._saved: dict[Path, Specimen] = {}
        """By its path, the specimen that each analysis says it is of."""

    def specimens(self, paths: Sequence[Path], parts: Mapping, *, beside: bool) -> list[Specimen]:
        """`parts` are fields of `Source`. With `beside`, analyses need not be among the paths."""
        given = [path for path in paths if path.suffix.lower() == SUFFIX]
        images: list[Path] = []
        for path in (path for path in paths if path not in given):
            with self._report.sparing_others(path):
                images += [each.resolve() for each in expanded(path)]
        for path in given:
            with self._report.sparing_others(path):
                if (saved := describe_analysis(path)).kind != self._job.kind:
                    raise NucsegError(f"It is a {saved.kind} analysis, not a {self._job.kind} one.")
                self._note_down(saved)
        if beside:
            self._look_beside(images)
        answers = defaultdict(set)
        for described in self._saved.values():
            answers[described.source.path].add((described.source.channel, described.source.axes))
        for path in images:
            with self._report.sparing_others(path):
                if holds_labels(path):
                    self._report.note("Skipped, since they are labels", path.name)
                elif copied_for(path) in self._saved and not answers[path]:
                    self._report.note("Skipped, since they are left from earlier saves", path.name)
                else:
                    self._add(_answered(self._source(path, parts), answers[path]))
        self._add_images_of([path for path in given if path in self._saved])
        return self._with_analyses(set(given))

    def _source(self, path: Path, parts: Mapping) -> Source:
        """A channel's name becomes its number, which may differ from one input to the next."""
        if not isinstance(name := parts.get("channel"), str):
            return Source(path, **parts)
        source = Source(path, **{**parts, "channel": 0})
        first = self._job.read_image(replace(source, scene=source.scene or 0, time=0))
        return replace(source, channel=choose(path, "channel", name, first.channel_names))

    def _note_down(self, saved: SavedAnalysis) -> None:
        self._saved[saved.path.resolve()] = specimen_of(saved)

    def _look_beside(self, images: list[Path]) -> None:
        """Also where earlier runs found analyses, so that no rerun drops their corrections."""
        nearby = [s.analysis for s in self._earlier.values() if s.analysis and s.analysis.exists()]
        # That of a folder lies beside the folder, whose files may be given one by one.
        around = [folder for path in images for folder in (path, *path.parents[:2])]
        for folder in dict.fromkeys(around):
            with suppress(OSError):
                nearby += [p.resolve() for p in entries(folder) if p.suffix.lower() == SUFFIX]
        for path in dict.fromkeys(nearby):
            try:
                if (saved := describe_analysis(path)).kind == self._job.kind:
                    self._note_down(saved)
            except NucsegError as error:
                beside = (image for image in images if image.parent == path.parent)
                if any(path.name.startswith(stem(image)) for image in beside):
                    self._report.problem(path, error)

    def _add(self, source: Source) -> None:
        stamp = stamp_of(source.path, self._report.out)
        for part in self._parts(source):
            self._progress(0, 0)
            specimen = Specimen(part, stamp)
            known = self._earlier.get(specimen.place, Specimen(part))
            checksums = known.checksums
            if (known.source, known.stamp) != (part, stamp) or not (checksums and all(checksums)):
                image = self._job.read_image(part)
                checksums = tuple(self._checksums(image))
            self._found.setdefault(specimen.place, replace(specimen, checksums=checksums))

    def _checksums(self, image: Image) -> Iterator[str]:
        def checksum(z: int) -> str:
            return plane_checksums(image, planes=[z]).get(z, "")

        # A lone plane may be a slide, whose bands then share the cores.
        with closing(side_by_side(checksum, range(image.planes), image.planes)) as checksums:
            for each in checksums:
                self._progress(0, 0)
                yield each

    def _parts(self, source: Source) -> list[Source]:
        """Each scene and time point, where none was chosen. An only one gets no number."""
        if "time" not in self._job.parts:
            return [source]
        scenes = _numbers(
            source.scene, len(contents(source.path, source.scene, source.axes).scenes)
        )
        firsts = [self._job.read_image(replace(source, scene=s, time=0)) for s in scenes]
        # Stage positions and wells are alike. Others may be overviews, or one place once more.
        if len({(image.shape[-2:], image.pixel_size) for image in firsts}) > 1:
            self._job.read_image(source)  # Its message lists the scenes.
        if len(scenes) > 1:
            self._report.note("Each scene counts as a stack of its own in", source.path.name)
        return [
            replace(source, scene=scene, time=time)
            for scene, first in zip(scenes, firsts, strict=True)
            for time in _numbers(source.time, first.time_points)
        ]

    def _add_images_of(self, analyses: list[Path]) -> None:
        present = {specimen.pixels for specimen in self._found.values()} - {None}
        for path in analyses:
            described = self._saved[path]
            if described.place not in self._found and described.pixels not in present:
                with self._report.sparing_others(path):
                    if not described.source.path.exists():
                        open_analysis(path)  # Its message says where the image was.
                    self._add(described.source)

    def _with_analyses(self, given: set[Path]) -> list[Specimen]:
        """An analysis is of the specimen that has its pixels, else of the one in their place."""
        by_pixels, analyses = defaultdict(list), defaultdict(list)
        for place, specimen in self._found.items():
            if specimen.pixels:
                by_pixels[specimen.pixels].append(place)
        paths = {specimen.source.path for specimen in self._found.values()}
        folders = {path.parent for path in paths}
        for path, described in self._saved.items():
            alike = by_pixels.get(described.pixels, []) if described.pixels else []
            for place in [described.place] if described.place in alike or not alike else alike:
                analyses[place].append(path)
            if alike or path in given or described.place in self._found:
                continue
            image = described.source.path
            if image in folders or image.parent in paths:
                self._report.note(
                    "Not counted, since they are of a whole folder, or of one file in it, and the "
                    "inputs are not. To count them, give them as inputs",
                    path.name,
                )
            elif path.parent in folders and not image.exists():
                self._report.note("Not counted, since their images are missing", path.name)
        specimens = []
        for place, specimen in self._found.items():
            with self._report.sparing_others(specimen.source.path):
                analysis = self._choose(specimen, analyses[place], given)
                specimens.append(replace(specimen, analysis=analysis))
        return specimens

    def _choose(self, specimen: Specimen, analyses: list[Path], given: set[Path]) -> Path | None:
        """One that was given, else one that was saved on this very file, else on its pixels."""
        in_place = [path for path in analyses if self._saved[path].place == specimen.place]
        best = [path for path in analyses if path in given] or in_place or analyses
        if len(best) > 1:
            best = list({file_checksum(path): path for path in reversed(best)}.values())
        if len(best) > 1:
            names = ", ".join(sorted(path.name for path in best))
            if best[0] in given:
                raise NucsegError(f"It has several analyses: {names}. Give the one that counts.")
            last = self._earlier.get(specimen.place, specimen).analysis
            best = [last] if last in best else []
            used = f"{last.name} is counted, as before" if last and best else "none is counted"
            self._report.note(
                f"{specimen.name} has several analyses ({names}), and {used}. To choose one, give "
                "it as an input"
            )
        if not best:
            return None
        saved_on = set(self._saved[best[0]].checksums) - {""}
        if saved_on and any(specimen.checksums) and saved_on.isdisjoint(specimen.checksums):
            raise NucsegError(
                f"It is not the image that {best[0].name} was saved on. Put that image back, or "
                "move the analysis away."
            )
        return best[0]


def specimen_of(saved: SavedAnalysis) -> Specimen:
    """The specimen that an analysis says it is of."""
    if saved.source is None:
        raise NucsegError(
            f"{saved.path} is an autosave. Segment its image, and it is offered back."
        )
    source = replace(saved.source, path=saved.source.path.resolve())
    return Specimen(source, "", saved.checksums, saved.path.resolve())


def open_analysis_of(specimen: Specimen) -> Analysis:
    """On the specimen's file, which may be a moved one. If that is only an export of the part that
    the analysis was made on, then on the original."""
    assert specimen.analysis
    same_part = specimen_of(describe_analysis(specimen.analysis)).place[1:] == specimen.place[1:]
    return open_analysis(specimen.analysis, image=specimen.source.path if same_part else None)


def _numbers(chosen: int | None, count: int) -> Sequence[int | None]:
    if count == 1:
        return [chosen or None]
    return range(count) if chosen is None else [chosen]


def _answered(source: Source, answers: set[tuple[int | None, str | None]]) -> Source:
    """The channel and axes that a file's analyses agree on, where the user has chosen none."""
    if len(answers) != 1:
        return source
    ((channel, axes),) = answers
    chosen = channel if source.channel is None else source.channel
    return replace(source, channel=chosen, axes=source.axes or axes)


def stamp_of(path: Path, out: Path) -> str:
    """Changes when an image of the input does, but not for notes or results put beside it."""
    files = files_in(path) if path.is_dir() else [path] * path.exists()
    if is_frames(path):
        inside = path in out.parents
        files = [file for file in files if format_of(file) and not (inside and out in file.parents)]
    # Stacks of one study often agree in size, and once unzipped in their time too.
    facts = [
        (file.name, about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino)
        for file in files
        for about in [file.stat()]
    ]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def files_in(folder: Path) -> list[Path]:
    """At any depth, without those that file browsers and Excel leave behind."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not path.name.startswith((".", "~$"))
        and path.name.lower() != "thumbs.db"
    )
