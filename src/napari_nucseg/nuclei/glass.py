"""Where a slide is bare glass, from a small copy of it."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from ..image.image import Image, read_now
from ..measure import planes
from .inference import complete
from .settings import NucleiSettings
from .steps.components import Box, bounding_box
from .steps.intensity import checked_plane, shrunk

SHRINK = 16
"""At most so many pixels of the slide to one of the copy, so that a lone nucleus still shows."""
SAMPLE_SIDE, SAMPLES = 1024, 9
CONTRAST = 0.08
"""Of the slide's strongest edges. What shows this much is never taken for glass."""
FLICKER = 0.03
"""Of its brightness: the most that a slide shows if it is all glass."""


def is_slide(image: Image) -> bool:
    """Whether it is one plane that is too large to hold, and that can be read in parts."""
    in_parts = math.prod(getattr(image.picture, "numblocks", [2])) > 1
    return len(image.shape) == 2 and math.prod(image.shape) > planes.LARGEST_WHOLE and in_parts


def complete_for_slide(settings: NucleiSettings, image: Image) -> NucleiSettings:
    """As `complete`. Squares of its tissue take the place of planes."""
    boxes = (glass := Glass.of(image)).samples()
    found = complete(settings, lambda i: read_now(image.picture[boxes[i]]), len(boxes))
    # Those squares cannot show that a section has glass around it, which is no cytoplasm.
    section = found.dark_nuclei or not glass.covered.any()
    return found.replace(field="tissue") if section and not settings.field else found


@dataclass(frozen=True, eq=False)
class Glass:
    covered: np.ndarray
    """Where the copy shows anything. Dust counts too: it only costs a look."""
    shape: tuple[int, ...]
    """The slide's."""

    @classmethod
    def of(cls, image: Image) -> Self:
        small = _small_copy(image)
        edges = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        edges = edges if edges.ndim == 2 else edges.max(axis=2)
        # Glass is the calmest part, if there is any. Whole numbers flicker by a level or two.
        noise = 4 * float(np.percentile(edges[::4, ::4], 10)) + 3 * (small.dtype.kind == "u")
        if edges.max() > noise:
            noise = min(noise, CONTRAST * float(np.percentile(edges[edges > noise], 90)))
        elif edges.max() > FLICKER * small.mean():  # It is alike all over, and is not glass.
            noise = 0
        return cls(edges > noise, image.shape)

    def covered_in(self, box: Box) -> Box | None:
        """The part of a box of the slide outside which it has only glass."""
        cells = self._cells(box)
        if not self.covered[cells].any():
            return None
        inner = bounding_box(np.ascontiguousarray(self.covered[cells]))
        rows, columns = (
            slice(
                max(math.floor((cell.start + part.start) * scale), side.start),
                min(math.ceil((cell.start + part.stop) * scale), side.stop),
            )
            for side, cell, part, scale in zip(box, cells, inner, self._scales, strict=True)
        )
        return rows, columns

    def samples(self) -> list[Box]:
        """A few squares from all over the tissue, which stand for the slide in finding settings."""
        squares = list(planes.squares(self.shape, SAMPLE_SIDE))
        cover = np.array([np.count_nonzero(self.covered[self._cells(box)]) for box in squares])
        full = np.flatnonzero(cover >= 0.7 * cover.max())
        return [squares[i] for i in full[:: math.ceil(len(full) / SAMPLES)]]

    @property
    def _scales(self) -> list[float]:
        return np.divide(self.shape, self.covered.shape).tolist()

    def _cells(self, box: Box) -> Box:
        rows, columns = (
            slice(math.floor(side.start / scale), math.ceil(side.stop / scale))
            for side, scale in zip(box, self._scales, strict=True)
        )
        return rows, columns


def _small_copy(image: Image) -> np.ndarray:
    """From the smallest level of the pyramid that is large enough, a band at a time."""
    width = image.shape[1]
    levels = [level for level in image.levels if level.shape[1] >= width // SHRINK]
    level = min([image.picture, *levels], key=lambda level: level.shape[1])
    step = max(SHRINK * level.shape[1] // width, 1)
    band = step * math.ceil(1024 / step)
    bands = (read_now(level[top : top + band]) for top in range(0, level.shape[0], band))
    return np.concatenate([shrunk(checked_plane(pixels), step, step) for pixels in bands])
