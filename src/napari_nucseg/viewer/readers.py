"""napari's File ▸ Open, and drag and drop: images, folders, outlines and saved analyses."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import napari

if TYPE_CHECKING:
    from .images import LayerData

    Layers = Sequence[LayerData | tuple[None]]

# Tells napari that the file was read, which an empty list does not.
NO_LAYERS = [(None,)]

# napari asks every plugin about every file, so the heavy imports wait until one is ours to read.


def get_reader(path: str | list[str]) -> Callable[..., Layers]:
    return read_as_stack if isinstance(path, list) else read


def read_as_stack(paths: list[str]) -> Layers:
    """For File ▸ Open Files as Stack."""
    from ..image.reading import read_frames
    from .opening import channel_layers

    if len(paths) == 1:
        return read(paths[0])
    _follow_time()
    return channel_layers(read_frames([Path(path) for path in paths]))


def read(path: str) -> Layers:
    from ..files.analysis import SUFFIX
    from .live.saved_analyses import analysis_layers, offer_saved_analyses

    viewer = _follow_time()
    if path.lower().endswith(SUFFIX):
        return analysis_layers(Path(path), viewer) or NO_LAYERS
    layers = _images(Path(path))
    if viewer is not None:
        offer_saved_analyses(viewer)
    return layers


def get_outline_reader(path: str | list[str]) -> Callable[[str], Layers] | None:
    """Any file may be a zip, so one is ours only if it holds outlines."""
    if isinstance(path, list):
        return None
    if path.lower().endswith(".zip"):
        try:
            with zipfile.ZipFile(path) as archive:
                if not any(
                    name.lower().endswith((".roi", ".geojson")) for name in archive.namelist()
                ):
                    return None
        except OSError, zipfile.BadZipFile:
            return None
    return read_outlines


def read_outlines(path: str) -> Layers:
    from .opening import outline_layer

    return [outline_layer(Path(path), napari.current_viewer())]


def _follow_time() -> napari.Viewer | None:
    """Returns the viewer, which is now ready for a time series."""
    from .time_slider import follow_time

    if (viewer := napari.current_viewer()) is not None:
        follow_time(viewer)
    return viewer


def _images(path: Path) -> Layers:
    from ..image.formats.axes import AmbiguousAxes
    from .opening import ask_for_axes, file_layers

    try:
        return file_layers(path)
    except AmbiguousAxes as error:
        if (viewer := napari.current_viewer()) is None:
            raise
        ask_for_axes(viewer, path, str(error), error.choices)
        return NO_LAYERS
