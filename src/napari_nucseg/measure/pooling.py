"""Planes of many stacks, pooled at each depth."""

import pandas as pd

from .scores import nuclear_to_cytoplasmic_ratio

ALL = "all"
APART = ("folder", "settings", "field", "time", "channel", "depth_um", "depth_planes")


def pooled_by_depth(planes: pd.DataFrame) -> pd.DataFrame:
    """A row for each folder of stacks at each depth, and the same for all folders together.

    Flagged planes are left out. Nothing is pooled across settings, units, time points or channels,
    nor the NCR of tissue with that of whole frames.
    """
    usable = planes[planes["flag"] == ""]
    if usable["folder"].nunique() > 1:
        usable = pd.concat([usable, usable.assign(folder=ALL)])
    keys = [name for name in planes if name in APART]
    rows = []
    for unit in ("um2", "px"):
        if f"field_area_{unit}" in usable:
            part = usable.dropna(subset=f"field_area_{unit}")
            for key, group in part.groupby(keys, dropna=False):
                rows.append(dict(zip(keys, key, strict=True)) | _pooled(group, unit))
    return pd.DataFrame(rows, columns=None if rows else keys)


def _pooled(planes: pd.DataFrame, unit: str) -> dict[str, float]:
    nuclear, field = planes[f"nuclear_area_{unit}"].sum(), planes[f"field_area_{unit}"].sum()
    whole = planes["count"] - planes["on_edge"]
    area = (
        (planes[f"mean_area_{unit}"] * whole).sum() / whole.sum() if whole.any() else float("nan")
    )
    return {
        "stacks": len(planes),
        "corrected_stacks": int(planes["hand_corrected"].sum()),
        "count": int(planes["count"].sum()),
        "ncr": nuclear_to_cytoplasmic_ratio(nuclear, field),
        "mean_ncr": planes["ncr"].mean(),
        "sd_ncr": planes["ncr"].std(),
        f"mean_area_{unit}": area,
    }
