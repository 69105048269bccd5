"""The working grid, on which a typical nucleus is as many pixels across as in the paper.

The grid is anchored at the plane's corner, so that every tile of a mosaic sees the same pixels.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import Self

import cv2
import numpy as np

from ..settings import NucleiSettings
from .components import Box, widened
from .intensity import grey_levels, shrunk
from .network_inputs import BLOCK
from .resampling import enlarged_labels, resampled_labels

TILE = 1280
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
        if field.all():
            (step, origin), sides = self._mapping(), zip(self.shape, field.shape, strict=True)
            rows, columns = (
                np.abs(origin[i] + step[i] * np.arange(count) - (side - 1) / 2)
                < side / 2 + max(step[i] - 1, 0) / 2
                for i, (count, side) in enumerate(sides)
            )
            inside = rows[:, None] & columns
            levels = self._sample(pixels, lambda part: grey_levels(part, settings))
            return cv2.copyTo(levels, inside.view(np.uint8)), inside
        levels = grey_levels(pixels, settings)
        levels *= field if levels.ndim == 2 else field[..., None]
        levels = self._sample(levels, mode=cv2.BORDER_CONSTANT)
        if self.zoom == (1, 1):
            return levels, self._sample(field.view(np.uint8), mode=cv2.BORDER_CONSTANT).view(bool)
        weight = self._sample(field.astype(np.float32), mode=cv2.BORDER_CONSTANT)
        # Keeps the surround from darkening the rim.
        gain = (weight > 0.5) / np.maximum(weight, 0.5)
        levels *= gain if levels.ndim == 2 else gain[..., None]
        return levels, weight > 0.5

    def to_working(self, labels: np.ndarray) -> np.ndarray:
        """Labels of the box, on the working grid."""
        step, origin = self._mapping()
        return resampled_labels(labels, *self.shape, *step, *origin)

    def to_plane(
        self, labels: np.ndarray, stimulus: np.ndarray | None = None, level: float = 0
    ) -> np.ndarray:
        """Labels on the working grid, for the box.

        Given the `stimulus` that they were cut from at `level`, it is enlarged and cut anew, so
        that the outlines of large nuclei are curves and not steps.
        """
        height, width = (side.stop - side.start for side in self.box)
        step, origin = self._mapping()
        if self.zoom == (1, 1):
            top, left = (-origin).astype(int)
            return labels[top : top + height, left : left + width]
        mapping = height, width, *(1 / step), *(-origin / step)
        if stimulus is not None:
            return enlarged_labels(labels, stimulus, level, *mapping)
        return resampled_labels(labels.astype(np.int32), *mapping).astype(labels.dtype, copy=False)

    def _mapping(self) -> tuple[np.ndarray, np.ndarray]:
        """Pixel i of the window lies at `origin + step * i` in the box."""
        step = 1 / np.array(self.zoom)
        return step, (np.array(self.start) + 0.5) * step - 0.5 - [side.start for side in self.box]

    def _sample(
        self,
        pixels: np.ndarray,
        convert: Callable[[np.ndarray], np.ndarray] = np.asarray,
        mode: int = cv2.BORDER_REPLICATE,
    ) -> np.ndarray:
        """`convert` makes floats of the pixels, once there are fewer of them."""
        step, origin = self._mapping()
        if self.zoom == (1, 1):
            top, left = (-origin).astype(int).tolist()
            bottom, right = (np.subtract(self.shape, pixels.shape[:2]) - (top, left)).tolist()
            return cv2.copyMakeBorder(convert(pixels), top, bottom, left, right, mode)
        block = np.maximum(step // 1.5, 1).astype(int)
        pixels = convert(shrunk(pixels, *block.tolist()) if block.max() > 1 else pixels)
        step, origin = step / block, (origin + 0.5) / block - 0.5
        if step.max() > 1:
            sigma_y, sigma_x = 0.3 * np.sqrt(np.maximum(step**2 - 1, 1e-6))
            pixels = cv2.GaussianBlur(pixels, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y)
        # So that a working pixel which the box only partly covers counts as inside it.
        rim = int(step.max() / 2 + 0.49)
        pixels = cv2.copyMakeBorder(pixels, rim, rim, rim, rim, cv2.BORDER_REPLICATE)
        matrix = np.array([[step[1], 0, origin[1] + rim], [0, step[0], origin[0] + rim]])
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, matrix, self.shape[::-1], flags=flags, borderMode=mode)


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
    edges = np.linspace(side.start, side.stop, pieces + 1).astype(int).tolist()
    return [slice(*ends) for ends in itertools.pairwise(edges)]
