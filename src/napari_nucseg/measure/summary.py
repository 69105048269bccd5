"""One row for many planes: a whole stack, or a region through it."""

import re

import numpy as np
import pandas as pd

from .intensities import STATISTICS
from .scores import nuclear_to_cytoplasmic_ratio, quotient

_MEANS = re.compile(rf".+_({'|'.join(STATISTICS)})(_3d)?|mean_nearest_neighbour_.+")


def summarise(planes: pd.DataFrame) -> dict[str, float]:
    """Pool rows of the table of planes, or of a region's planes, that have one unit.

    Counts and intensities are of all the nuclei. NCR, density and area leave flagged planes out.
    """
    unit = "um2" if "field_area_um2" in planes else "px"
    usable = planes[planes["flag"].fillna("") == ""]
    nuclear, field = (float(usable[f"{part}_area_{unit}"].sum()) for part in ("nuclear", "field"))
    row = {
        "planes": len(planes),
        "flagged_planes": len(planes) - len(usable),
        "count": int(planes["count"].sum()),
        "ncr": nuclear_to_cytoplasmic_ratio(nuclear, field) if field else np.nan,
        density_name(unit): quotient(usable["count"].sum() * 1e6, field),
        **{name: float(planes[name].sum()) for name in planes if name.startswith("region_area_")},
        f"field_area_{unit}": field,
        f"nuclear_area_{unit}": nuclear,
        f"mean_area_{unit}": _mean(
            usable[f"mean_area_{unit}"], usable["count"] - usable["on_edge"]
        ),
    }
    if "count_3d" in planes:
        row |= _in_3d(planes, trusted=len(usable) > 0)
    for ending in ("", "_3d"):
        if f"positive_share{ending}" in planes:
            yes, no = (int(planes[name + ending].sum()) for name in ("positive", "negative"))
            row |= {f"positive{ending}": yes, f"negative{ending}": no}
            row[f"positive_share{ending}"] = quotient(yes, yes + no)
    for name in filter(_MEANS.fullmatch, planes):
        in_3d = name.endswith(("_3d", "_3d_um"))
        row[name] = _mean(planes[name], planes["count_3d" if in_3d else "count"])
    return row


def density_name(area_unit: str) -> str:
    return "density_per_mm2" if area_unit == "um2" else "density_per_megapixel"


def _in_3d(planes: pd.DataFrame, *, trusted: bool) -> dict[str, float]:
    """Flagged planes count: those above and below the nuclei are so for having none."""
    close = planes.dropna(subset="field_volume_um3")
    volume = float(close["field_volume_um3"].sum()) if len(close) else np.nan
    count, cut = (int(close[name].sum()) for name in ("count_3d", "on_edge_3d"))
    per_mm3 = quotient(1e9, volume) if trusted else np.nan
    whole = planes["count_3d"] - planes["on_edge_3d"]
    return {
        "count_3d": int(planes["count_3d"].sum()),
        "on_edge_3d": int(planes["on_edge_3d"].sum()),
        "density_per_mm3": count * per_mm3,
        # A nucleus that an edge cuts is as likely to belong to the tissue beyond it.
        "edge_adjusted_density_per_mm3": (count - cut / 2) * per_mm3,
        "field_volume_um3": volume,
        **{name: _mean(planes[name], whole) for name in ("mean_volume_um3", "mean_sphericity")},
    }


def _mean(means: pd.Series, counts: pd.Series) -> float:
    values, weights = (each.to_numpy(float, na_value=np.nan) for each in (means, counts))
    known = np.isfinite(values)
    return quotient(values[known] @ weights[known], weights[known].sum())
