"""The shape of a band of cells: its course, and the pixels in it and beside it."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np
from scipy.spatial import KDTree

from .steps.lines import Line, centre_lines, draw_bands, values_at
from .steps.section import Grid, Region

_THICKNESS = 12
"""Pixels. A layer's course is traced on a grid on which it is no thicker than this."""


@dataclasses.dataclass(frozen=True, eq=False)
class Band:
    """A layer, or a part of one. Sizes are in pixels."""

    region: Region
    """Of the image. The masks and the lines are within it."""
    inside: np.ndarray
    beside: np.ndarray
    """What has no label, and lies from a half to two thicknesses away."""
    rough_thickness: float

    @classmethod
    def of(cls, pixels: np.ndarray, labels: np.ndarray) -> Self:
        """From its (y, x) in `labels`. There is at least one."""
        box = Region.around(pixels, 0, labels.shape)
        outlines, _ = cv2.findContours(_mask(pixels, box), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        # A long band's area over half its perimeter is its thickness.
        thickness = max(1.0, 2 * len(pixels) / sum(map(len, outlines)))
        region = Region.around(pixels, 2 * thickness + 1, labels.shape)
        inside = _mask(pixels, region)
        distance = cv2.distanceTransform(1 - inside, cv2.DIST_L2, 5)
        beside = (distance > thickness / 2) & (distance <= 2 * thickness)
        return cls(region, inside.view(bool), beside & (labels[region.slices] == 0), thickness)

    @functools.cached_property
    def lines(self) -> list[Line]:
        return _courses(self.inside.view(np.uint8), self.rough_thickness)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.inside))

    @property
    def length(self) -> float:
        return float(sum(line.length for line in self.lines))

    def lengths(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """Its length, shared out among parts that are given as the (y, x) of their pixels."""
        lines = [line.resampled(2 * max(1, round(line.length)) + 1) for line in self.lines]
        if len(parts) == 1 or not lines:
            return np.full(len(parts), self.length)
        # Every pixel is not needed to tell which part a step is in.
        parts = [part[:: 1 + int(self.rough_thickness**2 / 50)] for part in parts]
        middles = np.concatenate([line.points[1::2] for line in lines]) + self.region[:2]
        steps = np.concatenate([np.diff(line.distances[::2]) for line in lines])
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        nearest = KDTree(np.concatenate(parts)).query(middles)[1]
        return np.bincount(owners[nearest], steps, len(parts)) * self.length / (steps.sum() or 1)

    def steps(self) -> tuple[list[tuple[int, float]], np.ndarray]:
        """The line and the position along it of steps half a thickness long, and the step that is
        nearest to each pixel inside."""
        places, middles = [], []
        for piece, line in enumerate(self.lines, start=1):
            count = max(1, round(line.length / max(2.0, self.rough_thickness / 2)))
            middles.append(line.resampled(2 * count + 1).points[1::2])
            places += [(piece, (i + 0.5) * line.length / count) for i in range(count)]
        if not places:
            return [], np.zeros(self.area, int)
        return places, KDTree(np.concatenate(middles)).query(np.argwhere(self.inside))[1]


def _mask(pixels: np.ndarray, region: Region) -> np.ndarray:
    mask = np.zeros(region.shape, np.uint8)
    mask[*(pixels - region[:2]).T] = 1
    return mask


def _courses(mask: np.ndarray, thickness: float) -> list[Line]:
    """The centre line of each piece from tip to tip, dorsal pieces and dorsal ends first."""
    grid = Grid.over(Region(0, 0, *mask.shape), min(1, _THICKNESS / thickness))
    small = grid.take_labels(mask)
    if thickness > 6:
        # A ragged edge would give the skeleton spurs.
        small = cv2.medianBlur(small, 5)
    lines = [_to_tips(line, small) for line in centre_lines(small, 1)]
    # One path through a ring or a fork leaves out an arm.
    wide = [Line(line.layer, line.points, 1.5 * line.widths + 3) for line in lines]
    rest = small * (draw_bands(wide, small.shape) == 0)
    arms = centre_lines(rest, min(thickness, _THICKNESS) ** 2)
    lines += [_to_tips(arm, rest) for arm in arms if arm.length > 3 * arm.widths.mean()]
    lines = [line.transformed(grid.to_image) for line in lines]
    lines = [line if line.points[0, 0] <= line.points[-1, 0] else line[::-1] for line in lines]
    return sorted(lines, key=lambda line: line.points[0, 0])


def _to_tips(line: Line, mask: np.ndarray) -> Line:
    """A skeleton stops short of a piece's ends, and forks there: carry it straight on instead."""
    trim = min(int(np.median(line.widths) / 2), (len(line.points) - 2) // 4)
    line = line[trim : len(line.points) - trim]
    back = min(len(line.points) - 1, 2 * trim + 2)
    steps = np.arange(0, 2 * line.widths.max() + trim + 2, 0.25)[:, np.newaxis]
    tips = []
    for end, inner, default in ((0, back, (0, -1)), (-1, -1 - back, (0, 1))):
        heading = line.points[end] - line.points[inner] if line.length else np.array(default)
        ray = line.points[end] + steps * heading / (np.linalg.norm(heading) + 1e-9)
        on_piece = values_at(mask.astype(np.float32), ray) >= 0.5
        tips.append(ray[max(0, on_piece.cumprod().sum() - 1)])
    points = np.vstack([tips[0], line.points, tips[1]])
    return Line(line.layer, points, np.pad(line.widths, 1, "edge")).spaced(1)
