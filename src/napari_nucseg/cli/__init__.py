"""The `nucseg` command. Each subcommand imports what it needs, so that --help is quick."""

import typer

from ..jobs import all_jobs
from . import batch, labels, study, train, view

app = typer.Typer(
    help="Nuclei in confocal depth stacks, and the hippocampus in mouse brain sections.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    view.view,
    *map(batch.batch_command, all_jobs()),
    study.study,
    labels.measure,
    train.train,
    labels.evaluate,
):
    app.command()(command)
