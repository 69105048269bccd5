"""The choice of any Labels layer, and of the image that goes with one made elsewhere."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from magicgui.widgets import CheckBox, Container
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from napari.utils.events import Event
from psygnal import Signal

from ...image.image import Image
from ...labels.analysis import Analysis
from ...labels.store import LabelStore
from ...nuclei.calibration import settings_for
from ...nuclei.measuring import Labelled
from ...nuclei.method import NucleiMethod
from ...nuclei.settings import NucleiSettings
from ..images import at_time, finest, labels_of, series_of, shown_by, stack_of, time_in_view
from ..live.analysis_layer import holds_analysis, live
from ..live.live_layer import ILLUSTRATION
from ..time_slider import time_points_of
from ..widgets.forms import Fold, ParameterForm, column, narrow, row
from ..widgets.panel import Panel
from ..widgets.tasks import reported

NO_LAYER = (
    "Segment the nuclei of an image first, or open a Labels layer. "
    "For brain sections, use Measure hippocampus."
)


def holds_objects(layer: Layer) -> bool:
    if holds_analysis(layer):
        return holds_analysis(layer, NucleiMethod.kind)
    return isinstance(layer, Labels) and ILLUSTRATION not in layer.metadata


@dataclass(frozen=True)
class TimePoints:
    """The labels of a whole series as they were at one moment. Any thread may ask for them."""

    count: int
    labelled: Callable[[int], Labelled]
    origin: Callable[[int], Hashable]
    """What a time point's labels depend on: while it is equal, so are they."""


class EditWatcher:
    """Tells when the values of a Labels layer may have changed."""

    def __init__(self, panel: Panel, edited: Callable[[], None]) -> None:
        self._panel, self._edited = panel, edited
        self._point, self._recoloured = panel.viewer.dims.point, False

    def watch(self, layer: Labels | None) -> None:
        self._panel.stop_listening(self._on_paint, self._on_colours, self._on_redraw)
        if layer is not None:
            self._point = self._panel.viewer.dims.point
            self._panel.listen(layer.events.paint, self._on_paint)
            self._panel.listen(layer.events.colormap, self._on_colours)
            self._panel.listen(layer.events.set_data, self._on_redraw)

    def _on_paint(self) -> None:
        self._edited()

    def _on_colours(self, event: Event) -> None:
        self._recoloured = event.source.visible

    def _on_redraw(self) -> None:
        """Undo and new data announce themselves only by a redraw that nothing else explains."""
        if self._recoloured:
            self._recoloured = False
            return
        point, self._point = self._point, self._panel.viewer.dims.point
        if point == self._point:
            self._edited()


class LabelsChoice(Container):
    chosen = Signal()
    """Other labels, or another image or calibration for them."""
    edited = Signal()
    """The labels have changed."""

    def __init__(self, panel: Panel, *, follow: bool = True) -> None:
        self._panel = panel
        self._foreign: Labelled | None = None
        """Kept through strokes, with all that has been found out about the image."""
        self._time: int | None = None
        self._edits = 0
        self._watcher = EditWatcher(panel, self._on_edit)
        self.layer = panel.layer_choice(holds_objects, follow=follow)
        self.image = panel.layer_choice(self._fits, follow=False, nothing="none: the whole plane")
        blank = {"pixel_size": "unknown", "field": "automatic"}
        self.form = ParameterForm(NucleiSettings, list(blank), blank=blank)
        self._about_foreign = column(row("Image", self.image), self.form)
        super().__init__(widgets=[row("Labels", self.layer), self._about_foreign], labels=False)
        self.margins = (0, 0, 0, 0)
        self.layer.changed.connect(self._on_labels)
        self.image.changed.connect(self._on_image)
        self.form.edited.connect(lambda: self._choose())
        panel.listen(panel.viewer.dims.events.point, self._on_move)
        panel.listen(panel.viewer.layers.events.inserted, self._on_new_layer)
        self._on_labels()

    @property
    def analysis(self) -> Analysis | None:
        layer = self.layer.value
        return finest(layer).analysis if layer and holds_analysis(layer) else None

    @property
    def image_layer(self) -> ImageLayer | None:
        if self.analysis:
            return live(self._panel.viewer, self.layer.value).image
        return self.image.value or None

    def labelled(self) -> Labelled:
        """The labels as they are now."""
        if self.analysis:
            return Labelled.from_analysis(self.analysis)
        labels = labels_of(self.layer.value, self._time)
        if self._foreign is None or self._foreign.store.shape != labels.shape:
            image = stack_of(self.image.value) if self.image.value else None
            typed = {name: control.value or None for name, control in self.form.controls.items()}
            settings = settings_for(image or labels, **typed)
            self._foreign = Labelled.from_labels(labels.data, image, settings, depths=labels.depths)
        return self._foreign.with_labels(labels.data)

    def time_points(self) -> TimePoints | None:
        """None unless the labels are of a time series."""
        now = self.labelled()
        method, layer = now.method, self.layer.value
        if method.image.time_points == 1 or not (self.analysis or layer.ndim == 4):
            return None
        links = time_points_of(live(self._panel.viewer, layer)) if self.analysis else {}
        work = {time: link.store.corrections for time, link in links.items()}
        data, shared = finest(layer), (self.image_layer, method.settings, method.model)
        edits = None if links else (layer, self._edits)

        def labelled(time: int) -> Labelled:
            there = method.with_image(method.image.at(time=time))
            if edits is None:
                return Labelled(LabelStore(there, work.get(time)), there)
            return replace(now, method=there).with_labels(at_time(data, time))

        def origin(time: int) -> Hashable:
            return shared, edits, tuple(work.get(time, {}).items())

        return TimePoints(method.image.time_points, labelled, origin)

    def _fits(self, layer: Layer) -> bool:
        labels = self.layer.value
        if not isinstance(layer, ImageLayer) or labels is None:
            return False
        shape, shown = tuple(labels.level_shapes[0]), series_of(layer)
        return shape == tuple(layer.level_shapes[0]) or bool(shown and shape == shown.now.shape)

    def _on_labels(self) -> None:
        panel, layer = self._panel, self.layer.value
        panel.stop_listening(self._on_edit)
        self._about_foreign.visible = layer is not None and not self.analysis
        if self.analysis:
            panel.listen(self.analysis.changed, self._on_edit)
        self._watcher.watch(None if self.analysis else layer)
        self.image.reset_choices()
        self.image.value = next(filter(self._fits, panel.viewer.layers), False)
        self._on_image()

    def _on_new_layer(self, event: Event) -> None:
        """The image may well be opened after its labels."""
        if not self.analysis and list(filter(self._fits, self._panel.viewer.layers)) == [
            event.value
        ]:
            self.image.reset_choices()
            self.image.value = event.value

    def _on_image(self) -> None:
        self._panel.stop_listening(self._on_image, self._choose)
        layer, image = self.layer.value, self.image.value
        if layer and not self.analysis:
            for event in ("scale", "units"):
                self._panel.listen(getattr((image or layer).events, event), self._on_image)
            if image:
                self._panel.listen(image.events.data, self._choose)
            with reported():
                stack = stack_of(image) if image else labels_of(layer, self._time_in_view())
                self.form.show_values(settings_for(stack))
                self.form.controls["field"].enabled = bool(image)
        self._choose()

    def _choose(self) -> None:
        self._foreign, self._time = None, self._time_in_view()
        self.chosen.emit()

    def _time_in_view(self) -> int | None:
        """Of labels from elsewhere. An analysis is of one time point only."""
        layer, image = self.layer.value, self.image.value
        if not layer or self.analysis:
            return None
        timed = image if image and series_of(image) else layer
        return time_in_view(self._panel.viewer, timed) if timed.ndim == 4 else None

    def _on_move(self) -> None:
        if self._time != self._time_in_view():
            self._choose()

    def _on_edit(self) -> None:
        self._edits += 1
        self.edited.emit()


class OtherChannels(Fold):
    """A tick for each image layer that could be one more channel of the image."""

    chosen = Signal()

    def __init__(self, panel: Panel, source: LabelsChoice) -> None:
        super().__init__("Channels in other layers")
        self._source, self._viewer = source, panel.viewer
        self.boxes: dict[ImageLayer, CheckBox] = {}
        self._images: dict[str, Image] | None = None
        events = panel.viewer.layers.events
        for signal in (events.inserted, events.removed, events.renamed, source.chosen):
            panel.listen(signal, self._offer)
        self._offer()

    def images(self) -> dict[str, Image]:
        """The same object, until the choice changes."""
        if self._images is None:
            ticked = (layer for layer, box in self.boxes.items() if box.value)
            self._images = {layer.name: stack_of(layer) for layer in ticked}
        return self._images

    def _offer(self) -> None:
        image, before = self._source.image_layer, self.boxes
        layers = [layer for layer in self._viewer.layers if image and _may_join(layer, image)]
        if [(layer, layer.name) for layer in layers] == [(x, b.text) for x, b in before.items()]:
            self.visible = bool(layers)
            return
        self.content.clear()
        self.boxes = {}
        for layer in layers:
            ticked = before[layer].value if layer in before else _opened_together(layer, image)
            box = self.boxes[layer] = narrow(CheckBox(value=ticked, text=layer.name))
            box.changed.connect(self._on_tick)
            self.content.append(box)
        self.visible = bool(layers)
        self._on_tick()

    def _on_tick(self) -> None:
        self._images = None
        self.chosen.emit()


def _may_join(layer: Layer, image: ImageLayer) -> bool:
    """The channels of the image's own file are measured anyway."""
    if not isinstance(layer, ImageLayer) or layer is image or layer.rgb:
        return False
    files = [own and own.source and own.source.path for own in map(shown_by, (layer, image))]
    alike = tuple(layer.level_shapes[0]) == tuple(image.level_shapes[0])
    return alike and not (files[0] and files[0] == files[1])


def _opened_together(layer: ImageLayer, image: ImageLayer | None) -> bool:
    """As other readers, and napari's Split Stack, give a file's channels."""
    if image is None or shown_by(layer) or shown_by(image):
        return False
    return layer.source.path == image.source.path
