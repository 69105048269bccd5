"""The count, mean area and NCR of the plane in view."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakSet

import numpy as np
from magicgui.widgets import Container

from ...errors import NucsegError
from ...labels.method import PlaneLabels
from ...labels.store import LabelStore
from ...measure.flags import REASONS
from ...measure.scores import nuclear_to_cytoplasmic_ratio
from ...nuclei.assay import NO_CHANNELS
from ...nuclei.measuring import plane_to_measure
from ...nuclei.method import NucleiMethod
from ..live.analysis_layer import AnalysisLayer
from ..widgets.forms import note
from ..widgets.tasks import LatestTask, Task

UNSEARCHED = "A whole slide takes minutes. It is searched when you press Segment."
Summary = dict[str, Any]
"""A row of the table of planes."""


class Readout(Container):
    """Numbers of another plane, or of older settings, are taken down at once.

    A `steady` one shows the count meanwhile, and the NCR if the plane had one when last measured.
    """

    def __init__(self, *, steady: bool = False) -> None:
        self.text = note(lines=3)
        super().__init__(widgets=[self.text], labels=False)
        self.margins = (0, 2, 0, 2)
        self._measuring, self._steady = LatestTask(), steady
        self._about: tuple | None = None
        self._unflagged: WeakSet[PlaneLabels] = WeakSet()
        """As the method found them."""

    def say(self, text: str) -> None:
        self.forget()
        self.text.value = text

    def forget(self) -> None:
        self._measuring.forget()
        self._about = None

    def show_plane(self, link: AnalysisLayer) -> None:
        z, store = link.z, link.store
        about = z, store.version(z), link.analysis.depth
        if error := store.error(z):
            self.say(str(error))
        elif not store.ready(z):
            self.say(UNSEARCHED if store.slide else f"{_plane_name(link)}: segmenting…")
        elif store.slide:
            plane = store.plane(z)
            count = len(plane.scores.keys() | plane.corrected | plane.kept)
            self.say(f"{_counted('This slide', count)}\nMeasure gives their sizes and the NCR.")
        elif about != self._about:
            name, found = _plane_name(link), store.found(z)
            if self._steady:
                self.say(_at_once(name, store.plane(z), with_ncr=found in self._unflagged))
            else:
                self.say(f"{name}: measuring…")
            self._about = about
            self._measuring.run(partial(_summary, store, z), partial(self._show, name, found))

    def _show(self, name: str, found: PlaneLabels, task: Task[Summary]) -> None:
        try:
            summary = task.result()
        except NucsegError as error:
            self.text.value = str(error)
            return
        (self._unflagged.discard if summary["flag"] else self._unflagged.add)(found)
        self.text.value = _describe(name, summary)


def _summary(store: LabelStore[NucleiMethod], z: int) -> Summary:
    method, plane = store.method, plane_to_measure(store, z)
    # Scores are not shown, and those of the user's nuclei would take another run of the network.
    plane = replace(plane, scores=dict.fromkeys(plane.corrected | plane.kept, np.nan))
    return NO_CHANNELS.plane(method, z, method.picture(z), plane).measures.summary


def _at_once(name: str, plane: PlaneLabels, *, with_ncr: bool) -> str:
    labels, field = plane.labels, plane.field
    count = len(labels.ids)
    if not with_ncr:
        return f"{_counted(name, count)}\nmeasuring…"
    areas = labels.lengths[labels.values != 0].sum(), field.lengths[field.values].sum()
    return _describe(
        name, {"count": count, "flag": "", "ncr": nuclear_to_cytoplasmic_ratio(*areas)}
    )


def _counted(name: str, count: int) -> str:
    return f"{name}: {count:,} {'nucleus' if count == 1 else 'nuclei'}"


def _plane_name(link: AnalysisLayer) -> str:
    analysis = link.analysis
    if link.store.planes == 1:
        return "This image"
    with suppress(NucsegError):  # The Measure widget says what is wrong with the depth axis.
        depths, unit = analysis.depth.depths(link.store.planes, analysis.method.image.depths)
        if unit == "um":
            return f"Plane {link.z}, at {depths[link.z]:g} µm"
    return f"Plane {link.z}"


def _describe(plane: str, summary: Summary) -> str:
    text = _counted(plane, summary["count"]) + "\n"
    if summary["flag"]:
        return text + f"No NCR: {REASONS[summary['flag']]}."
    text += f"NCR {summary['ncr']:.4f}"
    for column, unit in (("mean_area_um2", "µm²"), ("mean_area_px", "pixels")):
        if summary.get(column, 0) > 0:
            text += f", mean area {summary[column]:.1f} {unit}"
    return text
