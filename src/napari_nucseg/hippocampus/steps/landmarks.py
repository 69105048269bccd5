"""What the atlas says of the layers, point by point: the subfield, the side and the part.

Any labelled pixel, also a painted one, belongs where the nearest landmark of its layer does.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from .cuts import CA1, CA2, CA3, DG
from .lines import SG, SP, Line, best_path, mapped
from .matching import Match, Seen

LEFT, MIDDLE, RIGHT = -1, 0, 1
"""The sides of the image. A sagittal section has the middle one."""
UNSEEN = -1
_VENTRAL = 3750
"""µm below the top of the atlas: halfway down the hippocampus."""
_BORDERS = np.array([[0, 1.5, 5], [1.5, 0, 1.5], [5, 1.5, 0]])
"""What a border between two of CA1, CA2 and CA3 costs, so that they are few and in order."""
_RIGHTWARDS = np.array([0.42, 0.91])
"""Right, and a little down: of a section that lies on its side, the upper half is the left."""


@dataclasses.dataclass(frozen=True, eq=False)
class Landmarks:
    points: np.ndarray
    """(N, 2), as (y, x)."""
    subfields: np.ndarray
    sides: np.ndarray
    ventral: np.ndarray
    courses: np.ndarray
    """The line that each lies on, in order; or `UNSEEN`, where only the atlas has a layer."""

    def transformed(self, matrix: np.ndarray) -> Self:
        return dataclasses.replace(self, points=mapped(self.points, matrix))

    def nearest(self, pixels: np.ndarray, layer: int) -> np.ndarray | None:
        """For (N, 2) pixels of a layer, the index of each one's landmark, if the layer has any."""
        (own,) = np.nonzero((self.subfields == DG) == (layer == SG))
        return own[KDTree(self.points[own]).query(pixels)[1]] if len(own) else None

    @property
    def borders(self) -> np.ndarray:
        """The indices of the landmarks after which another CA field begins."""
        along = (self.courses[1:] == self.courses[:-1]) & (self.courses[1:] != UNSEEN)
        return np.flatnonzero(along & (self.subfields[1:] != self.subfields[:-1]))

    @property
    def border_points(self) -> np.ndarray:
        return (self.points[self.borders] + self.points[self.borders + 1]) / 2

    def with_border_at(self, border: int, point: np.ndarray) -> Self:
        """One of the `borders`, moved along its layer to `point`, but not past the next."""
        at = self.borders[border]
        run = np.r_[0, np.cumsum((np.diff(self.subfields) != 0) | (np.diff(self.courses) != 0))]
        (both,) = np.nonzero((run == run[at]) | (run == run[at + 1]))
        gaps = (self.points[both[1:]] + self.points[both[:-1]]) / 2
        last = both[np.linalg.norm(gaps - point, axis=1).argmin()]
        subfields = self.subfields.copy()
        subfields[both] = np.where(both <= last, *self.subfields[[at, at + 1]])
        return dataclasses.replace(self, subfields=subfields)


def landmarks_of(seen: Seen, lines: Sequence[Line], matches: Sequence[Match]) -> Landmarks:
    """`lines` hold the points that were `seen`, in order."""
    count = len(seen.points)
    courses = np.repeat(np.arange(len(lines)), [len(line.points) for line in lines])
    odds, depths, sides = np.zeros((count, 3)), np.zeros(count), np.zeros(count, int)
    unseen = []
    for match in matches:
        cut, side = match.cut, _side(match)
        bent = _bent(match, seen)
        sides[match.own] = side
        for layer in (SP, SG):
            own, theirs = match.own & (seen.layers == layer), cut.layers == layer
            apart = _apart(seen.points[own], bent if not theirs.any() else bent[theirs])
            rows = np.flatnonzero(theirs) if theirs.any() else np.arange(len(bent))
            weights = np.exp((apart.min(axis=1, keepdims=True) - apart) / 60)
            weights /= weights.sum(axis=1, keepdims=True)
            depths[own] = weights @ cut.places[rows, 1]
            odds[own] = weights @ (cut.subfields[rows, None] == (CA1, CA2, CA3))
        far = np.flatnonzero(_apart(bent, seen.points).min(axis=1) > 400)[::4]
        deep, of_side = cut.places[far, 1] > _VENTRAL, np.full(len(far), side)
        unseen.append((bent[far], cut.subfields[far], of_side, deep, np.full(len(far), UNSEEN)))
    if seen.fields is not None:
        odds = 0.5 * odds + 0.5 * seen.fields
    subfields, ventral = np.full(count, DG), depths > _VENTRAL
    for course, line in enumerate(lines):
        own = courses == course
        if line.layer == SP:
            subfields[own] = CA1 + best_path(np.log(odds[own] + 0.02), _BORDERS)
        # A layer that only dips across the halfway line is not parted for that.
        if min(ventral[own].mean(), 1 - ventral[own].mean()) < 0.15:
            ventral[own] = ventral[own].mean() > 0.5
    columns = zip((seen.points, subfields, sides, ventral, courses), *unseen, strict=True)
    return Landmarks(*map(np.concatenate, columns))


def _side(match: Match) -> int:
    if not match.cut.paired:
        return MIDDLE
    return RIGHT if match.side * match.matrix[:2, 1] @ _RIGHTWARDS > 0 else LEFT


def _apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return abs((first @ (1j, 1))[:, None] - second @ (1j, 1))


def _bent(match: Match, seen: Seen) -> np.ndarray:
    """The cut's points, deformed smoothly onto the layers that were seen."""
    points = mapped(match.cut.points_on(match.side), match.matrix)
    targets = seen.points[match.own]
    other_layer = 1e6 * (match.cut.layers[:, None] != seen.layers[match.own])
    for reach in (900, 600, 400):
        apart = _apart(points, targets) + other_layer
        # Each point that was seen pulls at the cut's nearest one, and at those round it.
        nearest = apart.argmin(axis=0)
        pulls = np.exp(-0.5 * (_apart(points, points[nearest]) / reach) ** 2)
        pulls *= apart.min(axis=0) < reach
        points = points + pulls @ (targets - points[nearest]) / (pulls.sum(axis=1)[:, None] + 0.5)
    return points
