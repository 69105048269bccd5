"""From rows to one value for each stack at each level: a depth bin, a subfield or the like."""

import numpy as np
import pandas as pd
from natsort import natsorted

from . import statistics
from .rows import WEIGHT

WHO = ["group", "subject"]
_CELL = [*WHO, "stack", "level"]


def stack_means(used: pd.DataFrame, measure: str, depth: str | None) -> pd.DataFrame:
    """A row for each stack and a column for each level. `depth` is the column that was binned."""
    offsets = used[depth].astype(float) - used["level"] if depth else 0.0
    weight = used[WEIGHT].astype(float) if WEIGHT in used else 1.0
    cells = used[_CELL].assign(
        value=used[measure].astype(float) * weight, offset=offsets * weight, weight=weight
    )
    sums = cells.groupby(_CELL, observed=True).sum()
    values, offsets = (_by_level(sums[name] / sums["weight"]) for name in ("value", "offset"))
    return _at_bin_depths(values, offsets) if depth and len(values.columns) > 1 else values


def stack_totals(used: pd.DataFrame, measure: str) -> pd.DataFrame:
    """As `stack_means`, with the planes added up. Time points are still averaged."""
    cells = used[_CELL].assign(value=used[measure].astype(float), time=used.get("time", 0))
    sums = cells.groupby([*_CELL, "time"], observed=True, dropna=False)["value"].sum()
    return _by_level(sums.groupby(_CELL, observed=True).mean())


def _by_level(cells: pd.Series) -> pd.DataFrame:
    table = cells.unstack("level")
    return table[natsorted(table.columns)]


def _at_bin_depths(values: pd.DataFrame, offsets: pd.DataFrame) -> pd.DataFrame:
    """Each stack's values, moved to the depths of their bins along the slope that all share.

    Planes that lie deeper in their bin than other stacks' do would else pass for another tissue.
    """
    least = values.min(axis=None)
    scaled = np.log(values) if least > 0 else values
    slope = np.gradient(statistics.profile(scaled.to_numpy()), values.columns.to_numpy(float))
    moved = scaled - (offsets - offsets.mean()) * slope
    if least > 0:
        return np.exp(moved)
    # A count or a share stays above zero, and a zero stays zero.
    return moved.where((moved > 0) & (values > 0), values) if least == 0 else moved
