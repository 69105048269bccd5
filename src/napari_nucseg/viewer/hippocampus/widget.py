"""The "Hippocampus" widget: one button for everything, and the means to step in."""

import dataclasses
from functools import partial
from typing import cast

from magicgui.widgets import CheckBox, ComboBox
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from ...files.settings import StoredSettings
from ...hippocampus.guide import Guide
from ...hippocampus.method import SectionMethod
from ...hippocampus.model import HippocampusModel
from ...hippocampus.settings import OF_SERIES, HippocampusSettings
from ...hippocampus.steps.cuts import PLANES, level_in_words, upright_cuts
from ...image.image import Image
from ...jobs import Value
from ...models.model import Model
from ...parameters import Parameters
from ..widgets.analysis_panel import AnalysisPanel
from ..widgets.forms import Fold, ParameterForm, button, column, confirm, embed, narrow, note, row
from ..widgets.settings_files import SettingsFiles
from ..widgets.tasks import reported
from .atlas_view import AtlasView
from .guide_layers import guide_layers, known_outcome, shown_localization
from .layer import sections_of
from .measuring import Measuring
from .operations import BUSY, Operation, link_of
from .series_view import SeriesView
from .subfield_layers import subfield_layers

NO_IMAGE = "Drop a section or a folder of sections on the window, or try File ▸ Open Sample."
NOT_FOUND = (
    "Not found (confidence {:.2f}). If there is a hippocampus, choose a channel that shows all "
    "cells, check the pixel size, draw its region, or paint it."
)
POOR_FIT = "This fit is poor (confidence {:.2f}). Drag the points, or press Segment to accept it."
STAGE_HELP = {
    "localize": "Find the layers and the atlas slice anew.",
    "segment": "Outline the layers in windows round the points.",
    "expand": "Follow the layers beyond the points.",
}
CORRECTING = (
    "The borders of CA1, CA2 and CA3 come from the atlas, not from a marker. To mend the layers, "
    "paint the pyramidal one (sp) as 1 and the granule one (sg) as 2."
)
AUTOMATIC = (None, None)


class HippocampusWidget(AnalysisPanel[SectionMethod]):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._settings = HippocampusSettings()
        self._model: HippocampusModel | None = None
        self.image = self.layer_choice(lambda layer: isinstance(layer, ImageLayer))
        self.find_button = button(
            "Find hippocampus", partial(self.run, None), "Localize, segment, expand and measure."
        )
        self.stage_buttons = {
            stage: button(stage.capitalize(), partial(self.run, stage), tooltip)
            for stage, tooltip in STAGE_HELP.items()
        }
        self.status = note()
        self._build_guides()
        self._build_settings()
        self.measuring = Measuring(self)
        self.series = SeriesView(self)
        self.series.form.edited.connect(self._on_setting)
        self.start = column(self.find_button, row(*self.stage_buttons.values()))
        self.results = column(self.guides, self.measuring, self.series, note(CORRECTING))
        self.lay_out(
            row("Image", self.image), self.start, self.tasks, self.status, self.results, self.fold
        )
        self.image.changed.connect(self._find_link)
        layers = self.viewer.layers
        for signal in (layers.events.inserted, layers.events.removed):
            self.listen(signal, self._find_link)
        self._find_link()

    def _build_guides(self) -> None:
        self.atlas = AtlasView()
        slices = [
            (f"{plane}, {level_in_words(plane, cut.number)}", (plane, cut.number))
            for plane in PLANES
            for cut in upright_cuts(plane)
        ]
        self.slice = narrow(ComboBox(choices=[("automatic", AUTOMATIC), *slices]))
        self.slice.changed.connect(self._on_slice)
        self.region_button = button(
            "Draw region", self.draw_region, "Drag a rectangle in which to look for it."
        )
        self.points_button = button(
            "Drag points", self.drag_points, "Move, add or delete points. The labels follow."
        )
        self.reset_button = button(
            "Reset…", self.reset, "Drop the level, region, points and borders that you set here."
        )
        tools = row(self.region_button, self.points_button, self.reset_button)
        self.borders_button = button(
            "Drag borders", self.drag_borders, "Move a border between CA fields along the layer."
        )
        self.flipped = CheckBox(
            text="Face down", tooltip="This section was mounted face down: swap its sides."
        )
        self.flipped.changed.connect(self._on_flipped)
        self.guides = column(
            embed(self.atlas),
            row("Level", self.slice),
            row(self.borders_button, self.flipped),
            tools,
        )

    def _build_settings(self) -> None:
        names = [name for name in HippocampusSettings.descriptions() if name not in OF_SERIES]
        self.form = ParameterForm(
            HippocampusSettings, names, blank={"pixel_size": "from the image"}
        )
        self.form.edited.connect(self._on_setting)
        self.files = SettingsFiles(
            "hippocampus",
            (HippocampusSettings,),
            current=self._current,
            use_settings=self._use_settings,
            use_model=self._use_model,
        )
        self.fold = Fold("Settings", self.form, self.files)

    def run(self, stage: str | None) -> None:
        link = self.link
        if stage == "localize" and link and not self._may_drop_points():
            return
        operation = Operation(
            self.viewer, link or self.image.value, stage, self._settings, self._model
        )
        self.tasks.run(BUSY[stage], operation.work, operation.finish)

    def draw_region(self) -> None:
        guides = guide_layers(self.bound)
        guides.show(guides.region, "add_rectangle")

    def drag_points(self) -> None:
        guides = guide_layers(self.bound)
        guides.show(guides.points, "select")

    def drag_borders(self) -> None:
        subfield_layers(self.bound).drag_borders()

    def reset(self) -> None:
        if confirm("Drop the level, region, points and borders that you set for this section?"):
            self._set_guide(Guide())

    def refresh(self) -> None:
        link = self.link
        self.start.enabled = link is not None or self.image.value is not None
        self.results.visible = link is not None
        if link:
            method = link.analysis.method
            self._settings, self._model = method.settings, method.model
            guide, place = method.guide(link.z), shown_localization(link)
            with self.slice.changed.blocked(), self.flipped.changed.blocked():
                self.slice.value = guide.plane, guide.slice_number
                self.flipped.value = guide.flipped
            fitted = subfield_layers(link).place
            self.borders_button.enabled = bool(fitted and fitted.landmarks)
            self.reset_button.enabled = guide != Guide()
            self.points_button.enabled = place is not None
            self.atlas.show_place(place or fitted)
        self.status.value = self._describe() if link else "" if self.start.enabled else NO_IMAGE
        self.form.show_values(self._settings)
        self.files.show_model(self._model)
        self.files.enabled = self.start.enabled
        self.measuring.refresh()
        self.series.refresh()

    def close_down(self) -> None:
        self.measuring.forget()
        super().close_down()

    def _describe(self) -> str:
        link, z = self.bound, self.bound.z
        method, place = link.analysis.method, shown_localization(link)
        name = f"{method.image.names[z]}: " if link.store.planes > 1 else ""
        if error := link.store.error(z):
            return f"{name}{error}"
        if (outcome := known_outcome(link, z)) is None:
            return name + ("Reviewed." if link.reviewed else BUSY[None])
        if place is None or not outcome.found:
            return name + (POOR_FIT if place else NOT_FOUND).format(outcome.confidence)
        size = method.pixel_size(z)
        return (
            f"{name}Found, with confidence {outcome.confidence:.2f}. "
            f"{place.plane.capitalize()}, {level_in_words(place.plane, place.atlas_slice)}. "
            f"{'Dark' if outcome.dark_cells else 'Bright'} cells, "
            + (f"{size:g} µm a pixel." if size else "pixel size unknown.")
            + (" It is reviewed, so its labels stay as they are." if link.reviewed else "")
        )

    def _may_drop_points(self) -> bool:
        guide = self.bound.analysis.method.guide(self.bound.z)
        moved = guide.accepted or guide.landmarks
        return not moved or confirm("Fit the atlas anew, in place of the points that you moved?")

    def _set_guide(self, guide: Guide) -> None:
        self.tasks.cancel()
        self.bound.store.method = self.bound.analysis.method.with_guide(self.bound.z, guide)

    def _on_flipped(self, flipped: bool) -> None:
        guide = self.bound.analysis.method.guide(self.bound.z)
        self._set_guide(dataclasses.replace(guide, flipped=flipped))

    def _on_slice(self, chosen: tuple[str | None, int | None]) -> None:
        guide = self.bound.analysis.method.guide(self.bound.z)
        if self._may_drop_points():
            self._set_guide(guide.refitted(plane=chosen[0], slice_number=chosen[1], landmarks=None))
        self.refresh()

    def _on_setting(self, name: str, value: Value) -> None:
        with reported():
            self._configure(self._settings.replace(**{name: value}))
        self.refresh()

    def _configure(self, settings: HippocampusSettings) -> None:
        self._settings = settings
        if self.link:
            self.link.store.method = self.link.analysis.method.with_settings(settings)

    def _current(self) -> tuple[Image, list[Parameters]]:
        image = self.link.analysis.method.image if self.link else sections_of(self.image.value)
        return image, [self._settings]

    def _use_settings(self, stored: StoredSettings) -> None:
        calibrated = all(self._current()[0].pixel_sizes)
        own = {"pixel_size": None} if calibrated else {}
        self._configure(HippocampusSettings.from_dict({**stored.values, **own, **stored.given}))
        self._use_model(stored.model)

    def _use_model(self, model: Model | None) -> None:
        self._model = cast("HippocampusModel | None", model)  # `SettingsFiles` checks its kind.
        if self.link:
            self.link.store.method = self.link.analysis.method.with_model(self._model)
        self.refresh()

    def _find_link(self) -> None:
        link = link_of(self.viewer, self.image.value)
        if self.link and not link:
            # One image's pixel size and spacing say nothing of the next.
            self._settings = self._settings.for_labels.replace(pixel_size=None)
        self.bind(link)
