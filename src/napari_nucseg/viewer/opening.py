"""The layers that show a file or folder, and the question of its axes where it leaves them open."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import napari
import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from napari.utils.notifications import show_info
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QInputDialog, QLabel

from ..errors import NucsegError, UnequalFrames
from ..image.colour import COLOURS
from ..image.formats import is_frames, open_scenes
from ..image.formats.axes import KEY, AmbiguousAxes
from ..image.image import Image
from ..image.reading import contents, possible_axes, read_labels, read_stack
from ..image.references import outline_labels
from ..image.section_reading import read_sections
from ..progress import Progress
from .images import (
    SHOWS,
    LayerData,
    colourful,
    geometry,
    image_layer,
    labels_of,
    placement,
    shown_by,
    time_suffix,
)
from .live.napari_private import main_window, unwrap
from .regions import NAME
from .time_slider import follow_time
from .widgets.tasks import reported, wait

MOST_PAINTABLE_BYTES = 2**30
NUCLEAR_STAIN = re.compile(
    r"dapi|hoechst|draq|to-?pro|syto|propidium|h2b|histone|nucle(?!ol)|\bdna\b|ha?ematoxylin", re.I
)
SECTIONS = "Separate pictures, such as brain sections"


def file_layers(path: Path, axes: str | None = None) -> list[LayerData]:
    """Labels, sections, or else each channel of the first scene."""
    try:
        scenes = open_scenes(path, axes=axes)
    except UnequalFrames:
        # Pictures of different sizes are no depth stack, but may well be brain sections.
        return section_layers(path)
    except AmbiguousAxes:
        if layers := _stained_sections(path, None):
            return layers
        raise
    scene, frames = scenes[0], is_frames(path)
    if len(scenes) == scene.size("C") == scene.size("T") == 1 and scene.holds_labels:
        return [labels_layer(read_labels(path, axes=axes))]
    pictures = len(scenes) == 1 or (frames and scene.size("Z") == 1)
    plain = scene.size("C") == scene.size("T") == 1 and not (scene.levels or scene.readings)
    if scene.types[0].colour and pictures and plain and not (frames and axes):
        return _stained_sections(path, axes) or scene_layers(path, axes)
    if scene.readings:
        read_stack(path, scene=0, time=0)  # Raises the question.
    return scene_layers(path, axes)


def section_layers(path: Path) -> list[LayerData]:
    """Separate pictures as one layer, or as one for each channel if their files have several."""
    first = read_sections(path, channel=0)
    if len(first.channel_names) > 1 and first.channel_names != COLOURS:
        return channel_layers(first)
    return [image_layer(read_sections(path))]


def scene_layers(path: Path, axes: str | None, scene: int = 0) -> list[LayerData]:
    """A layer for each channel of one scene."""
    inside = contents(path, scene, axes)
    channel = 0 if len(inside.channels) > 1 else None
    image = read_stack(path, channel=channel, scene=scene, time=0, axes=axes)
    if len(inside.scenes) > 1:
        image = replace(image, name=f"{image.name} scene {scene}")
        if scene == 0:
            show_info(f"{path.name} has more scenes. Choose them in Segment nuclei.")
    return channel_layers(image)


def channel_layers(image: Image) -> list[LayerData]:
    """A layer for each channel, with all its time points. A picture in colour is one layer.

    One is shown, and so is the one to be segmented: a nuclear stain by its name, or else the first.
    """
    if image.channel is None:
        return [image_layer(image)]
    names = [f"{image.name} {name or f'channel {c}'}" for c, name in enumerate(image.channel_names)]
    stains = (c for c, name in enumerate(image.channel_names) if NUCLEAR_STAIN.search(name or ""))
    shown = next(stains, 0)
    return [
        image_layer(replace(image.at(channel=c), name=name), visible=c == shown)
        for c, name in enumerate(names)
    ]


def outline_layer(path: Path, viewer: ViewerModel | None) -> LayerData:
    """A file of outlines as labels, on the selected image or else on the uppermost."""
    layers = [viewer.layers.selection.active, *reversed(viewer.layers)] if viewer else []
    below = next((x for x in layers if isinstance(x, ImageLayer) and x.visible), None)
    if below is None:
        raise NucsegError(f"Open the image first, on which the outlines of {path.name} were drawn.")
    image = labels_of(below) if (shown := shown_by(below)) is None else shown
    time = image.time if image.time_points > 1 else None
    labels, names = wait(lambda _: outline_labels(path, image.shape, time), f"Reading {path.name}…")
    data, options, kind = labels_layer(Image(labels, name=path.stem + time_suffix(image)))
    options |= {"metadata": {}, **geometry(below)}
    if names:
        options["features"] = {"index": list(names), NAME: list(names.values())}
    return data, options, kind


def labels_layer(labels: Image) -> LayerData:
    """Layer data for a label file: in memory, so that it can be painted, unless it is huge."""
    options = {"name": labels.name, "metadata": {SHOWS: labels}, "multiscale": False}
    options |= placement(labels, labels.data.ndim)
    if math.prod(labels.shape) * labels.data.dtype.itemsize > MOST_PAINTABLE_BYTES:
        return image_layer(replace(labels, levels=()))[0], options, "labels"

    def load(progress: Progress) -> np.ndarray:
        data = np.empty((labels.planes, *labels.shape[-2:]), labels.data.dtype)
        for z in range(labels.planes):
            progress(z, labels.planes)
            data[z] = labels.plane(z)
        return data.reshape(labels.shape)

    return wait(load, "Reading the labels…"), options, "labels"


def show_alone(viewer: ViewerModel, found: list[LayerData]) -> None:
    """Add layers, and hide those that were there."""
    follow_time(viewer)
    layers = [Layer.create(*layer) for layer in found]
    for layer in viewer.layers:
        layer.visible = False
    viewer.layers.extend(layers)
    viewer.layers.selection.active = next(layer for layer in layers if layer.visible)


def ask_for_axes(viewer: ViewerModel, path: Path, why: str, choices: Mapping[str, str]) -> None:
    """Open the file once the user has chosen. The call does not wait, so a script goes on."""
    items = [f"{axes}: {meaning}" for axes, meaning in choices.items()]
    dialog = QInputDialog(main_window(viewer))
    dialog.setWindowTitle(f"The axes of {path.name}")
    problem = why.partition(". Choose from ")[0].partition(f"{path}: ")[2] or why
    dialog.setLabelText(f"{path.name}: {problem}.\n\nChoose what is meant, or type letters: {KEY}.")
    for label in dialog.findChildren(QLabel):
        label.setTextFormat(Qt.TextFormat.PlainText)
        label.setWordWrap(True)
    dialog.setComboBoxItems(items + [SECTIONS] * is_frames(path))
    dialog.setComboBoxEditable(True)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    @reported()
    def answered(text: str) -> None:
        if text == SECTIONS:
            show_alone(viewer, section_layers(path))
        else:
            show_alone(viewer, file_layers(path, text.partition(":")[0].strip().upper()))

    dialog.textValueSelected.connect(answered)
    dialog.open()


@reported()
def change_axes(viewer: napari.Viewer) -> None:
    """The menu's command: open the selected image's file again, with other axes."""
    viewer = unwrap(viewer)
    layer = viewer.layers.selection.active
    image = shown_by(layer) if layer else None
    path = image.source.path if image and image.source else layer and layer.source.path
    if not path:
        raise NucsegError("Select an image that was opened from a file or folder.")
    ask_for_axes(
        viewer, Path(path), "this opens it again, as new layers", possible_axes(Path(path))
    )


def _stained_sections(path: Path, axes: str | None) -> list[LayerData]:
    with suppress(NucsegError):
        if colourful(sections := read_sections(path, axes=axes)):
            return [image_layer(sections)]
    return []
