"""The atlas fitted to some lines, whether a network saw them or a user painted them."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from .cuts import AtlasCut
from .landmarks import landmarks_of
from .lines import LAYER_NAMES, Line, covering_lines, mapped, points_of
from .matching import Match, Seen, match_atlas
from .place import MARGIN, Localization, ramp
from .section import Grid, Region, resize_labels

SPACING = 30
"""µm between the points of a line."""
SHORTEST = 110
"""µm, of a line."""
_TRACED = 12.5
"""µm. Lines are traced at this pixel size."""
_THICKNESS = 65
"""µm, of a usual layer."""
_UNEQUAL = 1.4


@dataclasses.dataclass(frozen=True, eq=False)
class AtlasFit:
    lines: list[Line]
    """In µm, from the image's first pixel."""
    pixel_size: float
    seen: Seen
    """The points of `lines`."""
    matches: list[Match]
    kept: list[Line] | None = None
    """What stands of `lines`, if not all of them."""

    @property
    def cost(self) -> float:
        return self._mean([match.cost for match in self.matches])

    @property
    def scale(self) -> float:
        """By how much `pixel_size` falls short of making the brain as large as the atlas."""
        return self._mean([abs(np.linalg.det(match.matrix)) ** -0.5 for match in self.matches])

    def misfits(self) -> list[np.ndarray]:
        """For each line, how far its points lie from their layer in the atlas, in µm."""
        seen, misfits = self.seen, np.zeros(len(self.seen.points))
        best = min(self.matches, key=lambda match: match.cost).matrix
        for match in self.matches:
            # A hemisphere far larger than the other has been stretched to reach a stray.
            stretched = abs(np.linalg.det(match.matrix) / np.linalg.det(best)) > _UNEQUAL**2
            points = mapped(match.cut.points_on(match.side), best if stretched else match.matrix)
            for layer in LAYER_NAMES:
                own = match.own & (seen.layers == layer)
                misfits[own] = KDTree(points[match.cut.layers == layer]).query(seen.points[own])[0]
        return np.split(misfits, np.cumsum([len(line.points) for line in self.lines])[:-1])

    def joined(self, other: AtlasFit) -> AtlasFit:
        """With the lines of another part of the section, which keep their own cuts."""
        lines, count = self.lines + other.lines, len(self.seen.points)
        fields = [fit.seen.fields for fit in (self, other) if fit.seen.fields is not None]
        hints = {"fields": np.concatenate(fields)} if len(fields) == 2 else {}
        matches = [
            dataclasses.replace(match, own=np.pad(match.own, padding))
            for fit, padding in ((self, (0, len(other.seen.points))), (other, (count, 0)))
            for match in fit.matches
        ]
        kept = (self.kept or self.lines) + (other.kept or other.lines)
        seen = Seen.of(lines, self.seen.frame, **hints)
        return AtlasFit(lines, self.pixel_size, seen, matches, kept)

    def localization(
        self, shape: tuple[int, ...], confidence: float, dark_cells: bool
    ) -> Localization:
        to_image, first = np.diag([1 / self.pixel_size] * 2 + [1]), self.matches[0]
        lines = tuple(line.transformed(to_image) for line in self.kept or self.lines)
        return Localization(
            lines,
            confidence,
            round(self._mean([match.number for match in self.matches])),
            to_image @ first.matrix,
            Region.around(points_of(lines), MARGIN / self.pixel_size, shape),
            self.pixel_size,
            not first.cut.paired and bool(np.linalg.det(first.matrix) < 0),
            dark_cells,
            first.cut.plane,
            landmarks_of(self.seen, self.lines, self.matches).transformed(to_image),
        )

    def _mean(self, values: list[float]) -> float:
        return float(np.average(values, weights=[match.own.sum() for match in self.matches]))


def lines_in_microns(labels: np.ndarray, region: Region, pixel_size: float) -> list[Line]:
    """Of labels that cover a region at any resolution. `pixel_size` is the image's."""
    grid = Grid.over(region, min(pixel_size / _TRACED, labels.shape[0] / region.shape[0]))
    matrix = np.diag([pixel_size, pixel_size, 1]) @ grid.to_image
    lines = covering_lines(resize_labels(labels, grid.shape), SHORTEST / matrix[0, 0])
    return [line.transformed(matrix).spaced(SPACING) for line in lines]


def pixel_size_of(layers: np.ndarray) -> float:
    """In µm, roughly, from the thickness of labelled layers."""
    edge = sum(np.count_nonzero(np.diff(layers, axis=axis)) for axis in (0, 1))
    return _THICKNESS * (edge + 1) / (2.5 * np.count_nonzero(layers) + 1)


def localize_labels(
    labels: np.ndarray, pixel_size: float | None, cuts: Sequence[AtlasCut]
) -> Localization | None:
    """From the shape of some labels alone. Its confidence is how well the atlas fits them."""
    if not all((labels == layer).any() for layer in LAYER_NAMES):
        return None
    layers, whole = np.where(labels <= max(LAYER_NAMES), labels, 0), Region(0, 0, *labels.shape)
    size = pixel_size or pixel_size_of(layers)
    lines, fits = lines_in_microns(layers, whole, size), []
    if sum(line.length for line in lines) < 1500:
        return None
    for factor in (1, 0.7, 1.4):
        scaled = [line.transformed(factor * np.eye(3)) for line in lines]
        seen = Seen.of(scaled, np.reshape(whole, (2, 2)) * size * factor)
        fits.append(AtlasFit(scaled, size * factor, seen, match_atlas(seen, cuts)))
    best = min(fits, key=lambda fit: fit.cost)
    return best.localization(labels.shape, ramp(best.cost, 0.45, 0.22), dark_cells=True)
