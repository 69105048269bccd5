"""The "Segment nuclei" widget: settings that act on the plane in view as they are changed."""

from functools import partial
from typing import cast

from magicgui.widgets import CheckBox
from napari.components import ViewerModel
from napari.utils.events import Event

from ...files.settings import StoredSettings
from ...image.image import Image as Stack
from ...labels.method import is_slide_sized
from ...measure.settings import DepthSettings, MeasureSettings
from ...models.model import Model
from ...nuclei.calibration import settings_from
from ...nuclei.method import NucleiMethod
from ...nuclei.model import NucleiModel, check_model
from ...nuclei.settings import NucleiSettings
from ...parameters import Parameters
from ..images import finest, stack_of
from ..live.analysis_layer import AnalysisLayer, holds_analysis, live
from ..widgets.analysis_panel import AnalysisPanel
from ..widgets.forms import Fold, align, button, column, row
from ..widgets.image_choice import image_choice
from ..widgets.image_parts import ImageParts
from ..widgets.settings_files import SettingsFiles
from ..widgets.tasks import reported
from .layer import add_nuclei
from .overlays import OVERLAYS, TIME_MATRIX, add_overlay
from .readout import UNSEARCHED, Readout
from .settings_form import NucleiSettingsForm
from .taking import LabelsTaker
from .volume_choice import VolumeChoice


class SegmentWidget(AnalysisPanel[NucleiMethod]):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._problem, self._depth, self._measure = "", DepthSettings(), MeasureSettings()
        self._models: dict[str, NucleiModel | None] = {}
        """The user's own models, by method."""
        self.image = image_choice(self)
        self.parts = ImageParts(self.viewer)
        self.segment_button = button(
            "Segment", self.segment, "Add a layer of nuclei that follows the settings below."
        )
        self.readout = Readout()
        self.form = NucleiSettingsForm()
        self.volume = VolumeChoice()
        self.form.insert(1, self.volume)  # Right below the pixel size.
        align(*self.form.plain, self.volume.form)
        self.overlays = {name: CheckBox(text=name, tooltip=o.help) for name, o in OVERLAYS.items()}
        self.files = SettingsFiles(
            "nuclei",
            (NucleiSettings, DepthSettings, MeasureSettings),
            current=self._current,
            use_settings=self._use_settings,
            use_model=self._use_model,
        )
        files = Fold("Model and settings files", self.files)
        self.taker = LabelsTaker(self, self._live_layer)
        taken = Fold("Labels made elsewhere", self.taker)
        self.form.fold.content.append(self.overlays[TIME_MATRIX])
        plain = [box for name, box in self.overlays.items() if name != TIME_MATRIX]
        self.work = column(self.form, *plain, self.form.fold, files, taken)
        self.lay_out(
            row("Image", self.image),
            self.parts,
            self.segment_button,
            self.readout,
            self.work,
        )
        self.form.edited.connect(self._apply)
        self.volume.edited.connect(self._on_depth)
        for name, box in self.overlays.items():
            box.changed.connect(partial(self._show_overlay, name))
        self.image.changed.connect(self._on_image)
        events = self.viewer.layers.events
        for signal in (events.inserted, events.removed):
            self.listen(signal, self._find_nuclei)
        self.listen(self.viewer.layers.selection.events.active, self._follow_selection)
        self._on_image()

    def start(self) -> None:
        """Segment, unless that has been done, or there is no image."""
        if self._due and self.segment_button.enabled:
            self.segment()

    def segment(self) -> None:
        """Planes are segmented as they are shown, but a slide only now."""
        link = self._live_layer()
        if link.store.slide:
            link.array.await_planes([0])

    @property
    def _due(self) -> bool:
        return self.link is None or (self.link.store.slide and not self.link.store.ready(0))

    def _add_layer(self) -> None:
        settings = self.form.settings
        model = self._models.get(settings.method)
        depth, measure = self._depth, self._measure
        chosen = settings.to_dict() | depth.to_dict()
        layer = add_nuclei(self.viewer, self.image.value, model=model, **chosen)
        finest(layer).analysis.measure = measure

    def refresh(self) -> None:
        link = self.link
        self.work.enabled = self.segment_button.enabled = not self._problem
        self.segment_button.visible = self._due
        for name, box in self.overlays.items():
            with box.changed.blocked():
                box.enabled, box.value = link is not None, bool(link and name in link.overlays)
        if link:
            method = link.analysis.method
            self._models[method.settings.method] = method.model
            self.form.show_method(method)
            self.readout.show_plane(link)
        image = None if self._problem or self.image.value is None else stack_of(self.image.value)
        if not link:
            self.readout.say(UNSEARCHED if image and is_slide_sized(image.shape) else self._problem)
        self.volume.show_for(image, self.form.found, link.analysis.depth if link else self._depth)
        self.files.show_model(self._models.get(self.form.settings.method))

    def close_down(self) -> None:
        self.readout.forget()
        super().close_down()

    def _on_change(self) -> None:
        if self.bound.image is not self.image.value:
            self.bind(None)
        self.refresh()

    def _live_layer(self) -> AnalysisLayer[NucleiMethod]:
        if self.link is None:
            self._add_layer()
        return self.bound

    def _on_depth(self, name: str, value: float | bool | None) -> None:
        with reported():
            if self.link:
                self.link.analysis.depth = self.link.analysis.depth.replace(**{name: value})
            else:
                self._depth = self._depth.replace(**{name: value})
        self.refresh()

    def _apply(self, settings: NucleiSettings) -> None:
        if self.link:
            model = self._models.get(settings.method)
            with reported():
                self.link.store.method = self.link.analysis.method.configured(settings, model)
        self.refresh()

    def _current(self) -> tuple[Stack, list[Parameters]]:
        depth = self.link.analysis.depth if self.link else self._depth
        measure = self.link.analysis.measure if self.link else self._measure
        return stack_of(self.image.value), [self.form.settings, depth, measure]

    def _use_settings(self, stored: StoredSettings) -> None:
        image, model = stack_of(self.image.value), cast(NucleiModel | None, stored.model)
        values = stored.values_for(image.source.path if image.source else None)
        settings, self._depth = settings_from(image, values, stored.given)
        self._measure = MeasureSettings().overruled(values)
        check_model(settings, model)
        self._models[settings.method] = model
        self.form.change(**settings.to_dict())
        if self.link:
            self.link.analysis.depth, self.link.analysis.measure = self._depth, self._measure

    def _use_model(self, chosen: Model | None) -> None:
        model = cast(NucleiModel | None, chosen)
        method = model.method if model else self.form.settings.method
        self._models[method] = model
        self.form.change(method=method)

    def _show_overlay(self, name: str, shown: bool) -> None:
        if shown:
            with reported():
                add_overlay(self.bound, name)
            self.refresh()
        else:
            self.bound.overlays[name].remove()

    def _on_image(self) -> None:
        self._problem, self._depth = self.form.set_image(self.image.value), DepthSettings()
        self.parts.show_for(self.image.value)
        self._find_nuclei()

    def _nuclei(self) -> list[AnalysisLayer[NucleiMethod]]:
        layers = [layer for layer in self.viewer.layers if holds_analysis(layer, "nuclei")]
        return [live(self.viewer, layer) for layer in layers]

    def _find_nuclei(self) -> None:
        links = [link for link in self._nuclei() if link.image is self.image.value]
        active = [link for link in links if link.layer is self.viewer.layers.selection.active]
        kept = [link for link in links if link is self.link]
        self.bind(next(iter(active + kept + links), None))

    @reported()
    def _follow_selection(self, event: Event) -> None:
        for link in self._nuclei():
            if link.layer is event.value and link.image in self.image.choices:
                self.image.value = link.image
                self._find_nuclei()
