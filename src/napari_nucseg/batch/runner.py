"""Take many inputs to their result folders. One that fails does not stop the others."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeGuard

from ..cores import cores, limited_to, side_by_side
from ..errors import NucsegError
from ..files.helper import helped
from ..files.models import load_model
from ..files.settings import StoredSettings, load_settings
from ..files.text import printable
from ..image.image import Source
from ..jobs import Reporter, SlideReporter, Value, Values, job_for
from ..labels.checksums import file_checksum
from ..models.model import Model, model_checksum
from ..progress import Progress, unwatched
from .choices import Choices
from .compute import ClusterFailed, Engine, Task, attempt, computed, open_engine, plane_tasks
from .folders import Folders
from .records import Record, digest
from .report import BatchReport
from .specimens import Specimen, SpecimenFinder, open_analysis_of
from .summary import write_summary


def run_batch(
    job: str,
    inputs: Iterable[str | Path] | str | Path,
    out: str | Path,
    *,
    settings: str | Path | StoredSettings | None = None,
    model: str | Path | Model | None = None,
    find_analyses: bool = True,
    overwrite: bool = False,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
    **given: Value,
) -> BatchReport:
    """Segment and measure many inputs, and summarise all that `out` then holds.

    Each specimen is counted once, however it is named, moved or given. A saved analysis stands for
    its image.

    Parameters
    ----------
    job : {"nuclei", "hippocampus"}
    inputs
        Image files, folders of frames or sections, and saved analyses. A folder of stacks stands
        for all that lie in it, at any depth.
    out
        The folder for the results. Those that are there are kept, so an interrupted run resumes.
    settings
        A settings file. An input's own calibration comes before the file's.
    model
        A model, or its file. By default the one that `settings` names, else the shipped one.
    find_analyses
        Whether an analysis that lies beside its image is used without being among the inputs.
    overwrite
        Replace results that were made with other settings, or of an input that has changed.
    scheduler
        The address of a dask.distributed scheduler, whose workers can read the inputs' paths.
    threads
        For a local run; by default one for each core.
    progress
        Called with the planes done and the planes in all, which are 0 while the inputs are being
        looked at. While a whole slide is searched, they count its tiles.
    **given
        Parameters that hold for every input, such as `pixel_size` and `z_step` in µm. Also the
        `channel`, `axes` and, for nuclei, `scene` and `time`, as `read_stack` takes them.

    Returns
    -------
    report : BatchReport
        The folders `written` and `already_done`, any `problems`, and `notes`.

    Examples
    --------
    >>> inputs = [*Path("control").iterdir(), *Path("treated").iterdir()]  # doctest: +SKIP
    >>> run_batch("nuclei", inputs, "results", pixel_size=0.75).problems  # doctest: +SKIP
    []
    """
    work, out = job_for(job), Path(out).resolve()
    parts = {name: given.pop(name, None) for name in work.parts}
    given = {name: value for name, value in given.items() if value is not None}
    known = [name for cls in work.settings_classes for name in cls.descriptions()]
    if unknown := given.keys() - set(known):
        raise NucsegError(
            f"Unknown setting {', '.join(sorted(unknown))}. The settings are: {', '.join(known)}."
        )
    for cls in work.settings_classes:
        cls.check(given)
    if isinstance(settings, str | Path):
        settings = load_settings(settings, *work.settings_classes)
    if not isinstance(settings, StoredSettings | None):
        raise NucsegError("settings is the path of a settings file. Give others by their names.")
    if isinstance(model, str | Path):
        model = load_model(model, job)
    inputs = [inputs] if isinstance(inputs, str | PathLike) else list(inputs)
    if not all(isinstance(path, str | PathLike) for path in inputs):
        raise NucsegError("A batch takes the paths of files and folders, not images.")
    paths = list(dict.fromkeys(Path(path).resolve() for path in inputs))
    if paths == [out] or out.is_file():
        raise NucsegError(f"The results need a folder of their own, and {out} is none.")
    # `study/*` gives study/results too, on a second run.
    paths = [path for path in paths if path != out]

    report = BatchReport(out)
    folders = Folders(job, report)
    with limited_to(threads), open_engine(scheduler) as engine:
        earlier = (record.specimen for record in folders.records.values())
        finder = SpecimenFinder(work, earlier, report, progress)
        specimens = finder.specimens(paths, parts, beside=find_analyses)
        folders.assign(specimens)
        alone = len({specimen.source.path for specimen in specimens}) == 1
        choices = Choices(job, given, model, settings or StoredSettings({}), alone)
        # A second process takes as long to start as it saves over a few results.
        many = len(specimens) > 4 and cores() > 1
        try:
            with helped() if many else nullcontext():
                _Run(choices, folders, report, overwrite, progress).do(specimens, engine)
        except ClusterFailed as error:
            raise NucsegError(f"The cluster failed. Run again to resume. {error}") from error
    if folders.records:
        write_summary(work, folders, specimens, report)
    return report


class _Plan(NamedTuple):
    """A result that is to be made: its record so far, and what makes it."""

    record: Record
    reporter: Reporter


class _Run:
    """Opens each input only when its turn comes, since a system limits the open files."""

    def __init__(
        self,
        choices: Choices,
        folders: Folders,
        report: BatchReport,
        overwrite: bool,
        progress: Progress,
    ) -> None:
        self._choices, self._folders, self._report = choices, folders, report
        self._overwrite, self._progress = overwrite, progress
        self._done = self._total = 0

    def do(self, specimens: Sequence[Specimen], engine: Engine) -> None:
        self._total = sum(len(specimen.checksums) for specimen in specimens)
        self._advance(0)
        for plan in self._plans(each for each in specimens if each.analysis):
            self._do_here(plan)
        slides = []

        def tasks() -> Iterator[tuple[_Plan, Task]]:
            for plan in self._plans(each for each in specimens if not each.analysis):
                if engine.local and _is_slide(plan.reporter):
                    slides.append(plan)
                else:
                    yield from ((plan, task) for task in self._tasks(plan, engine))

        with closing(computed(engine, tasks())) as results:
            for plan, own in groupby(results, key=lambda pair: pair[0]):
                self._write(plan, (result for _, result in own))
        for plan in slides:
            self._do_here(plan)

    def _do_here(self, plan: _Plan) -> None:
        """In this thread, where a slide can tell of each of its tiles, and be cancelled."""
        reporter, planes = plan.reporter, range(plan.reporter.method.image.planes)
        report: Callable[[int], object] = reporter.report
        if _is_slide(reporter):
            report = functools.partial(reporter.report, progress=self._progress)
        self._write(plan, (attempt(report, z) for z in planes))

    def _plans(self, specimens: Iterable[Specimen]) -> Iterator[_Plan]:
        def infer(plan: _Plan) -> _Plan:
            with suppress(NucsegError, OSError):  # It is raised again below.
                plan.reporter.inferred()
            return plan

        # Inferring a short stack's settings takes as long as a quarter of its planes.
        plans = filter(None, map(self._plan_or_skip, specimens))
        for record, reporter in side_by_side(infer, plans, max(cores() // 3, 1)):
            plan = None
            with self._report.sparing_others(_path_of(record.specimen)):
                plan = _Plan(replace(record, inferred=dict(reporter.inferred())), reporter)
            if plan:
                yield plan
            else:
                self._advance(len(record.specimen.checksums))

    def _plan_or_skip(self, specimen: Specimen) -> _Plan | None:
        with self._report.sparing_others(_path_of(specimen)):
            if plan := self._plan(specimen):
                return plan
        self._advance(len(specimen.checksums))
        return None

    def _plan(self, specimen: Specimen) -> _Plan | None:
        """None if its results are there already."""
        choices, source, problems, corrected = self._choices, specimen.source, [], False
        if specimen.analysis:
            analysis = open_analysis_of(specimen)
            problems, corrected = list(analysis.notes), analysis.state.holds_work
            reporter = choices.for_analysis(analysis, source)
        else:
            reporter = choices.for_image(choices.job.read_image(source), source)
        for text in choices.not_used(reporter):
            self._report.note(text, specimen.name)
        image = reporter.method.image
        names = [section.name for section in image.sections]
        record = Record(
            choices.kind,
            specimen,
            {**reporter.settings, "model": _model_name(choices.kind, reporter.method.model)},
            problems,
            files={},
            metadata=digest([image.pixel_sizes, image.pixel_aspect, image.depths, names]),
            analysis_checksum=file_checksum(specimen.analysis) if specimen.analysis else None,
            corrected=corrected,
        )
        if self._overwrite or not self._folders.is_done(record):
            return _Plan(record, reporter)
        self._count(record, self._report.already_done)
        return None

    def _tasks(self, plan: _Plan, engine: Engine) -> Iterator[Task]:
        record = plan.record
        opener = functools.partial(_open, self._choices, record.specimen.source, record.inferred)
        return plane_tasks(opener, plan.reporter.method, engine)

    def _write(self, plan: _Plan, results: Iterator[object]) -> None:
        specimen, reporter = plan.record.specimen, plan.reporter
        image, failures = reporter.method.image, list[str]()
        end = self._done + image.planes

        def planes() -> Iterator[object]:
            for z, result in enumerate(results):
                self._advance(1)
                if isinstance(result, NucsegError):
                    name = f"Section {image.names[z]}" if image.sections else f"Plane {z}"
                    failures.append(f"{name}: {result}")
                    if len(failures) == image.planes:
                        raise NucsegError(failures[0])
                    result = reporter.failed(z, result)
                yield result

        def fill(folder: Path) -> Record:
            reporter.write(folder, planes())
            table = (folder / reporter.table).read_text("utf-8-sig").split("\n")
            problems = [printable(problem) for problem in plan.record.problems + failures]
            return replace(plan.record, problems=problems, table=table)

        with self._report.sparing_others(specimen.source.path):
            record = self._folders.write(specimen, fill)
            self._count(record, self._report.written)
            for problem in record.problems:
                self._report.problem(specimen.source.path, problem)
        self._advance(max(end - self._done, 0))

    def _count(self, record: Record, among: list[Path]) -> None:
        among.append(self._folders[record.specimen])
        self._report.corrected += among[-1:] * record.corrected

    def _advance(self, planes: int) -> None:
        self._done += planes
        self._progress(self._done, self._total)


def _path_of(specimen: Specimen) -> Path:
    return specimen.analysis or specimen.source.path


def _is_slide(reporter: object) -> TypeGuard[SlideReporter]:
    return isinstance(reporter, SlideReporter) and reporter.is_slide


def _open(choices: Choices, source: Source, inferred: Values) -> Reporter:
    return choices.for_image(choices.job.read_image(source), source, inferred)


def _model_name(kind: str, model: Model | None) -> str:
    return model_checksum(model) if model else f"shipped {_shipped_checksum(kind)}"


@functools.cache
def _shipped_checksum(kind: str) -> str:
    """Of all a job's shipped models, since which of them serves may differ from stack to stack."""
    folder = Path(inspect.getfile(type(job_for(kind)))).with_name("weights")
    return digest([file_checksum(path) for path in sorted(folder.glob("*.*"))])
