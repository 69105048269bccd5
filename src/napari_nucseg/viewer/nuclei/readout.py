"""The count, mean area and NCR of the plane in view."""

from contextlib import suppress
from typing import Any

from magicgui.widgets import Container

from ...errors import NucsegError
from ...measure.flags import REASONS
from ...nuclei.assay import NO_CHANNELS
from ...nuclei.measuring import Labelled
from ..live.analysis_layer import AnalysisLayer
from ..widgets.forms import note
from ..widgets.tasks import LatestTask, Task


class Readout(Container):
    """Numbers of another plane, or of older settings, are taken down at once."""

    def __init__(self) -> None:
        self.text = note()
        self.text.native.setMinimumHeight(36)
        super().__init__(widgets=[self.text], labels=False)
        self.margins = (0, 2, 0, 2)
        self._measuring = LatestTask()
        self._about: tuple | None = None

    def say(self, text: str) -> None:
        self.forget()
        self.text.value = text

    def forget(self) -> None:
        self._measuring.forget()
        self._about = None

    def show_plane(self, link: AnalysisLayer) -> None:
        z, store = link.z, link.store
        about = z, store.method, store.corrections.get(z), link.analysis.depth
        if error := store.error(z):
            self.say(str(error))
        elif not store.ready(z):
            self.say(f"Plane {z}: segmenting…")
        elif about != self._about:
            self.say(f"Plane {z}: measuring…")
            self._about, labelled = about, Labelled(store, link.analysis.method, NO_CHANNELS)
            name = _plane_name(link)
            self._measuring.run(
                lambda: _describe(name, labelled.result(z).measures.summary), self._show
            )

    def _show(self, task: Task[str]) -> None:
        try:
            self.text.value = task.result()
        except NucsegError as error:
            self.text.value = str(error)


def _plane_name(link: AnalysisLayer) -> str:
    analysis = link.analysis
    with suppress(NucsegError):  # The Measure widget says what is wrong with the depth axis.
        depths, unit = analysis.depth.depths(link.store.planes, analysis.method.image.depths)
        if unit == "um":
            return f"Plane {link.z}, at {depths[link.z]:g} µm"
    return f"Plane {link.z}"


def _describe(plane: str, summary: dict[str, Any]) -> str:
    count = summary["count"]
    text = f"{plane}: {count} {'nucleus' if count == 1 else 'nuclei'}\n"
    if summary["flag"]:
        return text + f"No NCR: {REASONS[summary['flag']]}."
    text += f"NCR {summary['ncr']:.4f}"
    for column, unit in (("mean_area_um2", "µm²"), ("mean_area_px", "pixels")):
        if summary.get(column, 0) > 0:
            text += f", mean area {summary[column]:.1f} {unit}"
    return text
