"""Take labels made elsewhere, from a layer or a file, into the live layer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from magicgui.widgets import Container

from ...errors import NucsegError
from ...image.image import Array
from ...image.references import read_reference
from ...nuclei.method import NucleiMethod
from ...nuclei.taking import with_labels
from ..images import finest
from ..live.analysis_layer import AnalysisLayer, holds_analysis
from ..live.slides import refuse_slide
from ..widgets.forms import ask_open_path, button, confirm, note, row
from ..widgets.panel import Panel
from ..widgets.tasks import wait
from .labels_choice import holds_objects

ABOUT = "Labels from Cellpose, StarDist, Fiji or QuPath replace those found, to be corrected here."
REPLACE = "Replace your corrections with these labels? Undo brings them back."


class LabelsTaker(Container):
    def __init__(self, panel: Panel, nuclei: Callable[[], AnalysisLayer[NucleiMethod]]) -> None:
        """`nuclei` gives the live layer, which it makes if there is none."""
        self._nuclei = nuclei
        self.source = panel.layer_choice(
            lambda layer: holds_objects(layer) and not holds_analysis(layer), follow=False
        )
        self.layer_button = button("Take this layer", self.take_layer)
        self.file_button = button("Take a file…", lambda: self.take_file(ask_open_path("Labels")))
        buttons = row(self.layer_button, self.file_button)
        super().__init__(widgets=[note(ABOUT), row("Labels", self.source), buttons], labels=False)
        self.margins = (0, 0, 0, 0)

    def take_layer(self) -> None:
        if (layer := self.source.value) is None:
            raise NucsegError("Open the labels first, or take them from a file.")
        if self._take(finest(layer)):
            layer.visible = False

    def take_file(self, path: Path | None) -> None:
        if path:
            self._take(read_reference(path, self._nuclei().store.shape))

    def _take(self, labels: Array) -> bool:
        link = self._nuclei()
        refuse_slide(link.store, "Taking labels")
        link.store.commit()
        if link.store.worked_on and not confirm(REPLACE):
            return False
        analysis = link.analysis
        analysis.adopt(wait(partial(with_labels, analysis.state, labels), "Taking the labels…"))
        link.viewer.layers.selection.active = link.layer
        return True
