"""The choice of the image that a job works on, which in a file with channels is one of them."""

from magicgui.widgets import ComboBox
from napari.components import ViewerModel
from napari.layers import Image, Layer

from ..images import shown_by
from ..live.analysis_layer import links_in
from .panel import Panel

TOOLTIP = "<p>Of several channels, choose the one that shows all nuclei. All are measured.</p>"


def image_choice(panel: Panel) -> ComboBox:
    """It starts at an image that is in sight, and brings into sight the one that the user picks."""
    choice = panel.layer_choice(lambda layer: isinstance(layer, Image))
    choice.tooltip = TOOLTIP
    in_sight = [layer for layer in panel.viewer.layers if layer in choice.choices and layer.visible]
    if in_sight and choice.value not in in_sight:
        choice.value = in_sight[0]
    choice.native.activated.connect(lambda: _show(panel.viewer, choice.value))
    return choice


def _show(viewer: ViewerModel, image: Image) -> None:
    """A channel takes the place of the file's others, and of the labels that were found in them."""
    if image.visible:
        return
    channels = [layer for layer in viewer.layers if _one_file(layer, image)]
    for layer in (*channels, image):
        layer.visible = layer is image
    for link in links_in(viewer):
        if link.image in channels:
            link.layer.visible = link.image is image
    viewer.layers.selection.active = image


def _one_file(layer: Layer, other: Layer) -> bool:
    sources = [(shown := shown_by(each)) and shown.source for each in (layer, other)]
    return bool(sources[0] and sources[1] and sources[0].path == sources[1].path)
