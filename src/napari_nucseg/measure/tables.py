"""The planes' measurements as tables against depth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import NucsegError
from .linking import link, objects_table
from .morphometry import PlaneMeasures
from .settings import DepthSettings


@dataclass(frozen=True, eq=False)
class Measurements:
    """The tables of a stack. A column's name ends in its unit."""

    planes: pd.DataFrame
    nuclei: pd.DataFrame
    objects: pd.DataFrame | None = None
    """The nuclei linked in 3-D, if that was asked for."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"planes": self.planes, "nuclei": self.nuclei, "objects": self.objects}
        return {name: table for name, table in tables.items() if table is not None}


def planes_table(
    measures: Mapping[int, PlaneMeasures], depths: list[float], unit: str
) -> pd.DataFrame:
    rows = [
        {"plane": z, f"depth_{unit}": depths[z]} | measures[z].summary for z in sorted(measures)
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(("count", "on_edge", "corrected"), "Int64"))


def nuclei_table(
    measures: Mapping[int, PlaneMeasures], depths: list[float], unit: str
) -> pd.DataFrame:
    columns = [measures[z].nuclei for z in sorted(measures)]
    plane = np.repeat(sorted(measures), [len(part["label"]) for part in columns])
    return pd.DataFrame(
        {"plane": plane, f"depth_{unit}": np.take(depths, plane)}
        | {name: np.concatenate([part[name] for part in columns]) for name in columns[0]}
    )


def tabulate(
    measures: Mapping[int, PlaneMeasures],
    settings: DepthSettings,
    from_file: Sequence[float] | None,
) -> Measurements:
    """Join the measures of every plane of a stack, given by plane number."""
    depths, unit = settings.depths(len(measures), from_file)
    planes, nuclei = planes_table(measures, depths, unit), nuclei_table(measures, depths, unit)
    if not settings.link:
        return Measurements(planes, nuclei)
    check_linkable("area_um2" in nuclei, unit, len(depths))
    nuclei.insert(3, "object", link(nuclei, depths))
    return Measurements(planes, nuclei, objects_table(nuclei, depths))


def check_linkable(calibrated: bool, depth_unit: str, planes: int) -> None:
    if not calibrated or depth_unit != "um" or planes < 2:
        raise NucsegError("Linking in 3-D needs a stack, its pixel size and its z step.")


def column(table: pd.DataFrame, quantity: str) -> str:
    """The name of a quantity's column, whatever its unit: "depth" gives "depth_um", say."""
    return next(name for name in table if name == quantity or name.startswith(f"{quantity}_"))
