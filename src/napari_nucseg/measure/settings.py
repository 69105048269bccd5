"""The settings of measuring: how planes become depths, what is positive, and what is written."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

from ..errors import NucsegError
from ..parameters import Parameters, parameter


@dataclasses.dataclass(frozen=True)
class DepthSettings(Parameters):
    z_step: float | None = parameter(
        None,
        "Z step",
        "The distance between planes. By default the file's depths, else depth is in planes.",
        unit="µm",
        limits=(1e-4, 1e4),
    )
    surface: int | None = parameter(
        None,
        "Surface plane",
        "The plane at depth zero, counted from 0. By default the file's own zero.",
        limits=(0, 1e6),
    )
    upwards: bool = parameter(
        False, "Deepest plane first", "The stack was taken from the depth towards the surface."
    )
    link: bool = parameter(
        False, "Nuclei in 3-D", "Each nucleus is one object through the stack, with a volume."
    )

    def depths(self, planes: int, from_file: Sequence[float] | None) -> tuple[list[float], str]:
        """Each plane's depth, and the unit: "um" or "planes"."""
        if self.surface is not None and self.surface >= planes:
            raise NucsegError(f"The surface is plane {self.surface}, but the last is {planes - 1}.")
        if self.z_step or from_file is None:
            depths = [z * (self.z_step or 1.0) for z in range(planes)]
        else:
            depths = list(from_file)
        surface = planes - 1 if self.upwards and self.surface is None else self.surface
        zero = 0.0 if surface is None else depths[surface]
        depths = [zero - depth if self.upwards else depth - zero for depth in depths]
        unit = "um" if self.z_step or from_file is not None else "planes"
        return [round(depth, 9) for depth in depths], unit


@dataclasses.dataclass(frozen=True)
class MeasureSettings(Parameters):
    """What is measured of the nuclei. An analysis keeps these, and they change no label."""

    ring_width: float | None = parameter(
        None,
        "Ring width",
        "How far the ring around each nucleus reaches. By default a quarter of the nucleus size.",
        unit="µm",
        limits=(0.01, 1e3),
    )
    positive: str | None = parameter(
        None, "Positive by", "The column that tells which nuclei are positive, such as GFP_mean."
    )
    positive_above: float | None = parameter(
        None, "Positive above", "A positive nucleus has more than this in that column."
    )
    positive_below: float | None = parameter(
        None, "Positive below", "A positive nucleus has less than this in that column."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        above, below = self.positive_above, self.positive_below
        if above is not None and below is not None and above >= below:
            raise NucsegError(f"No nucleus can be above {above:g} and below {below:g}.")

    def overruled(self, values: Mapping[str, object]) -> Self:
        """With those of `values` that are its own. Another column needs another threshold."""
        own = self.among(values)
        if own.get("positive", self.positive) != self.positive:
            own = {"positive_above": None, "positive_below": None} | own
        return self.replace(**own)


@dataclasses.dataclass(frozen=True)
class ReportSettings(Parameters):
    """What one run adds to its folders of results. An analysis does not keep these."""

    regions: str | None = parameter(
        None,
        "Regions",
        "Measure in these regions too: an ImageJ ROI set, QuPath GeoJSON or a label image; or a "
        "folder that has one for each image, under the image's name.",
    )
    renumber: bool = parameter(
        False, "Number from 1", "Number the nuclei from 1, in 16 bits where they fit."
    )
    imagej: bool = parameter(False, "ImageJ ROIs", "Write the nuclei as an ImageJ ROI set too.")
    qupath: bool = parameter(False, "QuPath GeoJSON", "Write the nuclei as QuPath GeoJSON too.")
