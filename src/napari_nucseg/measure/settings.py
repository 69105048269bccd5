"""How planes become depths."""

import dataclasses
from collections.abc import Sequence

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
        False, "Link in 3-D", "Join the sections of a nucleus across planes, to count it once."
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
