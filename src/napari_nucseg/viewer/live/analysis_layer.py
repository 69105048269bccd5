"""A live layer whose corrections are the user's work on an image."""

from importlib import import_module
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap
from napari.utils.events import Event
from napari.utils.notifications import show_warning
from qtpy.QtCore import QTimer

from ...files.analysis.opening import changed_planes_note
from ...image.image import Image
from ...labels.analysis import Analysis, name_planes
from ...labels.checksums import plane_checksums
from ...labels.method import StorableMethod
from ...labels.prefetch import LARGEST_PREFETCHED
from ...labels.store import LabelStore
from ..images import finest, geometry, shown_by, time_suffix
from ..widgets.tasks import LatestTask, Task, reported
from .live_array import LiveLabels
from .live_layer import LiveLayer, go_to_plane
from .saver import Saver
from .slides import layer_data
from .tools import Tools

REVIEW_KEY, NEXT_KEY, PREVIOUS_KEY = "R", "N", "Shift-N"
# Unlike many of napari's own, these show on grey speckle. Red is left to rejected candidates.
# They are nine, since ids on two planes often differ by a round number, which eight would divide.
COLOURS = "yellow cyan lime magenta orange deepskyblue springgreen violet hotpink"
# The pixels in view are checked once the user has rested on them for this long.
REST_MS = 700


class AnalysisLayer[M: StorableMethod](LiveLayer):
    """What every job's layer does. The job's own is the `LAYER` in `viewer/KIND/layer.py`."""

    store: LabelStore[M]
    tools_class: type[Tools] = Tools
    plane_word = "plane"
    """What the job's users call one."""

    def __init__(self, viewer: ViewerModel, layer: Labels, image: ImageLayer | None) -> None:
        super().__init__(viewer, layer, image)
        self.analysis: Analysis[M] = finest(layer).analysis
        self.saver = Saver(self, self.analysis)
        self.tools = self.tools_class(self)
        self.bind_key(REVIEW_KEY, lambda: self.review(not self.reviewed))
        self.bind_key(NEXT_KEY, lambda: self.jump(1))
        self.bind_key(PREVIOUS_KEY, lambda: self.jump(-1))

        self._checking_view, self._checking_reviews = LatestTask(), LatestTask()
        self._rest = QTimer(self)
        self._rest.setSingleShot(True)
        self._rest.timeout.connect(self._check_view)
        self.removed.connect(self._stop_checking)
        if image is not None:
            self.listen(image.events.data, self._on_new_pixels)
            self.listen(image.events.set_data, self._on_image_drawn)

    @staticmethod
    def image_of(layer: ImageLayer) -> Image:
        """The layer's pixels as this job takes them."""
        raise NotImplementedError

    @property
    def reviewed(self) -> bool:
        return self.store.reviewed(self.z)

    def review(self, reviewed: bool) -> None:
        z = self.z
        self.array.await_planes([z])
        self.store.review(z, reviewed)

    def jump(self, direction: int) -> None:
        """Go to the next edited or reviewed plane in this direction, round the end if need be."""
        here, planes = self.z, self.store.planes
        if others := [z for z in self.store.worked_on if z != here]:
            nearest = min(others, key=lambda z: (z - here) * direction % planes)
            go_to_plane(self.viewer, self.layer, nearest)

    @reported()
    def _on_new_pixels(self, event: Event) -> None:
        """As when another plugin's filter is tuned. Labels of the old pixels must not stay up."""
        layer = event.source
        if self.image is None:
            return
        if tuple(layer.level_shapes[0])[-3:] != self.store.shape:
            self.image, self.layer.visible = None, False
            self.changed.emit()
            show_warning(
                f"{self.layer.name} belongs to the pixels that {layer.name} had, so is hidden."
            )
            return
        corrections = self.store.corrections
        marked = [z for z in corrections if corrections[z].frozen]
        reviewed = [z for z in marked if corrections[z].reviewed]
        image = self.image_of(layer)
        self.analysis.use_image(image)

        def notice(task: Task[dict[int, str]]) -> None:
            self.analysis.notice_pixels(task.result())
            if lapsed := [z for z in reviewed if not self.store.reviewed(z)]:
                show_warning(
                    f"{layer.name} has other pixels than when you reviewed {name_planes(lapsed)}. "
                    "Your corrections are kept, and the review marks return with the old pixels."
                )

        self._checking_view.forget()
        self._checking_reviews.run(lambda: plane_checksums(image, planes=marked), notice)

    def _on_image_drawn(self) -> None:
        self._rest.start(REST_MS)

    def _check_view(self) -> None:
        """Nothing announces an array that is changed in place, or a file that is rewritten."""
        image, z = self.analysis.method.image, self.z
        height, width = image.shape[-2:]

        def notice(task: Task[dict[int, str]]) -> None:
            if changed := self.analysis.notice_pixels(task.result()):
                show_warning(changed_planes_note(image.name, changed))

        if height * width <= LARGEST_PREFETCHED:
            self._checking_view.run(lambda: plane_checksums(image, planes=[z]), notice)

    def _stop_checking(self) -> None:
        self._rest.stop()
        self._checking_view.forget()
        self._checking_reviews.forget()


class AnalysisLabels(LiveLabels):
    """The array of an analysis, which is how writers and widgets find it from a layer."""

    def __init__(self, analysis: Analysis, *, attended: bool = False) -> None:
        super().__init__(analysis.store, attended=attended)
        self.analysis = analysis


def holds_analysis(layer: Layer, kind: str | None = None) -> bool:
    data = finest(layer)
    return isinstance(data, AnalysisLabels) and kind in (None, data.analysis.method.kind)


def live(viewer: ViewerModel, layer: Labels, image: ImageLayer | None = None) -> AnalysisLayer:
    """The link between this layer and its analysis, made now if there is none."""
    array = finest(layer)
    if array.link:
        return array.link
    method = array.analysis.method
    if image is None:
        image = next((x for x in viewer.layers if shown_by(x) is method.image), None)
    return import_module(f"..{method.kind}.layer", __package__).LAYER(viewer, layer, image)


def links_in(viewer: ViewerModel, kind: str | None = None) -> list[AnalysisLayer]:
    return [live(viewer, layer) for layer in list(viewer.layers) if holds_analysis(layer, kind)]


def add_analysis(viewer: ViewerModel, analysis: Analysis, image: ImageLayer) -> Labels:
    array = AnalysisLabels(analysis, attended=True)
    layer = Labels(layer_data(array), **label_options(analysis, image.name), **geometry(image))
    live(viewer, layer, image)
    viewer.add_layer(layer)
    return layer


def label_options(analysis: Analysis, image_name: str) -> dict[str, Any]:
    return {
        "name": f"{image_name}{time_suffix(analysis.method.image)} {analysis.method.kind}",
        "opacity": 0.5,
        "multiscale": analysis.store.slide,
        "colormap": CyclicLabelColormap(colors=["transparent", *COLOURS.split()]),
    }
