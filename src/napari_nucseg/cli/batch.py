"""A command for each job, which runs it on many inputs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..jobs import Job, Value
from . import options
from .options import Command, command, progress_bar

if TYPE_CHECKING:
    from ..batch.report import BatchReport

Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Files, folders or saved analyses.")
]
Uncorrected = Annotated[
    bool, typer.Option("--uncorrected", help="Do not look for saved analyses beside the images.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace results that are there, in place of resuming.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this dask.distributed scheduler.")
]
Threads = Annotated[int | None, typer.Option(min=1, help="For a local run. By default, all cores.")]


def batch_command(job: Job) -> Command:
    def run(
        inputs: Inputs,
        out: options.Out,
        model: options.Model = None,
        settings: options.Settings = None,
        uncorrected: Uncorrected = False,
        overwrite: Overwrite = False,
        scheduler: Scheduler = None,
        threads: Threads = None,
        **given: Value,
    ) -> None:
        from ..batch.runner import run_batch

        with progress_bar("Segmenting") as progress:
            report = run_batch(
                job.kind,
                inputs,
                out,
                settings=settings,
                model=model,
                find_analyses=not uncorrected,
                overwrite=overwrite,
                scheduler=scheduler,
                threads=threads,
                progress=progress,
                **given,
            )
        show(report)

    run.__name__, run.__doc__ = job.kind, job.purpose
    return command(*job.settings_classes, parts=job.parts)(run)


def show(report: BatchReport) -> None:
    for note in report.notes:
        typer.echo(f"Note: {note}", err=True)
    for problem in report.problems:
        typer.echo(f"Error: {problem}", err=True)
    typer.echo(report)
    if report.problems:
        raise typer.Exit(1)
