"""The "Hippocampus" widget: one button finds it. The calibration and the settings are here too."""

from functools import partial
from typing import cast

from napari.components import ViewerModel

from ...errors import NucsegError
from ...files.settings import StoredSettings
from ...hippocampus.method import SectionMethod
from ...hippocampus.model import HippocampusModel
from ...hippocampus.settings import HippocampusSettings
from ...image.image import Image
from ...jobs import Value
from ...models.model import Model
from ...parameters import Parameters
from ..widgets.analysis_panel import AnalysisPanel
from ..widgets.calibration import TYPED, UNKNOWN, origins, own_origin
from ..widgets.forms import Fold, ParameterForm, align, button, column, embed, note, row
from ..widgets.image_choice import image_choice
from ..widgets.settings_files import SettingsFiles
from ..widgets.tasks import reported
from .atlas_view import AtlasView
from .guide_layers import shown_localization
from .layer import sections_of
from .operations import BUSY, Operation, link_of
from .section_controls import may_drop_points
from .status import describe
from .subfield_layers import subfield_layers

NO_IMAGE = "Drop a section or a folder of sections on the window, or try File ▸ Open Sample."
NOT_FOUND = (
    "If there is a hippocampus, choose a channel that shows all cells, check the pixel size, or "
    "mend it in the Correct tab."
)
STAGES = {
    "localize": ("Locate", "Fit the atlas anew, and show its points: the paper's localization."),
    "segment": ("Outline", "Outline the layers around the points: the paper's segmentation."),
    "expand": ("Extend", "Follow the layers beyond the points: the paper's expansion."),
}
FROM_THE_ATLAS = "The borders of CA1, CA2 and CA3 come from the atlas, not from a marker."


class HippocampusWidget(AnalysisPanel[SectionMethod]):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._settings = HippocampusSettings()
        self._model: HippocampusModel | None = None
        self._sections: Image | None = None
        self._problem = ""
        self.image = image_choice(self)
        self.find_button = button(
            "Find hippocampus", self.start, "Its two cell layers, and their subfields."
        )
        self.stage_buttons = {
            stage: button(text, partial(self.run, stage), tooltip)
            for stage, (text, tooltip) in STAGES.items()
        }
        self.status, self.origin, self.atlas = note(lines=3), note(), AtlasView()
        self.results = column(embed(self.atlas), note(FROM_THE_ATLAS))
        self._build_settings()
        self.lay_out(
            row("Image", self.image),
            self.find_button,
            self.tasks,
            self.status,
            self.work,
        )
        self.image.changed.connect(self._find_link)
        layers = self.viewer.layers
        for signal in (layers.events.inserted, layers.events.removed):
            self.listen(signal, self._find_link)
        self._find_link()

    def _build_settings(self) -> None:
        plain = ["pixel_size"], ["section_spacing"], ["image_left"]
        advanced = [name for name in HippocampusSettings.descriptions() if [name] not in plain]
        blank = {"pixel_size": UNKNOWN, "section_spacing": UNKNOWN, "number_step": "from the names"}
        self._forms = [
            ParameterForm(HippocampusSettings, names, blank=blank) for names in (*plain, advanced)
        ]
        self.controls = {name: c for form in self._forms for name, c in form.controls.items()}
        for form in self._forms:
            form.edited.connect(self._on_setting)
            form.show_values(self._settings)
        pixels, self._spacing, side, folded = self._forms
        align(pixels, self._spacing, side)
        self.files = SettingsFiles(
            "hippocampus",
            (HippocampusSettings,),
            current=self._current,
            use_settings=self._use_settings,
            use_model=self._use_model,
        )
        self.fold = Fold("Advanced", folded, row("Step by step", *self.stage_buttons.values()))
        files = Fold("Model and settings files", self.files)
        self.work = column(pixels, self._spacing, self.origin, side, self.results, self.fold, files)

    def start(self) -> None:
        """Find the hippocampus, unless that has been done, or there is no image."""
        if self.find_button.enabled and not self.tasks.task:
            self.run(None)

    def run(self, stage: str | None) -> None:
        link = self.link
        if stage == "localize" and link and not may_drop_points(link.analysis.method.guide(link.z)):
            return
        operation = Operation(
            self.viewer, link or self.image.value, stage, self._settings, self._model
        )
        self.tasks.run(BUSY[stage], operation.work, operation.finish)

    def refresh(self) -> None:
        link = self.link
        if link:
            method = link.analysis.method
            self._settings, self._model, self._sections = (
                method.settings,
                method.model,
                method.image,
            )
            self.atlas.show_place(shown_localization(link) or subfield_layers(link).place)
        # A section that was taken only to a stage can still be finished.
        due = link is None or link.analysis.method.guide(link.z).stage is not None
        self.work.enabled = self._sections is not None
        self.find_button.visible, self.find_button.enabled = due, due and self.work.enabled
        self.results.visible = link is not None
        self.status.value = describe(link, NOT_FOUND) if link else self._problem
        for form in self._forms:
            form.show_values(self._settings)
        self.files.show_model(self._model)
        self._show_calibration(link.z if link else 0)

    def _show_calibration(self, z: int) -> None:
        sections, settings = self._sections, self._settings
        own = sections.pixel_sizes[z] if sections else None
        self.controls["pixel_size"].native.setSpecialValueText(f"{own:.4f}" if own else UNKNOWN)
        series = self._spacing.visible = bool(sections and sections.planes > 1)
        self.origin.value = ""
        if sections:
            pixels = TYPED if settings.pixel_size else own_origin(sections) if own else UNKNOWN
            spaced = series and settings.section_spacing
            self.origin.value = origins(pixels, TYPED if spaced else None, "section spacing")
            if series and not spaced:
                self.origin.value += " Volumes need the section spacing."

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
        layer = self.image.value
        link = link_of(self.viewer, layer)
        if self.link and not link:
            # One image's pixel size and spacing say nothing of the next.
            self._settings = self._settings.for_labels.replace(pixel_size=None)
        self._sections, self._problem = None, NO_IMAGE
        if layer is not None and link is None:
            try:
                self._sections, self._problem = sections_of(layer, reopen=False), ""
            except NucsegError as error:
                self._problem = str(error)
        self.bind(link)
