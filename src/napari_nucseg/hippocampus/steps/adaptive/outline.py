"""Stages 3 and 5 of the default method: the layers' outline from their likelihood."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import binary_dilation, binary_opening, binary_propagation

from ..lines import LAYER_NAMES, Line, draw_bands, draw_paths, values_at
from ..place import WINDOW_REACH, Localization
from ..section import Grid, Section, resize
from . import finder, outliner
from .correction import Correction
from .recognition import Networks, labels_of

_LEVEL = 0.4
"""The likelihood at the outline. It is below a half since the network draws layers thin."""
_CLEAR = 0.55
_LARGEST_HOLE = 150


class LearnedOutline:
    """The layers on the working grid."""

    def __init__(
        self,
        section: Section,
        place: Localization,
        networks: Networks,
        correction: Correction | None,
    ) -> None:
        self.grid = place.working_grid(section)
        self._lines = [line.transformed(self.grid.from_image) for line in place.lines]
        _, grey, likelihood = likelihood_near(section, place, networks)
        if correction:
            likelihood = correction.applied(grey, likelihood)
        likelihood = np.stack([resize(layer, self.grid.shape) for layer in likelihood])
        labels = labels_of(likelihood, _LEVEL)
        # An unstained stretch is still part of the layer: there it is a band of the line's width.
        faint = [part for line in self._lines for part in _faint(line, likelihood)]
        self._layers = (
            np.where(labels, labels, draw_bands(faint, labels.shape)) if faint else labels
        )

    def segmented(self) -> np.ndarray:
        """Within the windows round the points."""
        windows = [
            Line(1, line.points, np.maximum(2 * WINDOW_REACH, 1.5 * line.widths))
            for line in self._lines
        ]
        return tidied(self._layers * draw_bands(windows, self.grid.shape), self._lines)

    def expanded(self, labels: np.ndarray | None = None) -> np.ndarray:
        """And as far beyond the windows, or beyond `labels`, as the networks follow a layer."""
        whole = tidied(self._layers, self._lines)
        return whole if labels is None else np.where(labels, labels, whole)


def likelihood_near(
    section: Section, place: Localization, networks: Networks
) -> tuple[Grid, np.ndarray, np.ndarray]:
    """The outliner's grid, its grey, and the probabilities of sp and sg, as a (2, Y, X) array."""
    region = place.working_grid(section).region
    sighting = finder.look(section, region, place.pixel_size, place.dark_cells, networks.finder)
    grid = section.grid(region, place.pixel_size / outliner.PIXEL, place.mirrored)
    bands = draw_bands((line.transformed(grid.from_image) for line in place.lines), grid.shape)
    paths = draw_paths((line.transformed(grid.from_image) for line in place.lines), grid.shape, 25)
    guess = []
    for layer, found in zip(LAYER_NAMES, sighting.layers, strict=True):
        # The outliner trusts even a faint guess. Away from the lines, it is given only a sure one.
        least = np.where(paths == layer, np.float32(0.35), np.float32(0.65))
        sure = (grid.oriented(resize(found, grid.shape)) - least) / 0.3
        guess.append(np.maximum(sure, np.float32(0.6) * (bands == layer)).clip(0, 1))
    grey = section.sample(grid, place.dark_cells)
    return grid, grey, outliner.outlined(grey, np.stack(guess), networks.outliner, views=4)


def tidied(labels: np.ndarray, lines: Sequence[Line]) -> np.ndarray:
    """The pieces of `labels` that `lines` pass through, smoothed and without small holes."""
    paths = draw_paths(lines, labels.shape, width=3)
    tidy = np.zeros_like(labels)
    for layer in LAYER_NAMES:
        mask = cv2.medianBlur((labels == layer).view(np.uint8), 5)
        count, pieces = cv2.connectedComponents(mask)
        kept = np.isin(np.arange(count), pieces[(paths == layer) & (mask > 0)])[
            np.asarray(pieces, int)
        ]
        _, gaps, stats, _ = cv2.connectedComponentsWithStats((~kept).view(np.uint8), connectivity=4)
        tidy[kept | (stats[:, cv2.CC_STAT_AREA] < _LARGEST_HOLE)[gaps]] = layer
    return tidy


def _faint(line: Line, likelihood: np.ndarray) -> list[Line]:
    dense = line.spaced(2)
    along = values_at(likelihood[line.layer - 1], dense.points)
    # Where the likelihood hovers about the level, its outline is a row of crumbs.
    faint = binary_propagation(binary_opening(along <= _LEVEL, iterations=2), mask=along < _CLEAR)
    return dense.stretches(binary_dilation(faint, iterations=2))
