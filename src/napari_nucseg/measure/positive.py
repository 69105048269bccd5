"""Which nuclei are positive: those beyond a threshold on one of their columns."""

import numpy as np
import pandas as pd

from ..errors import NucsegError
from .intensities import STAIN_DENSITIES, STAINS
from .settings import MeasureSettings

NOT_MEASURED = ("time", "time_s", "label", "object", "region", "positive")
FAINTEST_DAB = 0.2
"""The optical density below which nothing looks brown."""


def measured_columns(*tables: pd.DataFrame | None) -> list[str]:
    """The columns of numbers that tell something of a nucleus."""
    names = (n for table in tables if table is not None for n in table.select_dtypes("number"))
    return [name for name in dict.fromkeys(names) if name not in NOT_MEASURED]


def values_of(name: str, nuclei: pd.DataFrame, objects: pd.DataFrame | None) -> np.ndarray:
    """A column for each nucleus or, if there are `objects`, for each of those.

    What only slices have, a 3-D nucleus takes from its widest.
    """
    known = measured_columns(objects, nuclei)
    alike = [own for own in known if own.casefold() == name.strip().casefold()]
    if name not in known and len(alike) != 1:
        raise NucsegError(f"The nuclei have no column {name}. Choose from: {', '.join(known)}.")
    name = name if name in known else alike[0]
    if objects is None:
        return nuclei[name].to_numpy(float)
    if name in objects:
        return objects[name].to_numpy(float)
    return nuclei[name].to_numpy(float)[nuclei.groupby("object")["area_um2"].idxmax()]


def check_threshold(settings: MeasureSettings) -> None:
    bounded = settings.positive_above is not None or settings.positive_below is not None
    if settings.positive and not bounded:
        raise NucsegError(
            f"Say from where on {settings.positive} is positive: give positive_above or "
            "positive_below."
        )
    if bounded and not settings.positive:
        raise NucsegError("Say which column the threshold is for: give positive, as GFP_mean.")


def is_positive(values: np.ndarray, settings: MeasureSettings) -> pd.arrays.BooleanArray:
    """Blank where the value is: such a nucleus is neither positive nor negative."""
    above = -np.inf if settings.positive_above is None else settings.positive_above
    below = np.inf if settings.positive_below is None else settings.positive_below
    return pd.arrays.BooleanArray((values > above) & (values < below), np.isnan(values))


def proposed_threshold(name: str, nuclei: pd.DataFrame, objects: pd.DataFrame | None) -> float:
    """For this column: Otsu's, but for DAB never within what blue and purple nuclei show of it."""
    otsu = _otsu(values_of(name, nuclei, objects))
    statistic = name.removeprefix("DAB_")
    columns = [f"{stain}_{statistic}" for stain in STAINS]
    if statistic not in ("mean", "median", "ring_mean") or not set(columns) <= set(nuclei):
        return otsu
    amounts = np.column_stack([values_of(column, nuclei, objects) for column in columns])
    (_, eosin, dab), (_, green, blue) = amounts.T, (amounts @ STAIN_DENSITIES).T
    # A lab's dyes are not quite those that are unmixed, and the difference passes for DAB.
    leaked = dab[(green > 1.5 * blue) | (eosin > dab / 4)]
    most = np.ceil(100 * np.percentile(leaked, 99)) / 100 if len(leaked) else 0
    return max(otsu, FAINTEST_DAB, float(most))


def _otsu(values: np.ndarray) -> float:
    """In the middle of the gap between the two groups, and with few digits."""
    ordered = np.sort(values[np.isfinite(values)])
    if len(ordered) < 2 or ordered[0] == ordered[-1]:
        return float(ordered.sum() / max(len(ordered), 1))
    # A few very bright nuclei would make a group of their own.
    tamed = np.clip(ordered, *np.percentile(ordered, (0.5, 99.5)))
    lower = np.arange(1, len(ordered))
    apart = np.cumsum(tamed - tamed.mean())[:-1] ** 2 / (lower * lower[::-1])
    i = int(np.argmax(np.where(np.diff(ordered) > 0, apart, -1)))
    low, high = ordered[i : i + 2]
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(3, 18))
    return next((value for value in rounded if low <= value < high), float(low))
