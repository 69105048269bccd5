"""The controls for `NucleiSettings`: a few plain ones first, the rest under a fold."""

from contextlib import suppress
from typing import Any

from magicgui.widgets import CheckBox, Container
from napari.layers import Image
from psygnal import Signal

from ...errors import NucsegError
from ...nuclei.calibration import CALIBRATION, SIZES, with_pixel_size
from ...nuclei.method import NucleiMethod
from ...nuclei.settings import INFERRED, NucleiSettings
from ..images import stack_of
from ..widgets.forms import Fold, ParameterForm, align, button, row
from ..widgets.tasks import reported

NO_IMAGE = "Drop an image or a folder of frames on the window, or try File ▸ Open Sample ▸ NucSeg."
# The slider's range, in pixels. It widens for a size that is typed or found.
USUAL_SIZES = (4, 60)
# These describe the image, so resetting the method's parameters leaves them.
OF_THE_IMAGE = ("full_scale", "pixel_aspect")
OF_THE_PAPER = ("filter_", "growth_")
"""How the names begin of the parameters that the standard method does not have."""
AUTOMATIC = ("dark_nuclei", "reflectance", "field")


class NucleiSettingsForm(Container):
    edited = Signal(object)
    """The user has made these new, valid settings."""

    def __init__(self) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        described = NucleiSettings.descriptions()
        self._advanced = [name for name, about in described.items() if about.advanced]
        pixels = ParameterForm(NucleiSettings, ["pixel_size"], blank={"pixel_size": "unknown"})
        size = ParameterForm(NucleiSettings, ["nucleus_size"], sliders=["nucleus_size"])
        self._choices = ParameterForm(
            NucleiSettings,
            ["threshold", *AUTOMATIC],
            sliders=["threshold"],
            blank=dict.fromkeys(AUTOMATIC, "automatic"),
        )
        self._folded = ParameterForm(
            NucleiSettings, ["method", *self._advanced], blank={"full_scale": "automatic"}
        )
        self.plain = [pixels, size, self._choices]
        """The forms that are not under the fold."""
        self._forms = [*self.plain, self._folded]
        self.controls = {name: c for form in self._forms for name, c in form.controls.items()}
        self.automatic_size = CheckBox(
            text="Automatic nucleus size",
            tooltip="<p>Find the size from the image. Moving the slider overrules it.</p>",
        )
        self.automatic_size.changed.connect(self._on_automatic_size)
        self.reset_button = button("Reset", self.reset, "Return to the method's own values.")
        self.fold = Fold("Advanced", self._folded, row(self.reset_button))
        self.extend([pixels, size, self.automatic_size, self._choices])
        for form in self._forms:
            form.edited.connect(self._on_edit)
        self.show_settings(NucleiSettings())
        align(*self.plain)

    def show_settings(self, settings: NucleiSettings, found: NucleiSettings | None = None) -> None:
        """`found` has what was inferred. That is told, but other stacks do not inherit it."""
        self.settings, self.found = settings, found or settings
        shown = settings.replace(nucleus_size=self.found.nucleus_size).resolved()
        size, pixel = shown.nucleus_size or 0, settings.pixel_size or 1
        slider = self.controls["nucleus_size"]
        low, high = (limit * pixel for limit in USUAL_SIZES)
        with slider.changed.blocked(), self.automatic_size.changed.blocked():
            slider.range = min(low, size), max(high, size)
            self.automatic_size.value = settings.nucleus_size is None
        for form in self._forms:
            form.show_values(shown, calibrated=settings.pixel_size is not None)
        for name in self._advanced:
            self._folded.offer(
                name, settings.method == "paper" or not name.startswith(OF_THE_PAPER)
            )
        for form, names in ((self._choices, AUTOMATIC), (self._folded, ["full_scale"])):
            for name in names:
                unset = getattr(settings, name) is None
                form.show_found(name, getattr(self.found, name) if unset else None)

    def show_method(self, method: NucleiMethod) -> None:
        known = method.known_settings
        if method.settings != self.settings or (known.complete and known != self.found):
            self.show_settings(method.settings, known)

    def change(self, **changes: object) -> None:
        settings = self.settings
        with reported():
            settings = settings.replace(**changes)
        # What was found stays in sight until it is found anew, so that the slider does not jump.
        same_unit = settings.pixel_size == self.settings.pixel_size
        found = settings.filled(
            **{name: getattr(self.found, name) for name in INFERRED if same_unit}
        )
        changed = settings is not self.settings
        self.show_settings(settings, found)
        if changed:
            with reported():
                self.edited.emit(settings)

    def set_image(self, image: Image | None) -> str:
        """Keep the tuning, but take this image's calibration. Tells why not, if it cannot."""
        if image is None:
            return NO_IMAGE
        try:
            stack = stack_of(image)
        except NucsegError as error:
            return str(error)
        values = self.settings.to_dict() | {name: getattr(stack, name) for name in CALIBRATION}
        if (self.settings.pixel_size is None) != (stack.pixel_size is None):
            values |= dict.fromkeys(SIZES)
        self.show_settings(usable_settings(values))
        return ""

    def reset(self) -> None:
        defaults = NucleiSettings().to_dict()
        self.change(**{name: defaults[name] for name in self._advanced if name not in OF_THE_IMAGE})

    def _on_automatic_size(self, automatic: bool) -> None:
        self.change(nucleus_size=None if automatic else self.controls["nucleus_size"].value)

    def _on_edit(self, name: str, value: Any) -> None:
        changes = {name: value}
        if name == "pixel_size":
            with suppress(NucsegError):  # `change` will say why.
                changes = with_pixel_size(self.settings, value).to_dict()
        self.change(**changes)


def usable_settings(values: dict[str, Any]) -> NucleiSettings:
    """Where the nucleus size cannot be right for this pixel size, leave it to be found."""
    try:
        return NucleiSettings(**values)
    except NucsegError:
        return NucleiSettings.from_dict(values | dict.fromkeys(SIZES) | {"method": "adaptive"})
