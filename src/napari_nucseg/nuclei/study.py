"""The results of nuclei, as a study takes them."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import NucsegError
from ..image.image import Source
from ..image.reading import read_source
from ..jobs import Studied
from ..measure.flags import NO_TISSUE, UNREADABLE
from ..measure.tables import column
from .snapshot import SNAPSHOT, plane_shown, snapshot_of

REGIONS = "region_planes.csv"
TOP_PLANES = 3
"""So many of the first planes with nuclei say what this stack's tissue looks like."""
OF_THE_FIELD = re.compile("ncr|density_|field_")
OF_THE_PLANE = re.compile("count|nuclear_area|likely_false|(positive|negative)(_3d)?$")


class NucleiStudied(Studied):
    """See `Studied`."""

    input_word, row_word = "stack", "plane"
    details: Mapping[str, str] = {"nuclei": "nuclei.csv", "nuclei in 3-D": "objects.csv"}
    method = (
        "outline and measure nuclei, by a method based on that of Harris et al. (2015). The "
        "nuclear-to-cytoplasmic ratio (NCR) is the nuclear area over the rest of the field"
    )
    citation = "Harris et al. (2015), PLOS ONE, doi:10.1371/journal.pone.0122368."

    def rows(self, folder: Path, table: str) -> pd.DataFrame:
        return _completed(pd.read_csv(io.StringIO(table), dtype={"flag": "str"}))

    def rows_by(self, axis: str, folder: Path, rows: pd.DataFrame) -> pd.DataFrame:
        if axis != "region" or not (folder / REGIONS).is_file():
            return rows
        text = {"region": "str", "flag": "str"}
        regions = pd.read_csv(folder / REGIONS, dtype=text, keep_default_na=False, na_values=[""])
        shared = [name for name in ("flag", "field", column(rows, "depth")) if name not in regions]
        return _completed(regions.merge(rows.filter(["plane", *shared]), on="plane"))

    def weights(self, rows: pd.DataFrame, measure: str) -> pd.Series | float:
        """A sliver of tissue, or a plane of two nuclei, must not count as much as a full one."""
        if measure in ("mean_volume_um3", "mean_sphericity"):
            return rows["count_3d"] - rows["on_edge_3d"]
        if OF_THE_FIELD.match(measure):
            return rows.filter(regex="^field_area_").sum(axis=1)
        return (
            1.0
            if OF_THE_PLANE.match(measure)
            else rows["count_3d" if "_3d" in measure else "count"]
        )

    def surface(self, rows: pd.DataFrame) -> int | None:
        """Going up from the first nuclei, the last plane with half as much light from tissue.

        The first nuclei are not the surface: an epithelium's top layers may have none.
        """
        order = np.argsort(rows[column(rows, "depth")].to_numpy())
        flags = rows["flag"].fillna("").to_numpy()[order]
        if not len(measured := np.flatnonzero(flags == "")):
            return None
        light = rows[column(rows, "field_area")].to_numpy(float)[order]
        if "field_intensity" in rows:
            light = light * np.abs(rows["field_intensity"].to_numpy(float)[order])
        tissue = (light >= np.median(light[measured[:TOP_PLANES]]) / 2) & (flags != NO_TISSUE)
        if "field" in rows and (rows["field"] == "frame").any():
            # Among scattered cells, the ground is as bright as the medium above them.
            tissue = flags == ""
        top = int(measured[np.argmax(tissue[measured])])
        while top and (tissue[top - 1] or flags[top - 1] == UNREADABLE):
            top -= 1
        return int(rows["plane"].iloc[order[top]]) if top else None

    def picture(self, folder: Path, source: Source, rows: pd.DataFrame) -> tuple[bytes, str]:
        caption = f"plane {plane_shown(rows)}" * (len(rows) > 1)
        if (folder / SNAPSHOT).is_file():
            return (folder / SNAPSHOT).read_bytes(), caption
        # Release 0.1.0 wrote none.
        with suppress(NucsegError):
            return snapshot_of(folder, read_source(source), rows), caption
        caption = f"{caption} without its image, which is gone".strip()
        return snapshot_of(folder, None, rows), caption


STUDIED = NucleiStudied()


def _completed(rows: pd.DataFrame) -> pd.DataFrame:
    if {"count_3d", "field_volume_um3"} <= set(rows) and "density_per_mm3" not in rows:
        rows["density_per_mm3"] = rows["count_3d"] / rows["field_volume_um3"] * 1e9
    return rows
