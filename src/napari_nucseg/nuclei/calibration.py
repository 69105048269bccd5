"""Settings and an image's calibration, brought together."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..image.image import Image
from ..measure.settings import DepthSettings, MeasureSettings, ReportSettings
from .settings import NucleiSettings

CALIBRATION = ("pixel_size", "pixel_aspect", "full_scale")
SIZES = {
    name: 2 if "²" in about.unit else 1
    for name, about in NucleiSettings.descriptions().items()
    if about.unit and name != "pixel_size"
}
"""The lengths and areas among the settings, with the power of their unit."""


def settings_for(stack: Image, **settings: Any) -> NucleiSettings:
    """The given settings, with the stack's own calibration where they give none."""
    return NucleiSettings.from_dict({name: getattr(stack, name) for name in CALIBRATION} | settings)


def settings_from(
    stack: Image, stored: Mapping[str, Any], given: Mapping[str, Any]
) -> tuple[NucleiSettings, DepthSettings]:
    """`given` values come first, then the stack's own calibration, then `stored` values."""
    from ..files.migrations import SIZE_IF_CALIBRATED  # It brings in dask, which is slow to import.

    stored = {name: value for name, value in stored.items() if value is not None}
    pixel_size = given.get("pixel_size", stack.pixel_size)
    if (size := stored.pop(SIZE_IF_CALIBRATED, None)) and pixel_size:
        stored["nucleus_size"] = size / pixel_size  # In pixels, like the file's other sizes.
    if stored and pixel_size and "pixel_size" not in stored:
        # Settings that were tuned without a pixel size give their sizes in pixels.
        tuned = {k: v for k, v in stored.items() if k in NucleiSettings.descriptions()}
        stored |= with_pixel_size(NucleiSettings(**tuned), pixel_size).to_dict()
    known = {
        "pixel_size": stack.pixel_size,
        "pixel_aspect": stack.pixel_size,
        "full_scale": stack.full_scale or not _may_serve(stored.get("full_scale"), stack),
        "z_step": stack.depths,
    }
    values = {k: v for k, v in stored.items() if not known.get(k)} | dict(given)
    others = DepthSettings, MeasureSettings, ReportSettings
    own = {k: v for k, v in values.items() if not any(k in c.descriptions() for c in others)}
    return settings_for(stack, **own), DepthSettings(**DepthSettings.among(values))


def with_pixel_size(settings: NucleiSettings, pixel_size: float | None) -> NucleiSettings:
    """Where sizes change unit, between pixels and µm, they go on meaning the same pixels."""
    old = settings.pixel_size
    factor = (pixel_size or 1) / (old or 1) if (old is None) != (pixel_size is None) else 1
    chosen = {name: getattr(settings, name) for name in SIZES}
    sizes = {name: size * factor ** SIZES[name] for name, size in chosen.items() if size}
    return settings.replace(pixel_size=pixel_size, **sizes)


def _may_serve(full_scale: float | None, stack: Image) -> bool:
    """Whether a full scale stored with another image can be this one's, going by the bit depths."""
    if full_scale in (None, 1, 255):
        return False
    return stack.data.dtype != np.uint8 or (full_scale or 0) < 255
