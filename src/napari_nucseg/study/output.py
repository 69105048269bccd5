"""The files of a study: figures, workbook, report and design sheet."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ..atomic import atomic
from ..errors import NucsegError
from ..files.tables import write_csv
from ..progress import Progress, unwatched
from .figures import FORMATS, comparison_figure, save_figure, sizes_figure
from .report import write_report
from .study import Study
from .workbook import Objects, overflow_name, write_workbook

REPORT, WORKBOOK, DESIGN = "report.html", "study.xlsx", "design.csv"
FIGURES = {"figure": "The groups", "sizes": "The sizes of nuclei"}


def files_in_the_way(study: Study, out: Path, sheet: Path | None = None) -> list[Path]:
    """Those that `write_study` would replace. `sheet` is the user's design, which it never does."""
    names = [REPORT, WORKBOOK, DESIGN, *map(overflow_name, study.job.details)]
    names += [f"{figure}.{suffix}" for figure in FIGURES for suffix in FORMATS]
    there = [out / name for name in names if (out / name).exists()]
    return [path for path in there if not (sheet and sheet.exists() and path.samefile(sheet))]


def write_study(
    study: Study,
    out: Path,
    *,
    overwrite: bool = False,
    sheet: Path | None = None,
    progress: Progress = unwatched,
) -> list[str]:
    """Write all into the folder `out`, and return what went wrong with single inputs."""
    compared, old = study.comparison, files_in_the_way(study, out, sheet)
    if out.is_file():
        raise NucsegError(f"The study needs a folder, and {out} is a file.")
    if old and not overwrite:
        raise NucsegError(f"{old[0]} exists already. Choose another folder, or ask to overwrite.")
    # All is made before anything is replaced, so that a report never lies beside another's figure.
    with _several_files(out, instead_of=old) as folder:
        objects = Objects(study, progress)
        write_workbook(study, folder / WORKBOOK, objects)
        figures = {"figure": comparison_figure(compared)}
        if objects.sizes and objects.size_column:
            figures["sizes"] = sizes_figure(compared, objects.sizes, objects.size_column)
        drawn = {}
        for name, figure in figures.items():
            saved = {kind: save_figure(figure, folder / f"{name}.{kind}") for kind in FORMATS}
            drawn[FIGURES[name]] = saved["svg"]
        write_report(study, folder / REPORT, drawn, objects.problems, progress)
        if out / DESIGN in old or not (out / DESIGN).exists():
            write_csv(study.design, folder / DESIGN, encoding="utf-8-sig")
    return objects.problems


@contextmanager
def _several_files(out: Path, instead_of: Sequence[Path]) -> Iterator[Path]:
    """Yield a scratch folder, whose files are moved into `out` if the block ends well."""
    # The report goes last, and its scratch name is swept up if this process is killed.
    with atomic(out / REPORT) as report:
        folder = report.with_suffix("")
        folder.mkdir()
        try:
            yield folder
            # The workbook is first, as the one that is likely to be open and so to be refused.
            for path in sorted(folder.iterdir(), key=lambda path: path.name != WORKBOOK):
                with (
                    atomic(out / path.name)
                    if path.name != REPORT
                    else nullcontext(report) as scratch
                ):
                    path.rename(scratch)
                instead_of = [old for old in instead_of if old.name != path.name]
            for stale in instead_of:
                stale.unlink()
        finally:
            shutil.rmtree(folder, ignore_errors=True)
