"""What the subcommands share: options from the declared parameters, errors and progress."""

import atexit
import functools
import gc
import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import NucsegError
from ..files.text import printable
from ..jobs import Value
from ..parameters import Parameters
from ..progress import Progress

if TYPE_CHECKING:
    from ..files.settings import StoredSettings

Out = Annotated[Path, typer.Option(help="The folder for the results.")]
Model = Annotated[Path | None, typer.Option(help="A model from `nucseg train` or the widget.")]
Settings = Annotated[
    Path | None, typer.Option(help="A settings file, as the widgets save it. Options override it.")
]
PARTS = {
    "channel": Annotated[
        str | None,
        typer.Option(
            help="The channel, by its name or its number from 0, if there are several.",
            metavar="NAME|NUMBER",
            parser=lambda text: int(text) if text.isdecimal() else text,
        ),
    ],
    "scene": Annotated[int | None, typer.Option(help="The scene, from 0, if there are several.")],
    "time": Annotated[
        int | None, typer.Option(help="The time point, from 0, if there are several.")
    ],
    "axes": Annotated[
        str | None,
        typer.Option(
            help="What each axis of a file is, where it does not say: ZCYX, say (T time, C "
            "channel, Z depth, P position, S colour). For a folder, a letter for each part of the "
            "names that varies."
        ),
    ],
}
"""The options that choose what is read of a file, by the fields of `Source`."""

Command = Callable[..., None]


def command(
    *classes: type[Parameters], only: tuple[str, ...] = (), parts: tuple[str, ...] = ()
) -> Callable[[Command], Command]:
    """Give a command an option for each part and parameter. `**given` gets those that were set.

    Bad input ends it with a message and status 1.
    """

    def decorate(function: Command) -> Command:
        own = [
            p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD
        ]
        annotations = {name: PARTS[name] for name in parts} | {
            name: _option(cls, name)
            for cls in classes
            for name in cls.descriptions()
            if name in (only or [name])
        }
        derived = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
            for name, hint in annotations.items()
        ]

        @functools.wraps(function)
        def run(**values: object) -> None:
            logging.getLogger("tifffile").disabled = True  # Our own messages name the cause.
            _collect_seldom()
            unset = {name for name in annotations if values[name] is None}
            try:
                function(**{name: value for name, value in values.items() if name not in unset})
            except NucsegError as error:
                typer.echo(f"Error: {printable(error)}", err=True)
                raise typer.Exit(1) from error

        run.__signature__ = inspect.Signature([*own, *derived])  # type: ignore[attr-defined]
        return run

    return decorate


@functools.cache
def _collect_seldom() -> None:
    """Looking through all modules for garbage, as they load and at exit, takes half a second."""
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    atexit.register(gc.freeze)


def _option(cls: type[Parameters], name: str) -> object:
    about = cls.descriptions()[name]
    option = typer.Option(
        help=about.help + (f" In {about.unit}." if about.unit else ""),
        metavar="|".join(about.choices) or None,
        rich_help_panel="Advanced settings" if about.advanced else "Settings",
    )
    return Annotated[cls.kind(name) | None, option]


@contextmanager
def progress_bar(text: str) -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn
    from rich.progress import Progress as Bar

    columns = (*Bar.get_default_columns(), MofNCompleteColumn())
    with Bar(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task(text, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def take_parts(given: dict[str, Value]) -> dict:
    """Take out of `given` the options that say what is read of a file."""
    return {name: given.pop(name) for name in PARTS if name in given}


def stored_settings(
    settings: Path | None, model: Path | None, *classes: type[Parameters]
) -> StoredSettings:
    """What a settings file holds, with the given model in place of the one that it names."""
    from ..files.models import load_model
    from ..files.settings import StoredSettings, load_settings

    stored = load_settings(settings, *classes) if settings else StoredSettings({})
    return stored._replace(model=load_model(model, "nuclei")) if model else stored
