"""The pixels of one nucleus that a question is about, on one plane or several."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

Pixels = tuple[np.ndarray, np.ndarray]
"""Rows and columns."""
RESIZE_STEP = 1.4
"""The factor on the area at each press of the keys for a bigger or tighter outline."""


@dataclass(frozen=True, eq=False, slots=True)
class Outline:
    shape: tuple[int, ...]
    """Of a plane."""
    runs: Mapping[int, np.ndarray]
    """By plane: rows of a flat start and a length, in order."""

    @classmethod
    def of(cls, sections: Mapping[int, Pixels], shape: tuple[int, ...]) -> Self:
        runs = {}
        for z, pixels in sections.items():
            flat = np.sort(np.ravel_multi_index(pixels, shape))
            first = np.flatnonzero(np.diff(flat, prepend=-2) > 1)
            runs[z] = np.column_stack([flat[first], np.diff(first, append=len(flat))])
        return cls(shape, runs)

    def area(self, z: int) -> int:
        return int(self.runs[z][:, 1].sum())

    def pixels(self, z: int) -> Pixels:
        starts, lengths = self.runs[z].T
        flat = np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
        return np.divmod(flat, self.shape[1])

    def centre(self, z: int) -> tuple[int, int]:
        """Its own pixel that is nearest to its centroid."""
        rows, columns = self.pixels(z)
        nearest = np.hypot(rows - rows.mean(), columns - columns.mean()).argmin()
        return int(rows[nearest]), int(columns[nearest])

    def resized(self, factor: float) -> Outline:
        """With `factor` times the area on each plane, by moving the outline evenly in or out."""
        return Outline.of({z: self._resized(z, factor) for z in self.runs}, self.shape)

    def _resized(self, z: int, factor: float) -> Pixels:
        points = np.column_stack(self.pixels(z))
        margin = 2 + int(np.sqrt(len(points) * factor))
        corner = np.maximum(points.min(axis=0) - margin, 0)
        mask = np.zeros(np.minimum(points.max(axis=0) + margin + 1, self.shape) - corner, np.uint8)
        mask[*(points - corner).T] = 1
        outside, inside = (cv2.distanceTransform(m, cv2.DIST_L2, 5) for m in (1 - mask, mask))
        # The blur parts pixels that are equally far out, so that a ring is not taken row by row.
        far = cv2.GaussianBlur(outside - inside, (0, 0), 1)
        wanted = max(round(len(points) * factor), 1)
        rows, columns = np.divmod(np.argsort(far, None, "stable")[:wanted], mask.shape[1])
        return rows + corner[0], columns + corner[1]
