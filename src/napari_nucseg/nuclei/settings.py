"""Every parameter of the two nuclei methods."""

import dataclasses
import math
from typing import Any, Self

from ..errors import NucsegError
from ..parameters import Parameters, parameter

PAPER_PIXEL_SIZE = 0.75
"""µm. The working grid is a plane resampled until its nuclei have as many pixels as the paper's."""
USUAL_NUCLEUS_SIZE = 8.0
"""µm."""
WORKING_DIAMETER = USUAL_NUCLEUS_SIZE / PAPER_PIXEL_SIZE
NUCLEUS_PIXEL_LIMITS = (2.5, 1000)
INFERRED = ("nucleus_size", "dark_nuclei", "reflectance", "field", "full_scale")
"""What must hold for a whole stack. Left unset, it is found once from the image."""

# Areas here are in pixels of the working grid.
_PAPER: dict[str, float] = {
    "f": math.exp(-0.075),
    "g": math.exp(0.075),
    "h": 1.4,
    "linking": 0.025,
    "iterations": 6,
    "min_area": 20,
    "max_area": 230,
    "max_eccentricity": 0.95,
    "background_area": 10_000,
    "hole_area": 1_000,
    "filter_min_area": 30,
    "growth_area": 220,
}
# With g below 1 the threshold sinks, and pulses 2 to 7 sweep the stimulus from 0.9 down to 0.25.
_ADAPTIVE = _PAPER | {
    "f": 0.2,
    "g": 0.76,
    "h": 1.2,
    "linking": 0.06,
    "iterations": 7,
    "min_area": 12,
    "max_area": 2_000,
    "max_eccentricity": 0.99,
}
_METHODS = {"adaptive": _ADAPTIVE, "paper": _PAPER}


def _advanced(label: str, help: str, low: float, high: float, default: Any = None) -> Any:
    return parameter(default, label, help, limits=(low, high), advanced=True)


def _area(label: str, help: str) -> Any:
    return parameter(None, label, help, unit="µm²", limits=(0, 1e9), advanced=True)


@dataclasses.dataclass(frozen=True)
class NucleiSettings(Parameters):
    """How to find nuclei. Without a pixel size, lengths and areas are in pixels.

    The manual's page of parameters lists every setting, with its unit and range. `None` leaves a
    value to be found from the image, or to the method, whose areas scale with the nucleus size.

    Parameters
    ----------
    method
        "adaptive", or "paper" for Harris et al. 2015 as published.
    pixel_size, nucleus_size
        The width of a pixel and the diameter of a typical nucleus, in µm.
    threshold
        The score, from 0 to 1, that a candidate needs to be kept.
    dark_nuclei, reflectance
        Whether nuclei are darker than their ground, and whether the image is reflectance confocal.
    field
        "tissue" or "frame": what the nuclear area is set against in the NCR.

    Examples
    --------
    >>> NucleiSettings(pixel_size=0.5, nucleus_size=9).nucleus_pixels
    18.0
    """

    method: str = parameter(
        "adaptive",
        "Method",
        "The standard method, adaptive, is the more accurate; paper is Harris et al. 2015 as "
        "published.",
        choices=tuple(_METHODS),
        captions=("standard", "as published in 2015"),
    )
    pixel_size: float | None = parameter(
        None,
        "Pixel size",
        "The width of a pixel. Without it, sizes are in pixels.",
        unit="µm",
        limits=(1e-4, 1e3),
    )
    nucleus_size: float | None = parameter(
        None,
        "Nucleus size",
        "The diameter of a typical nucleus. By default it is found from the image; the paper "
        "method takes 8 µm, or 10.7 pixels with no pixel size.",
        unit="µm",
        limits=(0.01, 1e4),
    )
    threshold: float = parameter(
        0.5,
        "Confidence needed",
        "Lower it to find more nuclei, or raise it to keep less debris. It is the ANN threshold: "
        "the score that a candidate needs to be kept.",
        limits=(0, 1),
    )
    dark_nuclei: bool | None = parameter(
        None,
        "Dark nuclei",
        "Nuclei are darker than their surroundings, as in stained sections. By default this is "
        "found from the image; the paper method takes them for bright.",
    )
    reflectance: bool | None = parameter(
        None,
        "Reflectance confocal",
        "The image is reflectance confocal, which has a shipped network of its own. By default "
        "this is found from the image.",
    )
    field: str | None = parameter(
        None,
        "Measure within",
        "The area against which NCR and density are measured, or field: the tissue, or the whole "
        "frame, as for scattered cells. By default it is chosen from the image.",
        choices=("tissue", "frame"),
    )
    full_scale: float | None = _advanced(
        "Full scale", "The intensity that counts as white. By default, inferred.", 1e-30, 1e30
    )
    pixel_aspect: float = _advanced("Pixel aspect", "A pixel's height over its width.", 0.05, 20, 1)
    f: float | None = _advanced(
        "Signal decay",
        "How much of its activity a pixel keeps at each step. It is the SCM's f.",
        0,
        1,
    )
    g: float | None = _advanced(
        "Threshold decay",
        "The factor on a pixel's threshold at each step. It is the SCM's g.",
        0,
        2,
    )
    h: float | None = _advanced(
        "Pause after a pulse", "How far a pulse raises the threshold. It is the SCM's h.", 0.01, 20
    )
    linking: float | None = _advanced(
        "Pull of neighbours",
        "The weight of a side neighbour's pulse; a corner has half. It is the SCM's linking, W.",
        0,
        2,
    )
    iterations: int | None = _advanced("Steps", "The number of the SCM's iterations.", 2, 50)
    min_area: float | None = _area("Smallest area", "Candidates are larger than this.")
    max_area: float | None = _area("Largest area", "Candidates are smaller than this.")
    max_eccentricity: float | None = _advanced(
        "Largest eccentricity", "Candidates are rounder than this: 0 is a circle, 1 a line.", 0, 1
    )
    background_area: float | None = _area(
        "Background area", "A gap in the tissue larger than this is not measured."
    )
    hole_area: float | None = _area(
        "Speck area", "A speck in the background smaller than this is not tissue."
    )
    filter_passes: int = _advanced(
        "Filter passes", "Paper method: how often the SCM filter runs.", 0, 10, 3
    )
    filter_decay: float = _advanced(
        "Filter decay", "Paper method: the filter has f = exp(−decay), g = exp(decay).", 0, 1, 0.1
    )
    filter_linking: float = _advanced(
        "Filter linking", "Paper method: the linking weight in the filter.", 0, 2, 0.25
    )
    filter_min_area: float | None = _area(
        "Filter area", "Paper method: the filter brightens dim objects larger than this."
    )
    filter_eccentricity: float = _advanced(
        "Filter eccentricity", "Paper method: it brightens those rounder than this.", 0, 1, 0.75
    )
    growth_area: float | None = _area(
        "Growth area", "Paper method: seeds grow up to this area; the filter darkens larger ones."
    )
    growth_eccentricity: float = _advanced(
        "Growth eccentricity", "Paper method: seeds grow while rounder than this.", 0, 1, 0.85
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        low, high = NUCLEUS_PIXEL_LIMITS
        if not low <= self.nucleus_pixels <= high:
            raise NucsegError(
                f"With this pixel size and nucleus size a nucleus is {self.nucleus_pixels:.3g} "
                f"pixels across. It must be from {low} to {high}: check both."
            )
        if self.working("min_area") >= self.working("max_area"):
            raise NucsegError("min_area must be less than max_area.")

    @property
    def complete(self) -> bool:
        """Whether nothing is left to be found from the image."""
        return all(getattr(self, name) is not None for name in INFERRED)

    @property
    def nucleus_pixels(self) -> float:
        """The diameter of a typical nucleus in pixel widths; until it is known, the paper's."""
        if self.nucleus_size is not None:
            return self.nucleus_size / (self.pixel_size or 1)
        if self.method == "paper" and self.pixel_size:
            return USUAL_NUCLEUS_SIZE / self.pixel_size
        return WORKING_DIAMETER

    @property
    def searches_tissue_only(self) -> bool:
        """In reflectance, a bright spot beside the tissue is debris. Elsewhere it may be a cell."""
        return self.method == "paper" or bool(self.reflectance)

    @property
    def zoom(self) -> tuple[float, float]:
        """Pixels of the working grid to one of the plane, down and across."""
        zoom = WORKING_DIAMETER / self.nucleus_pixels
        # Resampling by a hair would only blur.
        zoom = 1.0 if abs(zoom - 1) < 0.01 else zoom
        return zoom * self.pixel_aspect, zoom

    def working(self, name: str) -> Any:
        """A parameter as the method uses it: never `None`, and areas in whole working pixels."""
        value = getattr(self, name)
        if value is None:
            return _METHODS[self.method][name]
        return round(value / self._working_pixel_area) if name.endswith("_area") else value

    def resolved(self) -> Self:
        """The same settings, with the values that were left to the method written out."""
        values = {
            name: value * self._working_pixel_area if name.endswith("_area") else value
            for name, value in _METHODS[self.method].items()
        }
        values["nucleus_size"] = self.nucleus_pixels * (self.pixel_size or 1)
        return self.filled(**values)

    @property
    def _working_pixel_area(self) -> float:
        return ((self.pixel_size or 1) / self.zoom[1]) ** 2
