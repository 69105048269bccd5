"""Every parameter of the two hippocampus methods."""

import dataclasses

from ..errors import NucsegError
from ..parameters import Parameters, parameter

OF_SERIES = ("section_spacing", "number_step")
"""The settings that say how sections were cut and named."""
OF_TABLES = (*OF_SERIES, "image_left")
"""Those that decide no label."""


@dataclasses.dataclass(frozen=True)
class HippocampusSettings(Parameters):
    """How to find the hippocampus. The defaults suit any usual section of mouse brain.

    Parameters
    ----------
    method : {"adaptive", "paper"}
        The more accurate one, or Mesejo et al. 2012 as published.
    pixel_size : float, optional
        In µm. Without it, measurements are in pixels.
    plane : {"auto", "sagittal", "coronal", "horizontal"}
        In which the sections were cut. The paper's method is for sagittal ones.
    cells : {"auto", "dark", "bright"}
        Dark for ISH and Nissl, bright for fluorescence.
    seed : int
        Of the paper's differential evolution.
    min_confidence : float
        From 0 to 1. Below it, the hippocampus is not found.
    expand : bool
        Follow each layer beyond the fitted model.
    image_left : {"unknown", "left", "right"}
        Which hemisphere is on the image's left, or which one a sagittal section is of. If it is
        unknown, the sides in tables are the image's.
    section_spacing : float, optional
        In µm, from one section of a series to the next. With it, a series gets volumes.
    number_step : int, optional
        By how much the number in the sections' names rises from one to the next. By default the
        names tell. With 0 their numbers are not read, and no section is taken to be missing.

    Examples
    --------
    >>> HippocampusSettings(pixel_size=4.2).replace(method="paper").pixel_size
    4.2
    """

    method: str = parameter(
        "adaptive",
        "Method",
        "The standard method, adaptive, is the more accurate; paper is Mesejo et al. 2012 as "
        "published.",
        choices=("adaptive", "paper"),
        captions=("standard", "as published in 2012"),
    )
    pixel_size: float | None = parameter(
        None,
        "Pixel size",
        "The width of a pixel. Without it, measurements are in pixels.",
        unit="µm",
        limits=(0.05, 500),
    )
    plane: str = parameter(
        "auto",
        "Cutting plane",
        "In which the sections were cut; auto tells which from each image.",
        choices=("auto", "sagittal", "coronal", "horizontal"),
        captions=("automatic", "sagittal", "coronal", "horizontal"),
    )
    cells: str = parameter(
        "auto",
        "Cells",
        "dark for ISH and Nissl, bright for fluorescence; auto tells which from the image.",
        choices=("auto", "dark", "bright"),
        captions=("automatic", "dark", "bright"),
    )
    seed: int = parameter(
        0,
        "Random seed",
        "Starts the paper's differential evolution: one seed always gives one result.",
        limits=(0, 2**31 - 1),
        advanced=True,
    )
    min_confidence: float = parameter(
        0.65,
        "Confidence needed",
        "Below this confidence the hippocampus is reported as not found.",
        limits=(0, 1),
        advanced=True,
    )
    expand: bool = parameter(
        True,
        "Extend the layers",
        "Follow each layer beyond the fitted points: the paper's expansion.",
        advanced=True,
    )
    image_left: str = parameter(
        "unknown",
        "Hemisphere at left",
        "Which hemisphere is on the image's left, or which one a sagittal section is of. If it is "
        "unknown, the sides in tables are the image's.",
        choices=("unknown", "left", "right"),
    )
    section_spacing: float | None = parameter(
        None,
        "Section spacing",
        "From one section of a series to the next, for volumes: 240 for every sixth of 40 µm.",
        unit="µm",
        limits=(1, 5000),
    )
    number_step: int | None = parameter(
        None,
        "Number step",
        "By how much the number in the names rises from one section of a series to the next: 6 "
        "for s1, s7, s13. By default the names tell. 0 takes the sections in order, with no gaps.",
        limits=(0, 1e6),
        advanced=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method == "paper" and self.plane not in ("auto", "sagittal"):
            raise NucsegError("The method of 2012 is for sagittal sections. Use the standard one.")

    @property
    def for_labels(self) -> HippocampusSettings:
        """Without those that decide no label."""
        return self.replace(**{name: getattr(HippocampusSettings, name) for name in OF_TABLES})
