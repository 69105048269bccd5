"""`nucseg view`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ..errors import NucsegError
from .batch import show
from .options import command, progress_bar


@command()
def view(
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help="A stack, a folder or a saved analysis."),
    ] = None,
) -> None:
    """Open napari with the widgets docked, on a simulated stack if there is no INPUT."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & _set_variables():
        _to_files(path)
    elif not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        raise NucsegError('The window needs Qt. Install it with: pip install "napari[pyqt6]"')
    else:
        from ..viewer.launch import view

        view(path)


def _set_variables() -> set[str]:
    return {name for name, value in os.environ.items() if value}


def _to_files(path: Path | None) -> None:
    import tifffile

    from ..atomic import atomic
    from ..batch.inputs import RESULTS
    from ..batch.runner import run_batch
    from ..nuclei.sample import sample_stack

    typer.echo(f"There is no display, so the results go to {RESULTS}.")
    if path is None:
        path = Path(RESULTS, "simulated epithelium.ome.tif")
        if not path.exists():
            stack = sample_stack()
            depths = stack.depths or (0, 1)
            sizes = dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), stack.pixel_size)
            about = {"axes": "ZYX", "PhysicalSizeZ": depths[1] - depths[0], **sizes}
            with atomic(path) as scratch:
                tifffile.imwrite(scratch, stack.data, ome=True, metadata=about)
    with progress_bar("Segmenting") as progress:
        report = run_batch("nuclei", [path], RESULTS, progress=progress)
    show(report)
