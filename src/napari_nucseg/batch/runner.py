"""Take many inputs to their result folders. One that fails does not stop the others."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import Cancelled, NucsegError
from ..progress import Progress, unwatched
from .compute import engine
from .folders import Folders
from .job import Job, Plan


@dataclass
class Report:
    out: Path
    written: list[Path] = field(default_factory=list)
    already_done: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = len(self.written), len(self.already_done), len(self.problems)
        text = "Written: {}. Done earlier: {}. Problems: {}.".format(*counts)
        return f"{text} The results are in {self.out}." if any(counts[:2]) else text


def run_batch(
    job: Job,
    inputs: Iterable[str | Path],
    out: str | Path,
    *,
    overwrite: bool = False,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> Report:
    """Run a job on each input, and summarise all that `out` then holds.

    Parameters
    ----------
    overwrite
        Replace results that were made with other settings. Without it, results that are there
        are kept, so an interrupted run resumes.
    scheduler
        The address of a dask.distributed scheduler, whose workers can read the inputs' paths.
    threads
        For a local run; by default one for each core.
    progress
        Called with the planes done and the planes in all. It may raise `Cancelled`.
    """
    out = Path(out).resolve()
    report, folders = Report(out), Folders(out, job.kind)
    plans = _to_do(job, inputs, folders, overwrite, report)
    total = sum(len(plan.tasks) for plan in plans)

    def counted(results: Iterator[Any]) -> Iterator[Any]:
        progress(0, total)
        for done, result in enumerate(results, 1):
            progress(done, total)
            yield result

    with engine(scheduler, threads) as dask, closing(dask.results(plans)) as computed:
        results = counted(computed)
        for plan in plans:
            own = islice(results, len(plan.tasks))
            try:
                report.problems += [f"{plan.path}: {p}" for p in folders.write(plan, own)]
                report.written.append(folders.place(plan))
            except Cancelled:
                raise
            except NucsegError as error:
                report.problems.append(_about(plan.path, error))
            deque(own, maxlen=0)
    if results_so_far := folders.results():
        job.summarise(results_so_far, out)
    return report


def _to_do(
    job: Job, inputs: Iterable[str | Path], folders: Folders, overwrite: bool, report: Report
) -> list[Plan]:
    to_do = []
    paths = list(dict.fromkeys(Path(given).resolve() for given in inputs))
    if paths == [folders.out] or folders.out.is_file():
        raise NucsegError(f"The results need a folder of their own, and {folders.out} is none.")
    for path in paths:
        if path == folders.out:  # As `study/*` gives on a second run into study/results.
            continue
        try:
            for plan in job.plans(path):
                if folders.is_done(plan, overwrite):
                    report.already_done.append(folders.place(plan))
                else:
                    to_do.append(plan)
        except NucsegError as error:
            report.problems.append(_about(path, error))
    return to_do


def _about(path: Path, error: NucsegError) -> str:
    return str(error) if str(path) in str(error) else f"{path}: {error}"
