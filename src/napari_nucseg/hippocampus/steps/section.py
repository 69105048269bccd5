"""An image made ready for the stages: grey, cells dark, and no larger than they need."""

import dataclasses
import math
from typing import NamedTuple, Self, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ...errors import NucsegError
from ...image.colour import mean_colour
from .padding import fill_padding

WORKING_PIXEL = 5.25
"""µm: five of the paper's pixels. Thresholding, texture and expansion work at this size."""
MAX_PIXELS = 4_000_000_000
_LONGEST_SIDE = 3200
_STRIP_PIXELS = 4_000_000


class Region(NamedTuple):
    """A rectangle of pixels, without its bottom row and right column.

    Parameters
    ----------
    top, left, bottom, right : int
        In pixels of the image, counted from 0.

    Examples
    --------
    >>> Region(top=10, left=20, bottom=50, right=100).shape
    (40, 80)
    """

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, points: np.ndarray, margin: float, shape: tuple[int, ...]) -> Self:
        """The part of an image within `margin` of the box round `points`; at least a pixel."""
        first = np.clip(np.floor(points.min(axis=0) - margin), 0, np.subtract(shape[:2], 1))
        last = np.clip(np.ceil(points.max(axis=0) + margin + 1), first + 1, shape[:2])
        return cls(*map(int, (*first, *last)))

    def within(self, other: Region) -> Region:
        """The part that lies in `other`, or the nearest pixel of that."""
        first = np.clip(self[:2], other[:2], np.subtract(other[2:], 1))
        return Region(*map(int, (*first, *np.clip(self[2:], first + 1, other[2:]))))

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


@dataclasses.dataclass(frozen=True)
class Grid:
    """A region of the image, resampled to `shape` and mirrored if its nose is at the right."""

    region: Region
    shape: tuple[int, int]
    mirrored: bool = False

    @classmethod
    def over(cls, region: Region, zoom: float, mirrored: bool = False) -> Self:
        height, width = (max(1, round(side * zoom)) for side in region.shape)
        return cls(region, (height, width), mirrored)

    @property
    def to_image(self) -> np.ndarray:
        """The affine matrix from the grid's (y, x, 1) to the image's."""
        down, across = np.divide(self.region.shape, self.shape)
        edge, across = (self.region.right, -across) if self.mirrored else (self.region.left, across)
        top = self.region.top
        return np.array(
            [[down, 0, top + (down - 1) / 2], [0, across, edge + (across - 1) / 2], [0, 0, 1]]
        )

    @property
    def from_image(self) -> np.ndarray:
        return np.linalg.inv(self.to_image)

    def take_labels(self, labels: np.ndarray) -> np.ndarray:
        """The image's labels on this grid."""
        part = labels[self.region.slices].astype(np.uint8)
        return self.oriented(resize_labels(part, self.shape))

    def place_labels(self, labels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """Labels on this grid, as labels of a whole image of `shape`."""
        whole = np.zeros(shape, np.uint8)
        whole[self.region.slices] = resize_labels(self.oriented(labels), self.region.shape)
        return whole

    def oriented(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(array[:, ::-1]) if self.mirrored else array


@dataclasses.dataclass(frozen=True, eq=False)
class Section:
    """One image of a section. Build it with `from_image`.

    Attributes
    ----------
    grey : (Y, X) float32 array
        From 0 to 1, with cells dark.
    reduction : int
        How many times smaller `grey` is than the image.
    shape : (int, int)
        The image's, in pixels.
    dark_cells : bool
        Whether cells are dark in the image.

    Examples
    --------
    >>> section = Section.from_image(np.zeros((100, 6400), np.uint8))
    >>> section.shape, section.grey.shape
    ((100, 6400), (50, 3200))
    """

    grey: np.ndarray
    reduction: int
    shape: tuple[int, int]
    dark_cells: bool

    @classmethod
    def from_image(cls, image: ArrayLike, cells: str = "auto") -> Self:
        """Prepare an image for the stages.

        Parameters
        ----------
        image : (Y, X) or (Y, X, 3) array
            It may be lazy.
        cells : {"auto", "dark", "bright"}
            Dark for ISH and Nissl, bright for fluorescence; auto tells which from the image.

        Returns
        -------
        section : Section
        """
        pixels = checked_image(image)
        height, width = pixels.shape[:2]
        reduction = math.ceil(max(height, width) / _LONGEST_SIDE)
        grey = _reduced(pixels, reduction)
        finite = np.isfinite(grey)
        if not finite.all():
            grey[~finite] = np.median(grey[finite]) if finite.any() else 0
        fill_padding(grey)
        grey = stretched(grey)
        dark = has_dark_cells(grey) if cells == "auto" else cells == "dark"
        return cls(grey if dark else 1 - grey, reduction, (height, width), dark)

    @property
    def whole(self) -> Region:
        return Region(0, 0, *self.shape)

    def snapped(self, region: Region) -> Region:
        """`region`, grown to whole pixels of `grey` so that sampling it shifts nothing."""
        step = self.reduction
        top, left = (edge - edge % step for edge in region[:2])
        bottom, right = np.minimum([edge + -edge % step for edge in region[2:]], self.shape)
        return Region(top, left, int(bottom), int(right))

    def grid(self, region: Region, zoom: float, mirrored: bool = False) -> Grid:
        return Grid.over(self.snapped(region), zoom, mirrored)

    def sample(self, grid: Grid, dark_cells: bool | None = None) -> np.ndarray:
        """`grey` on a grid. `dark_cells` overrules what the image's cells were taken to be."""
        step = self.reduction
        top, left, bottom, right = grid.region
        part = self.grey[top // step : -(-bottom // step), left // step : -(-right // step)]
        part = grid.oriented(resize(part, grid.shape))
        return part if dark_cells in (None, self.dark_cells) else 1 - part


def checked_image(given: ArrayLike) -> np.ndarray:
    """The image as an array, which stays lazy if it is, if it is one section in grey or colour."""
    sliceable = hasattr(given, "shape") and hasattr(given, "dtype")
    image = cast(np.ndarray, given) if sliceable else np.asarray(given)
    shape = tuple(image.shape)
    if not (len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))) or 0 in shape:
        raise NucsegError(
            f"A section must be one grey (Y, X) or colour (Y, X, 3) image, not of shape {shape}."
        )
    if np.dtype(image.dtype).kind not in "buif":
        raise NucsegError(f"A section must hold real numbers, not {image.dtype}.")
    if shape[0] * shape[1] > MAX_PIXELS:
        raise NucsegError(
            f"A section may have {MAX_PIXELS:,} pixels; this has {shape[0] * shape[1]:,}. "
            "Export it at a lower resolution: 5 µm a pixel is enough."
        )
    return image


def float_grey(image: np.ndarray) -> np.ndarray:
    """A new float32 array."""
    return (image if image.ndim == 2 else mean_colour(image)).astype(np.float32)


def stretched(grey: np.ndarray) -> np.ndarray:
    """Scaled to run from 0 to 1, but for a thousandth of the pixels at each end."""
    step = max(1, min(grey.shape) // 300)
    low, high = np.percentile(grey[::step, ::step], (0.1, 99.9))
    scaled = grey - low
    scaled /= (high - low) or 1
    return scaled.clip(0, 1, out=scaled).astype(np.float32, copy=False)


def has_dark_cells(grey: np.ndarray) -> bool:
    """Cells fill less of a section than what lies between them, so they skew its fine detail."""
    small = resize(grey, Grid.over(Region(0, 0, *grey.shape), min(1, 700 / max(grey.shape))).shape)
    levels = np.rint(255 * small).astype(np.uint8)
    detail = levels.astype(np.float32) - cv2.medianBlur(levels, 15)
    # The limit keeps text and the edges of the tissue from deciding.
    limit = np.percentile(np.abs(detail), 99)
    return bool(np.clip(detail, -limit, limit).mean() <= 0)


def resize(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    how = cv2.INTER_AREA if shape[1] < image.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(image, shape[::-1], interpolation=how)


def resize_labels(labels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Labels 1 and 2 on another grid, with smooth outlines."""
    sp, sg = (resize((labels == layer).view(np.uint8) * np.uint8(255), shape) for layer in (1, 2))
    return (cv2.add(sp, sg) > 127) * (1 + (sg > sp).view(np.uint8))


def _reduced(image: np.ndarray, factor: int) -> np.ndarray:
    """Grey means of `factor` × `factor` blocks, by strips: a slide may not fit in memory twice."""
    height, width = image.shape[:2]
    rows = factor * max(1, _STRIP_PIXELS // (width * factor))
    strips = []
    for top in range(0, height, rows):
        grey = float_grey(np.asarray(image[top : top + rows]))
        if factor > 1:
            below, beside = (-side % factor for side in grey.shape)
            grey = cv2.copyMakeBorder(grey, 0, below, 0, beside, cv2.BORDER_REPLICATE)
            grey = resize(grey, (grey.shape[0] // factor, grey.shape[1] // factor))
        strips.append(grey)
    return np.concatenate(strips)
