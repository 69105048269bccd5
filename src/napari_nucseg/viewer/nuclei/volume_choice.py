"""The z step, where it and the pixel size came from, and the choice of nuclei in 3-D."""

import numpy as np
from magicgui.widgets import CheckBox, Container
from psygnal import Signal

from ...image.image import Image
from ...measure.linking import gives_volumes
from ...measure.settings import DepthSettings
from ...nuclei.settings import USUAL_NUCLEUS_SIZE, NucleiSettings
from ..widgets.calibration import TYPED, UNKNOWN, origins, own_origin
from ..widgets.forms import ParameterForm, note


class VolumeChoice(Container):
    edited = Signal(str, object)
    """The name of a `DepthSettings` parameter, and the value that the user has given it."""

    def __init__(self) -> None:
        self.form = ParameterForm(DepthSettings, ["z_step"], blank={"z_step": "unknown"})
        self.link = CheckBox(
            text="Nuclei in 3-D",
            tooltip="<p>Each nucleus is one object through the stack, with one colour, one count "
            "and a volume. The tools then act on all of it.</p>",
        )
        self.origin, self.why_not = note(), note()
        super().__init__(widgets=[self.form, self.origin, self.link, self.why_not], labels=False)
        self.margins = (0, 0, 0, 0)
        self.form.edited.connect(self.edited)
        self.link.changed.connect(lambda ticked: self.edited.emit("link", ticked))

    def show_for(self, image: Image | None, found: NucleiSettings, depth: DepthSettings) -> None:
        """`found` has the nucleus size, once that is known."""
        self.visible = image is not None
        if image is None:
            return
        self.origin.value = _origin(image, found.pixel_size, depth.z_step)
        self.form.visible = self.link.visible = image.planes > 1
        if image.planes == 1:
            self.why_not.visible = False
            return
        depths, unit = DepthSettings(z_step=depth.z_step).depths(image.planes, image.depths)
        step = float(np.median(np.abs(np.diff(depths))))
        own = "unknown" if unit != "um" or depth.z_step else f"{step:.4f}"
        self.form.show_values(depth)
        self.form.controls["z_step"].native.setSpecialValueText(own)
        if unit != "um" or not found.pixel_size:
            reason = "3-D needs the pixel size and the z step."
        elif not gives_volumes(depths, found.nucleus_size or USUAL_NUCLEUS_SIZE):
            reason = f"Planes {step:.3g} µm apart are too far apart to give volumes."
        else:
            reason = ""
        self.why_not.value, self.why_not.visible = reason, bool(reason)
        with self.link.changed.blocked():
            self.link.value, self.link.enabled = depth.link, depth.link or not reason


def _origin(image: Image, pixel_size: float | None, z_step: float | None) -> str:
    own = own_origin(image)
    pixels = UNKNOWN if pixel_size is None else own if pixel_size == image.pixel_size else TYPED
    step = TYPED if z_step else own if image.depths else UNKNOWN
    return origins(pixels, step if image.planes > 1 else None, "z step")
