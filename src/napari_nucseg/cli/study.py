"""`nucseg study`."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import NucsegError
from ..files.text import printable
from ..jobs import Value
from ..study.settings import StudySettings
from .options import command, progress_bar

Results = Annotated[
    list[Path],
    typer.Argument(metavar="RESULTS...", help="The results of batches, or a folder they lie in."),
]
Out = Annotated[Path, typer.Option(help="The folder for the figures, the workbook and the report.")]
Design = Annotated[
    Path | None,
    typer.Option(
        help="A CSV or Excel sheet with the columns name, group, subject, surface and left out, "
        "or some of them. By default the folders' names tell groups and subjects."
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a study that is in --out.")]


@command(StudySettings)
def study(
    results: Results, out: Out, design: Design = None, overwrite: Overwrite = False, **given: Value
) -> None:
    """Compare groups of subjects, and write figures, tables and a report."""
    from ..study.design import EDITS
    from ..study.output import REPORT, write_study
    from ..study.results import NoResults
    from ..study.study import Study

    with progress_bar("Comparing") as progress:
        try:
            work = Study(settings=StudySettings.from_dict(given)).with_results(results, progress)
        except NoResults as error:
            raise NucsegError(
                f"{error} Make them with nucseg nuclei or nucseg hippocampus."
            ) from error
        kept = [f"The design includes the Study tab's edits, from {EDITS}."] * bool(work.edits)
        work = work.with_sheet(design) if design else work
        problems = write_study(work, out, overwrite=overwrite, sheet=design, progress=progress)
    compared, problems = work.comparison, [*work.problems, *problems]
    for note in [*kept, *compared.notes]:
        typer.echo(f"Note: {note}", err=True)
    for warning in compared.warnings[len(work.problems) :]:
        typer.echo(f"Warning: {warning}", err=True)
    for problem in problems:
        typer.echo(f"Error: {problem}", err=True)
    sizes = [f"{group} ({len(subjects)})" for group, subjects in compared.members.items()]
    typer.echo(f"Groups, with their numbers of subjects: {'; '.join(sizes)}.")
    typer.echo("\n".join([*compared.findings, f"The report is {printable(out / REPORT)}."]))
    if problems:
        raise typer.Exit(1)
