"""Saved analyses in the window: opening one, finding its image, and offering one with its image."""

from functools import partial
from pathlib import Path
from weakref import WeakSet

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from napari.utils.events import Event
from napari.utils.notifications import show_warning
from qtpy.QtCore import QTimer

from ...errors import MissingImage
from ...files.analysis import SUFFIX, SavedAnalysis, analyses_beside, open_analysis
from ..images import LayerData, finest, image_layer, placement, shown_by
from ..widgets.forms import ask_folder, ask_open_path
from ..widgets.tasks import Task, wait
from .analysis_layer import AnalysisLabels, label_options, links_in, live
from .offers import offer, when
from .slides import layer_data

MOST_OFFERED = 3

_looked_beside: WeakSet[Layer] = WeakSet()


def analysis_layers(
    path: Path, viewer: ViewerModel | None, image: Path | None = None
) -> list[LayerData]:
    """The image and its labels. If the image is missing there are none, and the user is asked."""
    try:
        analysis = wait(partial(open_analysis, path, image=image), "Checking the image…")
    except MissingImage as error:
        if viewer is None:
            raise
        _ask_for_image(viewer, path, str(error))
        return []
    for note in analysis.notes:
        show_warning(note)
    shown, labels = analysis.method.image, AnalysisLabels(analysis)
    if viewer is not None:
        _adopt_when_added(viewer, labels)
    options = label_options(analysis, shown.name) | placement(shown, labels.ndim)
    return [image_layer(shown), (layer_data(labels), options, "labels")]


def offer_saved_analyses(viewer: ViewerModel) -> None:
    """For each image that is new in the viewer, those that lie beside its file.

    It looks once the event loop is idle, so a reader may call this before its layers are added.
    """
    QTimer.singleShot(0, lambda: _look_beside(viewer))


def _look_beside(viewer: ViewerModel) -> None:
    opened = [link.image for link in links_in(viewer) if link.analysis.file]
    by_file: dict[Path, list[ImageLayer]] = {}
    for layer in viewer.layers:
        if isinstance(layer, ImageLayer) and layer not in _looked_beside:
            _looked_beside.add(layer)
            if layer not in opened and (path := _file_of(layer)):
                by_file.setdefault(path, []).append(layer)
    for path, layers in by_file.items():
        task = Task(lambda _, path=path: analyses_beside(path))  # type: ignore[misc]
        task.finished.connect(partial(_offer, viewer, layers, task))
        task.start()


def _file_of(layer: ImageLayer) -> Path | None:
    if layer.source.path and layer.source.path.lower().endswith(SUFFIX):
        return None
    if (shown := shown_by(layer)) and shown.source:
        return shown.source.path
    return Path(layer.source.path) if layer.source.path else None


def _offer(viewer: ViewerModel, layers: list[ImageLayer], task: Task[list[SavedAnalysis]]) -> None:
    open_files = [link.analysis.file.path for link in links_in(viewer) if link.analysis.file]
    found = [about for about in task.result() if about.path not in open_files][:MOST_OFFERED]
    if not found or layers[0] not in viewer.layers:
        return
    lines = [f"{about.path.name}, from {when(about.saved_at)}" for about in found]
    text = "\n".join([f"Work on {layers[0].name} is saved beside it:", *lines])
    choices = {
        f"Open {about.path.stem}" if len(found) > 1 else "Open it": partial(
            _open_instead, viewer, about, layers
        )
        for about in found
    }
    box = offer(viewer, text, choices, "Start afresh")

    def withdraw(event: Event) -> None:
        if event.value is layers[0]:
            viewer.layers.events.removed.disconnect(withdraw)
            box.hide()

    viewer.layers.events.removed.connect(withdraw)


def _open_instead(viewer: ViewerModel, about: SavedAnalysis, layers: list[ImageLayer]) -> None:
    """The analysis brings its own layer of the image. The other goes, unless it has work on it."""
    added = _add(viewer, about.path)
    if not added or len(layers) > 1 or layers[0] not in viewer.layers:
        return
    links = [link for link in links_in(viewer) if link.image is layers[0]]
    if not any(link.analysis.state.holds_work for link in links):
        for link in links:
            link.remove()
        viewer.layers.remove(layers[0])
        for layer, name in added:
            layer.name = name  # napari had numbered it, as the name was taken.


def _ask_for_image(viewer: ViewerModel, path: Path, problem: str) -> None:
    def point_to(image: Path | None) -> None:
        if image:
            _add(viewer, path, image)

    title = f"The image of {path.name}"
    choices = {
        "Find the file…": lambda: point_to(ask_open_path(title)),
        "Find the folder…": lambda: point_to(ask_folder(title)),
    }
    offer(viewer, f"{problem}\n\nOr show where it is now.", choices, "Cancel")


def _add(viewer: ViewerModel, path: Path, image: Path | None = None) -> list[tuple[Layer, str]]:
    """Returns the new layers, each with the name that it should have."""
    added = [
        (Layer.create(*data), data[1]["name"]) for data in analysis_layers(path, viewer, image)
    ]
    for layer, _ in added:
        _looked_beside.add(layer)
        viewer.add_layer(layer)
    return added


def _adopt_when_added(viewer: ViewerModel, labels: AnalysisLabels) -> None:
    """For a layer that is about to be made from a reader's data."""

    def adopt(event: Event) -> None:
        if finest(event.value) is labels:
            viewer.layers.events.inserted.disconnect(adopt)
            live(viewer, event.value)

    viewer.layers.events.inserted.connect(adopt, position="last")
