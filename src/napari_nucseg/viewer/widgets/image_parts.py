"""The choice of scene, for an image from a file that has several."""

from contextlib import suppress

from magicgui.widgets import Container, SpinBox
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from ...errors import NucsegError
from ...image.formats import open_scenes
from ...image.image import Source
from ..images import shown_by
from ..opening import scene_layers, show_alone
from .forms import button, narrow, row
from .tasks import reported


class ImageParts(Container):
    """Each scene opens as layers of its own, so that its labels are never shown on another."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._source: Source | None = None
        self.scene = narrow(SpinBox())
        self.open_button = button("Open", self.open, "Add this scene as a layer.")
        parts = row("Scene", self.scene, self.open_button)
        super().__init__(widgets=[parts], labels=False, visible=False)
        self.margins = (0, 0, 0, 0)

    @reported()
    def show_for(self, image: ImageLayer | None) -> None:
        self.visible = False
        shown = shown_by(image) if image else None
        source = self._source = shown.source if shown else None
        # Sections may be of a folder that is no stack at all.
        with suppress(NucsegError):
            self.scene.max = len(open_scenes(source.path, axes=source.axes)) - 1 if source else 0
            self.scene.value = (source and source.scene) or 0
            self.visible = self.scene.max > 0

    def open(self) -> None:
        if source := self._source:
            show_alone(self._viewer, scene_layers(source.path, source.axes, self.scene.value))
