"""Settings and an image's calibration, brought together."""

from typing import Any

from ..nuclei.settings import NucleiSettings
from .stack import Stack

CALIBRATION = ("pixel_size", "pixel_aspect", "full_scale")
SIZES = {
    name: 2 if "²" in about.unit else 1
    for name, about in NucleiSettings.descriptions().items()
    if about.unit and name != "pixel_size"
}
"""The lengths and areas among the settings, with the power of their unit."""


def settings_for(stack: Stack, **settings: Any) -> NucleiSettings:
    """The given settings, with the stack's own calibration where they give none."""
    return NucleiSettings.from_dict({name: getattr(stack, name) for name in CALIBRATION} | settings)


def with_pixel_size(settings: NucleiSettings, pixel_size: float | None) -> NucleiSettings:
    """Where sizes change unit, between pixels and µm, they go on meaning the same pixels."""
    old = settings.pixel_size
    factor = (pixel_size or 1) / (old or 1) if (old is None) != (pixel_size is None) else 1
    chosen = {name: getattr(settings, name) for name in SIZES}
    sizes = {name: size * factor ** SIZES[name] for name, size in chosen.items() if size}
    return settings.replace(pixel_size=pixel_size, **sizes)
