"""Depth bins that stacks of different z steps have in common."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

MOST_BINS = 25
"""Finer steps are joined: each bin is a test, and each test weakens the others."""


@dataclass(frozen=True)
class Bins:
    start: float
    width: float

    @classmethod
    def fitting(cls, planes: pd.DataFrame, width: float | None) -> Self:
        """For a table of `group`, `stack` and `depth`. Planes lie mid-bin as far as they can."""
        depths = planes.drop_duplicates(["stack", "depth"]).sort_values("depth")
        stacks = depths.groupby("stack")["depth"]
        steps = stacks.diff().groupby(depths["stack"]).median()
        group_steps = steps.groupby(depths.groupby("stack")["group"].first()).median()
        if group_steps.notna().any():
            step = float(f"{group_steps.max():.4g}")
        elif (gaps := np.diff(np.unique(depths["depth"]))).size:  # Frames, each at its own depth.
            step = float(f"{np.median(gaps[gaps > gaps.max() / 4]):.4g}")
        else:
            step = 1.0
        # The mean on a circle, on which 0.1 and 15.9 of a step of 16 are close together.
        turns = np.exp(2j * np.pi * stacks.first().to_numpy() / step).sum()
        first = round(float(np.angle(turns)) / (2 * np.pi) * step, 9)
        first += step * round((depths["depth"].min() - first) / step)
        if width is None:
            reach = (stacks.last().median() - first) / step + 1
            width = step * math.ceil(round(reach, 6) / MOST_BINS or 1)
        # Planes at one depth must not be parted by an edge that happens to lie there.
        small = min(step, width)
        starts = first - small * np.array([4, 5, 3, 6, 2]) / 8
        places = (depths["depth"].to_numpy() - starts[:, None]) % width
        on_edges = (np.minimum(places, width - places) < small / 16).mean(axis=1).round(2)
        return cls(float(starts[on_edges.argmin()]), width)

    def of(self, depths: pd.Series) -> pd.Series:
        """Each depth's bin, by its number."""
        return np.floor(((depths - self.start) / self.width).round(9))
