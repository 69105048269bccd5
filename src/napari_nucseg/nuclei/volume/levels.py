"""The evenly spaced levels on which a stack is searched, however its planes are spaced."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

FINEST = 1 / 6
"""In nucleus diameters. Planes that are closer are averaged, which also calms their noise."""


@dataclasses.dataclass(frozen=True, eq=False)
class Levels:
    """Level 0 is the first plane, and the last level is the last plane."""

    of_planes: np.ndarray
    """The level, with its fraction, at which each plane lies."""
    spacing: float
    """In nucleus diameters."""

    @classmethod
    def through(cls, depths: Sequence[float], diameter: float) -> Self:
        """For planes at these depths, in the unit of `diameter`."""
        steps = np.abs(np.diff(depths)) / diameter
        usual = max(np.median(steps), FINEST)
        steps = np.minimum(steps, 3 * usual)  # More levels would show nothing in a gap.
        count = max(round(steps.sum() / usual), 1)
        spacing = float(steps.sum() / count)
        return cls((np.concatenate([[0], steps.cumsum()]) / spacing).round(4), spacing)

    def __len__(self) -> int:
        return round(self.of_planes[-1]) + 1

    def weights(self, level: int) -> dict[int, float]:
        """The planes that make up a level, and the share of each."""
        planes = len(self.of_planes)
        samples = math.ceil(round((planes - 1) / (len(self) - 1), 1))
        spread = (np.arange(samples) + 0.5) / samples - 0.5
        places = np.interp(level + spread, self.of_planes, np.arange(planes))
        near = np.arange(math.floor(places[0]), math.ceil(places[-1]) + 1)
        shares = (1 - np.abs(near[:, None] - places)).clip(0).mean(axis=1)
        return {z: share for z, share in zip(near.tolist(), shares.tolist(), strict=True) if share}

    def nearest_planes(self, levels: np.ndarray) -> np.ndarray:
        planes = np.interp(levels, self.of_planes, np.arange(len(self.of_planes)))
        return planes.round().astype(int)

    def planes_within(self, first: float, last: float) -> range:
        """Those from one level to another, both included."""
        start = np.searchsorted(self.of_planes, first)
        return range(start, np.searchsorted(self.of_planes, last, "right"))
