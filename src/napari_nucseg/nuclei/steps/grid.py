"""The working grid, on which a typical nucleus is as many pixels across as in the paper.

The grid is anchored at the plane's corner, so that every tile of a mosaic sees the same pixels.
"""

import dataclasses
import itertools
import math
from typing import Self

import cv2
import numpy as np

from ..settings import NucleiSettings
from .components import Box, widened
from .intensity import grey_levels, level_scale, shrunk
from .network_inputs import BLOCK
from .resampling import Axis, enlarged_labels, resampled, resampled_labels

TILE = 1536
"""The longest side of a tile without its overlap, in working pixels."""
MAX_TILE_PIXELS = 4096
"""The same in the plane's pixels, which binds where nuclei are large."""
OVERLAP = 112
"""In working pixels: the network's reach and most of the window of the local contrast."""


@dataclasses.dataclass(frozen=True)
class Window:
    """The part of the working grid that covers a box of the plane."""

    box: Box
    zoom: tuple[float, float]
    start: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def over(cls, box: Box, settings: NucleiSettings, magnification: float = 1) -> Self:
        """`magnification` makes the grid finer, for a network that is made for larger nuclei."""
        zooms = [zoom * magnification for zoom in settings.zoom]
        # Resampling by a hair would only blur.
        down, across = (1.0 if abs(zoom - 1) < 0.01 else zoom for zoom in zooms)
        sides = list(zip(box, (down, across), strict=True))
        start = [math.floor(side.start * zoom / BLOCK) * BLOCK for side, zoom in sides]
        stop = [math.ceil(side.stop * zoom / BLOCK) * BLOCK for side, zoom in sides]
        return cls(box, (down, across), tuple(start), (stop[0] - start[0], stop[1] - start[1]))

    def finer(self, factor: int) -> Window:
        """The same part of the plane, with so many pixels to each of these, down and across."""
        (down, across), (top, left), (height, width) = self.zoom, self.start, self.shape
        zoom = factor * down, factor * across
        return Window(
            self.box, zoom, (factor * top, factor * left), (factor * height, factor * width)
        )

    def image(
        self, plane: np.ndarray, field: np.ndarray, settings: NucleiSettings
    ) -> tuple[np.ndarray, np.ndarray]:
        """The plane's levels, grey or colour, with nuclei bright and zero outside the field; and
        the field."""
        pixels, field = plane[self.box], field[self.box]
        if self.zoom == (1, 1):
            inside = self._padded(field.view(np.uint8), cv2.BORDER_CONSTANT).view(bool)
            return _only(inside, grey_levels(self._padded(pixels), settings)), inside
        if field.all():
            rows, columns = (
                np.abs(origin + step * np.arange(length) - (side - 1) / 2)
                < side / 2 + max(step - 1, 0) / 2
                for (origin, step, length), side in zip(self._axes(), field.shape, strict=True)
            )
            inside = rows[:, None] & columns
            pixels, gain, offset = level_scale(pixels, settings)
            levels = self._sample(pixels, black_beyond=False)
            levels *= np.float32(gain)
            levels += np.float32(offset)
            return _only(inside, levels), inside
        levels = self._sample(_only(field, grey_levels(pixels, settings)), black_beyond=True)
        weight = self._sample(field.astype(np.float32), black_beyond=True)
        # Keeps the surround from darkening the rim.
        share = (weight > 0.5) / np.maximum(weight, 0.5)
        levels *= share if levels.ndim == 2 else share[..., None]
        return levels, weight > 0.5

    def to_working(self, labels: np.ndarray) -> np.ndarray:
        """Labels of the box, on the working grid."""
        return resampled_labels(labels, *self._axes())

    def to_plane(
        self, labels: np.ndarray, stimulus: np.ndarray | None = None, level: float = 0
    ) -> np.ndarray:
        """Labels on the working grid, for the box.

        Given the `stimulus` that they were cut from at `level`, it is enlarged and cut anew, so
        that the outlines of large nuclei are curves and not steps.
        """
        sides = [side.stop - side.start for side in self.box]
        if self.zoom == (1, 1):
            top, left = self.box[0].start - self.start[0], self.box[1].start - self.start[1]
            return labels[top : top + sides[0], left : left + sides[1]]
        down, across = (
            Axis(-origin / step, 1 / step, side)
            for (origin, step, _), side in zip(self._axes(), sides, strict=True)
        )
        if stimulus is not None:
            return enlarged_labels(labels, stimulus, level, down, across)
        found = resampled_labels(labels.astype(np.int32), down, across)
        return found.astype(labels.dtype, copy=False)

    def _axes(self) -> tuple[Axis, Axis]:
        """Where the window's pixels lie in the box."""
        down, across = (
            Axis((start + 0.5) / zoom - 0.5 - side.start, 1 / zoom, length)
            for start, zoom, side, length in zip(
                self.start, self.zoom, self.box, self.shape, strict=True
            )
        )
        return down, across

    def _padded(self, pixels: np.ndarray, mode: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """The box's pixels on a window that has the plane's own grid."""
        top, left = self.box[0].start - self.start[0], self.box[1].start - self.start[1]
        bottom, right = self.shape[0] - len(pixels) - top, self.shape[1] - pixels.shape[1] - left
        return cv2.copyMakeBorder(pixels, top, bottom, left, right, mode)

    def _sample(self, pixels: np.ndarray, *, black_beyond: bool) -> np.ndarray:
        axes = self._axes()
        blocks = [max(int(axis.step // 1.5), 1) for axis in axes]
        down, across = (
            Axis((origin + 0.5) / block - 0.5, step / block, length)
            for (origin, step, length), block in zip(axes, blocks, strict=True)
        )
        pixels = shrunk(pixels, *blocks) if max(blocks) > 1 else pixels
        return resampled(pixels, down, across, black_beyond=black_beyond)


def _only(inside: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return levels if inside.all() else cv2.copyTo(levels, inside.view(np.uint8))


def with_margin(box: Box, margin: int, settings: NucleiSettings, shape: tuple[int, ...]) -> Box:
    """A box of a plane, widened by so many working pixels."""
    down, across = (math.ceil(margin / zoom) for zoom in settings.zoom)
    return widened(box, (down, across), shape[:2])


def cut_into_tiles(box: Box, settings: NucleiSettings, tile: int | None = None) -> list[Box]:
    """Equal boxes that cover `box` without overlap, each small enough to work on whole.

    `tile` stands in for `TILE`.
    """
    rows, columns = (
        _cuts(side, zoom, tile or TILE) for side, zoom in zip(box, settings.zoom, strict=True)
    )
    return list(itertools.product(rows, columns))


def _cuts(side: slice, zoom: float, tile: int) -> list[slice]:
    longest = min(tile / zoom, max(MAX_TILE_PIXELS, 4 * OVERLAP / zoom))
    pieces = max(math.ceil((side.stop - side.start) / longest), 1)
    edges = [side.start + (side.stop - side.start) * i // pieces for i in range(pieces + 1)]
    return [slice(*ends) for ends in itertools.pairwise(edges)]
